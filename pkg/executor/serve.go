package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Config describes one executor.
type Config struct {
	ID        string    // unique in the application
	Resources Resources // Serve sets its Blob
	Tasks     queue.Queue
	Status    queue.Queue
	Deadline  time.Time     // when the process will be killed; zero for never
	Idle      time.Duration // how long it stays without a task; zero for ever
	// Requests, if set, gives the process's calls to AWS so far.
	Requests func() cost.Requests
}

const (
	heartbeat = 5 * time.Second
	// stopGrace is how long Serve waits for tasks that it has cancelled.
	stopGrace = 2 * time.Second
	// stuckAfter is how long a stopped task may go on before its executor leaves.
	stuckAfter = 10 * time.Second
	// outage is how long a queue may fail before the executor gives up.
	outage = time.Minute
)

// pace holds the intervals that depend on what a request costs.
type pace struct {
	linger  time.Duration // how long news may wait for more news
	control time.Duration // between looks at the driver's wire.Control
}

var (
	localPace  = pace{linger: 5 * time.Millisecond, control: 20 * time.Millisecond}
	remotePace = pace{linger: 50 * time.Millisecond, control: 2 * time.Second}
)

type executor struct {
	Config
	pace
	run   Runner
	born  time.Time
	tasks context.Context // the parent of every task's

	hungry  chan struct{} // wakes the poller
	working chan struct{} // wakes the watcher
	drained chan struct{} // says that no task runs, or only stuck ones
	due     *time.Timer   // wakes the reporter

	mu         sync.Mutex
	backlog    []*task
	held       map[int64]*task // in the backlog or running
	running    []*task
	free       int // cores
	executions int64
	lastBusy   time.Time
	retiring   bool
	orders     wire.Control
	ended      []wire.Ending // not yet reported
	notes      []wire.Note   // likewise
	dueAt      time.Time
	seq        int64
}

// Serve runs tasks until the executor has been idle for long enough, nears its
// deadline or is dismissed, or until ctx or the application ends. All of those
// return nil. It returns an error if it cannot reach its queues.
func Serve(ctx context.Context, c Config, newRunner NewRunner) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	now := time.Now()
	e := &executor{
		Config: c, pace: localPace, born: now, tasks: ctx,
		hungry: make(chan struct{}, 1), working: make(chan struct{}, 1), drained: make(chan struct{}, 1),
		due:  time.NewTimer(heartbeat),
		held: map[int64]*task{}, free: c.Resources.Cores, lastBusy: now, dueAt: now.Add(heartbeat),
	}
	if c.Resources.Remote {
		e.pace = remotePace
	}
	e.Resources.Blob = e.blob
	run, closeRunner := newRunner(&e.Resources)
	e.run = run

	// The first report comes before any task, so that the driver can tell a
	// binary that cannot start from a task that kills its executor. So do the
	// orders, since the queue may hold tasks that were cancelled long ago.
	var first sync.WaitGroup
	first.Go(func() { e.look(ctx) })
	err := e.report(ctx)
	first.Wait()
	if err == nil {
		err = e.serve(ctx, cancel)
	}
	cancel(nil)
	e.awaitTasks()
	closeRunner()
	if errors.Is(err, queue.ErrNotFound) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (e *executor) serve(ctx context.Context, fail context.CancelCauseFunc) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer fail(nil)
	leaving := make(chan struct{})
	reported := make(chan struct{})
	helpers.Go(func() {
		defer close(reported)
		if err := e.reportUntil(ctx, leaving); err != nil {
			fail(err)
		}
	})
	helpers.Go(func() { e.watch(ctx) })
	if !e.Deadline.IsZero() {
		defer time.AfterFunc(time.Until(e.lastStart()), e.retire).Stop()
		defer time.AfterFunc(time.Until(e.Deadline)-e.life()/100, e.expire).Stop()
	}

	if err := e.poll(ctx, &helpers); err != nil {
		fail(err)
	}
	e.retire()
	for e.busy() && ctx.Err() == nil {
		select {
		case <-e.drained:
		case <-ctx.Done():
		}
	}
	close(leaving)
	<-reported
	return context.Cause(ctx)
}

func (e *executor) life() time.Duration { return e.Deadline.Sub(e.born) }

// lastStart is when the executor stops taking tasks: with a quarter to a half of
// its life left, so that those started together do not all leave together.
func (e *executor) lastStart() time.Time {
	quarter, stagger := e.life()/4, wire.HashOf([]byte(e.ID))[0]
	return e.Deadline.Add(-quarter - quarter*time.Duration(stagger)/256)
}

// retire has the executor take no more tasks, and return those not started.
func (e *executor) retire() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.retireLocked()
}

func (e *executor) retireLocked() {
	if e.retiring {
		return
	}
	e.retiring = true
	for _, t := range e.backlog {
		e.giveBack(t, "is leaving")
	}
	e.backlog = nil
	e.reportWithin(e.linger)
	signal(e.hungry)
}

// expire fails the running tasks while there is still time to say so.
func (e *executor) expire() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.retireLocked()
	for _, t := range e.running {
		ran := time.Since(t.started).Round(time.Second)
		f := &wire.Failure{Kind: wire.OutOfTime, Message: fmt.Sprintf("its executor's time was up after the task had run for %v", ran)}
		if e.young(t.started) {
			f.Kind = wire.Fatal
			f.Message = fmt.Sprintf("it cannot finish in the time that an executor has: it was stopped after %v; "+
				"use more partitions, a longer timeout, or a standing worker (mayfly worker)", ran)
		}
		e.abandon(t, f)
	}
}

// young reports whether the executor had nearly all its life ahead at that time.
func (e *executor) young(at time.Time) bool {
	return e.Deadline.IsZero() || at.Sub(e.born) < e.life()/10
}

// busy reports whether a task runs that is still worth waiting for.
func (e *executor) busy() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, t := range e.running {
		if !t.abandoned {
			return true
		}
	}
	return false
}

// awaitTasks gives cancelled tasks a moment to clean up. Nothing can stop user
// code that ignores its context, so it does not wait for ever.
func (e *executor) awaitTasks() {
	e.retire()
	timeout := time.NewTimer(stopGrace)
	defer timeout.Stop()
	for {
		e.mu.Lock()
		running := len(e.running)
		e.mu.Unlock()
		if running == 0 {
			return
		}
		select {
		case <-e.drained:
		case <-timeout.C:
			return
		}
	}
}

func (e *executor) blob(ctx context.Context, b wire.Blob) ([]byte, error) {
	if len(b.Data) > 0 || b.Hash == wire.HashOf(nil) {
		return b.Data, nil
	}
	data, err := store.Read(ctx, e.Resources.Store, b.Key(), store.Range{})
	if errors.Is(err, store.ErrNotFound) || err == nil && wire.HashOf(data) != b.Hash {
		return nil, &wire.Failure{Kind: wire.BlobMissing, Blob: b.Hash, Message: "the object " + b.Key() + " is missing or corrupt"}
	}
	return data, err
}

// signal leaves a token in a channel with room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
