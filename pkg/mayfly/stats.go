package mayfly

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
)

// Number is any integer or floating-point type.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Sum is the sum of the records, in their own type. If that is an integer type
// too small for the sum, the job fails.
func Sum[T Number](r RDD[T]) Value[T] {
	at := at(r.node, "Sum")
	sum := aggregate(at, r.node, func() (none total[T]) { return none }, total[T].add, total[T].merge)
	return Value[T]{derive(at.Op, func(parents []any) (any, error) {
		t := parents[0].(total[T])
		if t.wraps != 0 {
			return nil, at.Blame(fmt.Errorf("the sum does not fit in %T: map the records to a wider type first", t.sum))
		}
		return t.sum, nil
	}, sum)}
}

// total counts wraps in both directions, so that their order does not matter.
type total[T Number] struct {
	sum   T
	wraps int64
}

func (t total[T]) add(n T) total[T] {
	sum := t.sum + n
	if sum < t.sum && n > 0 {
		t.wraps++
	} else if sum > t.sum && n < 0 {
		t.wraps--
	}
	return total[T]{sum, t.wraps}
}

func (t total[T]) merge(u total[T]) total[T] {
	t.wraps += u.wraps
	return t.add(u.sum)
}

// Statistics describe some numbers. If there are none, all but Count and Sum are NaN.
type Statistics struct {
	Count               int64
	Sum, Mean, Min, Max float64
	squares             float64 // the sum of squared distances from the mean
}

// Variance is the population's variance.
func (s Statistics) Variance() float64 { return s.squares / float64(s.Count) }

// SampleVariance is the unbiased estimate, which divides by Count-1.
func (s Statistics) SampleVariance() float64 { return s.squares / float64(s.Count-1) }

// StdDev is the square root of Variance.
func (s Statistics) StdDev() float64 { return math.Sqrt(s.Variance()) }

func noStatistics() Statistics {
	nan := math.NaN()
	return Statistics{Mean: nan, Min: nan, Max: nan, squares: nan}
}

// merge is the update of Chan, Golub and LeVeque, which stays accurate when the
// mean is large beside the spread. The other has at least one number.
func (s Statistics) merge(other Statistics) Statistics {
	if s.Count == 0 {
		return other
	}
	count, gap := s.Count+other.Count, other.Mean-s.Mean
	weight := float64(other.Count) / float64(count)
	return Statistics{
		Count: count, Sum: s.Sum + other.Sum, Mean: s.Mean + gap*weight, Min: min(s.Min, other.Min), Max: max(s.Max, other.Max),
		squares: s.squares + other.squares + gap*gap*weight*float64(s.Count),
	}
}

// Stats is the count, sum, mean, spread and extremes of the records, in one pass.
func Stats[T Number](r RDD[T]) Value[Statistics] {
	return Value[Statistics]{aggregate(at(r.node, "Stats"), r.node, noStatistics, func(s Statistics, record T) Statistics {
		x := float64(record)
		return s.merge(Statistics{Count: 1, Sum: x, Mean: x, Min: x, Max: x})
	}, Statistics.merge)}
}

// Histogram counts the records between each edge and the next. A bucket includes
// its lower edge, and the last its upper edge too. Other records and NaNs are
// left out. There must be two or more edges, in rising order.
func Histogram[T Number](r RDD[T], edges []float64) Value[[]int64] {
	at := at(r.node, "Histogram")
	rising := len(edges) >= 2
	for i := 1; i < len(edges); i++ {
		rising = rising && edges[i-1] < edges[i]
	}
	if !rising {
		at.Reject(fmt.Errorf("the edges are %v, and must be two or more in rising order", edges))
	}
	return histogram(r, at.Op, func() []float64 { return edges })
}

// maxBuckets bounds an even histogram.
const maxBuckets = 1 << 20

// EvenHistogram is like Histogram, with n buckets of one width from the least
// finite record to the greatest. It gives their edges as the Key, and their
// counts as the Value. If those records are all equal there is one bucket, and if
// there are none, no buckets.
func EvenHistogram[T Number](r RDD[T], n int) Value[Pair[[]float64, []int64]] {
	if n < 1 || n > maxBuckets {
		at(r.node, "EvenHistogram").Reject(errors.New("the number of buckets must be from 1 to 1,048,576"))
	}
	finite := r.Filter(func(x T) bool { return math.Abs(float64(x)) <= math.MaxFloat64 })
	edges := Stats(finite).Then(func(s Statistics) []float64 {
		switch {
		case s.Count == 0:
			return nil
		case s.Min == s.Max:
			return []float64{s.Min, s.Max}
		}
		edges := make([]float64, n)
		for i := range edges {
			edges[i] = s.Min + float64(i)*(s.Max/float64(n)-s.Min/float64(n))
		}
		return append(slices.Clip(edges), s.Max)
	})
	return Both(edges, histogram(r, "EvenHistogram", edges.Broadcast().Get))
}

func histogram[T Number](r RDD[T], op string, edges func() []float64) Value[[]int64] {
	return Value[[]int64]{aggregate(at(r.node, op), r.node,
		func() []int64 { return make([]int64, max(0, len(edges())-1)) },
		func(counts []int64, record T) []int64 {
			if x, edges := float64(record), edges(); len(counts) > 0 && edges[0] <= x && x <= edges[len(counts)] {
				counts[sort.Search(len(counts)-1, func(i int) bool { return x < edges[i+1] })]++
			}
			return counts
		},
		func(a, b []int64) []int64 {
			for i := range a {
				a[i] += b[i]
			}
			return a
		})}
}
