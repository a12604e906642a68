package mayfly

import (
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Collect is all the records, in order. They must fit within [MaxResult].
func (r RDD[T]) Collect[_ onUse]() Value[[]T] {
	return Value[[]T]{ops.Collect(at(r.node, "Collect"), r.node, reflect.TypeFor[[]T]())}
}

// Count is the number of records.
func (r RDD[T]) Count[_ onUse]() Value[int64] {
	return Value[int64]{ops.Count(at(r.node, "Count"), r.node)}
}

// Take is the first n records, or all if there are fewer. It reads only as far as it needs.
func (r RDD[T]) Take[_ onUse](n int) Value[[]T] {
	return Value[[]T]{ops.Take(at(r.node, "Take"), r.node, n, reflect.TypeFor[[]T]())}
}

// First is the first record. With none, the job fails with [ErrEmpty].
func (r RDD[T]) First[_ onUse]() Value[T] { return Value[T]{first(r.node, reflect.TypeFor[[]T]())} }

func first(n *plan.Node, slice reflect.Type) *plan.Value {
	at := at(n, "First")
	return ops.Only(at, ops.Take(at, n, 1, slice))
}

// IsEmpty is whether there are no records.
func (r RDD[T]) IsEmpty[_ onUse]() Value[bool] {
	return Value[bool]{ops.IsEmpty(at(r.node, "IsEmpty"), r.node)}
}

// TakeSample is n records chosen at random, none twice, in random order.
func (r RDD[T]) TakeSample[_ onUse](n int, seed uint64) Value[[]T] {
	return Value[[]T]{ops.TakeSample(at(r.node, "TakeSample"), r.node, n, seed, reflect.TypeFor[[]T]())}
}

// TakeSampleWithReplacement is n records, each drawn from all of them, or none
// if there are none. It reads its input twice.
func (r RDD[T]) TakeSampleWithReplacement[_ onUse](n int, seed uint64) Value[[]T] {
	return Value[[]T]{ops.TakeResample(at(r.node, "TakeSampleWithReplacement"), r.node, n, seed, reflect.TypeFor[[]T]())}
}

func ranking[T, S any](score func(T) S, highest bool) ops.Ranking {
	return ops.Ranking{Score: reflect.TypeFor[S](), Highest: highest, Step: func(l *ops.Link) func() {
		in, out := l.In.Value.(*T), l.Out.Value.(*S)
		return func() { *out = score(*in) }
	}}
}

// Top is the n records with the highest scores, highest first. Scores are
// ordered as keys are, and of equal ones the earlier record wins.
func (r RDD[T]) Top[S any](n int, score func(T) S) Value[[]T] {
	return Value[[]T]{ops.Top(at(r.node, "Top"), r.node, n, ranking(score, true), reflect.TypeFor[[]T]())}
}

// TakeOrdered is the n records with the lowest keys, lowest first.
func (r RDD[T]) TakeOrdered[K any](n int, key func(T) K) Value[[]T] {
	return Value[[]T]{ops.Top(at(r.node, "TakeOrdered"), r.node, n, ranking(key, false), reflect.TypeFor[[]T]())}
}

// Min is the least record, in the order of keys. With none, the job fails with [ErrEmpty].
func (r RDD[T]) Min[_ onUse]() Value[T] {
	return Value[T]{extreme("Min", r.node, false, reflect.TypeFor[[]T]())}
}

// Max is the greatest record, in the order of keys. With none, the job fails with [ErrEmpty].
func (r RDD[T]) Max[_ onUse]() Value[T] {
	return Value[T]{extreme("Max", r.node, true, reflect.TypeFor[[]T]())}
}

func extreme(op string, n *plan.Node, highest bool, slice reflect.Type) *plan.Value {
	at := at(n, op)
	return ops.Only(at, ops.Top(at, n, 1, ops.Ranking{Score: n.Value, Highest: highest}, slice))
}

// Reduce combines the records, in order, by an associative f, which may change
// and return its first argument. With none, the job fails with [ErrEmpty].
func (r RDD[T]) Reduce[_ onUse](f func(T, T) T) Value[T] {
	merge := ops.NewCombiner(nil, f)
	return Value[T]{ops.Aggregate(at(r.node, "Reduce"), r.node, r.node.Value, merge, merge, nil)}
}

// Fold is like Reduce, but starts from zero, which is the result when there are
// no records. It may be added any number of times, so it must change nothing.
func (r RDD[T]) Fold[_ onUse](zero func() T, f func(T, T) T) Value[T] {
	return Value[T]{aggregate(at(r.node, "Fold"), r.node, zero, f, f)}
}

// Aggregate adds each partition's records to a zero of its own, and merges the
// results in order. Both functions may change and return their first argument.
// Many large results are merged as a tree.
func (r RDD[T]) Aggregate[U any](zero func() U, add func(U, T) U, merge func(U, U) U) Value[U] {
	return Value[U]{aggregate(at(r.node, "Aggregate"), r.node, zero, add, merge)}
}

func aggregate[T, U any](at plan.Place, n *plan.Node, zero func() U, add func(U, T) U, merge func(U, U) U) *plan.Value {
	return ops.Aggregate(at, n, reflect.TypeFor[U](), fromZero(zero, add), ops.NewCombiner(nil, merge), func() any { return zero() })
}

func fromZero[V, U any](zero func() U, add func(U, V) U) ops.Combiner {
	return ops.NewCombiner(func(v V) U { return add(zero(), v) }, add)
}

// CountApproxDistinct is the number of distinct records: exact up to 4,096, and
// beyond that with a standard error of 1.6%. It needs no shuffle.
func (r RDD[T]) CountApproxDistinct[_ onUse]() Value[int64] { return Value[int64]{countApprox(r.node)} }

func countApprox(n *plan.Node) *plan.Value {
	at := at(n, "CountApproxDistinct")
	sketch := aggregate(at, ops.HashValues(at, n), emptySketch, ops.Sketch.Add, ops.Sketch.Merge)
	return derive(at.Op, func(parents []any) (any, error) { return parents[0].(ops.Sketch).Count(), nil }, sketch)
}

func emptySketch() ops.Sketch { return nil }

// CountByValue is how often each record occurs.
func CountByValue[T comparable](r RDD[T]) Value[map[T]int64] {
	at := at(r.node, "CountByValue")
	return toMap[T, int64](at, countByKey(at, ops.AsKeys(at, r.node)))
}

// CountByKey is the number of pairs with each key.
func CountByKey[K comparable, V any](r Pairs[K, V]) Value[map[K]int64] {
	at := at(r.node, "CountByKey")
	return toMap[K, int64](at, countByKey(at, r.node))
}

func countByKey(at plan.Place, n *plan.Node) *plan.Node {
	ones := ops.MapValues(at, n, reflect.TypeFor[int64](), func(l *ops.Link) func() {
		*l.Out.Value.(*int64) = 1
		return l.Next
	})
	sum := ops.NewCombiner(nil, func(a, b int64) int64 { return a + b })
	return ops.Combine(at, ones, ones.Value, sum, sum, ops.Shuffling{})
}

// CollectAsMap is the pairs as a map. Of those with one key, the last wins.
func CollectAsMap[K comparable, V any](r Pairs[K, V]) Value[map[K]V] {
	return toMap[K, V](at(r.node, "CollectAsMap"), r.node)
}

func toMap[K comparable, V any](at plan.Place, n *plan.Node) Value[map[K]V] {
	return Value[map[K]V]{derive(at.Op, func(parents []any) (any, error) {
		all := parents[0].([]Pair[K, V])
		m := make(map[K]V, len(all))
		for _, p := range all {
			m[p.Key] = p.Value
		}
		return m, nil
	}, ops.Collect(at, n, reflect.TypeFor[[]Pair[K, V]]()))}
}
