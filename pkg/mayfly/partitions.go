package mayfly

import (
	"iter"
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// sequence is one of a partition's inputs.
func sequence[T any](p *ops.Partition, input int) iter.Seq[T] {
	record := p.In[input].Value.(*T)
	return func(yield func(T) bool) { p.Each(input, func() bool { return yield(*record) }) }
}

// wholePartitions adds a node for the user's code, which may do anything.
func wholePartitions(at plan.Place, out ops.Types, opts []TaskOption, f func(*Task, *ops.Partition) error, parents ...*plan.Node) *plan.Node {
	return ops.CallPartitions(at, out, limitsOf(at, opts), func(c *ops.Call, p *ops.Partition) error { return f(&Task{c}, p) }, parents...)
}

// MapPartitions is whatever f emits for each partition, which it can read once.
// If reading fails, f is aborted: the loop never ends early by itself. An error
// fails the task.
func (r RDD[T]) MapPartitions[U any](f func(task *Task, in iter.Seq[T], emit func(U)) error, opts ...TaskOption) RDD[U] {
	return RDD[U]{wholePartitions(at(r.node, "MapPartitions"), records[U](), opts, func(task *Task, p *ops.Partition) error {
		return f(task, sequence[T](p, 0), emitter[U](p.Task, p.Out.Value, p.Next))
	}, r.node)}
}

// MapPartitions is like [RDD.MapPartitions], and keeps a partitioning by hash or
// by range. So f must emit only keys that its partition had; a key that belongs
// in another fails the job. To change keys, use [Entries].
func (r Pairs[K, V]) MapPartitions[U any](f func(task *Task, in iter.Seq2[K, V], emit func(K, U)) error, opts ...TaskOption) Pairs[K, U] {
	at := at(r.node, "MapPartitions")
	mapped := wholePartitions(at, records[Pair[K, U]](), opts, func(task *Task, p *ops.Partition) error {
		in, emit := p.In[0].Value.(*Pair[K, V]), emitter[Pair[K, U]](p.Task, p.Out.Value, p.Next)
		each := func(yield func(K, V) bool) { p.Each(0, func() bool { return yield(in.Key, in.Value) }) }
		return f(task, each, func(key K, value U) { emit(Pair[K, U]{key, value}) })
	}, ops.Pack(at, r.node, reflect.TypeFor[Pair[K, V]]()))
	return Pairs[K, U]{ops.PartitionedLike(at, ops.Unpack(at, mapped), r.node)}
}

// NumPartitions is the number of partitions. Where the engine chooses it from
// the size of a shuffle, finding it runs the stages before that shuffle.
func (r RDD[T]) NumPartitions[_ onUse]() Value[int] { return numPartitions(r.node) }

// NumPartitions is like [RDD.NumPartitions].
func (r Pairs[K, V]) NumPartitions[_ onUse]() Value[int] { return numPartitions(r.node) }

func numPartitions(n *plan.Node) Value[int] {
	return Value[int]{ops.NumPartitions(at(n, "NumPartitions"), n)}
}

// ZipPartitions is like MapPartitions over two datasets, which must have the
// same number of partitions.
func (r RDD[T]) ZipPartitions[W, U any](other RDD[W], f func(task *Task, left iter.Seq[T], right iter.Seq[W], emit func(U)) error, opts ...TaskOption) RDD[U] {
	return RDD[U]{wholePartitions(at(r.node, "ZipPartitions"), records[U](), opts, func(task *Task, p *ops.Partition) error {
		return f(task, sequence[T](p, 0), sequence[W](p, 1), emitter[U](p.Task, p.Out.Value, p.Next))
	}, r.node, other.node)}
}

// Glom is each partition as one record.
func Glom[T any](r RDD[T]) RDD[[]T] {
	return RDD[[]T]{ops.Whole(at(r.node, "Glom"), records[[]T](), func(p *ops.Partition) error {
		in, all := p.In[0].Value.(*T), []T{}
		p.In[0].Run(func() { all = append(all, *in) })
		*p.Out.Value.(*[]T) = all
		p.Next()
		return nil
	}, r.node)}
}

// forEach adds an action that runs f for each partition, for its effects.
func forEach(at plan.Place, n *plan.Node, opts []TaskOption, f func(*Task, *ops.Partition) error) *plan.Value {
	each := wholePartitions(at, records[struct{}](), opts, f, n)
	each.Effects = true
	return ops.Run(at, each)
}

// ForEach calls f with each record, in the tasks. A task that is retried calls
// it again for its whole partition.
func (r RDD[T]) ForEach[_ onUse](f func(T)) Value[struct{}] {
	return Value[struct{}]{forEach(at(r.node, "ForEach"), r.node, nil, func(_ *Task, p *ops.Partition) error {
		in := p.In[0].Value.(*T)
		p.In[0].Run(func() { f(*in) })
		return nil
	})}
}

// ForEach calls f with each pair, in the tasks. A task that is retried calls it
// again for its whole partition.
func (r Pairs[K, V]) ForEach[_ onUse](f func(K, V)) Value[struct{}] {
	return Value[struct{}]{forEach(at(r.node, "ForEach"), r.node, nil, func(_ *Task, p *ops.Partition) error {
		key, value := p.In[0].Key.(*K), p.In[0].Value.(*V)
		p.In[0].Run(func() { f(*key, *value) })
		return nil
	})}
}

// ForEachPartition calls f with each partition, in the tasks. An error fails
// the task, and a retry calls f again.
func (r RDD[T]) ForEachPartition[_ onUse](f func(task *Task, in iter.Seq[T]) error, opts ...TaskOption) Value[struct{}] {
	return Value[struct{}]{forEach(at(r.node, "ForEachPartition"), r.node, opts, func(task *Task, p *ops.Partition) error {
		return f(task, sequence[T](p, 0))
	})}
}
