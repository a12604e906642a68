// Package executor pulls tasks from a queue into its slots, and reports on
// them. What a task computes is up to a Runner.
package executor

import (
	"context"
	"log/slog"

	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Runner computes one task, and stops soon after ctx ends. It is called from
// several goroutines. An error that wraps no *wire.Failure counts as Failed.
type Runner func(ctx context.Context, e *Execution) (*wire.Output, error)

// Resources are what an executor has for its whole life.
type Resources struct {
	App     string
	Store   store.Store // the application's objects: keys are relative to its prefix
	Buckets store.Buckets
	Remote  bool // the driver's files are out of reach, and bytes in Store cross a network
	Cores   int
	Memory  int64  // bytes for each core
	Scratch string // a folder for spills
	// Env holds the settings that the driver sent, unless Remote: then the
	// process's environment does.
	Env map[string]string
	// Blob returns a blob's data, from the store if the message left it out. A
	// miss is a *wire.Failure of the kind BlobMissing.
	Blob func(ctx context.Context, b wire.Blob) ([]byte, error)
}

// NewRunner makes an executor's Runner, and a function to call at its end.
type NewRunner func(r *Resources) (run Runner, closeRunner func())

// Execution is one run of a task.
type Execution struct {
	Task    *wire.Task
	Key     string // where in Store its output goes; unique to this execution
	Log     func() *slog.Logger
	Note    func(data []byte) // sends a wire.Note
	Metrics wire.Metrics      // the Runner fills in all but Duration
}
