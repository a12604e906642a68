package mayfly_test

import (
	"iter"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
	"github.com/mayfly/mayfly/pkg/spill"
)

func TestMapPartitionsKeepsThePartitioningOrFails(t *testing.T) {
	var stages atomic.Int64
	app := mayflytest.App(t, mayfly.Listen(func(e event.Event) {
		if e.Kind == event.StageSubmitted {
			stages.Add(1)
		}
	}))
	shifted := func(by int64, how mayfly.ShuffleOption) (int64, error) {
		return runInline(t.Context(), app, func(p *mayfly.Plan) mayfly.Value[int64] {
			return p.Range(0, 100, 2).KeyBy(func(n int64) int64 { return n / 2 }).PartitionBy(how, mayfly.Partitions(4)).
				MapPartitions(func(_ *mayfly.Task, in iter.Seq2[int64, int64], emit func(int64, int64)) error {
					for key, value := range in {
						emit(key+by*(value%2), value)
					}
					return nil
				}, mayfly.Concurrency(2)).ReduceByKey(func(a, b int64) int64 { return a + b }).Count()
		})
	}
	if keys, err := shifted(0, mayfly.Partitions(4)); keys != 50 || err != nil || stages.Load() != 2 {
		t.Errorf("got %d keys in %d stages and %v, want 50 in 2", keys, stages.Load(), err)
	}
	if _, err := shifted(1, mayfly.ByRange()); err == nil || !strings.Contains(err.Error(), "belongs in another partition") {
		t.Errorf("a moved key gave %v", err)
	}
	if keys, err := shifted(1, mayfly.ByFunc(4, func(key int64) int { return int(key % 4) })); keys != 51 || err != nil {
		t.Errorf("after ByFunc, got %d keys and %v, want 51", keys, err)
	}
}

func TestTaskCoresOfAnOperator(t *testing.T) {
	app := mayflytest.App(t)
	var running atomic.Int64
	run := func(cores int) error {
		_, err := runInline(t.Context(), app, func(p *mayfly.Plan) mayfly.Value[struct{}] {
			return p.Range(0, 6, 6).ForEachPartition(func(*mayfly.Task, iter.Seq[int64]) error {
				defer running.Add(-1)
				if running.Add(1) > 1 {
					t.Error("two tasks of two cores ran on three")
				}
				time.Sleep(5 * time.Millisecond)
				return nil
			}, mayfly.TaskCores(cores))
		})
		return err
	}
	if err := run(2); err != nil {
		t.Error(err)
	}
	if err := run(4); err == nil || !strings.Contains(err.Error(), "needs 4 cores") {
		t.Errorf("too many cores gave %v", err)
	}
}

func TestExactSamplesAreUniform(t *testing.T) {
	const draws, values = 8000, 8
	app := mayflytest.App(t)
	uniform := func(name string, sample []int64) {
		counts := make([]float64, values)
		for _, v := range sample {
			counts[v]++
		}
		if len(sample) != draws || slices.ContainsFunc(counts, func(n float64) bool { return math.Abs(n-draws/values) > 150 }) {
			t.Errorf("%s drew the values %v times", name, counts)
		}
	}
	uniform("TakeSampleWithReplacement", compute(t, app, func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, values, 3).TakeSampleWithReplacement(draws, 1)
	}))
	byKey := func(partitions int) []int64 {
		return compute(t, app, func(p *mayfly.Plan) mayfly.Value[[]int64] {
			return p.Range(0, draws*values/2, partitions).MapToPair(func(n int64) (int64, int64) { return n / values, n % values }).
				SampleByKeyExact(func(int64) float64 { return 2.0 / values }, 1, mayfly.Partitions(partitions)).SortByKey().Values().Collect()
		})
	}
	sample := byKey(3)
	uniform("SampleByKeyExact", sample)
	if !slices.Equal(sample, byKey(5)) {
		t.Error("SampleByKeyExact depends on the partitions")
	}
}

func TestZipPairsByPositionAtEveryLength(t *testing.T) {
	app := mayflytest.App(t)
	for _, n := range []int64{0, 1, spill.BatchSize - 1, spill.BatchSize, spill.BatchSize + 1, 3 * spill.BatchSize} {
		for _, more := range []int64{-1, 0, 1} {
			got, err := runInline(t.Context(), app, func(p *mayfly.Plan) mayfly.Value[int64] {
				reused := []int64{0}
				boxed := p.Range(0, n, 1).Map(func(i int64) []int64 { reused[0] = i; return reused })
				return p.Range(0, n, 1).Zip(p.Range(0, n+more, 1)).Filter(func(a, b int64) bool { return a == b }).Keys().
					Zip(boxed).Filter(func(a int64, b []int64) bool { return a == b[0] }).Count()
			})
			if even := max(0, n+more) == n; even != (err == nil) || even && got != n {
				t.Errorf("%d with %d: %d pairs match, error %v", n, n+more, got, err)
			}
		}
	}
}

func TestCartesianGivesEveryPairInAnyMemory(t *testing.T) {
	const lefts, rights = 3, 40_000
	for _, memory := range []int64{1 << 20, 1 << 30} {
		got := compute(t, open(t, mayfly.Memory(memory)), func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[[]int64, []int64]] {
			left, right := p.Range(0, lefts, 1), p.Range(0, rights, 1)
			changed := left.Cartesian(right.Map(func(r int64) *int64 { return &r })).
				Map(func(l int64, r *int64) int64 { *r += l * rights; return *r })
			return mayfly.Both(left.Cartesian(right).Map(func(l, r int64) int64 { return l*rights + r }).Collect(), changed.Collect())
		})
		for i := range int64(lefts * rights) {
			if len(got.Key) != lefts*rights || got.Key[i] != i || got.Value[i] != i {
				t.Fatalf("in %d bytes, pair %d of %d is wrong", memory, i, len(got.Key))
			}
		}
	}
}
