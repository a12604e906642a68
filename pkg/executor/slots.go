package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/redact"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

type task struct {
	*wire.Task
	batch *wire.Batch
	cores int

	// These are set when it starts.
	execution int64
	started   time.Time
	ctx       context.Context
	cancel    context.CancelFunc

	stopped   time.Time // when the driver's order to stop came
	abandoned bool      // its ending has been reported, though it still runs
}

func stopped() *wire.Failure {
	return &wire.Failure{Kind: wire.Killed, Message: "the driver stopped it"}
}

// accept puts a batch's tasks in the backlog, and starts those that fit.
func (e *executor) accept(batch *wire.Batch) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if batch.Terms.Fresh && !e.young(time.Now()) {
		e.retireLocked() // which makes room for a new executor
	}
	tasks := make([]task, len(batch.Tasks))
	for i := range tasks {
		t := &tasks[i]
		*t = task{Task: &batch.Tasks[i], batch: batch, cores: batch.Tasks[i].Cores}
		t.Blobs = batch.Blobs
		if batch.Terms.Alone {
			t.cores = e.Resources.Cores
		}
		switch {
		case e.held[t.ID] != nil:
		case e.retiring:
			e.giveBack(t, "is leaving")
		default:
			e.held[t.ID] = t
			e.backlog = append(e.backlog, t)
		}
	}
	e.startAll()
	signal(e.working)
}

func (e *executor) giveBack(t *task, why string) {
	delete(e.held, t.ID)
	f := &wire.Failure{Kind: wire.Returned, Message: "executor " + e.ID + " " + why}
	e.ended = append(e.ended, wire.Ending{Task: t.ID, Failure: f})
	e.reportWithin(0)
}

// abandon reports a running task as failed, without waiting for it to stop.
func (e *executor) abandon(t *task, f *wire.Failure) {
	if !t.abandoned {
		t.abandoned = true
		t.cancel()
		e.ended = append(e.ended, wire.Ending{Task: t.ID, Failure: f, Metrics: wire.Metrics{Duration: time.Since(t.started)}})
		e.reportWithin(0)
		signal(e.drained)
	}
}

func (e *executor) startAll() {
	for t := e.next(); t != nil; t = e.next() {
		go e.work(t)
	}
	if e.idleCores() > 0 {
		signal(e.hungry)
	}
}

// next moves the first task of the backlog into free cores, if it fits.
func (e *executor) next() *task {
	for len(e.backlog) > 0 && e.backlog[0].cores <= e.free {
		t := e.backlog[0]
		e.backlog[0] = nil
		e.backlog = e.backlog[1:]
		if e.orders.Stops(e.ID, t.ID) {
			e.giveBack(t, "was told to drop it")
			continue
		}
		e.free -= t.cores
		e.executions++
		t.execution, t.started = e.executions, time.Now()
		t.ctx, t.cancel = context.WithCancel(e.tasks)
		e.running = append(e.running, t)
		e.reportBy(t.started.Add(e.linger))
		return t
	}
	return nil
}

// work runs a task and then others from the backlog, on one warm stack.
func (e *executor) work(t *task) {
	var execution *Execution
	defer func() {
		if t == nil {
			return
		}
		// The Runner panicked or called runtime.Goexit.
		f := &wire.Failure{Message: "the task's goroutine exited", Stack: string(debug.Stack())}
		if r := recover(); r != nil {
			f.Message = fmt.Sprint("panic: ", r)
		}
		if t = e.finish(t, execution, nil, f); t != nil {
			go e.work(t)
		}
	}()
	for t != nil {
		execution = e.execution(t)
		output, err := e.compute(t, execution)
		t = e.finish(t, execution, output, err)
	}
}

func (e *executor) execution(t *task) *Execution {
	return &Execution{Task: t.Task, Key: wire.Key(e.ID, t.execution), Log: func() *slog.Logger {
		return slog.With("stage", t.Stage, "partition", t.Partition, "attempt", t.Attempt, "task", t.ID)
	}, Note: func(data []byte) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.notes = append(e.notes, wire.Note{Task: t.ID, Data: data})
		e.reportWithin(0)
	}}
}

func (e *executor) compute(t *task, execution *Execution) (*wire.Output, error) {
	if t.batch.Terms.Confirm {
		// Not the task's context: the report carries the endings of others.
		if err := e.report(e.tasks); err != nil {
			return nil, err
		}
	}
	output, err := e.run(t.ctx, execution)
	if err != nil || !t.batch.NoInline || output.Stored || len(output.Inline) == 0 {
		return output, err
	}
	stored := *output
	stored.Inline, stored.Stored = nil, true
	_, err = e.Resources.Store.Put(t.ctx, execution.Key, output.Inline, store.Condition{})
	return &stored, err
}

// finish records a task's ending, and returns the next task for its goroutine.
func (e *executor) finish(t *task, execution *Execution, output *wire.Output, err error) *task {
	now := time.Now()
	ending := wire.Ending{Task: t.ID, Execution: t.execution, Metrics: execution.Metrics}
	ending.Metrics.Duration = now.Sub(t.started)
	switch f, typed := errors.AsType[*wire.Failure](err); {
	case err == nil:
		ending.Output = output
	case t.ctx.Err() != nil:
		ending.Failure = stopped()
	case typed:
		ending.Failure = withContext(f, err)
	default:
		ending.Failure = &wire.Failure{Message: err.Error()}
	}
	if f := ending.Failure; f != nil {
		f.Message, f.Stack = redact.Process.String(f.Message), redact.Process.String(f.Stack)
	}
	t.cancel()

	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.held, t.ID)
	e.running = slices.DeleteFunc(e.running, func(o *task) bool { return o == t })
	e.free += t.cores
	e.lastBusy = now
	if !t.abandoned {
		e.ended = append(e.ended, ending)
	}
	if len(e.backlog) == 0 || err != nil {
		e.reportBy(now)
	}
	next := e.next()
	e.startAll()
	if next == nil {
		e.reportBy(now.Add(e.linger))
		signal(e.drained)
	}
	return next
}

// withContext returns f with the text of the errors that wrap it.
func withContext(f *wire.Failure, err error) *wire.Failure {
	whole := *f
	whole.Message = strings.Replace(err.Error(), f.Error(), f.Message, 1)
	return &whole
}
