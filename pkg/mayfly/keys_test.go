package mayfly_test

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
)

// checkOneKey checks that every keyed operation takes two keys for one.
func checkOneKey[K any](t *testing.T, app *mayfly.App, a, b K) {
	t.Helper()
	for _, n := range []int{1, 2, 7, 64} {
		got := compute(t, app, func(p *mayfly.Plan) mayfly.Value[[]int] {
			both, parts := pairsOf(p, 2, []K{a, b}, []int{1, 1}), mayfly.Partitions(n)
			first, second := pairsOf(p, 1, []K{a}, []int{1}), pairsOf(p, 1, []K{b}, []int{1})
			return both.ReduceByKey(func(x, y int) int { return x + y }, parts).Union(
				both.GroupByKey(parts).MapValues(func(_ K, ones iter.Seq[int]) int { return len(slices.Collect(ones)) }),
				first.Join(second, func(_ K, x, y int) int { return x + y }, parts),
				both.Keys().Distinct(parts).MapToPair(func(k K) (K, int) { return k, 2 }),
			).Values().Collect()
		})
		if !slices.Equal(got, []int{2, 2, 2, 2}) {
			t.Errorf("keys %v and %v in %d partitions: reduce, group, join and distinct gave %v, want 2 from each", a, b, n, got)
		}
	}
}

func TestKeysAreEqualByValue(t *testing.T) {
	app, instant := mayflytest.App(t), time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC)
	checkOneKey(t, app, math.NaN(), math.Float64frombits(0xFFF8000000000123))
	checkOneKey(t, app, 0.0, math.Copysign(0, -1))
	checkOneKey(t, app, instant, instant.In(time.FixedZone("east", 3600)))
	checkOneKey(t, app, new("same"), new("same"))
}

type awkward struct {
	Zero   *int
	hidden string
	Signed float64
	Empty  []int
	Nil    []int
}

func TestRecordsCrossAShuffleUnchanged(t *testing.T) {
	want := awkward{Zero: new(0), hidden: "a\xff", Signed: math.Copysign(0, -1), Empty: []int{}}
	got := compute(t, mayflytest.App(t), func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[awkward, awkward]] {
		return pairsOf(p, 1, []awkward{want}, []awkward{want}).SortByKey().
			ReduceByKey(func(a, _ awkward) awkward { return a }, mayfly.Partitions(3)).Cache().Collect()
	})
	for _, record := range []awkward{got[0].Key, got[0].Value} {
		if !reflect.DeepEqual(record, want) || !math.Signbit(record.Signed) {
			t.Errorf("got %#v, want %#v", record, want)
		}
	}
}

func TestNoZeroValueIsShared(t *testing.T) {
	type counts = map[string]int
	zero := func() counts { return counts{} }
	add := func(m counts, s string) counts { m[s]++; return m }
	merge := func(a, b counts) counts {
		for s, n := range b {
			a[s] += n
		}
		return a
	}
	got := compute(t, mayflytest.App(t), func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[counts, map[int]counts]] {
		letters := p.Parallelize([]string{"a", "b", "a"}, 2)
		byKey := letters.KeyBy(func(s string) int { return int(s[0] - 'a') }).AggregateByKey(zero, add, merge)
		return mayfly.Both(letters.Aggregate(zero, add, merge), mayfly.CollectAsMap(byKey))
	})
	if want := (mayfly.Pair[counts, map[int]counts]{Key: counts{"a": 2, "b": 1}, Value: map[int]counts{0: {"a": 2}, 1: {"b": 1}}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAReducerThatChangesItsArgumentHarmsNothingElse(t *testing.T) {
	got := compute(t, mayflytest.App(t), func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[int, []int]] {
		shared := []int{1}
		cached := p.Range(0, 4, 1).MapToPair(func(i int64) (int, []int) { return int(i % 2), shared }).Cache()
		sum := func(a, b []int) []int { a[0] += b[0]; return a }
		direct := p.Range(0, 4, 1).MapToPair(func(i int64) (int, []int) { return int(i % 2), shared })
		return cached.ReduceByKey(sum).Union(cached.ReduceByKey(sum), direct.ReduceByKey(sum)).Collect()
	})
	for _, pair := range got {
		if pair.Value[0] != 2 || len(got) != 6 {
			t.Fatalf("got %v, want six sums of 2", got)
		}
	}
}

func TestLittleMemoryGivesTheAnswerOfPlenty(t *testing.T) {
	const million = 1_000_000
	build := func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int64]] {
		// Every key lands in one partition, and they differ only far from their start.
		one := mayfly.ByFunc(2, func(string) int { return 1 })
		pairs := p.Range(0, million+50_000, 3).KeyBy(func(i int64) string {
			if i < million {
				return "hot"
			}
			return strings.Repeat("k", 140) + string(rune(0x10000+i%20_000))
		})
		sum := func(a, b int64) int64 { return a + b }
		grouped := pairs.GroupByKey(one).MapValues(func(_ string, values iter.Seq[int64]) (hash int64) {
			for v := range values {
				hash = 31*hash + v
			}
			return hash
		})
		joined := pairs.Join(grouped, func(_ string, v, hash int64) int64 { return v ^ hash }, one).ReduceByKey(sum, one)
		return joined.Union(pairs.ReduceByKey(sum, one)).SortByKey().Collect()
	}
	var spilled int64
	little := compute(t, open(t, mayfly.Memory(1<<20), mayfly.Listen(func(e event.Event) {
		if e.Task != nil {
			spilled += e.Task.Metrics.SpillBytes
		}
	})), build)
	if plenty := compute(t, open(t), build); len(plenty) != 2*20_001 || !slices.Equal(little, plenty) {
		t.Errorf("got %d pairs in little memory and %d in plenty; want the same 40,002", len(little), len(plenty))
	}
	if spilled == 0 {
		t.Error("nothing was spilled")
	}
}

func TestCombiningKeepsTheFirstFormOfEachKey(t *testing.T) {
	got := compute(t, mayflytest.App(t), func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[time.Time, int64]] {
		return p.Range(0, 900, 1).
			MapToPair(func(i int64) (time.Time, int64) { return time.Unix(i/3, 0).In(time.FixedZone("", int(i))), i }).
			ReduceByKey(func(a, b int64) int64 { return min(a, b) }).Collect()
	})
	if len(got) != 300 {
		t.Errorf("%d keys, want 300", len(got))
	}
	for _, p := range got {
		if _, offset := p.Key.Zone(); int64(offset) != p.Value || p.Key.Unix() != p.Value/3 {
			t.Fatalf("%v has the value %d", p.Key, p.Value)
		}
	}
}

// Enough close keys to be combined by place, then keys beyond them, on both
// sides of the shuffle and in tables that fill.
func TestCloseIntegerKeysCombineInOrder(t *testing.T) {
	const rows = 400_000
	keyOf := func(row int64) int64 {
		return int64(uint64(row)*0x9E3779B97F4A7C15>>40)%(30_000+row/250_000*row) - 15_000
	}
	type ends struct{ First, Last, Count int64 }
	join := func(a, b ends) ends { return ends{a.First, b.Last, a.Count + b.Count} }
	want := map[int64]ends{}
	for row := range int64(rows) {
		one := ends{row, row, 1}
		if before, found := want[keyOf(row)]; found {
			one = join(before, one)
		}
		want[keyOf(row)] = one
	}
	for _, memory := range []int64{32 << 20, 1 << 30} {
		got := compute(t, open(t, mayfly.Memory(memory)), func(p *mayfly.Plan) mayfly.Value[map[int64]ends] {
			return mayfly.CollectAsMap(p.Range(0, rows, 1).
				MapToPair(func(row int64) (int64, ends) { return keyOf(row), ends{row, row, 1} }).
				ReduceByKey(join, mayfly.Partitions(1)))
		})
		if !maps.Equal(got, want) {
			t.Errorf("in %d bytes, the %d results differ from the %d wanted", memory, len(got), len(want))
		}
	}
}

func TestFrequentKeysAreCombinedAmongRareOnes(t *testing.T) {
	type run struct{ First, Last, Count, Merges int64 }
	start := func(n int64) run { return run{n, n, 1, 0} }
	merge := func(a, b run) run { return run{a.First, b.Last, a.Count + b.Count, a.Merges + b.Merges + 1} }
	add := func(a run, n int64) run { return run{a.First, n, a.Count + 1, a.Merges} }
	// One row in so many has the key -1 before the change, and -2 after it.
	const rows, change = 900_000, 300_000
	app := mayflytest.App(t)
	for _, c := range []struct{ every, spread int64 }{{3, 1}, {5, 1}, {5, 1 << 20}, {100, 1 << 20}} {
		got := compute(t, app, func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[int64, run]] {
			return p.Range(0, rows, 1).MapToPair(func(n int64) (int64, int64) {
				if n%c.every == 0 {
					return -1 - min(1, n/change), n
				}
				return n * c.spread, n
			}).CombineByKey(start, add, merge).Collect()
		})
		if int64(len(got)) != rows-rows/c.every+2 {
			t.Fatalf("%+v: got %d keys", c, len(got))
		}
		for _, p := range got {
			want := start(p.Key / c.spread)
			switch p.Key {
			case -1:
				want = run{0, change - c.every, change / c.every, min(p.Value.Merges, 10)}
			case -2:
				count := (rows - change) / c.every
				want = run{change, rows - c.every, count, min(p.Value.Merges, count/4)}
			}
			if p.Value != want {
				t.Fatalf("%+v: key %d has %+v, want %+v", c, p.Key, p.Value, want)
			}
		}
	}
}

func TestTopOrdersByEveryField(t *testing.T) {
	type score struct {
		Name string
		Size int
	}
	r, scores := rand.New(rand.NewPCG(1, 0)), make([]score, 2000)
	for i := range scores {
		scores[i] = score{strings.Repeat("a", r.IntN(4)), r.IntN(300)}
	}
	got := compute(t, mayflytest.App(t), func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[[]score, []score]] {
		all, itself := p.Parallelize(scores, 2), func(s score) score { return s }
		return mayfly.Both(all.TakeOrdered(10, itself), all.Top(10, itself))
	})
	sorted := slices.SortedFunc(slices.Values(scores), func(a, b score) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Size-b.Size) })
	if !slices.Equal(got.Key, sorted[:10]) {
		t.Errorf("the lowest are %v, want %v", got.Key, sorted[:10])
	}
	if slices.Reverse(sorted); !slices.Equal(got.Value, sorted[:10]) {
		t.Errorf("the highest are %v, want %v", got.Value, sorted[:10])
	}
}
