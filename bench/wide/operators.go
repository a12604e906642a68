package main

import (
	"iter"
	"math"
	"runtime"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

type input struct {
	Operator, Shape string
	Skewed          bool
	Rows            int64
	Run             int // so that no run reuses the shuffles of another
}

var wide = mayfly.Define("wide", func(p *mayfly.Plan, in input) mayfly.Value[int64] {
	switch in.Shape {
	case "int":
		return ints.build(p, in)
	case "string":
		return texts.build(p, in)
	case "struct":
		return structs.build(p, in)
	}
	return pointers.build(p, in)
})

// data is what the operators work on.
type data[T any] struct {
	facts       mayfly.Pairs[T, T] // a key for each row
	other       mayfly.Pairs[T, T] // every second key once, and as many that facts lacks
	few         mayfly.RDD[T]      // the square root of the rows
	oneGroup    mayfly.Pairs[int64, T]
	repartition int
}

func (s shape[T]) build(p *mayfly.Plan, in input) mayfly.Value[int64] {
	partitions := max(runtime.NumCPU(), int(in.Rows/1_000_000))
	rows := p.Range(0, in.Rows, partitions)
	return s.operators()[in.Operator](data[T]{
		facts:       rows.MapToPair(func(row int64) (T, T) { return s.of(in.keyOf(row)), s.of(row) }),
		other:       p.Range(0, in.keys(), partitions).MapToPair(func(n int64) (T, T) { return s.of(2 * n), s.of(n) }),
		few:         p.Range(0, int64(math.Sqrt(float64(in.Rows))), 2).Map(s.of),
		oneGroup:    rows.MapToPair(func(row int64) (int64, T) { return 0, s.of(row) }),
		repartition: partitions + 1,
	})
}

type checksum = mayfly.Value[int64]

// operators has one case for each of the engine's kernels. Operations that are
// not here, such as FoldByKey or Max, are thin forms of those that are.
func (s shape[T]) operators() map[string]func(data[T]) checksum {
	both := func(a, b T) int64 { return s.number(a) + s.number(b) }
	sumPairs := func(r mayfly.Pairs[T, T]) checksum { return mayfly.Sum(r.Map(both)) }
	sum := func(r mayfly.RDD[T]) checksum { return mayfly.Sum(r.Map(s.number)) }
	total := func(values iter.Seq[T]) (n int64) {
		for v := range values {
			n += s.number(v)
		}
		return n
	}
	sumSlice := func(values []T) (n int64) {
		for _, v := range values {
			n += s.number(v)
		}
		return n
	}
	larger := func(a, b T) T {
		if s.number(a) > s.number(b) {
			return a
		}
		return b
	}
	add := func(a, b int64) int64 { return a + b }
	return map[string]func(data[T]) checksum{
		"narrow": func(d data[T]) checksum {
			odd := d.facts.Filter(func(_, v T) bool { return s.number(v)%2 == 1 })
			return sum(odd.FlatMap(func(k, v T, emit func(T)) { emit(k); emit(v) }))
		},
		"mapPartitions": func(d data[T]) checksum {
			return mayfly.Sum(d.facts.Keys().MapPartitions(func(_ *mayfly.Task, in iter.Seq[T], emit func(int64)) error {
				emit(total(in))
				return nil
			}))
		},
		"cache": func(d data[T]) checksum {
			cached := d.facts.Cache()
			return mayfly.Both(sumPairs(cached), sum(cached.Keys())).Then(func(p mayfly.Pair[int64, int64]) int64 { return p.Key + p.Value })
		},
		"reduceByKey": func(d data[T]) checksum { return sumPairs(d.facts.ReduceByKey(larger)) },
		"aggregateByKey": func(d data[T]) checksum {
			sums := d.facts.AggregateByKey(func() int64 { return 0 }, func(n int64, v T) int64 { return n + s.number(v) }, add)
			return mayfly.Sum(sums.Map(func(k T, n int64) int64 { return s.number(k) + n }))
		},
		"groupByKey": func(d data[T]) checksum {
			return mayfly.Sum(d.facts.GroupByKey().MapValues(func(k T, vs iter.Seq[T]) int64 { return s.number(k) + total(vs) }).Values())
		},
		"oneGroup": func(d data[T]) checksum {
			return mayfly.Sum(d.oneGroup.GroupByKey().MapValues(func(_ int64, vs iter.Seq[T]) int64 { return total(vs) }).Values())
		},
		"sortByKey":     func(d data[T]) checksum { return sumPairs(d.facts.SortByKey()) },
		"distinct":      func(d data[T]) checksum { return sum(d.facts.Keys().Union(d.facts.Values()).Distinct()) },
		"repartition":   func(d data[T]) checksum { return sumPairs(d.facts.Repartition(d.repartition)) },
		"subtractByKey": func(d data[T]) checksum { return sumPairs(d.facts.SubtractByKey(d.other)) },
		"intersection":  func(d data[T]) checksum { return sum(d.facts.Keys().Intersection(d.other.Keys())) },
		"join": func(d data[T]) checksum {
			return mayfly.Sum(d.facts.Join(d.other, func(_, l, r T) int64 { return both(l, r) }).Values())
		},
		"fullJoin": func(d data[T]) checksum {
			return mayfly.Sum(d.facts.FullJoin(d.other, func(k, l, r T, hasLeft, hasRight bool) int64 {
				if hasLeft && hasRight {
					return both(l, r)
				}
				return s.number(k)
			}).Values())
		},
		"cogroup": func(d data[T]) checksum {
			return mayfly.Sum(d.facts.CoGroup(d.other, func(k T, l, r iter.Seq[T], emit func(int64)) {
				emit(s.number(k) + total(l) + total(r))
			}).Values())
		},
		"cartesian": func(d data[T]) checksum { return sumPairs(d.few.Cartesian(d.few)) },
		"zip":       func(d data[T]) checksum { return sumPairs(d.facts.Keys().Zip(d.facts.Values())) },
		"zipWithIndex": func(d data[T]) checksum {
			return mayfly.Sum(d.facts.Keys().ZipWithIndex().Map(func(i int64, k T) int64 { return i ^ s.number(k) }))
		},
		"sample": func(d data[T]) checksum { return d.facts.Sample(0.8, 1).Count() },
		"top": func(d data[T]) checksum {
			return d.facts.Keys().Top(100, func(k T) T { return k }).Then(sumSlice)
		},
		"collect":             func(d data[T]) checksum { return d.other.Keys().Collect().Then(sumSlice) },
		"countApproxDistinct": func(d data[T]) checksum { return d.facts.Keys().CountApproxDistinct() },
	}
}
