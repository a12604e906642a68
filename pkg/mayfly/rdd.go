package mayfly

import (
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// RDD is a dataset of records, in partitions. Its methods describe new datasets
// and results; none computes anything.
//
// Ignore the [_ onUse] in signatures: r.Count() is called like any method.
type RDD[T any] struct{ node *plan.Node }

// onUse is a type parameter that is always inferred. Go compiles a method that
// has none for every T in a program, with all the types that it mentions and
// their methods in turn, which makes a job's build several times slower.
type onUse = struct{}

// Map is the result of f for each record.
func (r RDD[T]) Map[U any](f func(T) U) RDD[U] {
	return RDD[U]{ops.Map(at(r.node, "Map"), r.node, records[U](), func(l *ops.Link) func() {
		in, out, next := l.In.Value.(*T), l.Out.Value.(*U), l.Next
		return func() { *out = f(*in); next() }
	})}
}

// FlatMap is whatever f emits for each record. Only f's own goroutine may call
// emit, and only until f returns.
func (r RDD[T]) FlatMap[U any](f func(item T, emit func(U))) RDD[U] {
	return RDD[U]{ops.Map(at(r.node, "FlatMap"), r.node, records[U](), func(l *ops.Link) func() {
		in, emit := l.In.Value.(*T), emitter[U](l.Task, l.Out.Value, l.Next)
		return func() { f(*in, emit) }
	})}
}

// Filter is the records for which keep returns true.
func (r RDD[T]) Filter[_ onUse](keep func(T) bool) RDD[T] {
	return RDD[T]{ops.Filter(at(r.node, "Filter"), r.node, func(l *ops.Link) func() {
		in, next := l.In.Value.(*T), l.Next
		return func() {
			if keep(*in) {
				next()
			}
		}
	})}
}

// MapToPair is the key and value that f gives for each record.
func (r RDD[T]) MapToPair[K, V any](f func(T) (K, V)) Pairs[K, V] {
	return Pairs[K, V]{ops.Map(at(r.node, "MapToPair"), r.node, pairs[K, V](), func(l *ops.Link) func() {
		in, key, value, next := l.In.Value.(*T), l.Out.Key.(*K), l.Out.Value.(*V), l.Next
		return func() { *key, *value = f(*in); next() }
	})}
}

// FlatMapToPair is like FlatMap, for pairs.
func (r RDD[T]) FlatMapToPair[K, V any](f func(item T, emit func(K, V))) Pairs[K, V] {
	return Pairs[K, V]{ops.Map(at(r.node, "FlatMapToPair"), r.node, pairs[K, V](), func(l *ops.Link) func() {
		in, emit := l.In.Value.(*T), pairEmitter[K, V](l)
		return func() { f(*in, emit) }
	})}
}

// KeyBy is each record under the key that f gives for it.
func (r RDD[T]) KeyBy[K any](f func(T) K) Pairs[K, T] {
	return Pairs[K, T]{keyBy(at(r.node, "KeyBy"), r.node, f)}
}

func keyBy[T, K any](at plan.Place, n *plan.Node, f func(T) K) *plan.Node {
	return ops.KeyBy(at, n, reflect.TypeFor[K](), func(l *ops.Link) func() {
		in, key, next := l.In.Value.(*T), l.Out.Key.(*K), l.Next
		return func() { *key = f(*in); next() }
	})
}

// GroupBy is the records grouped by the key that f gives for each.
func (r RDD[T]) GroupBy[K any](f func(T) K, opts ...ShuffleOption) Groups[K, T] {
	at := at(r.node, "GroupBy")
	return Groups[K, T]{grouping{at: at, node: keyBy(at, r.node, f), opts: opts}}
}

// SortBy is the records in the order of their keys. Equal keys keep their
// order. To sort by several fields, use a struct; [Desc] reverses a field.
func (r RDD[T]) SortBy[K any](key func(T) K, opts ...ShuffleOption) RDD[T] {
	at := at(r.node, "SortBy")
	return RDD[T]{ops.Values(at, ops.SortAll(at, keyBy(at, r.node, key), shuffling(at, opts)))}
}

// Union is r's partitions followed by those of the others. Repeats are kept.
func (r RDD[T]) Union[_ onUse](others ...RDD[T]) RDD[T] {
	nodes := []*plan.Node{r.node}
	for _, other := range others {
		nodes = append(nodes, other.node)
	}
	return RDD[T]{ops.Union(at(r.node, "Union"), nodes...)}
}

// Distinct is one of each record. Records are compared as keys are.
func (r RDD[T]) Distinct[_ onUse](opts ...ShuffleOption) RDD[T] {
	return RDD[T]{shuffled("Distinct", r.node, opts, ops.Distinct)}
}

// Intersection is one of each record that both datasets have.
func (r RDD[T]) Intersection[_ onUse](other RDD[T], opts ...ShuffleOption) RDD[T] {
	return RDD[T]{shuffledWith("Intersection", r.node, other.node, opts, ops.Intersection)}
}

// Subtract is the records that other lacks. Repeats are kept.
func (r RDD[T]) Subtract[_ onUse](other RDD[T], opts ...ShuffleOption) RDD[T] {
	return RDD[T]{shuffledWith("Subtract", r.node, other.node, opts, ops.Subtract)}
}

// Cartesian pairs each record, as the key, with each of other.
func (r RDD[T]) Cartesian[U any](other RDD[U]) Pairs[T, U] {
	return Pairs[T, U]{ops.Cartesian(at(r.node, "Cartesian"), r.node, assigned(other.node), ops.NewStash[U])}
}

// Zip pairs each record, as the key, with the one at the same place in other.
// It is an error unless both have as many partitions, of the same lengths.
func (r RDD[T]) Zip[U any](other RDD[U]) Pairs[T, U] {
	return Pairs[T, U]{ops.Zip(at(r.node, "Zip"), r.node, assigned(other.node), ops.NewStash[U])}
}

// ZipWithIndex is each record under its position, from zero.
func (r RDD[T]) ZipWithIndex[_ onUse]() Pairs[int64, T] {
	return Pairs[int64, T]{ops.ZipWithIndex(at(r.node, "ZipWithIndex"), r.node)}
}

// ZipWithUniqueID is each record under a number of its own. It leaves gaps, and
// so spares the extra stage of ZipWithIndex.
func (r RDD[T]) ZipWithUniqueID[_ onUse]() Pairs[int64, T] {
	return Pairs[int64, T]{ops.ZipWithUniqueID(at(r.node, "ZipWithUniqueID"), r.node)}
}

// Repartition deals the records evenly into n partitions, by a shuffle.
func (r RDD[T]) Repartition[_ onUse](n int) RDD[T] {
	return RDD[T]{ops.Repartition(at(r.node, "Repartition"), r.node, n)}
}

// Coalesce joins neighbouring partitions into at most n. It keeps the order and
// needs no shuffle, so the work before it also runs in at most n tasks.
func (r RDD[T]) Coalesce[_ onUse](n int) RDD[T] {
	return RDD[T]{ops.Coalesce(at(r.node, "Coalesce"), r.node, n)}
}

// Sample keeps each record with that probability. A seed picks the same records
// from the same partitions.
func (r RDD[T]) Sample[_ onUse](fraction float64, seed uint64) RDD[T] {
	return RDD[T]{ops.Sample(at(r.node, "Sample"), r.node, fraction, seed)}
}

// SampleWithReplacement gives each record a random number of times: on average, fraction.
func (r RDD[T]) SampleWithReplacement[_ onUse](fraction float64, seed uint64) RDD[T] {
	return RDD[T]{ops.Resample(at(r.node, "SampleWithReplacement"), r.node, fraction, seed)}
}

// RandomSplit puts each record in exactly one of the datasets, with chances in
// proportion to their weights.
func (r RDD[T]) RandomSplit[_ onUse](weights []float64, seed uint64) []RDD[T] {
	parts := make([]RDD[T], len(weights))
	for i, n := range ops.RandomSplit(at(r.node, "RandomSplit"), r.node, weights, seed) {
		parts[i].node = n
	}
	return parts
}

// Cache computes each partition once, however many stages of the job read it.
// To share records between jobs, use Keep.
func (r RDD[T]) Cache[_ onUse]() RDD[T] { return RDD[T]{ops.Cache(at(r.node, "Cache"), r.node)} }

// Named names the last operator in progress, errors and plans.
func (r RDD[T]) Named[_ onUse](name string) RDD[T] {
	assigned(r.node).Name = name
	return r
}

// Pipe runs a program, without a shell, for each partition. It writes the
// records to it as lines, and gives the lines that it prints. A non-zero exit
// fails the task. The program must exist wherever tasks run.
func Pipe(r RDD[string], program string, args ...string) RDD[string] {
	return RDD[string]{ops.Pipe(at(r.node, "Pipe"), r.node, append([]string{program}, args...))}
}
