package mayfly_test

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

// openCounting returns an App, and a function that gives the number of tasks
// in each stage that has run since its last call.
func openCounting(t *testing.T, opts ...mayfly.Option) (*mayfly.App, func() []int) {
	t.Helper()
	var mu sync.Mutex
	var tasks []int
	app := open(t, append(opts, mayfly.Master("local[2]"), mayfly.Listen(func(e event.Event) {
		mu.Lock()
		defer mu.Unlock()
		if e.Kind == event.StageSubmitted {
			tasks = append(tasks, e.Stage.Tasks)
		}
	}))...)
	return app, func() (since []int) {
		mu.Lock()
		defer mu.Unlock()
		since, tasks = tasks, nil
		return since
	}
}

func modulo(p *mayfly.Plan, rows, keys int64, partitions int) mayfly.Pairs[int64, int64] {
	return p.Range(0, rows, partitions).KeyBy(func(i int64) int64 { return i % keys })
}

func plus(a, b int64) int64 { return a + b }

func joinSum(_, a, b int64) int64 { return a + b }

var mapCalls atomic.Int64

var countedShuffle = mayfly.Define("counted-shuffle", func(p *mayfly.Plan, rows int64) mayfly.Value[mayfly.Pair[int64, int64]] {
	seen := p.Counter("seen")
	keys := modulo(p, rows, 10, 2).Filter(func(_, _ int64) bool { mapCalls.Add(1); seen.Add(1); return true }).ReduceByKey(plus)
	return mayfly.Both(keys.Count(), seen.Value())
})

func TestALaterJobReusesAShuffle(t *testing.T) {
	app := open(t)
	mapCalls.Store(0)
	for _, step := range []struct{ rows, calls int64 }{{100, 100}, {100, 100}, {50, 150}} {
		got, err := countedShuffle.Run(t.Context(), app, step.rows)
		if err != nil || got.Key != 10 || got.Value != step.rows || mapCalls.Load() != step.calls {
			t.Fatalf("%d rows gave %v, %v after %d calls in all, want %d", step.rows, got, err, mapCalls.Load(), step.calls)
		}
	}
}

func TestCoPartitionedJoinsDoNotShuffle(t *testing.T) {
	app, stages := openCounting(t)
	kept := compute(t, app, func(p *mayfly.Plan) mayfly.Value[mayfly.PairDataset[int64, int64]] {
		return modulo(p, 100_000, 50_000, 3).ReduceByKey(plus).Keep()
	})
	partitions := stages()[1]
	rows := compute(t, app, func(p *mayfly.Plan) mayfly.Value[int64] {
		doubled := kept.Pairs(p).MapValues(func(_, v int64) int64 { return 2 * v })
		return kept.Pairs(p).Join(doubled, joinSum).ReduceByKey(plus).Count()
	})
	if got := stages(); rows != 50_000 || partitions < 2 || !slices.Equal(got, []int{partitions}) {
		t.Errorf("got %d rows from stages of %v tasks, want 50,000 from one of %d", rows, got, partitions)
	}
	compute(t, app, func(p *mayfly.Plan) mayfly.Value[int64] {
		return kept.Pairs(p).Join(modulo(p, 1000, 1000, 5), joinSum).Count()
	})
	if got := stages(); !slices.Equal(got, []int{5, partitions}) {
		t.Errorf("stages of %v tasks; want only the new side shuffled", got)
	}
	compute(t, app, func(p *mayfly.Plan) mayfly.Value[[]int64] { return kept.Pairs(p).Lookup(7) })
	if got := stages(); !slices.Equal(got, []int{1}) {
		t.Errorf("a lookup ran stages of %v tasks", got)
	}
}

func TestASmallSideIsBroadcastUnlessItIsPreserved(t *testing.T) {
	app, stages := openCounting(t)
	inner := compute(t, app, func(p *mayfly.Plan) mayfly.Value[int64] {
		return modulo(p, 10_000, 10, 7).Join(modulo(p, 20, 20, 3), joinSum).Count()
	})
	if got := stages(); inner != 10_000 || !slices.Equal(got, []int{3, 7}) {
		t.Errorf("got %d rows from stages of %v tasks, want 10,000 from 3 and 7", inner, got)
	}
	outer := compute(t, app, func(p *mayfly.Plan) mayfly.Value[int64] {
		return modulo(p, 10_000, 10, 7).RightJoin(modulo(p, 20, 20, 3), func(_, a, _ int64, _ bool) int64 { return a }).Count()
	})
	if got := stages(); outer != 10_010 || len(got) != 3 {
		t.Errorf("got %d rows from stages of %v tasks, want 10,010 from three stages", outer, got)
	}
}

func TestASkewedJoinIsSplit(t *testing.T) {
	const rows = 400_000
	parts := compute(t, open(t, mayfly.Master("local[16]")), func(p *mayfly.Plan) mayfly.Value[[][]int64] {
		skewed := p.Range(0, rows, 32).KeyBy(func(i int64) int64 { return i * min(1, i%2) })
		return mayfly.Glom(skewed.Join(modulo(p, rows, rows, 4), joinSum).Values()).Collect()
	})
	largest := slices.MaxFunc(parts, func(a, b []int64) int { return len(a) - len(b) })
	if total := len(slices.Concat(parts...)); total != rows || len(largest) > rows/4 {
		t.Errorf("one key has half of %d rows, and the largest task has %d", total, len(largest))
	}
}

func TestPartitionsFollowTheMeasuredSize(t *testing.T) {
	app, stages := openCounting(t, mayfly.Memory(4<<20))
	var partitions []int
	for _, keys := range []int64{10, 500_000} {
		compute(t, app, func(p *mayfly.Plan) mayfly.Value[int64] { return modulo(p, 500_000, keys, 2).ReduceByKey(plus).Count() })
		partitions = append(partitions, stages()[1])
	}
	if partitions[0] != 1 || partitions[1] < 16 {
		t.Errorf("ten keys and 500,000 keys got %v partitions", partitions)
	}
}

var nextRound = mayfly.Define("next-round", func(p *mayfly.Plan, last mayfly.PairDataset[int64, int64]) mayfly.Value[mayfly.PairDataset[int64, int64]] {
	return last.Pairs(p).MapToPair(func(k, v int64) (int64, int64) { return (k + 1) % 20_000, v + 1 }).ReduceByKey(plus).Keep()
})

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties pools
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestALoopOverKeepDoesNotGrow(t *testing.T) {
	app, stages := openCounting(t)
	data := compute(t, app, func(p *mayfly.Plan) mayfly.Value[mayfly.PairDataset[int64, int64]] {
		return modulo(p, 20_000, 20_000, 2).MapValues(func(_, _ int64) int64 { return 0 }).Keep()
	})
	var heap [2]int64
	for round := range 200 {
		stages()
		next, err := nextRound.Run(t.Context(), app, data)
		if err != nil || len(stages()) != 2 {
			t.Fatalf("round %d did not run just its own two stages: %v", round, err)
		}
		if err := data.Release(t.Context(), app); err != nil {
			t.Fatal(err)
		}
		if data = next; round%100 == 99 {
			heap[round/100] = liveHeap()
		}
	}
	// A round's records take 200 KB, and its lineage a hundredth of that.
	if perRound := (heap[1] - heap[0]) / 100; perRound > 20<<10 {
		t.Errorf("the heap grows by %d bytes a round", perRound)
	} else {
		t.Logf("the heap grows by %d bytes a round", perRound)
	}
	for pair, err := range data.All(t.Context(), app) {
		if err != nil || pair.Value != 200 {
			t.Fatalf("got %v, %v", pair, err)
		}
	}
}
