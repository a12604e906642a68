package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/registry"
)

const (
	// requestTimeout keeps one stalled request from costing the lease.
	requestTimeout = 5 * time.Second
	// stopTimeout covers a worker's look at the lease, and its executor's grace.
	stopTimeout = 5 * time.Second
	// closeTimeout bounds Close. The sweeper finishes what it leaves.
	closeTimeout = 2 * time.Minute
)

// Cluster is an open application's backend.Cluster.
type Cluster struct {
	// Stack is where the application runs.
	Stack *Stack

	// These do not change once Open has returned.
	app                    string
	config                 Config
	taskQueue, statusQueue string
	binary                 *binary // for the functions

	life      context.Context // of the loops
	stopLoops context.CancelFunc
	loops     sync.WaitGroup
	watch     context.Context // of the goroutines that wait for executors
	stopWatch context.CancelFunc
	watchers  sync.WaitGroup
	wake      chan struct{} // tells the schedule loop to look again
	emitted   chan struct{} // tells the delivery loop to
	events    chan backend.ClusterEvent
	closing   sync.Once
	closeErr  error

	queueMu sync.Mutex
	queued  []backend.ClusterEvent

	mu           sync.Mutex
	demand       backend.Demand
	running      []*grantee // in the order of their start
	named        int        // executors, so that no ID is used twice
	ran          bool       // some executor has come and gone
	stale        bool       // the stored claim is out of date
	waiting      bool       // the stored claim wants more than it holds
	refused      bool       // the demand's Memory was answered with NoLargerExecutor
	starved      string     // the Reason last reported
	disconnected bool
	ended        error // why the application is over, if it is
	brake        brake

	published       map[string]*binary // by platform
	nextPublish     map[string]time.Time
	avoid           map[string]time.Time // standing workers that failed, and until when
	standingTrouble string
}

func newCluster(s *Stack, config Config, app string) *Cluster {
	return &Cluster{
		Stack: s, config: config, app: app,
		wake: make(chan struct{}, 1), emitted: make(chan struct{}, 1), events: make(chan backend.ClusterEvent),
		published: map[string]*binary{}, nextPublish: map[string]time.Time{}, avoid: map[string]time.Time{},
	}
}

func (c *Cluster) start(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	c.life, c.stopLoops = context.WithCancel(ctx)
	c.watch, c.stopWatch = context.WithCancel(ctx)
	c.loops.Go(c.deliverLoop)
	c.loops.Go(c.leaseLoop)
}

// Request implements backend.Cluster.
func (c *Cluster) Request(d backend.Demand) {
	d.TaskCores = max(d.TaskCores, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.demand
	c.demand = d
	if d.Memory != old.Memory || d.TaskCores != old.TaskCores {
		c.refused = false
		c.changed()
	} else if d.Cores > old.Cores && !c.waiting { // One that waits looks often anyway.
		notify(c.wake)
	}
}

// changed makes the schedule loop store the claim again. The caller holds mu.
func (c *Cluster) changed() {
	c.stale = true
	notify(c.wake)
}

// Events implements backend.Cluster.
func (c *Cluster) Events() <-chan backend.ClusterEvent { return c.events }

// emit never blocks, so a slow reader cannot cost the lease.
func (c *Cluster) emit(e backend.ClusterEvent) {
	c.queueMu.Lock()
	defer c.queueMu.Unlock()
	c.queued = append(c.queued, e)
	notify(c.emitted)
}

func (c *Cluster) deliverLoop() {
	for {
		select {
		case <-c.emitted:
		case <-c.life.Done():
			return
		}
		c.queueMu.Lock()
		batch := c.queued
		c.queued = nil
		c.queueMu.Unlock()
		for _, e := range batch {
			select {
			case c.events <- e:
			case <-c.life.Done():
				return
			}
		}
	}
}

// end tells the driver, once, that the application is over. The caller holds mu.
func (c *Cluster) end(reason error) {
	if c.ended == nil {
		c.ended = reason
		c.emit(backend.ClusterEvent{Kind: backend.Killed, Reason: reason.Error()})
	}
}

// Close implements backend.Cluster. It goes on even if ctx has ended, since
// that is often why the application is closing.
func (c *Cluster) Close(ctx context.Context, failure error) error {
	c.closing.Do(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		c.closeErr = c.close(ctx, failure)
	})
	return c.closeErr
}

func (c *Cluster) close(ctx context.Context, failure error) error {
	c.stopLoops()
	c.loops.Wait()
	state, reason := registry.Finished, ""
	if failure != nil {
		state, reason = registry.Failed, failure.Error()
	}
	if errors.Is(failure, context.Canceled) {
		state = registry.Killed
	}
	_, endErr := c.Stack.end(ctx, c.app, state, reason)
	stopped := c.stopExecutors(ctx)
	_, releaseErr := c.Stack.Registry.UpdateAllocation(ctx, func(a *registry.Allocation, _ time.Time) { a.Release(c.app) })
	if !stopped {
		// What still runs may start an upload. The sweeper must find the note of where.
		return errors.Join(endErr, releaseErr, c.Stack.settle(ctx, c.app))
	}
	return errors.Join(endErr, releaseErr, c.Stack.clean(ctx, c.app, false))
}

// stopExecutors reports whether all have ended. Their workers would notice the
// end of the application within seconds; a message gets idle ones out sooner.
func (c *Cluster) stopExecutors(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, c.stopWatch)()
	defer c.stopWatch()
	c.mu.Lock()
	cores := 0
	for _, g := range c.running {
		cores += g.Cores
	}
	c.mu.Unlock()
	if cores > 0 {
		_ = c.Stack.Queues.Open(c.taskQueue).Send(ctx, slices.Repeat([][]byte{[]byte(stopMessage)}, cores)...) // Only a shortcut.
	}
	c.watchers.Wait()
	return ctx.Err() == nil
}

func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
