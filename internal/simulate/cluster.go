// Package simulate runs the real driver and executors in one process, over
// services in memory that are slow and faulty on purpose. It is meant for the
// virtual time of testing/synctest.
package simulate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Config describes a simulated stack.
type Config struct {
	Seed      uint64
	Executors int // at once
	Cores     int // of each
	// Memory is the bytes for each core in each size of executor, smallest first.
	Memory    []int64
	Life      time.Duration // of an executor; zero for no limit
	Idle      time.Duration
	Scratch   string // a folder for spills
	Faults    Faults
	NewRunner executor.NewRunner
}

// Cluster is a backend.Cluster whose executors are goroutines.
type Cluster struct {
	// Objects is the application's store, and Data the one that stands for all
	// of the user's buckets. Calls to them here meet no fault.
	Objects, Data *store.Memory
	// Services are for backend.Open.
	Services *backend.Services

	config        Config
	dice          *dice
	tasks, status queue.Queue
	events        chan backend.ClusterEvent
	wake          chan struct{}
	ctx           context.Context
	cancel        context.CancelFunc
	routines      sync.WaitGroup

	mu          sync.Mutex
	demand      backend.Demand
	live        map[string]*process
	invocations int
}

// process is the driver or an executor, as the services see it.
type process struct {
	*Cluster
	memory int64
	ctx    context.Context // ends with it, with a *wire.Failure if it was killed
	kill   context.CancelCauseFunc
	thaw   time.Time // guarded by mu
}

type processKey struct{}

// Start returns a cluster with no executors yet.
func Start(config Config) *Cluster {
	c := &Cluster{
		Objects: store.NewMemory(), Data: store.NewMemory(), config: config, dice: newDice(config.Seed),
		events: make(chan backend.ClusterEvent), wake: make(chan struct{}, 1), live: map[string]*process{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	queues := queue.NewMemory()
	open := func(name string) queue.Queue {
		address, _ := queues.Create(c.ctx, name) // fails only if the context has ended
		return queues.Open(address)
	}
	c.tasks, c.status = open("tasks"), open("status")
	driver := &process{Cluster: c, ctx: context.Background()}
	c.Services = &backend.Services{
		App: "simulated", Store: faultyStore{c.Objects, driver}, Buckets: driver.buckets,
		Tasks: faultyQueue{c.tasks, driver}, Status: faultyQueue{c.status, driver},
		Cluster: c, Remote: true, Cores: config.Executors * config.Cores, Memory: config.Memory[0],
	}
	c.routines.Go(c.supply)
	return c
}

func (p *process) buckets(context.Context, string) (store.Store, error) {
	return faultyStore{p.Data, p}, nil
}

// Request implements backend.Cluster.
func (c *Cluster) Request(d backend.Demand) {
	c.mu.Lock()
	c.demand = d
	c.mu.Unlock()
	c.review()
}

func (c *Cluster) review() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Events implements backend.Cluster.
func (c *Cluster) Events() <-chan backend.ClusterEvent { return c.events }

// Close implements backend.Cluster. It leaves the objects for tests to look at.
func (c *Cluster) Close(context.Context, error) error {
	c.cancel()
	c.routines.Wait()
	return nil
}

// Counts returns the executors that are alive, and all that were ever started.
func (c *Cluster) Counts() (live, invocations int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.live), c.invocations
}

// Crash kills the executor of the task that has this context.
func Crash(ctx context.Context, kind wire.FailureKind) {
	ctx.Value(processKey{}).(*process).kill(&wire.Failure{Kind: kind, Message: "the executor crashed"})
}

// Freeze stalls every call of that executor for a while.
func Freeze(ctx context.Context, d time.Duration) { ctx.Value(processKey{}).(*process).freeze(d) }

func (p *process) freeze(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.thaw = time.Now().Add(d)
}

func (c *Cluster) announce(e backend.ClusterEvent) {
	select {
	case c.events <- e:
	case <-c.ctx.Done():
	}
}

// supply starts executors for as long as the demand stands.
func (c *Cluster) supply() {
	for c.ctx.Err() == nil {
		memory, larger := c.wanted()
		switch {
		case !larger:
			c.announce(backend.ClusterEvent{Kind: backend.NoLargerExecutor})
		case memory > 0 && c.dice.roll(c.config.Faults.Throttle):
			c.announce(backend.ClusterEvent{Kind: backend.Starved, Reason: "invocations are throttled"})
			_ = wait.For(c.ctx, c.dice.upTo(2*time.Second))
			continue
		case memory > 0:
			c.invoke(memory)
			continue
		}
		select {
		case <-c.wake:
		case <-c.ctx.Done():
		}
	}
}

// wanted returns the memory of the next executor to start, or zero. It returns
// false if no size has the memory that is asked for.
func (c *Cluster) wanted() (memory int64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.config.Memory, func(m int64) bool { return m > c.demand.Memory })
	if i < 0 {
		return 0, false
	}
	memory = c.config.Memory[i]
	short := len(c.live)*c.config.Cores < c.demand.Cores
	if i > 0 {
		short = !slices.ContainsFunc(slices.Collect(maps.Values(c.live)), func(p *process) bool { return p.memory >= memory })
	}
	if !short || len(c.live) == c.config.Executors {
		return 0, true
	}
	return memory, true
}

func (c *Cluster) invoke(memory int64) {
	p := &process{Cluster: c, memory: memory}
	p.ctx, p.kill = context.WithCancelCause(context.WithValue(c.ctx, processKey{}, p))
	c.mu.Lock()
	c.invocations++
	id := fmt.Sprint("e", c.invocations)
	c.live[id] = p
	c.mu.Unlock()
	cores := c.config.Cores
	c.announce(backend.ClusterEvent{Kind: backend.ExecutorAdded, Executor: id, Cores: cores, Memory: memory * int64(cores)})
	c.routines.Go(func() {
		failure := p.run(id)
		_ = wait.For(c.ctx, c.dice.upTo(10*c.config.Faults.Latency))
		c.announce(backend.ClusterEvent{Kind: backend.ExecutorRemoved, Executor: id, Failure: failure})
		c.mu.Lock()
		delete(c.live, id)
		c.mu.Unlock()
		c.review()
	})
}

func (p *process) run(id string) *wire.Failure {
	defer p.kill(nil)
	faults := p.config.Faults
	config := executor.Config{
		ID: id, Tasks: faultyQueue{p.tasks, p}, Status: faultyQueue{p.status, p}, Idle: p.config.Idle,
		Resources: executor.Resources{
			App: p.Services.App, Store: faultyStore{p.Objects, p}, Buckets: p.buckets,
			Remote: true, Scratch: p.config.Scratch, Cores: p.config.Cores, Memory: p.memory,
		},
	}
	killAfter := func(d time.Duration, kind wire.FailureKind, why string) *time.Timer {
		return time.AfterFunc(d, func() { p.kill(&wire.Failure{Kind: kind, Message: why}) })
	}
	if life := p.config.Life; life > 0 {
		// The deadline is the only time of day that an executor is told.
		config.Deadline = time.Now().Add(life + p.dice.upTo(2*faults.Skew) - faults.Skew)
		defer killAfter(life, wire.OutOfTime, "the function timed out").Stop()
	}
	if p.dice.roll(faults.Kill) {
		defer killAfter(p.dice.upTo(faults.Within), wire.Lost, "the executor was killed").Stop()
	}
	if p.dice.roll(faults.Freeze) {
		defer time.AfterFunc(p.dice.upTo(faults.Within), func() { p.freeze(p.dice.upTo(90 * time.Second)) }).Stop()
	}
	err := wait.For(p.ctx, p.dice.upTo(20*faults.Latency))
	if err == nil {
		err = executor.Serve(p.ctx, config, p.config.NewRunner)
	}
	if failure, killed := context.Cause(p.ctx).(*wire.Failure); killed { //nolint:errorlint // kill never wraps
		return failure
	}
	if err != nil {
		return &wire.Failure{Kind: wire.Lost, Message: err.Error()}
	}
	return nil
}

// CrashOnStart kills the executor that is being given these resources.
func CrashOnStart(r *executor.Resources) { Crash(r.Store.(faultyStore).p.ctx, wire.Lost) }
