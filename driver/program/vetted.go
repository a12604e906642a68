package program

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/driver/vet"
	"github.com/mayfly/mayfly/pkg/build"
)

// LambdaPlatforms are those that a stack's executors can have.
var LambdaPlatforms = []string{"linux/amd64", "linux/arm64"}

// findingsError is the error of a program that vet refuses.
type findingsError []vet.Finding

func (f findingsError) Error() string {
	var b strings.Builder
	b.WriteString("vet found job code that would see other values on an executor:\n")
	wd, _ := os.Getwd()
	for _, finding := range f {
		if rel, err := filepath.Rel(wd, finding.Position.Filename); err == nil && filepath.IsLocal(rel) {
			finding.Position.Filename = rel
		}
		fmt.Fprintf(&b, "%v: %s\n", finding.Position, finding.Message)
	}
	b.WriteString("If a value may differ, say why in a //mayfly:allow comment on that line or on the variable.")
	return b.String()
}

// Vetted is a program that vet has passed, which alone can be built.
type Vetted struct {
	*Program
	report vet.Report
}

// Vet checks the program, given the environment variables that executors will
// be sent. If the program is refused, the error lists the findings.
func (p *Program) Vet(ctx context.Context, env []string) (*Vetted, error) {
	file, err := p.cached(ctx, "vet.json", func(file string) error {
		report, err := vet.Check(ctx, p.dir, platformEnv(host), p.roles())
		if err != nil {
			return err
		}
		return writeJSON(file, report)
	})
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	v := &Vetted{Program: p}
	if err := json.Unmarshal(data, &v.report); err != nil {
		return nil, fmt.Errorf("read %s: %w", file, err)
	}
	open := slices.DeleteFunc(slices.Clone(v.report.Findings), func(f vet.Finding) bool {
		return f.Env != "" && slices.Contains(env, f.Env)
	})
	if len(open) > 0 {
		return nil, findingsError(open)
	}
	return v, nil
}

// Driver returns the path of the program built for this machine. It shares Go's
// build cache with go test, and is its own executor on an emulated stack.
func (v *Vetted) Driver(ctx context.Context) (string, error) {
	// The program's name is the application's, unless it gives another.
	return v.cached(ctx, executable(filepath.Join("driver", path.Base(v.main.ImportPath))), func(out string) error {
		return v.compile(ctx, out, platformEnv(host), nil)
	})
}

func executable(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

// Executor returns the path of the program built for a stack's platform. The
// executors of one program share a folder.
func (v *Vetted) Executor(ctx context.Context, platform string) (string, error) {
	return v.cached(ctx, build.FileName(platform), func(out string) error {
		return v.compile(ctx, out, staticEnv(platform), nil)
	})
}

// Bundle writes to out a driver for platform that carries its executors.
func (v *Vetted) Bundle(ctx context.Context, out, platform string) error {
	packed := map[string]string{}
	for _, target := range LambdaPlatforms {
		binary, err := v.Executor(ctx, target)
		if err != nil {
			return err
		}
		packed[target], err = v.cached(ctx, build.FileName(target)+".gz", func(out string) error { return compress(out, binary) })
		if err != nil {
			return err
		}
	}
	out, err := filepath.Abs(out)
	if err != nil {
		return err
	}
	return v.compile(ctx, out, staticEnv(platform), packed)
}

func staticEnv(platform string) []string { return append(platformEnv(platform), "CGO_ENABLED=0") }

// compile builds the program with the generated files laid over its source.
func (v *Vetted) compile(ctx context.Context, out string, env []string, executors map[string]string) error {
	if !v.main.isLocal() {
		return fmt.Errorf("%s is in the module cache, where a build cannot add to it: build it from a checkout", v.main.ImportPath)
	}
	scratch, err := os.MkdirTemp(v.cache, "scratch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	overlay, err := v.writeOverlay(scratch, executors)
	if err != nil {
		return err
	}
	return goBuild(ctx, v.dir, scratch, env, "-overlay", overlay, "-o", out, v.main.ImportPath)
}

// goBuild keeps go's work folder in scratch, since an interrupted go leaves it behind.
func goBuild(ctx context.Context, dir, scratch string, env []string, args ...string) error {
	_, err := goCommand(ctx, dir, append(env, "GOTMPDIR="+scratch), append([]string{"build", "-buildvcs=false", "-ldflags=-s -w"}, args...)...)
	return err
}

func compress(out, in string) error {
	src, err := os.Open(in)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.Create(out)
	if err != nil {
		return err
	}
	w := gzip.NewWriter(dst)
	_, err = io.Copy(w, src)
	return errors.Join(err, w.Close(), dst.Close())
}

func writeJSON(file string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}
