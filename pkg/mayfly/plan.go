package mayfly

import (
	"errors"
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Plan is where a job's datasets start. It belongs to one call of the builder.
type Plan struct {
	graph    *plan.Graph
	counters map[string]*Counter
}

// Parallelize is a dataset of the items, in that many partitions. Zero
// partitions leaves the number to the engine.
func (p *Plan) Parallelize[T any](items []T, partitions int) RDD[T] {
	return RDD[T]{ops.Parallelize(p.graph.At("Parallelize"), items, partitions)}
}

// Range is a dataset of the numbers from start up to but not including end, in
// that many partitions. Zero partitions leaves the number to the engine.
func (p *Plan) Range(start, end int64, partitions int) RDD[int64] {
	return RDD[int64]{ops.Range(p.graph.At("Range"), start, end, partitions)}
}

// Fail is a result that makes Run return err, for a builder that rejects its argument.
func (p *Plan) Fail[R any](err error) Value[R] {
	at := p.graph.At("Fail")
	if err == nil {
		err = errors.New("the error is nil")
	}
	at.Reject(err)
	return Value[R]{&plan.Value{Place: at}}
}

var errZero = errors.New("an RDD, Pairs or Value was used before it was assigned")

// at returns the Place of an operator on a node.
func at(n *plan.Node, op string) plan.Place { return assigned(n).Graph.At(op) }

func assigned(n *plan.Node) *plan.Node {
	if n == nil {
		panic(errZero)
	}
	return n
}

func records[T any]() ops.Types { return ops.Types{Value: reflect.TypeFor[T]()} }

func pairs[K, V any]() ops.Types {
	return ops.Types{Key: reflect.TypeFor[K](), Value: reflect.TypeFor[V]()}
}

// emitter returns a function that passes a record on through a slot. Inlined
// into its caller, that function would get no inlining of its own.
//
//go:noinline
func emitter[T any](t *plan.Task, slot any, next func()) func(T) {
	to := slot.(*T)
	return func(record T) { t.Check(); *to = record; next() }
}

// pairEmitter is like emitter, for pairs.
//
//go:noinline
func pairEmitter[K, V any](l *ops.Link) func(K, V) {
	t, key, value, next := l.Task, l.Out.Key.(*K), l.Out.Value.(*V), l.Next
	return func(k K, v V) { t.Check(); *key, *value = k, v; next() }
}

// The emitters are compiled in the user's package, which can inline a method of
// plan's only if this package has.
var _ = func(t *plan.Task) { t.Check() }
