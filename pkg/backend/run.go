package backend

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Run is one job as the user sees it: any number of requests, in turn or at
// once, whose outputs last until End.
type Run struct {
	backend *Backend
	job     event.Job
	ended   bool // belongs to the loop
}

// Request asks for the outputs of a stage.
type Request struct {
	Stage      *dag.Stage
	Partitions []int // nil for all
	// Advisory says that the caller draws no conclusion which a differing rerun
	// would falsify. Other outputs have left: if what they came from is computed
	// again and differs, the job fails rather than mix the two versions.
	Advisory bool
	// Limit is as in dag.Job. It is called on the driver's loop.
	Limit func(records, bytes int64) error
}

// job is a Request that waits for its answer.
type job struct {
	pool   string
	answer chan dag.Deliver
}

// Begin starts a Run in a pool. The caller must End it.
func (b *Backend) Begin(name, pool string) (*Run, error) {
	if err := b.err(); err != nil {
		return nil, err
	}
	r := &Run{backend: b, job: event.Job{ID: int(b.runs.Add(1)), Name: name, Pool: pool}}
	b.post(func() { b.emit(event.Event{Kind: event.JobStarted, Job: &r.job}) })
	return r, nil
}

// Compute returns the outputs of the requested partitions, in that order. It
// first runs whichever partitions of other stages they read and are missing. If
// a task fails for good, the error is a *dag.PartitionError, which wraps its
// last *wire.Failure.
func (r *Run) Compute(ctx context.Context, request Request) ([]*wire.Output, error) {
	b := r.backend
	id := int(b.ids.Add(1))
	j := &job{pool: r.job.Pool, answer: make(chan dag.Deliver, 1)}
	b.post(func() {
		switch {
		case ctx.Err() != nil: // await sees to it
		case r.ended:
			j.answer <- dag.Deliver{Err: dag.ErrRunEnded}
		default:
			b.jobs[id] = j
			b.dag.Submit(dag.Job{
				ID: id, Run: r.job.ID, Stage: request.Stage, Partitions: request.Partitions, Advisory: request.Advisory, Limit: request.Limit,
			})
		}
	})
	answer := r.await(ctx, id, j)
	return answer.Outputs, answer.Err
}

func (r *Run) await(ctx context.Context, id int, j *job) (answer dag.Deliver) {
	b := r.backend
	select {
	case answer = <-j.answer:
	case <-ctx.Done():
		answer.Err = context.Cause(ctx)
		b.call(func() { b.dag.Cancel(id, context.Cause(ctx)) })
	case <-b.stopped:
		answer.Err = b.err()
	}
	if answer.Err != nil && !b.services.Remote {
		d := drain{r.job.ID, time.Now().Add(drainTimeout), make(chan struct{})}
		b.post(func() { b.drains = append(b.drains, d) })
		select {
		case <-d.done:
		case <-b.stopped:
		}
	}
	return answer
}

// drain waits for a failed Run's stopped tasks to end. On the local master they
// write in the user's folders, which the caller is about to clean up.
type drain struct {
	run      int
	deadline time.Time
	done     chan struct{}
}

const drainTimeout = 500 * time.Millisecond

func (b *Backend) checkDrains() {
	if len(b.drains) == 0 {
		return
	}
	stopping := map[int]bool{}
	for task, run := range b.unreported {
		stopping[run] = stopping[run] || !b.tasks.Tracks(task)
	}
	b.drains = slices.DeleteFunc(b.drains, func(d drain) bool {
		over := !stopping[d.run] || b.now.After(d.deadline)
		if over {
			close(d.done)
		}
		return over
	})
}

// do runs f on the loop, unless the Run has ended.
func (r *Run) do(f func()) {
	r.backend.post(func() {
		if !r.ended {
			f()
		}
	})
}

// Lost says that the driver found a returned output missing or corrupt, and has
// used none of it. The next request for it computes it again.
func (r *Run) Lost(key string) {
	r.do(func() {
		r.backend.dag.Unread(r.job.ID, key)
		r.backend.lost(key)
	})
}

// Accums returns, parents first, the accumulators of every partition that the
// Run's requests needed, other than advisory ones. Each counts once, even if an
// earlier Run computed it, but not if it lies behind an earlier Run's Keep.
func (r *Run) Accums() (accums []dag.StageAccums) {
	r.backend.call(func() {
		if !r.ended {
			accums = r.backend.dag.Accums(r.job.ID)
		}
	})
	return accums
}

// Keep makes a stage's outputs outlive the Run, until release.
func (r *Run) Keep(s *dag.Stage) (release func()) {
	b := r.backend
	b.post(func() { b.dag.Keep(r.job.ID, s) })
	return sync.OnceFunc(func() { b.post(func() { b.dag.Unkeep(r.job.ID, s.ID) }) })
}

// Forget deletes the outputs of a Result stage that the Run has finished with,
// so that a long Run does not grow. Accums no longer counts the stage.
func (r *Run) Forget(s *dag.Stage) { r.do(func() { r.backend.dag.Forget(r.job.ID, s.ID) }) }

// Warn tells the user something that does not stop the Run.
func (r *Run) Warn(message string) { r.do(func() { r.backend.warn(message) }) }

// End cancels what still runs and lets go of the Run's outputs.
func (r *Run) End(counters map[string]int64, failure error) {
	b := r.backend
	b.call(func() {
		if r.ended {
			return
		}
		r.ended = true
		b.dag.EndRun(r.job.ID)
		b.apply()
		job := r.job
		job.Counters = maps.Clone(counters)
		b.emit(event.Event{Kind: event.JobEnded, Job: &job, Message: text(failure)})
	})
}
