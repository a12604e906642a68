// Package mayflytest runs jobs in unit tests, more strictly than a local master.
package mayflytest

import (
	"context"
	"errors"
	"testing"

	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/planner"
	"github.com/mayfly/mayfly/pkg/runner"
	"github.com/mayfly/mayfly/pkg/wire"
)

// App returns a local App that closes with the test. It brings out mistakes
// that would otherwise show only on a cluster:
//
//   - each task runs to its end, has its output thrown away, and runs again;
//   - a task that changes the job's argument or a broadcast fails the job;
//   - even a few records are shuffled into several partitions.
func App(t testing.TB, opts ...mayfly.Option) *mayfly.App {
	t.Helper()
	strict := settings.Func(func(s *settings.App) {
		s.NewRunner = newRunner
		s.Resize = func(z *planner.Sizing) { z.MinPartition = 1 }
	})
	defaults := []mayfly.Option{mayfly.Master("local[3]"), mayfly.MaxFailures(4), mayfly.Speculation(false), strict}
	app, err := mayfly.Open(t.Context(), append(defaults, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := app.Close(); err != nil {
			t.Error(err)
		}
	})
	return app
}

// Run runs a job on an App of its own, and fails the test if the job fails.
func Run[A, R any](t testing.TB, job *mayfly.Job[A, R], arg A, opts ...mayfly.Option) R {
	t.Helper()
	result, err := job.Run(t.Context(), App(t, opts...), arg)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// errRetry is of a kind that does not count against the task's attempts.
var errRetry = &wire.Failure{Kind: wire.OutOfTime, Message: "mayflytest discards each task's first attempt"}

func newRunner(resources *executor.Resources) (executor.Runner, func()) {
	run, closeRunner := runner.NewStrict(resources)
	return func(ctx context.Context, e *executor.Execution) (*wire.Output, error) {
		out, err := run(ctx, e)
		if err == nil && e.Task.Attempt == 0 {
			return nil, errors.Join(errRetry, resources.Store.Delete(ctx, out.Key))
		}
		return out, err
	}, closeRunner
}
