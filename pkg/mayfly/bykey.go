package mayfly

import (
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

func combine(op string, n *plan.Node, value reflect.Type, first, merge ops.Combiner, opts []ShuffleOption) *plan.Node {
	at := at(n, op)
	return ops.Combine(at, n, value, first, merge, shuffling(at, opts))
}

// ReduceByKey combines each key's values, in order, by an associative f, which
// may change and return its first argument.
func (r Pairs[K, V]) ReduceByKey[_ onUse](f func(V, V) V, opts ...ShuffleOption) Pairs[K, V] {
	merge := ops.NewCombiner(nil, f)
	return Pairs[K, V]{combine("ReduceByKey", r.node, reflect.TypeFor[V](), merge, merge, opts)}
}

// FoldByKey is like ReduceByKey, but each partial result starts from zero.
func (r Pairs[K, V]) FoldByKey[_ onUse](zero func() V, f func(V, V) V, opts ...ShuffleOption) Pairs[K, V] {
	return Pairs[K, V]{combine("FoldByKey", r.node, reflect.TypeFor[V](), fromZero(zero, f), ops.NewCombiner(nil, f), opts)}
}

// AggregateByKey adds each key's values to zeros, of which there may be any
// number, and merges those in order. Both functions may change and return their
// first argument.
func (r Pairs[K, V]) AggregateByKey[U any](zero func() U, add func(U, V) U, merge func(U, U) U, opts ...ShuffleOption) Pairs[K, U] {
	return Pairs[K, U]{combine("AggregateByKey", r.node, reflect.TypeFor[U](), fromZero(zero, add), ops.NewCombiner(nil, merge), opts)}
}

// CombineByKey is like AggregateByKey, but a partial result starts as create of its first value.
func (r Pairs[K, V]) CombineByKey[U any](create func(V) U, add func(U, V) U, merge func(U, U) U, opts ...ShuffleOption) Pairs[K, U] {
	return Pairs[K, U]{combine("CombineByKey", r.node, reflect.TypeFor[U](), ops.NewCombiner(create, add), ops.NewCombiner(nil, merge), opts)}
}

// CountApproxDistinctByKey is the number of distinct values under each key:
// exact up to 4,096, and beyond that with a standard error of 1.6%.
func (r Pairs[K, V]) CountApproxDistinctByKey[_ onUse](opts ...ShuffleOption) Pairs[K, int64] {
	return Pairs[K, int64]{shuffled("CountApproxDistinctByKey", r.node, opts, countApproxByKey)}
}

func countApproxByKey(at plan.Place, n *plan.Node, how ops.Shuffling) *plan.Node {
	sketches := ops.Combine(at, ops.HashValues(at, n), reflect.TypeFor[ops.Sketch](),
		fromZero(emptySketch, ops.Sketch.Add), ops.NewCombiner(nil, ops.Sketch.Merge), how)
	return ops.MapValues(at, sketches, reflect.TypeFor[int64](), func(l *ops.Link) func() {
		sketch, count := l.In.Value.(*ops.Sketch), l.Out.Value.(*int64)
		return func() { *count = sketch.Count(); l.Next() }
	})
}

// PartitionBy puts each key's pairs in one partition, by hash unless an option
// says otherwise. Cached or kept, the result joins with no further shuffle.
func (r Pairs[K, V]) PartitionBy[_ onUse](opts ...ShuffleOption) Pairs[K, V] {
	return Pairs[K, V]{shuffled("PartitionBy", r.node, opts, ops.Shuffle)}
}

// SortWithinPartitions is PartitionBy, with each partition sorted by key.
func (r Pairs[K, V]) SortWithinPartitions[_ onUse](opts ...ShuffleOption) Pairs[K, V] {
	return Pairs[K, V]{shuffled("SortWithinPartitions", r.node, opts, ops.Sort)}
}

// SortByKey is the pairs in the order of their keys. Equal keys keep their order.
func (r Pairs[K, V]) SortByKey[_ onUse](opts ...ShuffleOption) Pairs[K, V] {
	return Pairs[K, V]{shuffled("SortByKey", r.node, opts, ops.SortAll)}
}

// SortBy is the pairs in the order of what order gives for each: [Desc] of the
// key, say, or the value. Equal ones keep their order.
func (r Pairs[K, V]) SortBy[S any](order func(K, V) S, opts ...ShuffleOption) Pairs[K, V] {
	at := at(r.node, "SortBy")
	keyed := keyBy(at, ops.Pack(at, r.node, reflect.TypeFor[Pair[K, V]]()), func(p Pair[K, V]) S { return order(p.Key, p.Value) })
	return Pairs[K, V]{ops.Unpack(at, ops.Values(at, ops.SortAll(at, keyed, shuffling(at, opts))))}
}

// SubtractByKey is the pairs whose keys other lacks.
func (r Pairs[K, V]) SubtractByKey[W any](other Pairs[K, W], opts ...ShuffleOption) Pairs[K, V] {
	return Pairs[K, V]{shuffledWith("SubtractByKey", r.node, other.node, opts, ops.SubtractByKey)}
}
