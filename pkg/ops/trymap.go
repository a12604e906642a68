package ops

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
)

// aheadFactor is how many records for each concurrent call may wait behind a slow one.
const aheadFactor = 8

// Failed stores a record's failure in the slot of its result.
type Failed func(in, out any, err *plan.ItemError)

// TryMap adds a node with f's result for each record, in order. If failed is
// nil, a record whose attempts all fail fails the task.
func TryMap(at plan.Place, parent *plan.Node, out reflect.Type, limits plan.Limits, f Function, failed Failed) *plan.Node {
	var newPacer func(*Partition) *pacer
	n := Whole(at, Types{Value: out}, func(p *Partition) error {
		ctx, cancel := context.WithCancel(p.Task.Context)
		defer cancel()
		m := &tryMap{Partition: p, Limits: limits, ctx: ctx, cancel: cancel, f: f, failed: failed, pacer: newPacer(p)}
		if limits.Concurrency > 1 || limits.Timeout > 0 {
			m.concurrently()
		} else {
			m.inTurn()
		}
		return wait.For(p.Task.Context, m.pacer.owed())
	}, parent)
	newPacer, n.Effects = limit(n, limits), true
	return n
}

// tryMap is one partition of a TryMap.
type tryMap struct {
	*Partition
	plan.Limits
	ctx    context.Context
	cancel func()
	f      Function
	failed Failed
	pacer  *pacer
}

// try makes a record's attempts.
func (m *tryMap) try(attempt func(*Call) error) *plan.ItemError {
	for attempts := 1; ; attempts++ {
		err := m.pacer.wait(m.ctx)
		if err == nil {
			err = attempt(&Call{Context: m.ctx, Task: m.Task, Index: m.Index, Attempt: m.Task.Execution.Task.Attempt + attempts - 1})
		}
		if err == nil {
			return nil
		}
		e := itemError(m.Task, err, attempts)
		if e.Permanent || attempts >= m.Attempts || m.Task.Err() != nil || plan.BackOff(m.ctx, attempts) != nil {
			return e
		}
	}
}

// emit passes on the result in the slot, or deals with the record's failure.
func (m *tryMap) emit(in any, e *plan.ItemError) {
	if e != nil {
		m.Task.Check()
		m.Task.Must(m.Node, context.Cause(m.Task.Context)) // an interrupted call has not failed
		if m.failed == nil {
			m.Task.Must(m.Node, m.taskFailure(e))
		}
		m.failed(in, m.Out.Value, e)
	}
	m.Next()
}

// taskFailure leaves retries to the scheduler only if the user has set none here.
func (m *tryMap) taskFailure(e *plan.ItemError) error {
	f := &wire.Failure{Message: e.Message, Stack: e.Stack}
	if e.Permanent || m.Attempts > 0 {
		f.Kind = wire.Fatal
	}
	if e.Attempts > 1 {
		f.Message = fmt.Sprintf("a record failed %d times, the last time with: %s", e.Attempts, e.Message)
	}
	return f
}

func (m *tryMap) inTurn() {
	in, out := m.In[0].Value, m.Out.Value
	call := func(c *Call) error { return m.f(c, in, out) }
	attempt := func(c *Call) error { return c.run(call) }
	m.In[0].Run(func() { m.emit(in, m.try(attempt)) })
}

// flight is a record whose call runs on another goroutine, with slots of its own.
type flight struct {
	in, out any
	err     *plan.ItemError
	done    chan struct{}
}

func (m *tryMap) concurrently() {
	var calls sync.WaitGroup
	defer calls.Wait()
	defer m.cancel()
	lanes := make(chan struct{}, max(1, m.Concurrency))
	var window []*flight
	emitOldest := func() {
		f := window[0]
		window[0], window = nil, window[1:]
		if f.err == nil {
			codec.Copier(m.Out.Value, f.out)()
		}
		m.emit(f.in, f.err)
	}
	keep := keeper(m.In[0].Value)
	m.In[0].Run(func() {
		f := &flight{in: keep(), done: make(chan struct{})}
		for started := false; !started; {
			free, oldest := lanes, (chan struct{})(nil)
			if len(window) > 0 {
				oldest = window[0].done
			}
			if len(window) == aheadFactor*cap(lanes) {
				free = nil
			}
			select {
			case free <- struct{}{}:
				started = true
			case <-oldest:
				emitOldest()
			}
		}
		window = append(window, f)
		calls.Go(func() {
			m.fly(f)
			close(f.done)
			<-lanes
		})
	})
	for len(window) > 0 {
		<-window[0].done
		emitOldest()
	}
}

func (m *tryMap) fly(f *flight) {
	f.err = m.try(func(c *Call) error {
		out := plan.NewSlot(m.Node.Value)
		f.out = out
		return c.isolate(m.Timeout, func(c *Call) error { return m.f(c, f.in, out) })
	})
	if f.err != nil && m.failed == nil && m.ctx.Err() == nil {
		// The task is bound to fail, so it need not wait for earlier records.
		m.Task.Stop(m.Node.Blame(m.taskFailure(f.err)))
		m.cancel()
	}
}

// keeper returns a function that copies the record in a slot to a new one. The
// copy is deep where it can be, since the record's maker may reuse a buffer.
func keeper(slot any) func() any {
	t := reflect.TypeOf(slot).Elem()
	bound, err := codec.Bind(slot)
	deep := err == nil && !bound.Immutable()
	return func() any {
		kept := plan.NewSlot(t)
		if codec.Copier(kept, slot)(); deep {
			plan.Bind(kept).Detach()
		}
		return kept
	}
}
