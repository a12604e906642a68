package mayfly_test

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/planner"
)

// skewedKeys gives half of its rows to one key.
func skewedKeys(r *rand.Rand, rows int, distinct int64) (keys []int64, counts map[int64]int64) {
	hot, counts := r.Int64N(distinct), map[int64]int64{}
	for range rows {
		key := []int64{hot, r.Int64N(distinct)}[r.IntN(2)]
		keys = append(keys, key)
		counts[key]++
	}
	return keys, counts
}

// The sizes make the planner cut at random, split and broadcast. Grouping what
// comes of that must still give each key once, and a lookup all of its rows.
func TestNoCutSplitOrBroadcastChangesAGroup(t *testing.T) {
	type pairs = mayfly.Pairs[int64, int64]
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 0))
		app := open(t, mayfly.Master("local[8]"), settings.Func(func(s *settings.App) {
			s.Resize = func(z *planner.Sizing) {
				z.MinPartition, z.MaxPartition, z.MaxBroadcast = 256, 1<<10<<r.IntN(3), int64(seed%2)<<20
			}
		}))
		largeKeys, inLarge := skewedKeys(r, 4000, 50)
		otherKeys, inOther := skewedKeys(r, 4000, 50)
		smallKeys, inSmall := make([]int64, 200), map[int64]int64{}
		for i := range smallKeys {
			smallKeys[i], inSmall[int64(i)] = int64(i), 1
		}
		for name, c := range map[string]struct {
			build func(large, other, small pairs) pairs
			want  func(key int64) int64
		}{
			"no join": {
				func(large, _, _ pairs) pairs { return large },
				func(k int64) int64 { return inLarge[k] },
			},
			"an inner join": {
				func(large, _, small pairs) pairs { return large.Join(small, func(_, a, _ int64) int64 { return a }) },
				func(k int64) int64 { return inLarge[k] },
			},
			"a join that preserves the small side": {
				func(large, _, small pairs) pairs {
					return large.RightJoin(small, func(_, _, b int64, _ bool) int64 { return b })
				},
				func(k int64) int64 { return max(inLarge[k], inSmall[k]) },
			},
			"a join of two cuts": {
				func(large, other, _ pairs) pairs {
					return sumGroups(large).Join(sumGroups(other), func(_, a, b int64) int64 { return a * b })
				},
				func(k int64) int64 { return inLarge[k] * inOther[k] },
			},
		} {
			build := func(p *mayfly.Plan) pairs {
				ones := func(keys []int64, partitions int) pairs {
					return p.Range(0, int64(len(keys)), partitions).MapToPair(func(i int64) (int64, int64) { return keys[i], 1 })
				}
				return c.build(ones(largeKeys, 8), ones(otherKeys, 8), ones(smallKeys, 2))
			}
			values := compute(t, app, func(p *mayfly.Plan) mayfly.Value[[]int64] { return build(p).Lookup(largeKeys[0]) })
			if got, want := sumOf(slices.Values(values)), c.want(largeKeys[0]); got != want {
				t.Fatalf("seed %d, %s: a lookup found %d, want %d", seed, name, got, want)
			}
			rows := compute(t, app, func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[int64, int64]] { return sumGroups(build(p)).Collect() })
			got, want := map[int64]int64{}, map[int64]int64{}
			for _, row := range rows {
				got[row.Key] = row.Value
			}
			for key := range inSmall {
				if n := c.want(key); n > 0 {
					want[key] = n
				}
			}
			if len(rows) != len(want) || !maps.Equal(got, want) {
				t.Fatalf("seed %d, %s: got %v, want %v", seed, name, rows, want)
			}
		}
	}
}

// sumGroups does not combine on the map side, which would even out the skew.
func sumGroups(r mayfly.Pairs[int64, int64]) mayfly.Pairs[int64, int64] {
	return r.GroupByKey().MapValues(func(_ int64, values iter.Seq[int64]) int64 { return sumOf(values) })
}

func sumOf(values iter.Seq[int64]) (sum int64) {
	for v := range values {
		sum += v
	}
	return sum
}
