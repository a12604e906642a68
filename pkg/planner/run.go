// Package planner runs a job on the driver: it settles the plan's facts, cuts
// its lineage into stages, and submits them as their sizes become known.
package planner

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Planner runs the jobs of one application. It is safe for concurrent use.
type Planner struct {
	Backend   *backend.Backend
	Services  *backend.Services
	Sizing    Sizing
	MaxResult int64 // bytes that one action may bring to the driver
	TaskCores int

	serial   atomic.Int64 // numbers runs and datasets
	kept     sync.Map     // of *dataset, by name
	uploader files.Uploader
	saves    files.RecentSaves
}

// Job is a built plan, and what a task needs to build it again.
type Job struct {
	Name   string
	Pool   string
	Arg    wire.Blob
	Origin plan.Origin
	Graph  *plan.Graph
}

// run is the plan.Driver of one Job.
type run struct {
	*Planner
	Job
	ctx         context.Context
	cancel      context.CancelCauseFunc
	backend     *backend.Run
	files       *files.Run
	serial      int64
	fingerprint wire.Hash

	layouts    []func() (*plan.Layout, error) // by node; each runs once
	broadcasts []func() (wire.Blob, error)    // likewise
	actions    sync.Map                       // of func() (any, error), by *plan.Value
	stages     sync.Map                       // the IDs of the stages that this Run made

	// user is held while the user's functions run, since they may share what
	// the builder made. It guards derived too.
	user    sync.Mutex
	derived map[*plan.Value]any

	mu       sync.Mutex
	datasets []string // kept by this Run
}

// Run computes the job's result.
func (p *Planner) Run(ctx context.Context, job Job) (any, error) {
	b, err := p.Backend.Begin(job.Name, job.Pool)
	if err != nil {
		return nil, err
	}
	r := &run{
		Planner: p, Job: job, backend: b, serial: p.serial.Add(1),
		fingerprint: job.Graph.Fingerprint(), derived: map[*plan.Value]any{},
	}
	r.files = &files.Run{
		FS:       files.NewFS(p.Services.Store, p.Services.Buckets, p.Services.Remote),
		Uploader: &p.uploader, Fence: p.Services.Fence,
	}
	if p.Services.Remote {
		r.files.Recent = &p.saves
	}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	defer r.cancel(nil)
	for _, n := range job.Graph.Nodes {
		r.layouts = append(r.layouts, once(func() (*plan.Layout, error) { return r.settle(n) }))
	}
	for _, b := range job.Graph.Broadcasts {
		r.broadcasts = append(r.broadcasts, once(func() (wire.Blob, error) { return r.broadcast(b) }))
	}

	result, err := r.evaluate(job.Graph.Result)
	if err != nil {
		r.cancel(err)
		err = context.Cause(r.ctx) // the first failure, not what it interrupted
		for _, name := range r.datasets {
			_ = p.Release(name) // it is ours
		}
	}
	r.conclude(err == nil)
	b.End(r.counters(), err)
	return result, err
}

// conclude aborts the saves that did not commit, and gives the warnings.
func (r *run) conclude(succeeded bool) {
	if err := r.files.Close(r.ctx); err != nil {
		r.backend.Warn("cleaning up unfinished output: " + err.Error())
	}
	for i := 0; succeeded && i < len(r.Graph.Audits); i++ {
		warnings, _ := r.Graph.Audits[i](r) // evaluate has seen it pass
		for _, warning := range warnings {
			r.backend.Warn(warning)
		}
	}
}

// Files implements plan.Driver.
func (r *run) Files() *files.Run { return r.files }

// Context implements plan.Driver.
func (r *run) Context() context.Context { return r.ctx }

// Cores implements plan.Driver.
func (r *run) Cores() int { return r.Sizing.Cores }

// TaskBytes implements plan.Driver.
func (r *run) TaskBytes(total int64) int64 { return r.Sizing.taskBytes(total) }

// once is sync.OnceValues whose callers wait on a channel. The virtual time of
// the simulations does not pass while a goroutine waits for a mutex.
func once[T any](f func() (T, error)) func() (T, error) {
	turn, call := make(chan struct{}, 1), sync.OnceValues(f)
	return func() (T, error) {
		turn <- struct{}{}
		defer func() { <-turn }()
		return call()
	}
}

// each calls f for 0 to n-1, concurrently. A failure ends the whole Run.
func (r *run) each(n int, f func(i int) error) error {
	errs := make([]error, n)
	call := func(i int) {
		if errs[i] = plan.Catch(func() error { return f(i) }); errs[i] != nil {
			r.cancel(errs[i])
		}
	}
	var calls sync.WaitGroup
	for i := 1; i < n; i++ {
		calls.Go(func() { call(i) })
	}
	if n > 0 {
		call(0)
	}
	calls.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// Layout implements plan.Driver.
func (r *run) Layout(n *plan.Node) (*plan.Layout, error) { return r.layouts[n.ID]() }

func (r *run) settle(n *plan.Node) (l *plan.Layout, err error) {
	parents := make([]*plan.Layout, len(n.Parents))
	err = r.each(len(parents), func(i int) (err error) {
		parents[i], err = r.Layout(n.Parents[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	if n.Settle == nil {
		if l = plan.Narrow(parents[0]); n.KeepsKeys {
			l.Partitioner = parents[0].Partitioner
		}
	} else if l, err = n.Settle(r, parents); err != nil {
		return nil, err
	}
	l.Node = n
	return l, nil
}

// evaluate runs the actions that v depends on, and then derives it from them.
func (r *run) evaluate(v *plan.Value) (result any, err error) {
	var actions []*plan.Value
	seen, after := map[*plan.Value]bool{}, 0
	for stack := []*plan.Value{v}; len(stack) > 0; {
		top := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[top] {
			continue
		}
		seen[top], after = true, max(after, top.After)
		if stack = append(stack, top.Parents...); top.Action != nil {
			actions = append(actions, top)
		}
	}
	if _, err := r.broadcastsBefore(after); err != nil {
		return nil, err
	}
	if err := r.each(len(actions), func(i int) error { _, err := r.act(actions[i]); return err }); err != nil {
		return nil, err
	}
	for _, audit := range r.Graph.Audits {
		if _, err := audit(r); err != nil {
			return nil, err
		}
	}
	r.user.Lock()
	defer r.user.Unlock()
	err = plan.Catch(func() error { result, err = r.derive(v); return err })
	return result, err
}

func (r *run) act(v *plan.Value) (any, error) {
	action, _ := r.actions.LoadOrStore(v, once(func() (result any, err error) {
		err = plan.Catch(func() error { result, err = v.Action(r); return err })
		return result, err
	}))
	return action.(func() (any, error))()
}

func (r *run) derive(v *plan.Value) (result any, err error) {
	if v.Action != nil {
		return r.act(v)
	}
	if result, done := r.derived[v]; done {
		return result, nil
	}
	parents := make([]any, len(v.Parents))
	for i, parent := range v.Parents {
		if parents[i], err = r.derive(parent); err != nil {
			return nil, err
		}
	}
	if result, err = v.Derive(r, parents); err == nil {
		r.derived[v] = result
	}
	return result, err
}

// broadcastsBefore computes the first n broadcasts.
func (r *run) broadcastsBefore(n int) ([]wire.Blob, error) {
	blobs := make([]wire.Blob, n)
	for i := range blobs {
		var err error
		if blobs[i], err = r.broadcasts[i](); err != nil {
			return nil, err
		}
	}
	return blobs, nil
}

func (r *run) broadcast(b *plan.Broadcast) (wire.Blob, error) {
	value, err := r.evaluate(b.Value)
	if err != nil {
		return wire.Blob{}, err
	}
	data, err := b.Encode(value)
	if err != nil {
		return wire.Blob{}, b.Value.Blame(err)
	}
	load := func() any { return value }
	b.Load.Store(&load)
	return wire.NewBlob(data), nil
}

// Accums implements plan.Driver.
func (r *run) Accums(index int) (parts []wire.Accum) {
	for _, stage := range r.backend.Accums() {
		if _, ours := r.stages.Load(stage.Stage.ID); !ours {
			continue // a kept dataset's, which another plan numbered
		}
		for _, a := range stage.Accums {
			if a.Index == index {
				parts = append(parts, a)
			}
		}
	}
	return parts
}

func (r *run) counters() map[string]int64 {
	totals := map[string]int64{}
	for i, a := range r.Graph.Accums {
		if a.Name == "" {
			continue
		}
		if a.Total != nil {
			totals[a.Name] = a.Total(r.Accums(i))
			continue
		}
		totals[a.Name] = 0
		for _, part := range r.Accums(i) {
			totals[a.Name] += part.Count
		}
	}
	return totals
}
