package mayfly

import (
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Pairs is a dataset of keys with values. [Entries] turns it into an [RDD], for
// the operations that it lacks.
type Pairs[K, V any] struct{ node *plan.Node }

// Entries is the pairs as records.
func Entries[K, V any](r Pairs[K, V]) RDD[Pair[K, V]] {
	return RDD[Pair[K, V]]{ops.Pack(at(r.node, "Entries"), r.node, reflect.TypeFor[Pair[K, V]]())}
}

// Keys is the key of each pair.
func (r Pairs[K, V]) Keys[_ onUse]() RDD[K] { return RDD[K]{ops.Keys(at(r.node, "Keys"), r.node)} }

// Values is the value of each pair.
func (r Pairs[K, V]) Values[_ onUse]() RDD[V] {
	return RDD[V]{ops.Values(at(r.node, "Values"), r.node)}
}

// Map is the result of f for each pair.
func (r Pairs[K, V]) Map[U any](f func(K, V) U) RDD[U] {
	return RDD[U]{ops.Map(at(r.node, "Map"), r.node, records[U](), mapPair(f))}
}

// MapValues replaces each value by the result of f. It keeps the partitioning.
func (r Pairs[K, V]) MapValues[U any](f func(K, V) U) Pairs[K, U] {
	return Pairs[K, U]{ops.MapValues(at(r.node, "MapValues"), r.node, reflect.TypeFor[U](), mapPair(f))}
}

func mapPair[K, V, U any](f func(K, V) U) ops.Step {
	return func(l *ops.Link) func() {
		key, value, out, next := l.In.Key.(*K), l.In.Value.(*V), l.Out.Value.(*U), l.Next
		return func() { *out = f(*key, *value); next() }
	}
}

// FlatMap is whatever f emits for each pair.
func (r Pairs[K, V]) FlatMap[U any](f func(key K, value V, emit func(U))) RDD[U] {
	return RDD[U]{ops.Map(at(r.node, "FlatMap"), r.node, records[U](), flatMapPair(f))}
}

// FlatMapValues is whatever f emits for each pair, under the same key. It keeps
// the partitioning.
func (r Pairs[K, V]) FlatMapValues[U any](f func(key K, value V, emit func(U))) Pairs[K, U] {
	return Pairs[K, U]{ops.MapValues(at(r.node, "FlatMapValues"), r.node, reflect.TypeFor[U](), flatMapPair(f))}
}

func flatMapPair[K, V, U any](f func(K, V, func(U))) ops.Step {
	return func(l *ops.Link) func() {
		key, value, emit := l.In.Key.(*K), l.In.Value.(*V), emitter[U](l.Task, l.Out.Value, l.Next)
		return func() { f(*key, *value, emit) }
	}
}

// MapToPair is the new key and value that f gives for each pair.
func (r Pairs[K, V]) MapToPair[L, W any](f func(K, V) (L, W)) Pairs[L, W] {
	return Pairs[L, W]{ops.Map(at(r.node, "MapToPair"), r.node, pairs[L, W](), func(l *ops.Link) func() {
		key, value, outKey, outValue, next := l.In.Key.(*K), l.In.Value.(*V), l.Out.Key.(*L), l.Out.Value.(*W), l.Next
		return func() { *outKey, *outValue = f(*key, *value); next() }
	})}
}

// FlatMapToPair is whatever pairs f emits for each pair.
func (r Pairs[K, V]) FlatMapToPair[L, W any](f func(key K, value V, emit func(L, W))) Pairs[L, W] {
	return Pairs[L, W]{ops.Map(at(r.node, "FlatMapToPair"), r.node, pairs[L, W](), func(l *ops.Link) func() {
		key, value, emit := l.In.Key.(*K), l.In.Value.(*V), pairEmitter[L, W](l)
		return func() { f(*key, *value, emit) }
	})}
}

// Filter is the pairs for which keep returns true. It keeps the partitioning.
func (r Pairs[K, V]) Filter[_ onUse](keep func(K, V) bool) Pairs[K, V] {
	return Pairs[K, V]{ops.Filter(at(r.node, "Filter"), r.node, func(l *ops.Link) func() {
		key, value, next := l.In.Key.(*K), l.In.Value.(*V), l.Next
		return func() {
			if keep(*key, *value) {
				next()
			}
		}
	})}
}

// FilterByRange is the pairs with keys from lo to hi, both included. Of sorted
// pairs, it reads only the partitions that can hold any.
func (r Pairs[K, V]) FilterByRange[_ onUse](lo, hi K) Pairs[K, V] {
	return Pairs[K, V]{ops.KeyRange(at(r.node, "FilterByRange"), r.node, &lo, &hi)}
}

// SampleByKey keeps each pair with the probability that fraction gives for its key.
func (r Pairs[K, V]) SampleByKey[_ onUse](fraction func(K) float64, seed uint64) Pairs[K, V] {
	return Pairs[K, V]{ops.SampleBy(at(r.node, "SampleByKey"), r.node, seed, byKey(fraction))}
}

// SampleByKeyExact keeps exactly that fraction of each key's pairs, rounded up.
// Unlike SampleByKey, it shuffles.
func (r Pairs[K, V]) SampleByKeyExact[_ onUse](fraction func(K) float64, seed uint64, opts ...ShuffleOption) Pairs[K, V] {
	at := at(r.node, "SampleByKeyExact")
	return Pairs[K, V]{ops.SampleExactly(at, r.node, shuffling(at, opts), seed, byKey(fraction))}
}

func byKey[K any](fraction func(K) float64) func(in plan.Stream) func() float64 {
	return func(in plan.Stream) func() float64 {
		key := in.Key.(*K)
		return func() float64 { return fraction(*key) }
	}
}

// Union is r's partitions followed by those of the others.
func (r Pairs[K, V]) Union[_ onUse](others ...Pairs[K, V]) Pairs[K, V] {
	nodes := []*plan.Node{r.node}
	for _, other := range others {
		nodes = append(nodes, other.node)
	}
	return Pairs[K, V]{ops.Union(at(r.node, "Union"), nodes...)}
}

// Distinct is one of each pair. Both parts are compared as keys are.
func (r Pairs[K, V]) Distinct[_ onUse](opts ...ShuffleOption) Pairs[K, V] {
	return Pairs[K, V]{distinctPairs(r.node, reflect.TypeFor[Pair[K, V]](), opts)}
}

func distinctPairs(n *plan.Node, pair reflect.Type, opts []ShuffleOption) *plan.Node {
	at := at(n, "Distinct")
	return ops.Unpack(at, ops.Distinct(at, ops.Pack(at, n, pair), shuffling(at, opts)))
}

// Sample keeps each pair with that probability. It keeps the partitioning.
func (r Pairs[K, V]) Sample[_ onUse](fraction float64, seed uint64) Pairs[K, V] {
	return Pairs[K, V]{ops.Sample(at(r.node, "Sample"), r.node, fraction, seed)}
}

// Repartition deals the pairs evenly into n partitions, whatever their keys.
func (r Pairs[K, V]) Repartition[_ onUse](n int) Pairs[K, V] {
	return Pairs[K, V]{ops.Repartition(at(r.node, "Repartition"), r.node, n)}
}

// Coalesce joins neighbouring partitions into at most n, with no shuffle.
func (r Pairs[K, V]) Coalesce[_ onUse](n int) Pairs[K, V] {
	return Pairs[K, V]{ops.Coalesce(at(r.node, "Coalesce"), r.node, n)}
}

// Cache computes each partition once, however many stages of the job read it.
// It keeps the partitioning.
func (r Pairs[K, V]) Cache[_ onUse]() Pairs[K, V] {
	return Pairs[K, V]{ops.Cache(at(r.node, "Cache"), r.node)}
}

// Named names the last operator in progress, errors and plans.
func (r Pairs[K, V]) Named[_ onUse](name string) Pairs[K, V] {
	assigned(r.node).Name = name
	return r
}

// Collect is all the pairs, in order. They must fit within [MaxResult].
func (r Pairs[K, V]) Collect[_ onUse]() Value[[]Pair[K, V]] {
	return Value[[]Pair[K, V]]{ops.Collect(at(r.node, "Collect"), r.node, reflect.TypeFor[[]Pair[K, V]]())}
}

// Count is the number of pairs.
func (r Pairs[K, V]) Count[_ onUse]() Value[int64] {
	return Value[int64]{ops.Count(at(r.node, "Count"), r.node)}
}

// Take is the first n pairs, or all if there are fewer. It reads only as far as it needs.
func (r Pairs[K, V]) Take[_ onUse](n int) Value[[]Pair[K, V]] {
	return Value[[]Pair[K, V]]{ops.Take(at(r.node, "Take"), r.node, n, reflect.TypeFor[[]Pair[K, V]]())}
}

// Top is the n pairs with the highest scores, highest first. Scores are ordered
// as keys are, and of equal ones the earlier pair wins.
func (r Pairs[K, V]) Top[S any](n int, score func(K, V) S) Value[[]Pair[K, V]] {
	return Value[[]Pair[K, V]]{ops.Top(at(r.node, "Top"), r.node, n, pairRanking(score, true), reflect.TypeFor[[]Pair[K, V]]())}
}

// TakeOrdered is the n pairs for which order gives the lowest keys, lowest first.
func (r Pairs[K, V]) TakeOrdered[S any](n int, order func(K, V) S) Value[[]Pair[K, V]] {
	return Value[[]Pair[K, V]]{ops.Top(at(r.node, "TakeOrdered"), r.node, n, pairRanking(order, false), reflect.TypeFor[[]Pair[K, V]]())}
}

func pairRanking[K, V, S any](score func(K, V) S, highest bool) ops.Ranking {
	return ops.Ranking{Score: reflect.TypeFor[S](), Highest: highest, Step: func(l *ops.Link) func() {
		key, value, out := l.In.Key.(*K), l.In.Value.(*V), l.Out.Value.(*S)
		return func() { *out = score(*key, *value) }
	}}
}

// Lookup is the values under a key. Of partitioned pairs, it reads one partition.
func (r Pairs[K, V]) Lookup[_ onUse](key K) Value[[]V] {
	return Value[[]V]{lookup(r.node, &key, reflect.TypeFor[[]V]())}
}

func lookup(n *plan.Node, key any, slice reflect.Type) *plan.Value {
	at := at(n, "Lookup")
	return ops.Collect(at, ops.Values(at, ops.KeyRange(at, n, key, key)), slice)
}
