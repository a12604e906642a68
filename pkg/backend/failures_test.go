package backend_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/internal/simulate"
	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
)

type hook = func(context.Context, *executor.Execution, *executor.Resources) error

// on runs f at the start of each attempt at one partition.
func on(partition int, f hook) hook {
	return func(ctx context.Context, e *executor.Execution, r *executor.Resources) error {
		if e.Task.Partition != partition {
			return nil
		}
		return f(ctx, e, r)
	}
}

func crash(kind wire.FailureKind) hook {
	return func(ctx context.Context, _ *executor.Execution, _ *executor.Resources) error {
		simulate.Crash(ctx, kind)
		return ctx.Err()
	}
}

func forever(ctx context.Context, _ *executor.Execution, _ *executor.Resources) error {
	<-ctx.Done()
	return ctx.Err()
}

func (w *world) flat(name string, partitions int, takes time.Duration, before hook) *dag.Stage {
	return w.stage(op{name: name, kind: dag.Result, partitions: partitions, rows: 1, takes: takes, before: before})
}

func (w *world) invokedAtMost(n int) {
	w.Helper()
	if _, invocations := w.cluster.Counts(); invocations > n {
		w.Errorf("%d invocations, want at most %d", invocations, n)
	}
}

func TestThrottlesOnlyDelay(t *testing.T) {
	inWorld(t, simulate.Config{Executors: 2, Faults: simulate.Faults{Throttle: 0.9}}, backend.Config{MaxFailures: 1}, func(w *world) {
		w.expect(w.flat("count", 20, time.Second, nil), 20)
	})
}

func TestEveryMessageTwice(t *testing.T) {
	inWorld(t, simulate.Config{Faults: simulate.Faults{Duplicate: 1}}, backend.Config{MaxFailures: 1}, func(w *world) {
		source := w.stage(op{name: "source", partitions: 10, rows: 10, buckets: 5, random: true, takes: time.Second})
		w.expect(w.stage(op{name: "result", kind: dag.Result, partitions: 5, parent: source}), 100)
		time.Sleep(time.Minute)
		if keys := w.objects(); len(keys) != 10 {
			w.Errorf("%d objects are left; want only the 10 winners of the shuffle, for reuse", len(keys))
		}
	})
}

func TestATaskThatAlwaysFails(t *testing.T) {
	inWorld(t, simulate.Config{}, backend.Config{}, func(w *world) {
		var attempts []int
		_, _, err := w.job(w.flat("bad at job.go:7", 8, time.Second, on(3, func(_ context.Context, e *executor.Execution, _ *executor.Resources) error {
			attempts = append(attempts, e.Task.Attempt)
			panic("no such customer")
		})))
		w.checkError(err, "bad at job.go:7", "partition 3 (piece 3)", "failed 4 times", "panic: no such customer")
		if f, ok := errors.AsType[*wire.Failure](err); !ok || !strings.Contains(f.Stack, "failures_test.go") {
			w.Errorf("the error has no stack of the task: %v", err)
		}
		if !slices.Equal(attempts, upTo(4)) {
			w.Errorf("the attempts were %v", attempts)
		}
		w.expect(w.flat("next", 8, 0, nil), 8)
	})
}

func TestAMapOutputLostMidway(t *testing.T) {
	for _, random := range []bool{false, true} {
		inWorld(t, simulate.Config{Executors: 2}, backend.Config{MaxFailures: 1}, func(w *world) {
			var maps atomic.Int64
			var victim string
			source := w.stage(op{name: "source", partitions: 10, rows: 100, buckets: 8, random: random,
				before: func(context.Context, *executor.Execution, *executor.Resources) error { maps.Add(1); return nil }})
			w.expect(w.stage(op{name: "result", kind: dag.Result, partitions: 8, parent: source, takes: time.Second,
				before: on(5, func(_ context.Context, e *executor.Execution, _ *executor.Resources) error {
					if victim == "" {
						victim = e.Task.Inputs[0][4].Key
						w.expire(victim)
					}
					return nil
				})}), 1000)
			if maps.Load() != 11 {
				w.Errorf("%d map tasks ran, want 10 and the one that was lost", maps.Load())
			}
		})
	}
}

func TestADifferingRerunAfterResultsHaveLeft(t *testing.T) {
	inWorld(t, simulate.Config{}, backend.Config{}, func(w *world) {
		source := w.stage(op{name: "source", partitions: 2, rows: 100, buckets: 4, random: true})
		result := w.stage(op{name: "result", kind: dag.Result, partitions: 4, parent: source, inline: true})
		run := must(w.app.Begin("job", ""))
		defer run.End(nil, nil)
		must(run.Compute(w.Context(), backend.Request{Stage: result, Partitions: []int{0}}))
		w.expire(w.objects()[0])
		if _, err := run.Compute(w.Context(), backend.Request{Stage: result}); err == nil || !strings.Contains(err.Error(), "cannot be reconciled") {
			w.Errorf("got %v", err)
		}
	})
}

func TestEverythingExpiresBetweenTwoJobs(t *testing.T) {
	inWorld(t, simulate.Config{}, backend.Config{MaxFailures: 1}, func(w *world) {
		pinned := wire.NewBlob([]byte("a broadcast"))
		release := must(w.app.Pin(w.Context(), pinned))
		fetch := func(ctx context.Context, _ *executor.Execution, r *executor.Resources) error {
			_, err := r.Blob(ctx, wire.Blob{Hash: pinned.Hash})
			return err
		}
		source := w.stage(op{name: "source", partitions: 300, rows: 4, buckets: 4, blob: make([]byte, 1<<20), before: fetch})
		kept := w.stage(op{name: "kept", kind: dag.Cached, partitions: 4, parent: source})
		reader := w.stage(op{name: "reader", kind: dag.Result, partitions: 4, parent: kept})
		first := must(w.app.Begin("keep", ""))
		must(first.Compute(w.Context(), backend.Request{Stage: kept}))
		unkeep := first.Keep(kept)
		first.End(nil, nil)

		w.expire(w.objects()...)
		records, totals, err := w.job(reader)
		if err != nil || !slices.Equal(records, upTo(1200)) || len(totals) != 1 {
			w.Errorf("got %d records, the counters %v and the error %v", len(records), totals, err)
		}

		release()
		time.Sleep(time.Second)
		w.expire(w.objects()...)
		w.expectError(reader, "broadcast that has been released")
		unkeep()
	})
}

func TestAnOutputThatNeverLasts(t *testing.T) {
	inWorld(t, simulate.Config{Faults: simulate.Faults{Expire: 1}}, backend.Config{}, func(w *world) {
		source := w.stage(op{name: "source", partitions: 2, rows: 4, buckets: 2})
		w.expectError(w.stage(op{name: "result", kind: dag.Result, partitions: 2, parent: source}), "(source)", "missing or corrupt 4 times")
	})
}

func TestATaskThatKillsItsExecutor(t *testing.T) {
	for _, cores := range []int{1, 3} {
		inWorld(t, simulate.Config{Executors: 1, Cores: cores}, backend.Config{}, func(w *world) {
			var bystander sync.WaitGroup
			defer bystander.Wait()
			if cores > 1 {
				bystander.Go(func() { w.expect(w.flat("innocent", 2, 20*time.Second, nil), 2) })
			}
			w.expectError(w.flat("guilty", 1, 0, crash(wire.Lost)), "(guilty)", "failed 4 times", "the executor crashed")
			w.invokedAtMost(9)
		})
	}
}

func TestOutOfMemory(t *testing.T) {
	needs := func(memory int64) hook {
		return on(1, func(ctx context.Context, e *executor.Execution, r *executor.Resources) error {
			if r.Memory < memory {
				return crash(wire.OutOfMemory)(ctx, e, r)
			}
			return nil
		})
	}
	inWorld(t, simulate.Config{Memory: []int64{1 << 30, 2 << 30, 4 << 30}}, backend.Config{MaxFailures: 1}, func(w *world) {
		w.expect(w.flat("large", 6, time.Second, needs(3<<30)), 6)
		w.expectError(w.flat("too large", 6, time.Second, needs(5<<30)), "partition 1", "does not fit in memory", "4096 MiB")
		w.invokedAtMost(20)
	})
}

func TestOutOfTime(t *testing.T) {
	inWorld(t, simulate.Config{Executors: 2, Life: 15 * time.Minute}, backend.Config{MaxFailures: 1}, func(w *world) {
		w.expect(w.flat("outlives its executors", 100, time.Minute, nil), 100)
		for _, e := range slices.Concat(w.heard(event.TaskEnded), w.heard(event.ExecutorRemoved)) {
			if e.Message != "" {
				w.Errorf("executors should retire in time, but: %s", e.Message)
			}
		}
		w.expect(w.flat("warm-up", 2, 6*time.Minute, nil), 2)
		w.expect(w.flat("fits only a new executor", 2, 12*time.Minute, nil), 2)
		start := time.Now()
		w.expectError(w.flat("endless", 1, 0, forever), "cannot finish in the time that an executor has")
		if took := time.Since(start); took > 30*time.Minute {
			w.Errorf("it was billed for %v", took)
		}
	})
}

func TestExecutorsThatCannotStart(t *testing.T) {
	var w *world
	newRunner := func(r *executor.Resources) (executor.Runner, func()) {
		simulate.CrashOnStart(r)
		return w.newRunner(r)
	}
	inWorld(t, simulate.Config{NewRunner: newRunner}, backend.Config{}, func(in *world) {
		w = in
		w.expectError(w.flat("job", 8, 0, nil), "died as they started", "stage 1 (job)")
		w.invokedAtMost(40)
	})
}

func TestNoExecutor(t *testing.T) {
	inWorld(t, simulate.Config{Faults: simulate.Faults{Throttle: 1}}, backend.Config{}, func(w *world) {
		start := time.Now()
		w.expectError(w.flat("job", 8, 0, nil), "no task has run for 10m", "throttled", "stage 1 (job): 0 done, 0 sent, 8 waiting")
		warnings := w.heard(event.Warning)
		if len(warnings) != 1 || !strings.Contains(warnings[0].Message, "throttled") || warnings[0].Time.Sub(start).Round(time.Second) != 15*time.Second {
			w.Errorf("the warnings were %+v", warnings)
		}
	})
}

func TestAFrozenExecutor(t *testing.T) {
	inWorld(t, simulate.Config{Executors: 2}, backend.Config{}, func(w *world) {
		took := w.expect(w.flat("job", 4, time.Second, on(0, func(ctx context.Context, e *executor.Execution, _ *executor.Resources) error {
			if e.Task.Attempt == 0 {
				time.Sleep(time.Second)
				simulate.Freeze(ctx, 2*time.Minute)
			}
			return nil
		})), 4)
		if took > time.Minute {
			w.Errorf("the job waited %v for the frozen executor", took)
		}
	})
}

func TestSwallowedTasksAreSentAgain(t *testing.T) {
	inWorld(t, simulate.Config{}, backend.Config{MaxFailures: 1}, func(w *world) {
		// A fixed number: left to chance, one task may be swallowed any number of times.
		var polls sync.WaitGroup
		defer polls.Wait()
		for range 4 {
			polls.Go(func() {
				if len(must(w.cluster.Services.Tasks.Receive(w.Context(), 1, 20*time.Second))) == 0 {
					w.Error("a poll swallowed nothing")
				}
			})
		}
		if took := w.expect(w.flat("job", 20, time.Second, nil), 20); took > 25*time.Second {
			w.Errorf("took %v, so it waited for a message to become visible again", took)
		}
	})
}

func TestAnExecutorThatKeepsFailingIsExcluded(t *testing.T) {
	inWorld(t, simulate.Config{Executors: 3}, backend.Config{}, func(w *world) {
		var bad atomic.Pointer[executor.Resources]
		var failures atomic.Int64
		w.expect(w.flat("job", 200, time.Second, func(_ context.Context, _ *executor.Execution, r *executor.Resources) error {
			if bad.CompareAndSwap(nil, r); bad.Load() == r {
				failures.Add(1)
				return errors.New("the disk is full")
			}
			return nil
		}), 200)
		if warnings := w.heard(event.Warning); len(warnings) != 1 || failures.Load() > 20 {
			w.Errorf("%d failures, and the warnings %+v", failures.Load(), warnings)
		}
	})
}

func TestARetryFindsAnExecutorAmongManyIdleOnes(t *testing.T) {
	inWorld(t, simulate.Config{Executors: 200}, backend.Config{}, func(w *world) {
		var runs atomic.Int64
		took := w.expect(w.flat("job", 200, 0, func(ctx context.Context, e *executor.Execution, _ *executor.Resources) error {
			if runs.Add(1); wait.For(ctx, time.Second) != nil || e.Task.Partition == 199 && e.Task.Attempt < 2 {
				return errors.New("bad luck")
			}
			return nil
		}), 200)
		if took -= 200 * 5 * time.Millisecond; took > 4*time.Second || runs.Load() != 202 { // less the reading of results
			w.Errorf("%d tasks ran in %v", runs.Load(), took)
		}
	})
}

func TestAnExecutorLeavesATaskThatWillNotStop(t *testing.T) {
	inWorld(t, simulate.Config{Executors: 1}, backend.Config{}, func(w *world) {
		release := make(chan struct{})
		defer close(release)
		ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
		defer cancel()
		run := must(w.app.Begin("stuck", ""))
		_, err := run.Compute(ctx, backend.Request{Stage: w.flat("stuck", 1, 0, func(context.Context, *executor.Execution, *executor.Resources) error {
			<-release
			return nil
		})})
		run.End(nil, err)
		if took := w.expect(w.flat("next", 1, 0, nil), 1); took > 20*time.Second {
			w.Errorf("the only core came back after %v", took)
		}
	})
}

func TestADriverThatSleepsFailsNoTask(t *testing.T) {
	inWorld(t, simulate.Config{}, backend.Config{MaxFailures: 1}, func(w *world) {
		var other sync.WaitGroup
		defer other.Wait()
		other.Go(func() { w.expect(w.flat("long", 3, 10*time.Minute, nil), 3) })
		time.Sleep(10 * time.Second)
		stalls := w.flat("stalls the loop", 1, 0, nil)
		stalls.Split = func(int) []byte { time.Sleep(3 * time.Minute); return nil }
		w.expect(stalls, 1)
	})
}

func TestDroppedReportsEndTheJob(t *testing.T) {
	inWorld(t, simulate.Config{Faults: simulate.Faults{Drop: 1}}, backend.Config{}, func(w *world) {
		w.expectError(w.flat("job", 2, 0, nil), "no task has run for 10m", "stage 1 (job)")
	})
}

func TestAnOutsideKeyIsNeitherReadNorDeleted(t *testing.T) {
	const outside = "another-job/output"
	newRunner := func(*executor.Resources) (executor.Runner, func()) {
		return func(context.Context, *executor.Execution) (*wire.Output, error) {
			return &wire.Output{Key: outside, Stored: true, Ends: []int64{0}}, nil
		}, func() {}
	}
	inWorld(t, simulate.Config{NewRunner: newRunner}, backend.Config{}, func(w *world) {
		must(w.cluster.Objects.Put(w.Context(), outside, nil, store.Condition{}))
		w.expectError(w.flat("job", 4, 0, nil), "an output that is not its own")
		time.Sleep(time.Minute)
		if keys := w.objects(); !slices.Equal(keys, []string{outside}) {
			w.Errorf("the objects are %v", keys)
		}
	})
}

func TestAbortFailsRunningAndLaterJobs(t *testing.T) {
	inWorld(t, simulate.Config{}, backend.Config{}, func(w *world) {
		spent := fmt.Errorf("over the cap of $%d", 10)
		time.AfterFunc(time.Minute, func() { w.app.Abort(spent) })
		w.expectError(w.flat("job", 8, 0, forever), spent.Error())
		if _, err := w.app.Begin("later", ""); !errors.Is(err, spent) {
			w.Errorf("got %v", err)
		}
	})
}
