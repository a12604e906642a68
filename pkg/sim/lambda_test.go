package sim

import (
	"context"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/worker"
)

// account is a stack in the model, and its Lambda service. Workers and
// executors are the real ones, except for what a task computes.
type account struct {
	*model
	*cluster.Stack
	objects, data *bucket
	queues        *queue.Memory
	hot           sync.Map // of *hotKey, by the key of an output that has one

	mu        sync.Mutex
	warm      []*machine
	tokens    float64 // for new environments
	refilled  time.Time
	billed    time.Duration
	working   int // executors that have had a task
	allBusyAt time.Time
}

func newAccount(m *model, cores int) *account {
	a := &account{
		model: m, objects: newBucket(), data: newBucket(),
		queues: queue.NewMemory(), tokens: scalingBurst, refilled: time.Now(),
	}
	driver := &machine{model: m}
	a.Stack = &cluster.Stack{
		Description: stack.Description{
			Platform: "linux/arm64", Cores: cores,
			Functions: []stack.Function{{Name: "worker", Cores: 1, MemoryMB: functionMB}},
		},
		Registry: registry.New(table{registry.NewMemory(), m}), Store: s3{a.objects, driver},
		Buckets: func(context.Context, string) (store.Store, error) { return s3{a.data, driver}, nil },
		Queues:  sqs{Service: a.queues, m: driver}, Invoker: a, Meter: &m.meter,
	}
	return a
}

// environment returns a warm one, or a new one if the scaling rate allows.
func (a *account) environment() (m *machine, cold bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if n := len(a.warm) - 1; n >= 0 {
		m, a.warm = a.warm[n], a.warm[:n]
		return m, false
	}
	a.tokens, a.refilled = min(scalingBurst, a.tokens+time.Since(a.refilled).Seconds()*scalingRate), time.Now()
	if a.tokens < 1 {
		return nil, false
	}
	a.tokens--
	return &machine{model: a.model}, true
}

func (a *account) Invoke(ctx context.Context, _ string, r *worker.Request) (registry.Exit, error) {
	a.meter.Count("Lambda", "Invoke")
	time.Sleep(a.draw(invoke))
	m, cold := a.environment()
	if m == nil {
		return registry.Exit{}, worker.ErrThrottled
	}
	start := time.Now()
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.warm, a.billed = append(a.warm, m), a.billed+time.Since(start)
	}()
	if cold {
		time.Sleep(a.draw(coldStart))
	}
	return worker.Supervise(context.WithoutCancel(ctx), a.Registry, registry.Worker{}, r, func(ctx context.Context) registry.Exit {
		if cold && m.get(ctx, a.objects, binarySize) != nil {
			return registry.Exit{Cause: registry.NotStarted, Message: "the program could not be fetched"}
		}
		time.Sleep(a.draw(coldStart)) // the program's own start, and its first connections
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		// Messages do not wait behind a task's transfers, as connections share a network.
		light := &machine{model: a.model}
		queues := sqs{Service: a.queues, m: light}
		if err := executor.Serve(ctx, executor.Config{
			ID: r.Executor, Deadline: start.Add(timeout), Idle: cluster.IdleTime,
			Tasks: cluster.Stoppable(queues.Open(a.TaskQueue(r.App)), stop), Status: queues.Open(a.StatusQueue(r.App)),
			Resources: executor.Resources{
				App: r.App, Store: store.Prefixed(s3{a.objects, light}, stack.AppPrefix(r.App)), Remote: true, Cores: 1, Memory: r.Allowance,
			},
		}, a.newRunner(m)); err != nil {
			return registry.Exit{Cause: registry.Crashed, Message: err.Error()}
		}
		return registry.Exit{Cause: registry.Left}
	}), nil
}

// countWorking is called as an executor begins its first task.
func (a *account) countWorking() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.working++; a.working == a.Cores {
		a.allBusyAt = time.Now()
	}
}
