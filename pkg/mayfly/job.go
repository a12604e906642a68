package mayfly

import (
	"context"
	"fmt"
	"reflect"

	"github.com/mayfly/mayfly/pkg/build"
	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/planner"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Job computes an R from an argument A.
type Job[A, R any] struct{ job *plan.Job }

// Define makes a job. It must be assigned to a package variable, under a name
// of its own, so that executors have it too.
//
// The builder only describes. It runs on the driver and again in each task, and
// must give the same plan for the same argument. What it makes, such as a
// buffer, is the task's own.
func Define[A, R any](name string, build func(p *Plan, arg A) Value[R]) *Job[A, R] {
	job := &plan.Job{Name: name, Decode: decodeAny[A], Describe: func(g *plan.Graph, arg any) *plan.Value {
		return build(&Plan{graph: g}, arg.(A)).value
	}}
	plan.Define(job)
	if err := codec.Check(reflect.TypeFor[A]()); err != nil {
		job.Reject(fmt.Errorf("its argument: %w", err))
	}
	return &Job[A, R]{job}
}

func decodeAny[T any](data []byte) (any, error) { return codec.Unmarshal[T](data) }

// Run computes the job's result. Ending ctx stops its tasks.
func (j *Job[A, R]) Run(ctx context.Context, app *App, arg A, opts ...RunOption) (R, error) {
	result, err := app.run(ctx, j.job, func() ([]byte, error) { return codec.Marshal(arg) }, opts)
	typed, _ := result.(R)
	return typed, err
}

func (a *App) run(ctx context.Context, job *plan.Job, encodeArg func() ([]byte, error), opts []RunOption) (any, error) {
	c := runConfigOf(opts)
	if c.limits != (limitConfig{}) {
		return nil, fmt.Errorf("job %q: a Limit does not apply to a whole job: give it to TryMap, MapPartitions or ForEachPartition", job.Name)
	}
	prepared, err := a.prepare(job, encodeArg, c)
	if err != nil {
		return nil, err
	}
	return a.planner.Run(ctx, prepared)
}

// prepare builds the plan as an executor will, from the encoded argument.
func (a *App) prepare(job *plan.Job, encodeArg func() ([]byte, error), c runConfig) (prepared planner.Job, err error) {
	if err := job.Err(); err != nil {
		return prepared, err
	}
	data, err := encodeArg()
	if err != nil {
		return prepared, fmt.Errorf("the argument of job %q: %w", job.Name, err)
	}
	arg, err := job.Decode(data)
	if err != nil {
		return prepared, err
	}
	g, err := job.Build(arg)
	if err != nil {
		return prepared, err
	}
	again, err := job.Build(arg)
	if err != nil {
		return prepared, err
	}
	if again.Fingerprint() != g.Fingerprint() {
		return prepared, job.Unstable()
	}
	prepared = planner.Job{Name: job.Name, Pool: c.pool, Arg: wire.NewBlob(data), Graph: g, Origin: plan.Origin{Build: build.Identity()}}
	if a.planner.Services.Remote {
		prepared.Origin.Variables = build.Snapshot()
	}
	return prepared, nil
}
