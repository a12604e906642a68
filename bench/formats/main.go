// Formats times a typed scan of each file format, and each writer, on Mayfly,
// Spark and DuckDB. It needs about 8 GB of temporary disk.
//
//	go run ./bench/formats [-mb 1000] [-formats csv,json] [-writers=false]
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/bench/peers"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

var (
	//go:embed Formats.scala
	sparkSource string
	//go:embed formats.py
	duckSource string
)

// bytesPerRow sizes the inputs; the report gives their true sizes.
var bytesPerRow = map[string]float64{"csv": 108, "json": 196, "parquet": 40}

type bench struct {
	app  *mayfly.App
	dir  string
	runs int
}

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) (err error) {
		b := bench{app: app}
		flags := flag.NewFlagSet("formats", flag.ExitOnError)
		size := flags.Float64("mb", 1000, "size of each input, in MB")
		only := flags.String("formats", "csv,json,parquet", "the formats to time")
		writers := flags.Bool("writers", true, "time the writers too")
		flags.IntVar(&b.runs, "runs", 3, "runs of each case, of which the best counts")
		if err := flags.Parse(args); err != nil {
			return err
		}
		if b.dir, err = os.MkdirTemp("", "mayfly-formats"); err != nil {
			return err
		}
		defer os.RemoveAll(b.dir)
		return b.run(ctx, strings.Split(*only, ","), *size*1e6, *writers)
	}, mayfly.Progress(nil), mayfly.History("off"))
}

func (b bench) run(ctx context.Context, formats []string, size float64, writers bool) error {
	fmt.Println("| Case | Rows | MB | Mayfly, s | Spark, s | DuckDB, s | Times Spark |\n|---|--:|--:|--:|--:|--:|--:|")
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
		if err := b.report(ctx, "scan/"+format, in.Rows, saved.Bytes, ours, "scan", format, in.Path, filepath.Join(b.dir, "out")); err != nil {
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
		if err := b.report(ctx, "write/"+format, rows, saved.Bytes, ours, "write", format, in.Path, out.Path); err != nil {
			return err
		}
	}
	return nil
}

func (b bench) clean() error { return os.RemoveAll(filepath.Join(b.dir, "out")) }

func (b bench) time(run func() (int64, error)) (best peers.Timing, err error) {
	for range b.runs {
		start := time.Now()
		sum, err := run()
		if err != nil {
			return best, err
		}
		best.Keep(peers.Timing{Seconds: time.Since(start).Seconds(), Checksum: sum})
		if err := b.clean(); err != nil {
			return best, err
		}
	}
	return best, nil
}

// report runs the case on the other engines, which must agree with ours.
func (b bench) report(ctx context.Context, name string, rows, size int64, ours peers.Timing, args ...string) error {
	args = append([]string{strconv.Itoa(b.runs)}, args...)
	peer := func(r peers.Result, err error) (peers.Timing, error) {
		best, err := peers.Best(r, err)
		if err == nil && (len(best) != 1 || best[name].Checksum != ours.Checksum) {
			err = fmt.Errorf("%s: a peer gave %v, and Mayfly's checksum is %d", name, best, ours.Checksum)
		}
		return best[name], errors.Join(err, b.clean())
	}
	spark, err := peer(peers.Spark(ctx, "Formats", sparkSource, args...))
	if err != nil {
		return err
	}
	duck, err := peer(peers.DuckDB(ctx, duckSource, args...))
	if err != nil {
		return err
	}
	fmt.Printf("| %s | %d | %.0f | %.2f | %.2f | %.2f | %.1f |\n",
		name, rows, float64(size)/1e6, ours.Seconds, spark.Seconds, duck.Seconds, spark.Seconds/ours.Seconds)
	return nil
}
