// Package runner computes tasks in an executor: it builds the job's plan again,
// and runs one partition of it into the stage's sink.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mayfly/mayfly/pkg/build"
	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/wire"
)

// An executor's memory, in tenths. The rest is room for the collector, the
// user's own objects and the runtime.
const (
	operatorTenths = 4 // of a task's slots
	cacheTenths    = 2
	sharedTenths   = 1
)

// New implements executor.NewRunner.
func New(resources *executor.Resources) (executor.Runner, func()) {
	h := newHost(resources)
	return h.run, h.close
}

// NewStrict is like New, but fails a task after which an argument or a broadcast has changed.
func NewStrict(resources *executor.Resources) (executor.Runner, func()) {
	h := newHost(resources)
	h.watched = &watchList{}
	return func(ctx context.Context, e *executor.Execution) (*wire.Output, error) {
		out, err := h.run(ctx, e)
		return out, cmp.Or(err, h.watched.check())
	}, h.close
}

func (h *host) run(ctx context.Context, e *executor.Execution) (out *wire.Output, err error) {
	memory := h.resources.Memory * int64(max(1, e.Task.Cores)) * operatorTenths / 10
	t := &plan.Task{
		Context: ctx, Execution: e, Resources: h.resources, Host: h, SampledFraction: 1,
		Budget: spill.Budget{Bytes: memory, Dir: h.resources.Scratch},
	}
	defer t.Budget.Close()
	defer t.End()
	defer context.AfterFunc(ctx, func() { t.Stop(context.Cause(ctx)) })()
	err = plan.Catch(func() (err error) {
		out, err = h.compute(t)
		return err
	})
	e.Metrics.SpillBytes = t.Budget.Spilled
	return out, err
}

func (h *host) compute(t *plan.Task) (*wire.Output, error) {
	task := t.Execution.Task
	spec, err := decodeShared(t.Context, h, task.Blobs[0], "spec", decodeSpec)
	if err != nil {
		return nil, err
	}
	split, err := codec.Unmarshal[plan.Split](task.Split)
	if err != nil {
		return nil, err
	}
	switch spec.Sink {
	case plan.ToRelay:
		return h.relay(t, &split)
	case plan.ToNowhere:
		return nil, plan.Fatal(errors.New("a block of a dataset kept with CutLineage is lost, and cannot be computed again"))
	default:
	}
	g, err := h.rebuild(t, spec)
	if err != nil {
		return nil, err
	}
	out, err := h.write(t, g, spec, &split)
	if err != nil {
		return nil, err
	}
	for i, a := range g.Accums {
		part := wire.Accum{Index: i, Name: a.Name, Count: a.Count.Load()}
		if a.Flush != nil {
			if part.Value, err = a.Flush(); err != nil {
				return nil, err
			}
		}
		if part.Count != 0 || part.Value != nil {
			out.Accums = append(out.Accums, part)
		}
	}
	return out, nil
}

func decodeSpec(data []byte) (*plan.Spec, error) {
	spec, err := codec.Unmarshal[plan.Spec](data)
	if err == nil && spec.Job != "" && spec.Origin.Build != build.Identity() {
		err = plan.Fatal(fmt.Errorf("the driver is build %q and the executor is build %q: build both from one source, with mayfly submit or mayfly build", spec.Origin.Build, build.Identity()))
	}
	return &spec, err
}

// rebuild calls the job's builder, and gives the plan its broadcasts and facts.
func (h *host) rebuild(t *plan.Task, spec *plan.Spec) (*plan.Graph, error) {
	if err := build.Compare(spec.Origin.Variables); err != nil {
		return nil, plan.Fatal(err)
	}
	job, found := plan.Defined(spec.Job)
	if !found {
		return nil, plan.Fatal(fmt.Errorf("the executor has no job %q: define it in a package variable", spec.Job))
	}
	blobs := t.Execution.Task.Blobs
	arg, err := decodeShared(t.Context, h, blobs[1], job, job.Decode)
	if err != nil {
		return nil, err
	}
	g, err := job.Build(arg)
	if err != nil {
		return nil, err
	}
	if g.Fingerprint() != spec.Fingerprint {
		return nil, job.Unstable()
	}
	for i, blob := range blobs[2:][:spec.Broadcasts] {
		b := g.Broadcasts[i]
		load := func() any {
			value, err := decodeShared(t.Context, h, blob, b.Type, b.Decode)
			if err != nil {
				t.Stop(b.Value.Blame(err))
				t.Check()
			}
			return value
		}
		b.Load.Store(&load)
	}
	t.Facts = make(map[int][]byte, len(spec.Facts))
	for i, node := range spec.Facts {
		fact := func(data []byte) ([]byte, error) { return data, nil }
		if t.Facts[node], err = decodeShared(t.Context, h, blobs[2+spec.Broadcasts+i], "fact", fact); err != nil {
			return nil, err
		}
	}
	return g, nil
}
