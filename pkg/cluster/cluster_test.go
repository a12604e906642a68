package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
	"github.com/mayfly/mayfly/pkg/worker"
)

func TestAnApplicationsLife(t *testing.T) {
	for want, failure := range map[registry.State]error{
		registry.Finished: nil, registry.Failed: errors.New("a task failed"), registry.Killed: context.Canceled,
	} {
		inWorld(t, 8, func(t *testing.T, w *world) {
			d := w.open(Config{Name: "life", MaxCores: 5})
			w.after(time.Minute, 0)
			if s := w.status(d.App); s.State != registry.Waiting || d.Cores != 5 || d.Memory != 1000*mib {
				t.Fatalf("got %+v with %d cores of %d bytes", s, d.Cores, d.Memory)
			}
			d.want(99)
			w.after(100*time.Millisecond, 5)
			w.after(time.Hour, 5)
			d.expect(backend.ExecutorAdded, 5)
			d.expect(backend.Starved, 0)
			workers, _ := w.Workers(t.Context())
			if s := w.status(d.App); s.State != registry.Running || s.Cores != 5 || len(workers) != 5 {
				t.Fatalf("got %+v and %d workers", s, len(workers))
			}
			_, err := d.Store.Put(t.Context(), "shuffle", []byte("x"), store.Condition{})
			w.check(err)

			ended, cancel := context.WithCancel(t.Context())
			cancel()
			w.check(d.Cluster.Close(ended, failure))
			w.after(0, 0)
			if s, left := w.status(d.App), w.remains(d); s.State != want || len(left) > 0 {
				t.Fatalf("got %+v, leaving %q", s, left)
			}
		})
	}
}

func TestCloseDoesNotWaitForIdleExecutorsToNotice(t *testing.T) {
	inWorld(t, 8, func(t *testing.T, w *world) {
		w.program = func(ctx context.Context, r *worker.Request) registry.Exit {
			ctx, stop := context.WithCancel(ctx)
			for tasks := Stoppable(w.Queues.Open(r.Program.TaskQueue), stop); ctx.Err() == nil; {
				_, _ = tasks.Receive(ctx, 1, time.Second)
			}
			return registry.Exit{Cause: registry.Left}
		}
		d := w.open(Config{})
		d.want(8)
		w.after(100*time.Millisecond, 8)
		start := time.Now()
		w.check(d.Cluster.Close(t.Context(), nil))
		if took := time.Since(start); took > 100*time.Millisecond {
			t.Fatalf("took %v", took)
		}
	})
}

func TestExecutorsAreReplacedUntilTheApplicationIsIdle(t *testing.T) {
	inWorld(t, 4, func(t *testing.T, w *world) {
		w.program = stay(10 * time.Second)
		first, second := w.open(Config{}), w.open(Config{})
		first.want(4)
		w.after(25*time.Second, 4)
		first.expect(backend.ExecutorAdded, 12)
		first.want(0)
		second.want(4)
		w.after(time.Second, 4)
		second.heard(backend.Starved, "other applications")
		w.after(6*time.Second, 4)
		second.expect(backend.ExecutorAdded, 4)
		second.want(0)
		w.after(time.Minute, 0)
		if a, _, _ := w.Registry.Allocation(t.Context()); len(a.Claims) > 0 {
			t.Fatalf("idle applications hold %+v", a)
		}
	})
}

func TestAThrottleIsLessCapacity(t *testing.T) {
	inWorld(t, 100, func(t *testing.T, w *world) {
		w.quota = 0
		d := w.open(Config{})
		d.want(100)
		if w.after(20*time.Second, 0); w.status(d.App).State != registry.Waiting {
			t.Fatalf("with no executor, got %+v", w.status(d.App))
		}
		w.locked(func() { w.quota = 2 })
		w.after(40*time.Second, 2)
		d.heard(backend.Starved, "throttled")
		for _, e := range d.had(backend.ExecutorRemoved) {
			if e.Failure != nil {
				t.Fatalf("a throttle was reported as %v", e.Failure)
			}
		}
		w.locked(func() {
			if w.quota = 1000; w.invocations > 100+60 || w.status(d.App).Cores > 3 {
				t.Errorf("%d invocations in a minute, holding %d cores", w.invocations, w.status(d.App).Cores)
			}
		})
		w.after(10*time.Second, 100)
		d.expect(backend.Killed, 0)
	})
}

type invokerFunc func(context.Context, string, *worker.Request) (registry.Exit, error)

func (f invokerFunc) Invoke(ctx context.Context, function string, r *worker.Request) (registry.Exit, error) {
	return f(ctx, function, r)
}

func TestExecutorsThatCannotStartAreCapped(t *testing.T) {
	const cores = 200
	for name, c := range map[string]struct {
		exit  registry.Exit
		err   error
		takes time.Duration
		most  int64
	}{
		"panic in init": {registry.Exit{Cause: registry.NotStarted, Output: "the cause"}, nil, 50 * time.Millisecond, cores + 10},
		"hang in init":  {registry.Exit{Cause: registry.NotStarted, Output: "the cause"}, nil, 30 * time.Second, 4 * cores},
		"refused":       {registry.Exit{}, fmt.Errorf("%w: the cause", worker.ErrRefused), time.Millisecond, cores + 10},
		"unreachable":   {registry.Exit{}, errors.New("the cause"), time.Millisecond, 4 * cores},
		"broken worker": {registry.Exit{Cause: registry.Crashed, Abrupt: true, Message: "the cause"}, nil, time.Second, maxStrikes * cores},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, cores, func(t *testing.T, w *world) {
				var invocations atomic.Int64
				w.Invoker = invokerFunc(func(context.Context, string, *worker.Request) (registry.Exit, error) {
					invocations.Add(1)
					time.Sleep(c.takes)
					return c.exit, c.err
				})
				d := w.open(Config{})
				d.want(cores)
				time.Sleep(time.Hour)
				d.heard(backend.Killed, "the cause")
				if n := invocations.Load(); n > c.most {
					t.Fatalf("%d invocations, want at most %d", n, c.most)
				}
			})
		})
	}
}

func TestManyExecutorsLostAtOnceAreOneStrike(t *testing.T) {
	inWorld(t, 50, func(t *testing.T, w *world) {
		w.program = func(context.Context, *worker.Request) registry.Exit {
			time.Sleep(time.Second)
			w.locked(func() { w.program = stay(time.Hour) })
			return registry.Exit{Cause: registry.NotStarted}
		}
		d := w.open(Config{})
		d.want(50)
		w.after(20*time.Second, 50)
		d.expect(backend.Killed, 0)
	})
}

func TestOutOfMemoryGetsLargerExecutorsUntilThereAreNone(t *testing.T) {
	inWorld(t, 20, func(t *testing.T, w *world) {
		d := w.open(Config{Memory: 100 * mib})
		d.want(2)
		w.after(time.Second, 2)
		memory := d.expect(backend.ExecutorAdded, 2)[0].Memory
		if memory != 100*mib {
			t.Fatalf("tasks are allowed %d bytes", memory)
		}
		d.Cluster.Request(backend.Demand{Cores: 2, Memory: memory})
		w.after(time.Minute, 3)
		if e := d.expect(backend.ExecutorAdded, 3)[2]; e.Memory != 4000*mib || e.Cores != 1 || e.Billed != e.Memory {
			t.Fatalf("got %+v", e)
		}
		d.expect(backend.NoLargerExecutor, 0)
		d.Cluster.Request(backend.Demand{Cores: 2, Memory: 4000 * mib})
		w.after(time.Minute, 3)
		d.expect(backend.NoLargerExecutor, 1)
	})
}

func TestADroppedConnectionIsDecidedByTheHeartbeat(t *testing.T) {
	inWorld(t, 1, func(t *testing.T, w *world) {
		w.program = func(ctx context.Context, _ *worker.Request) registry.Exit {
			_ = wait.For(ctx, 5*time.Minute)
			return registry.Exit{Cause: registry.OutOfMemory}
		}
		w.Invoker = invokerFunc(func(ctx context.Context, function string, r *worker.Request) (registry.Exit, error) {
			go func() { _, _ = w.Invoke(ctx, function, r) }()
			return registry.Exit{}, errors.New("connection reset")
		})
		d := w.open(Config{})
		d.want(1)
		w.after(4*time.Minute, 1)
		d.expect(backend.ExecutorRemoved, 0)
		w.after(2*time.Minute, 1)
		if f := d.expect(backend.ExecutorRemoved, 1)[0].Failure; f.Kind != wire.OutOfMemory {
			t.Fatalf("got %+v", f)
		}
	})
}

// uploads counts a store's streamed objects.
type uploads struct {
	store.Store
	n atomic.Int32
}

func (u *uploads) Create(ctx context.Context, key string) (store.Upload, error) {
	u.n.Add(1)
	return u.Store.Create(ctx, key)
}

func TestTheBinaryIsUploadedOnceAndAgainOnAMiss(t *testing.T) {
	inWorld(t, 30, func(t *testing.T, w *world) {
		counted := &uploads{Store: w.Store}
		w.Store, w.program = counted, stay(5*time.Second)
		w.open(Config{})
		d := w.open(Config{})
		for i, damage := range []func(key string) error{
			func(string) error { return nil },
			func(key string) error { return w.Store.Delete(t.Context(), key) },
			func(key string) error {
				_, err := w.Store.Put(t.Context(), key, []byte("other bytes"), store.Condition{})
				return err
			},
		} {
			w.check(damage(stack.BinaryKey(d.Cluster.(*Cluster).binary.hash)))
			d.want(30)
			w.after(time.Second, 30)
			d.want(0)
			w.after(time.Minute, 0)
			if n := int(counted.n.Load()); n != i+1 || len(w.requests) != 30*(i+1) {
				t.Fatalf("after job %d: %d uploads, %d executors", i, n, len(w.requests))
			}
		}
	})
}

func TestTwentyDriversShareTenCores(t *testing.T) {
	for seed := range uint64(10) {
		inWorld(t, 10, func(t *testing.T, w *world) {
			w.program = stay(3 * time.Second)
			var drivers sync.WaitGroup
			for i := range uint64(20) {
				d := w.open(Config{})
				var mu sync.Mutex
				r := rand.New(rand.NewPCG(seed, i))
				d.link.set(func(call func() error) error {
					mu.Lock()
					fault := r.IntN(20)
					mu.Unlock()
					switch fault {
					case 0: // the response is lost
						_ = call()
						return errors.New("timeout")
					case 1: // and the SDK sends the request again, after others
						_ = call()
						time.Sleep(50 * time.Millisecond)
					}
					return call()
				})
				drivers.Go(func() {
					d.want(100)
					for deadline := time.Now().Add(5 * time.Minute); len(d.had(backend.ExecutorRemoved)) < 12; time.Sleep(time.Second) {
						if time.Now().After(deadline) {
							t.Errorf("seed %d: driver %d was locked out", seed, i)
							return
						}
					}
					d.want(0)
				})
			}
			drivers.Wait()
			w.after(time.Minute, 0)
			if w.peak != 10 {
				t.Errorf("seed %d: %d executors ran at once", seed, w.peak)
			}
		})
	}
}

func TestAnApplicationThatWantsEverythingCannotLockOthersOut(t *testing.T) {
	inWorld(t, 10, func(t *testing.T, w *world) {
		w.program = stay(time.Minute)
		greedy, late := w.open(Config{}), w.open(Config{})
		greedy.want(1000)
		w.after(time.Second, 10)
		late.want(1)
		w.after(time.Minute+time.Second, 10)
		late.expect(backend.ExecutorAdded, 1)
	})
}

func TestAWarmApplicationLeavesTheAllocationAlone(t *testing.T) {
	inWorld(t, 4, func(t *testing.T, w *world) {
		d := w.open(Config{})
		d.want(4)
		w.after(time.Second, 4)
		var calls atomic.Int32
		d.link.set(func(call func() error) error { calls.Add(1); return call() })
		for i := range 1000 {
			d.want(i % 5)
			time.Sleep(10 * time.Millisecond)
		}
		if calls.Load() > 20 {
			t.Fatalf("%d requests in 10 s", calls.Load())
		}
	})
}

type fullQueues struct{ queue.Service }

func (f fullQueues) Create(ctx context.Context, name string) (string, error) {
	if strings.HasSuffix(name, "status") {
		time.Sleep(time.Second)
		return "", errors.New("no more queues")
	}
	return f.Service.Create(ctx, name)
}

func TestAFailedOpenSaysWhyAndLeavesNothing(t *testing.T) {
	for want, c := range map[string]Config{
		"no more queues":           {},
		"deploy a larger function": {Memory: 5000 * mib},
		"limit is 200":             {Name: strings.Repeat("n", 201)},
		"pass large values":        {Env: map[string]string{"A": strings.Repeat("v", maxEnv)}},
		"cannot be set":            {Env: map[string]string{"A=B": "v"}},
		"negative":                 {MaxCores: -1},
	} {
		inWorld(t, 4, func(t *testing.T, w *world) {
			if c.Binary = binaries; want == "no more queues" {
				w.Queues = fullQueues{w.Queues}
			}
			if _, err := w.Open(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v, want %q", err, want)
			}
			apps, _, _ := w.Registry.Apps(t.Context())
			for _, app := range apps {
				_, err := w.Queues.Open(w.TaskQueue(app.ID)).Receive(t.Context(), 1, 0)
				if app.State != registry.Failed || !app.Cleaned || !errors.Is(err, queue.ErrNotFound) {
					t.Fatalf("left %+v, and a queue that gives %v", app, err)
				}
			}
		})
	}
}

func FuzzParseMaster(f *testing.F) {
	for _, seed := range []string{"emulated", "aws://a", "aws://a,b-2@eu-west-1", "aws://", "aws://a,", "aws://a@", "aws://a/b", "local"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, master string) {
		addresses, err := parseMaster(master)
		if err != nil {
			return
		}
		text := addresses[0].String()
		for _, a := range addresses[1:] {
			text += "," + strings.TrimPrefix(a.String(), "aws://")
		}
		if text != master {
			t.Fatalf("%q was read as %q", master, text)
		}
	})
}
