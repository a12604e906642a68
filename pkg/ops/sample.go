package ops

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
)

// maxRepeats bounds how often a sample with replacement gives a record, on average.
const maxRepeats = 1e6

// random gives each partition its own sequence for a seed.
func random(seed uint64, partition int) *rand.Rand {
	h := xxh3.Hash128Seed(numberData(int64(partition)), seed)
	return rand.New(rand.NewPCG(h.Hi, h.Lo))
}

// Sample adds a node that keeps each record with a probability.
func Sample(at plan.Place, parent *plan.Node, fraction float64, seed uint64) *plan.Node {
	checkRange(at, "the fraction", fraction, 0, 1)
	return sampleBetween(at, parent, 0, fraction, seed)
}

// sampleBetween keeps the records whose random number is in [lo, hi).
func sampleBetween(at plan.Place, parent *plan.Node, lo, hi float64, seed uint64) *plan.Node {
	n := Filter(at, parent, func(l *Link) func() {
		r := random(seed, l.Partition)
		return func() {
			if x := r.Float64(); lo <= x && x < hi {
				l.Next()
			}
		}
	})
	n.Params = fmt.Sprint(lo, hi, seed)
	return n
}

// SampleBy is Sample with a probability that the function from bind gives for each record.
func SampleBy(at plan.Place, parent *plan.Node, seed uint64, bind func(in plan.Stream) func() float64) *plan.Node {
	var n *plan.Node
	n = Filter(at, parent, func(l *Link) func() {
		r, fraction := random(seed, l.Partition), bind(l.In)
		return func() {
			if r.Float64() < keyFraction(l.Task, n, fraction()) {
				l.Next()
			}
		}
	})
	n.Params = fmt.Sprint(seed)
	return n
}

// keyFraction returns f, or fails the job if it is no probability.
func keyFraction(t *plan.Task, n *plan.Node, f float64) float64 {
	if !(0 <= f && f <= 1) {
		t.Must(n, plan.Fatal(fmt.Errorf("a key's fraction is %v, and must be from 0 to 1", f)))
	}
	return f
}

// Resample adds a node that gives each record a Poisson number of times.
func Resample(at plan.Place, parent *plan.Node, mean float64, seed uint64) *plan.Node {
	checkRange(at, "the fraction", mean, 0, maxRepeats)
	n := Filter(at, parent, func(l *Link) func() {
		r := random(seed, l.Partition)
		arrival := r.ExpFloat64()
		return func() {
			for ; arrival < mean; arrival += r.ExpFloat64() {
				l.Next()
			}
			arrival -= mean
		}
	})
	n.Params = fmt.Sprint(mean, seed)
	return n
}

// RandomSplit adds nodes that share a parent's records by weight. It caches the
// parent, since they are disjoint only if all see the same records in the same order.
func RandomSplit(at plan.Place, parent *plan.Node, weights []float64, seed uint64) []*plan.Node {
	ends := []float64{0}
	for i, w := range weights {
		checkRange(at, "a weight", w, 0, math.MaxFloat32)
		ends = append(ends, ends[i]+w)
	}
	total := ends[len(weights)]
	if total == 0 {
		at.Reject(errors.New("some weight must be above zero"))
	}
	parent = Cache(at, parent)
	parts := make([]*plan.Node, len(weights))
	for i := range parts {
		parts[i] = sampleBetween(at, parent, ends[i]/total, ends[i+1]/total, seed)
	}
	return parts
}

// TakeSample adds an action that gives count different records, in random order.
func TakeSample(at plan.Place, parent *plan.Node, count int, seed uint64, slice reflect.Type) *plan.Value {
	v := Top(at, parent, count, Ranking{Score: reflect.TypeFor[uint64](), Step: func(l *Link) func() {
		r, score := random(seed, l.Partition), l.Out.Value.(*uint64)
		return func() { *score = r.Uint64() }
	}}, slice)
	v.Node.Params += fmt.Sprint(seed)
	return v
}

// maxDraws bounds a sample with replacement, which the driver holds.
const maxDraws = 1 << 24

// TakeResample derives count independent draws. A draw repeats an earlier one
// with the chance that it would among all the records, and otherwise is the next
// of a sample without replacement.
func TakeResample(at plan.Place, parent *plan.Node, count int, seed uint64, slice reflect.Type) *plan.Value {
	checkRange(at, "the number of records", count, 0, maxDraws)
	parents := []*plan.Value{TakeSample(at, parent, count, seed, slice), Count(at, parent)}
	return &plan.Value{Place: at, Parents: parents, Derive: func(_ plan.Driver, parents []any) (any, error) {
		fresh, total := reflect.ValueOf(parents[0]), parents[1].(int64)
		if int64(fresh.Len()) != min(int64(count), total) {
			return nil, at.Blame(errors.New("its input gave other records the second time that it was read: Cache it"))
		}
		if total == 0 {
			return parents[0], nil
		}
		drawn, r, used := reflect.MakeSlice(slice, count, count), random(seed, -1), int64(0)
		for i := range count {
			pick := min(r.Int64N(total), used)
			used = max(used, pick+1)
			drawn.Index(i).Set(fresh.Index(int(pick)))
		}
		return drawn.Interface(), nil
	}}
}

// SampleExactly adds a node that keeps a fraction of each key's values, rounded
// up. A key seeds its own choice, which so does not depend on the partitions.
func SampleExactly(at plan.Place, parent *plan.Node, how Shuffling, seed uint64, bind func(in plan.Stream) func() float64) *plan.Node {
	n := CoGroup(at, parent.Value, how, nil, func(g *Grouped) func() {
		values, fraction, source := g.Groups[0], bind(g.Out), &rand.PCG{}
		move, r := codec.Copier(g.Out.Value, values.Value), rand.New(source)
		return func() {
			var left int64
			values.groups.Payloads(func([]byte) bool { left++; return true })
			wanted := int64(math.Ceil(keyFraction(g.Task, values.node, fraction()) * float64(left)))
			h := xxh3.Hash128Seed(values.groups.Key, seed)
			source.Seed(h.Hi, h.Lo)
			values.Each(values.Epoch, func() bool {
				if r.Int64N(left) < wanted {
					wanted--
					move()
					g.Next()
				}
				left--
				return wanted > 0
			})
		}
	}, parent)
	n.Params += fmt.Sprint(" ", seed)
	return n
}
