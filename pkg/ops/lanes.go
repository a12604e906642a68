package ops

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/wait"
)

// CallPartitions is Whole for the user's own code, within Limits: the rate is
// that at which it reads its first input, and an attempt is a whole task.
func CallPartitions(at plan.Place, out Types, limits plan.Limits, f func(*Call, *Partition) error, parents ...*plan.Node) *plan.Node {
	if limits.Concurrency > 1 && len(parents) > 1 {
		at.Reject(errors.New("it reads two inputs together, so it cannot have Concurrency"))
	}
	var newPacer func(*Partition) *pacer
	n := Whole(at, out, func(p *Partition) error {
		t, pacer := p.Task, newPacer(p)
		attempt := t.Execution.Task.Attempt
		if limits.Attempts > 1 && attempt > 0 {
			t.Must(p.Node, plan.BackOff(t.Context, attempt))
		}
		ctx := t.Context
		if limits.Timeout > 0 {
			var cancel func()
			ctx, cancel = context.WithTimeoutCause(ctx, limits.Timeout, timeoutError(limits.Timeout))
			defer cancel()
			defer context.AfterFunc(ctx, func() { t.Stop(p.Node.Blame(context.Cause(ctx))) })()
		}
		call := func(ctx context.Context, p *Partition) error {
			c := &Call{Context: ctx, Task: t, Index: p.Index, Attempt: attempt}
			defer c.End()
			if in := p.In[0].Run; pacer != nil {
				p.In[0].Run = func(next func()) { in(func() { t.Must(p.Node, pacer.wait(ctx)); next() }) }
			}
			return f(c, p)
		}
		var err error
		if limits.Concurrency > 1 {
			inLanes(ctx, p, limits.Concurrency, call)
		} else if err = call(ctx, p); err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
		return wait.For(t.Context, pacer.owed())
	}, parents...)
	newPacer, n.MaxFailures = limit(n, limits), limits.Attempts
	return n
}

// lane is one of several goroutines that share a partition. It has slots of its
// own, which the task's goroutine fills and empties while the lane waits.
type lane struct {
	in, out any
	resume  chan bool // whether the lane was given a record
}

// inLanes makes n calls at once. Each record goes to whichever asks first.
func inLanes(ctx context.Context, p *Partition, n int, call func(context.Context, *Partition) error) {
	var lanes sync.WaitGroup
	defer lanes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reads, emits, ends, gone := make(chan *lane), make(chan *lane), make(chan error, n), make(chan struct{})
	defer close(gone)

	ask := func(requests chan<- *lane, l *lane) bool {
		select {
		case requests <- l:
			select {
			case given := <-l.resume:
				return given
			case <-gone:
			}
		case <-gone:
		}
		runtime.Goexit() // unlike a panic, the user's code cannot recover from it
		return false
	}
	for range n {
		l := &lane{in: plan.NewSlot(p.Node.Parents[0].Value), out: plan.NewSlot(p.Node.Value), resume: make(chan bool, 1)}
		own := &Partition{
			Task: p.Task, Node: p.Node, Index: p.Index, Out: plan.Stream{Value: l.out}, Next: func() { ask(emits, l) },
			In: []plan.Stream{{Value: l.in, Run: func(next func()) {
				for ask(reads, l) {
					next()
				}
			}}},
		}
		lanes.Go(func() {
			err := errGoexit
			defer func() { ends <- err }()
			err = plan.Catch(func() error { return call(ctx, own) })
		})
	}

	// serve returns the next lane that wants a record, or nil once all have ended.
	serve := func() *lane {
		for n > 0 {
			select {
			case l := <-reads:
				return l
			case l := <-emits:
				codec.Copier(p.Out.Value, l.out)()
				p.Next()
				l.resume <- false
			case err := <-ends:
				p.Task.Must(p.Node, context.Cause(ctx))
				p.Task.Must(p.Node, err)
				n--
			}
		}
		return nil
	}
	keep := keeper(p.In[0].Value)
	p.In[0].While(func() bool {
		l := serve()
		if l != nil {
			codec.Copier(l.in, keep())()
			l.resume <- true
		}
		return l != nil
	})
	for l := serve(); l != nil; l = serve() {
		l.resume <- false
	}
}
