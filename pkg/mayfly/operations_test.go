package mayfly_test

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
)

func same[T any](v T) T { return v }

func upTo(n int64) (numbers []int64) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestSortingOddInputs(t *testing.T) {
	app := mayflytest.App(t)
	mostlyEqual := append(slices.Repeat([]int64{5}, 990), 9, 8, 7, 6, 4, 3, 2, 1, 0, -1)
	for _, in := range [][]int64{nil, {3, 1, 2}, mostlyEqual} {
		parts := compute(t, app, func(p *mayfly.Plan) mayfly.Value[[][]int64] {
			return mayfly.Glom(p.Parallelize(in, 4).SortBy(same, mayfly.Partitions(10))).Collect()
		})
		if got := slices.Concat(parts...); len(parts) != 10 || !slices.Equal(got, slices.Sorted(slices.Values(in))) {
			t.Errorf("sorting %d rows gave %d partitions: %v", len(in), len(parts), got)
		}
	}
}

func TestSortedPartitionsAreEven(t *testing.T) {
	parts := compute(t, open(t), func(p *mayfly.Plan) mayfly.Value[[][]string] {
		urls := p.Range(0, 40_000, 3).Map(func(i int64) string { return fmt.Sprintf("https://example.com/%d", i*i) })
		return mayfly.Glom(urls.SortBy(same, mayfly.Partitions(8))).Collect()
	})
	for _, part := range parts {
		if len(part) < 2500 || len(part) > 7500 || !slices.IsSorted(slices.Concat(parts...)) {
			t.Fatalf("a partition has %d rows, want about 5,000, all in order", len(part))
		}
	}
}

func TestRandomSplitAfterAShuffleIsDisjointAndComplete(t *testing.T) {
	got := compute(t, mayflytest.App(t), func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[[]int64, []int64]] {
		jumbled := p.Range(0, 1000, 4).Repartition(3).MapPartitions(func(_ *mayfly.Task, in iter.Seq[int64], emit func(int64)) error {
			all := slices.Collect(in)
			for _, i := range rand.Perm(len(all)) {
				emit(all[i])
			}
			return nil
		})
		halves := jumbled.RandomSplit([]float64{1, 1}, 3)
		return mayfly.Both(halves[0].Collect(), halves[1].Collect())
	})
	if all := slices.Sorted(slices.Values(slices.Concat(got.Key, got.Value))); !slices.Equal(all, upTo(1000)) || len(got.Key) < 400 || len(got.Value) < 400 {
		t.Errorf("halves of %d and %d rows do not make up the input", len(got.Key), len(got.Value))
	}
}

func TestEmptyInputs(t *testing.T) {
	app := mayflytest.App(t)
	none := func(p *mayfly.Plan) mayfly.RDD[int64] { return p.Range(0, 0, 3) }
	for name, build := range map[string]func(p *mayfly.Plan) mayfly.Value[int64]{
		"Reduce": func(p *mayfly.Plan) mayfly.Value[int64] { return none(p).Reduce(func(a, _ int64) int64 { return a }) },
		"First":  func(p *mayfly.Plan) mayfly.Value[int64] { return none(p).First() },
		"Max":    func(p *mayfly.Plan) mayfly.Value[int64] { return none(p).Max() },
	} {
		if _, err := runInline(t.Context(), app, build); !errors.Is(err, mayfly.ErrEmpty) || !strings.Contains(err.Error(), name+" at operations_test.go:") {
			t.Errorf("%s of nothing: %v", name, err)
		}
	}
	got := compute(t, app, func(p *mayfly.Plan) mayfly.Value[string] {
		return mayfly.Both(mayfly.Both(mayfly.Sum(none(p)), mayfly.Stats(none(p))), mayfly.Both(mayfly.EvenHistogram(none(p), 3), none(p).Take(0))).
			Then(func(all mayfly.Pair[mayfly.Pair[int64, mayfly.Statistics], mayfly.Pair[mayfly.Pair[[]float64, []int64], []int64]]) string {
				return fmt.Sprint(all)
			})
	})
	if want := "{{0 {0 0 NaN NaN NaN NaN}} {{[] []} []}}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestALargeResultArrivesWhole(t *testing.T) {
	got := compute(t, open(t), func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.Range(0, 1, 1).Map(func(int64) string { return strings.Repeat("0123456789", 1<<20) }).Collect()
	})
	if len(got) != 1 || got[0] != strings.Repeat("0123456789", 1<<20) {
		t.Error("the result changed")
	}
}

func TestManyLargePartialResultsMergeInOrder(t *testing.T) {
	app, stages := openCounting(t)
	got := compute(t, app, func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 1000, 400).Map(func(i int64) []int64 { return []int64{i} }).Reduce(func(a, b []int64) []int64 { return append(a, b...) })
	})
	if !slices.Equal(got, upTo(1000)) || !slices.Equal(stages(), []int{400, 20}) {
		t.Errorf("got %d numbers from stages of %v tasks, want 1,000 in order from 400 and 20", len(got), stages())
	}
}

func TestApproximateDistinctCountIsClose(t *testing.T) {
	got := compute(t, open(t), func(p *mayfly.Plan) mayfly.Value[int64] {
		return p.Range(0, 600_000, 3).Map(func(i int64) string { return fmt.Sprint(i % 200_000) }).CountApproxDistinct()
	})
	if math.Abs(float64(got)/200_000-1) > 0.05 {
		t.Errorf("got %d, want about 200,000", got)
	}
}

func TestStatsKeepsPrecisionFarFromZero(t *testing.T) {
	s := compute(t, open(t), func(p *mayfly.Plan) mayfly.Value[mayfly.Statistics] {
		return mayfly.Stats(p.Range(0, 1000, 3).Map(func(i int64) float64 { return 1e9 + float64(i%2) }))
	})
	if math.Abs(s.Variance()-0.25) > 1e-6 || math.Abs(s.SampleVariance()-250.0/999) > 1e-6 {
		t.Errorf("variances %v and %v, want 1/4 and 250/999", s.Variance(), s.SampleVariance())
	}
}

func TestPipeMovesMoreThanItsBuffersHold(t *testing.T) {
	app := open(t)
	for command, want := range map[string]int64{"cat": 300_000, "head": 10, "sort": 300_000} {
		got := compute(t, app, func(p *mayfly.Plan) mayfly.Value[int64] {
			return mayfly.Pipe(p.Range(0, 300_000, 1).Map(func(i int64) string { return fmt.Sprint(i) }), command).Count()
		})
		if got != want {
			t.Errorf("%s printed %d lines, want %d", command, got, want)
		}
	}
	got := compute(t, app, func(p *mayfly.Plan) mayfly.Value[[]string] {
		return mayfly.Pipe(p.Parallelize([]string{}, 1), "yes").Take(2)
	})
	if !slices.Equal(got, []string{"y", "y"}) {
		t.Errorf("got %q from a program that never ends", got)
	}
}

func TestTakeReadsOnlyWhatItNeeds(t *testing.T) {
	var read atomic.Int64
	got := compute(t, open(t), func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 1000, 100).Map(func(i int64) int64 { read.Add(1); return i }).Cache().Filter(func(i int64) bool { return i >= 15 }).Take(3)
	})
	if !slices.Equal(got, []int64{15, 16, 17}) || read.Load() != 50 {
		t.Errorf("got %v after reading %d rows, want 15 to 17 from the first five partitions", got, read.Load())
	}
}

func TestSortRunsSideEffectsOnce(t *testing.T) {
	var calls atomic.Int64
	compute(t, open(t), func(p *mayfly.Plan) mayfly.Value[int64] {
		return p.Range(0, 100, 4).MapPartitions(func(_ *mayfly.Task, in iter.Seq[int64], emit func(int64)) error {
			calls.Add(1)
			for i := range in {
				emit(i)
			}
			return nil
		}).SortBy(same).Count()
	})
	if calls.Load() != 4 {
		t.Errorf("four partitions took %d calls", calls.Load())
	}
}

func TestCountersCountEachPartitionOnce(t *testing.T) {
	got := compute(t, mayflytest.App(t), func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[int64, int64]] {
		rows := p.Counter("rows")
		sorted := p.Range(0, 100, 4).Map(func(i int64) int64 { rows.Add(1); return i }).SortBy(same)
		return mayfly.Both(mayfly.Both(sorted.Count(), sorted.Max()), rows.Value()).
			Then(func(all mayfly.Pair[mayfly.Pair[int64, int64], int64]) mayfly.Pair[int64, int64] {
				return mayfly.Pair[int64, int64]{Key: all.Key.Key, Value: all.Value}
			})
	})
	if got.Key != 100 || got.Value != 100 {
		t.Errorf("%d rows were counted as %d, through retries, a sample and two actions", got.Key, got.Value)
	}
}

func TestALineageOfFiveThousandOperators(t *testing.T) {
	got := compute(t, open(t), func(p *mayfly.Plan) mayfly.Value[int64] {
		numbers := p.Range(0, 10, 2)
		for i := range 5000 {
			numbers = numbers.Map(func(n int64) int64 { return n + 1 })
			switch {
			case i%50 == 0:
				numbers = numbers.Repartition(2)
			case i%5 == 0:
				numbers = numbers.Union(p.Range(0, 0, 1)).Coalesce(2)
			}
		}
		return mayfly.Sum(numbers)
	})
	if got != 45+10*5000 {
		t.Errorf("got %d", got)
	}
}

func TestSumFailsOnlyIfTheWholeDoesNotFit(t *testing.T) {
	app := mayflytest.App(t)
	for partitions := 1; partitions <= 3; partitions++ {
		sum := func(numbers ...int8) (int8, error) {
			return runInline(t.Context(), app, func(p *mayfly.Plan) mayfly.Value[int8] { return mayfly.Sum(p.Parallelize(numbers, partitions)) })
		}
		if got, err := sum(100, 100, 100, -128, -128); got != 44 || err != nil {
			t.Errorf("got %d and %v, want 44", got, err)
		}
		for _, numbers := range [][]int8{{127, 1}, {-128, -1}, {100, 100, 100}} {
			_, err := sum(numbers...)
			mustMention(t, err, "Sum at", "does not fit in int8")
		}
	}
}
