//go:build unix

// Formats times a typed scan of each file format, and each writer, on Mayfly,
// Spark and DuckDB. Start it with run.sh, which provides the other two.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

// bytesPerRow sizes the inputs; the report gives their true sizes.
var bytesPerRow = map[string]float64{"csv": 108, "json": 196, "parquet": 40}

// timing is the best of several runs in one process, so Spark's JVM is warm.
type timing struct {
	wall, cpu float64 // seconds
	checksum  int64
}

type bench struct {
	app    *mayfly.App
	dir    string
	runs   int
	others [2]string // commands that run Spark and DuckDB
}

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) (err error) {
		b := bench{app: app}
		flags := flag.NewFlagSet("formats", flag.ExitOnError)
		size := flags.Float64("mb", 1000, "size of each input, in MB")
		only := flags.String("formats", "csv,json,parquet", "the formats to time")
		writers := flags.Bool("writers", true, "time the writers too")
		flags.IntVar(&b.runs, "runs", 3, "runs of each case, of which the best counts")
		flags.StringVar(&b.others[0], "spark", "", "command that runs Formats.scala; none if empty")
		flags.StringVar(&b.others[1], "duckdb", "", "command that runs formats.py; none if empty")
		if err := flags.Parse(args); err != nil {
			return err
		}
		if b.dir, err = os.MkdirTemp("", "mayfly-formats"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
		return b.run(ctx, strings.Split(*only, ","), *size*1e6, *writers)
	})
}

func (b bench) run(ctx context.Context, formats []string, size float64, writers bool) error {
	fmt.Printf("%d cores; best of %d runs, in seconds (of CPU)\n\n", runtime.GOMAXPROCS(0), b.runs)
	fmt.Println("| Case | Rows | MB | Mayfly | Spark | DuckDB | Spark / Mayfly |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, format := range formats {
		in := table{format, filepath.Join(b.dir, format), int64(size / bytesPerRow[format])}
		saved, err := generate.Run(ctx, b.app, in)
		if err != nil {
			return err
		}
		ours, err := b.time(func() (int64, error) { return scan.Run(ctx, b.app, in) })
		if err != nil {
			return err
		}
		if err := b.report(ctx, "scan "+format, in.Rows, saved.Bytes, ours, "scan", format, in.Path, "-"); err != nil {
			return err
		}
		if err := os.RemoveAll(in.Path); err != nil {
			return err
		}
	}
	if !writers {
		return nil
	}
	return b.runWriters(ctx, formats, int64(size/bytesPerRow["csv"]))
}

// runWriters converts the same Parquet rows to each format.
func (b bench) runWriters(ctx context.Context, formats []string, rows int64) error {
	in := table{"parquet", filepath.Join(b.dir, "source"), rows}
	if _, err := generate.Run(ctx, b.app, in); err != nil {
		return err
	}
	for _, format := range formats {
		out := table{Format: format, Path: filepath.Join(b.dir, "out")}
		var saved mayfly.Saved
		ours, err := b.time(func() (_ int64, err error) {
			saved, err = convert.Run(ctx, b.app, [2]table{in, out})
			return 0, err
		})
		if err != nil {
			return err
		}
		if err := b.report(ctx, "write "+format, rows, saved.Bytes, ours, "write", format, in.Path, out.Path); err != nil {
			return err
		}
	}
	return nil
}

func (b bench) clean() error { return os.RemoveAll(filepath.Join(b.dir, "out")) }

func (b bench) time(run func() (int64, error)) (best timing, err error) {
	for range b.runs {
		start, startCPU := time.Now(), cpuSeconds()
		sum, err := run()
		if err != nil {
			return best, err
		}
		best.keep(timing{time.Since(start).Seconds(), cpuSeconds() - startCPU, sum})
		if err := b.clean(); err != nil {
			return best, err
		}
	}
	return best, nil
}

func (t *timing) keep(other timing) {
	if t.wall == 0 || other.wall < t.wall {
		*t = other
	}
}

func (t timing) String() string {
	if t.wall == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f (%.2f)", t.wall, t.cpu)
}

func cpuSeconds() float64 {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // it cannot fail for this process
	return float64(u.Utime.Nano()+u.Stime.Nano()) / 1e9
}

// report runs the case on the other engines, which must agree with ours.
func (b bench) report(ctx context.Context, name string, rows, size int64, ours timing, args ...string) error {
	var theirs [2]timing
	for i, command := range b.others {
		if command == "" {
			continue
		}
		cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", command + ` "$@"`, "sh", strconv.Itoa(b.runs)}, args...)...)
		var log strings.Builder
		cmd.Dir, cmd.Stderr = b.dir, &log
		out, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", command, err, &log)
		}
		for line := range strings.Lines(string(out)) {
			var t timing
			if _, err := fmt.Sscan(line, &t.wall, &t.cpu, &t.checksum); err != nil || t.checksum != ours.checksum {
				return fmt.Errorf("%s: %s printed %q, and Mayfly's checksum is %d", name, command, line, ours.checksum)
			}
			theirs[i].keep(t)
		}
		if err := b.clean(); err != nil {
			return err
		}
	}
	ratio := "-"
	if theirs[0].wall > 0 {
		ratio = fmt.Sprintf("%.1fx", theirs[0].wall/ours.wall)
	}
	fmt.Printf("| %s | %d | %.0f | %s | %s | %s | %s |\n", name, rows, float64(size)/1e6, ours, theirs[0], theirs[1], ratio)
	return nil
}
