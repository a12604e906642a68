// Command probe is the job that `mayfly doctor` runs: a small shuffle, and then
// each of its arguments, "read:URL" or "write:URL", tried from an executor.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"strings"

	"github.com/mayfly/mayfly/pkg/build"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

func init() { build.Register(build.Info{Identity: "doctor"}) }

// keys is enough that the shuffle goes through the bucket, and not in messages.
const keys = 100_000

var shuffle = mayfly.Define("doctor-shuffle", func(p *mayfly.Plan, n int64) mayfly.Value[int64] {
	return p.Range(0, 2*n, 2).Map(func(i int64) int64 { return i % n }).Distinct(mayfly.Partitions(2)).Count()
})

var access = mayfly.Define("doctor-access", func(p *mayfly.Plan, trials []string) mayfly.Value[[]string] {
	return p.Parallelize(trials, 1).MapPartitions(func(task *mayfly.Task, in iter.Seq[string], emit func(string)) error {
		for trial := range in {
			if err := try(task, trial); err != nil {
				emit(err.Error())
			}
		}
		return nil
	}).Collect()
})

func try(task *mayfly.Task, trial string) error {
	if url, ok := strings.CutPrefix(trial, "write:"); ok {
		w, err := task.Create(url)
		if err != nil {
			return err
		}
		return w.Close()
	}
	// To be told that an object is missing takes the grants that reading it does.
	r, err := task.Open(strings.TrimPrefix(trial, "read:"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return r.Close()
}

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, trials []string) error {
		n, err := shuffle.Run(ctx, app, keys)
		if err != nil {
			return err
		}
		if n != keys {
			return fmt.Errorf("the shuffle gave %d keys of %d", n, keys)
		}
		denied, err := access.Run(ctx, app, trials)
		if len(denied) > 0 {
			return errors.New("from an executor: " + strings.Join(denied, "\n"))
		}
		return err
	})
}
