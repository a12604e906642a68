// Package worker runs executors, as Spark's Worker and ExecutorRunner do: it
// registers, heartbeats, fetches the user's binary and supervises it as a
// child. The Lambda function and `mayfly worker` are both this code.
package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/store"
)

// Platform is the GOOS/GOARCH whose binaries this process can run.
const Platform = runtime.GOOS + "/" + runtime.GOARCH

// Config describes a worker and its stack.
type Config struct {
	Registry *registry.Registry
	Store    store.Store // the stack's whole bucket
	Bucket   string
	Host     string   // the machine's or the function's name
	Dir      string   // a folder that belongs to this worker alone
	Env      []string // what executors inherit, credentials included
}

// Worker can run several executors at once.
type Worker struct {
	Config
}

// New returns a worker, having removed the scratch space of an earlier one that
// died: Lambda keeps /tmp when it restarts a function's process.
func New(c Config) (*Worker, error) {
	var err error
	if c.Dir, err = filepath.Abs(c.Dir); err != nil { // Executors start in another folder.
		return nil, err
	}
	w := &Worker{Config: c}
	if err := os.RemoveAll(w.scratchDir()); err != nil {
		return nil, err
	}
	return w, errors.Join(os.MkdirAll(w.scratchDir(), 0o700), os.MkdirAll(w.cacheDir(), 0o700))
}

func (w *Worker) scratchDir() string { return filepath.Join(w.Dir, "scratch") }
func (w *Worker) cacheDir() string   { return filepath.Join(w.Dir, "bin") }

// Run runs one executor until it leaves, its application ends or ctx does. It
// returns before ctx's deadline, and leaves no process or scratch file.
func (w *Worker) Run(ctx context.Context, r *Request) registry.Exit {
	item := registry.Worker{Host: w.Host, Platform: Platform}
	return Supervise(ctx, w.Registry, item, r, func(ctx context.Context) registry.Exit {
		return w.runChild(ctx, r)
	})
}

func notStarted(doing string, err error) registry.Exit {
	return registry.Exit{Cause: registry.NotStarted, Message: fmt.Sprintf("%s: %v", doing, err)}
}
