package backend_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/internal/simulate"
	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/tasks"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
)

func TestAStragglerCostsUnderThreeTaskTimes(t *testing.T) {
	for _, task := range []time.Duration{400 * time.Millisecond, 10 * time.Second} {
		for _, executors := range []int{4, 10, 100} {
			for _, slow := range []int{0, 50, 99} {
				inWorld(t, simulate.Config{Executors: executors}, backend.Config{Speculation: true}, func(w *world) {
					even := w.expect(w.flat("even", 100, task, nil), 100)
					time.Sleep(time.Minute) // so that both start cold
					uneven := w.expect(w.flat("uneven", 100, task, on(slow, func(ctx context.Context, e *executor.Execution, _ *executor.Resources) error {
						return wait.For(ctx, time.Duration(1-e.Task.Attempt)*19*task)
					})), 100)
					delay := float64(uneven-even) / float64(task)
					if w.Logf("task %d of %v, %d executors: %.2f task times", slow, task, executors, delay); delay >= 3 {
						w.Fail()
					}
				})
			}
		}
	}
}

func TestSideEffectsAreNotSpeculated(t *testing.T) {
	inWorld(t, simulate.Config{}, backend.Config{Speculation: true}, func(w *world) {
		var runs atomic.Int64
		stage := w.flat("foreach", 20, time.Second, on(19, func(ctx context.Context, _ *executor.Execution, _ *executor.Resources) error {
			runs.Add(1)
			return wait.For(ctx, time.Minute)
		}))
		stage.SideEffects = true
		if w.expect(stage, 20); runs.Load() != 1 {
			w.Errorf("the slow task ran %d times", runs.Load())
		}
	})
}

func TestCachedBlocksAreReadWhereTheyAre(t *testing.T) {
	for _, stack := range []simulate.Config{{Executors: 2}, {Executors: 8, Cores: 2}, {Executors: 60}} {
		inWorld(t, stack, backend.Config{}, func(w *world) {
			points := w.stage(op{name: "points", kind: dag.Cached, partitions: 64, rows: 1, takes: time.Second})
			run := must(w.app.Begin("iterate", ""))
			defer run.End(nil, nil)
			start := time.Now()
			for i := range 10 {
				step := w.stage(op{name: fmt.Sprint("step", i), kind: dag.Result, partitions: 64, parent: points, takes: 300 * time.Millisecond})
				must(run.Compute(w.Context(), backend.Request{Stage: step}))
			}
			var sum wire.Metrics
			for _, e := range w.heard(event.TaskEnded) {
				sum.Add(e.Task.Metrics)
			}
			w.Logf("%d executors: %d of %d blocks from memory, in %v", stack.Executors, sum.CacheHits, sum.CacheHits+sum.CacheMisses, time.Since(start))
			if sum.CacheHits < 640*9/10 {
				w.Fail()
			}
		})
	}
}

func TestATaskGoesElsewhereWhenItsExecutorIsBusy(t *testing.T) {
	inWorld(t, simulate.Config{Executors: 2}, backend.Config{}, func(w *world) {
		run := must(w.app.Begin("job", ""))
		defer run.End(nil, nil)
		points := w.stage(op{name: "points", kind: dag.Cached, partitions: 2, rows: 1, takes: time.Second})
		must(run.Compute(w.Context(), backend.Request{Stage: points}))
		var hog sync.WaitGroup
		defer hog.Wait()
		hog.Go(func() { w.expect(w.flat("hog", 1, time.Minute, nil), 1) })
		time.Sleep(time.Second)
		if took := w.expect(w.stage(op{name: "reader", kind: dag.Result, partitions: 2, parent: points}), 2); took > 2*time.Second {
			w.Errorf("took %v", took)
		}
	})
}

func TestPools(t *testing.T) {
	pools := []tasks.Pool{{Name: "second", Weight: 3}}
	for mode, want := range map[string][2]int{"FIFO": {30, 60}, "FAIR": {60, 40}} {
		inWorld(t, simulate.Config{}, backend.Config{Mode: mode, Pools: pools}, func(w *world) {
			var jobs sync.WaitGroup
			defer jobs.Wait()
			start := time.Now()
			for i, name := range []string{"first", "second"} {
				run := must(w.app.Begin(name, name))
				jobs.Go(func() {
					defer run.End(nil, nil)
					must(run.Compute(w.Context(), backend.Request{Stage: w.flat(name, 120, time.Second, nil)}))
					if took := time.Since(start); (took - time.Duration(want[i])*time.Second).Abs() > 3*time.Second {
						w.Errorf("%s: the %s job ended after %v, want about %d s", mode, name, took, want[i])
					}
				})
			}
		})
	}
}

func TestLimitsOnTasksAtOnce(t *testing.T) {
	for _, c := range []struct{ cores, maxTasks, want int }{{1, 0, 8}, {2, 0, 4}, {3, 0, 2}, {1, 3, 3}} {
		inWorld(t, simulate.Config{Executors: 2, Cores: 4}, backend.Config{}, func(w *world) {
			var mu sync.Mutex
			var now, most int
			count := func(n int) { mu.Lock(); now += n; most = max(most, now); mu.Unlock() }
			stage := w.flat("job", 24, 0, func(ctx context.Context, _ *executor.Execution, _ *executor.Resources) error {
				count(1)
				defer count(-1)
				return wait.For(ctx, 5*time.Second)
			})
			stage.Cores, stage.MaxTasks = c.cores, c.maxTasks
			if w.expect(stage, 24); most != c.want {
				w.Errorf("%+v: %d tasks ran at once", c, most)
			}
			stage = w.flat("wide", 1, 0, nil)
			stage.Cores = 9
			w.expectError(stage, "needs 9 cores", "at most 8")
		})
	}
}

func TestCancellingStopsTasksAndSparesASharedStage(t *testing.T) {
	inWorld(t, simulate.Config{Executors: 8}, backend.Config{}, func(w *world) {
		var maps, stopped atomic.Int64
		shared := w.stage(op{name: "shared", partitions: 2, rows: 5, buckets: 2, takes: time.Minute,
			before: func(context.Context, *executor.Execution, *executor.Resources) error { maps.Add(1); return nil }})
		own := w.flat("own", 3, 0, func(ctx context.Context, e *executor.Execution, r *executor.Resources) error {
			defer stopped.Add(1)
			return forever(ctx, e, r)
		})
		ctx, cancel := context.WithTimeout(w.Context(), 10*time.Second)
		defer cancel()
		run := must(w.app.Begin("cancelled", ""))
		var jobs sync.WaitGroup
		for _, stage := range []*dag.Stage{own, w.stage(op{name: "first", kind: dag.Result, partitions: 2, parent: shared})} {
			jobs.Go(func() {
				if _, err := run.Compute(ctx, backend.Request{Stage: stage}); !errors.Is(err, context.DeadlineExceeded) {
					w.Errorf("got %v", err)
				}
			})
		}
		jobs.Go(func() {
			time.Sleep(13 * time.Second)
			if run.End(nil, nil); stopped.Load() != 3 {
				w.Errorf("%d of 3 tasks have stopped", stopped.Load())
			}
		})
		time.Sleep(time.Second)
		if w.expect(w.stage(op{name: "second", kind: dag.Result, partitions: 2, parent: shared}), 10); maps.Load() != 2 {
			w.Errorf("%d map tasks ran", maps.Load())
		}
		jobs.Wait()
	})
}

func TestCancelledTasksInTheQueueNeverStart(t *testing.T) {
	inWorld(t, simulate.Config{Executors: 50}, backend.Config{}, func(w *world) {
		var started atomic.Int64
		// The tasks are queued for executors that have yet to start.
		ctx, cancel := context.WithTimeout(w.Context(), time.Millisecond)
		defer cancel()
		run := must(w.app.Begin("cancelled", ""))
		_, err := run.Compute(ctx, backend.Request{Stage: w.flat("cancelled", 50, 0, func(context.Context, *executor.Execution, *executor.Resources) error {
			started.Add(1)
			time.Sleep(3 * time.Second) // until its executor has read the order, or it would take more
			return nil
		})})
		run.End(nil, err)
		// Those that start before the order is written may take one each.
		if time.Sleep(time.Minute); started.Load() > 10 {
			w.Errorf("%d tasks started", started.Load())
		}
	})
}

func TestWhatIsTooLargeForAMessageGoesThroughTheStore(t *testing.T) {
	inWorld(t, simulate.Config{}, backend.Config{MaxFailures: 1}, func(w *world) {
		const rows = 200_000
		source := w.stage(op{name: "source", kind: dag.Cached, partitions: 4, rows: rows, inline: true, takes: time.Second, blob: make([]byte, 2<<20)})
		run := must(w.app.Begin("job", ""))
		defer run.Keep(source)()
		defer run.End(nil, nil)
		result := w.stage(op{name: "result", kind: dag.Result, partitions: 4, parent: source, inline: true})
		w.check(result, must(collect(w.Context(), run, w.cluster.Objects, result)), counters(run), 4*rows)
		if time.Sleep(time.Second); len(w.objects()) != 1 {
			w.Errorf("the objects are %v; want only the blob", w.objects())
		}
	})
}

func TestTheDriverCapsInlinedBytes(t *testing.T) {
	const size = 256 << 10
	payload := make([]byte, size)
	newRunner := func(*executor.Resources) (executor.Runner, func()) {
		return func(ctx context.Context, e *executor.Execution) (*wire.Output, error) {
			return &wire.Output{Key: e.Key, Inline: payload, Ends: []int64{size}}, wait.For(ctx, time.Second)
		}, func() {}
	}
	inWorld(t, simulate.Config{NewRunner: newRunner}, backend.Config{}, func(w *world) {
		run := must(w.app.Begin("job", ""))
		defer run.End(nil, nil)
		inlined := 0
		for _, output := range must(run.Compute(w.Context(), backend.Request{Stage: w.flat("job", 300, 0, nil)})) {
			inlined += len(output.Inline)
		}
		if stored := len(w.objects()) * size; inlined > 66<<20 || inlined+stored != 300*size {
			w.Errorf("%d bytes are inlined and %d stored", inlined, stored)
		}
	})
}

func TestManyJobsGrowNothing(t *testing.T) {
	_, app := openLocal(t, emptyRunner)
	long := must(app.Begin("functions", ""))
	defer long.End(nil, nil)
	serial := 0
	stage := func(kind dag.Kind) *dag.Stage {
		serial++
		return &dag.Stage{ID: wire.HashOf(fmt.Append(nil, serial)), Kind: kind, Partitions: 1}
	}
	heapAfter := func(jobs int) int {
		for range jobs {
			parent, result, call := stage(dag.ShuffleMap), stage(dag.Result), stage(dag.Result)
			result.Parents = []*dag.Stage{parent}
			result.Reads = func(int) []dag.Read {
				return []dag.Read{{Stage: parent, Maps: dag.Span{Hi: 1}, Buckets: dag.Span{Hi: 1}}}
			}
			run := must(app.Begin("job", ""))
			must(run.Compute(t.Context(), backend.Request{Stage: result}))
			run.End(nil, nil)
			must(long.Compute(t.Context(), backend.Request{Stage: call}))
			long.Forget(call)
		}
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heapAfter(200)
	if grown := heapAfter(5000) - before; grown > 5000*32 {
		t.Errorf("the heap grew by %d bytes a job", grown/5000)
	}
}
