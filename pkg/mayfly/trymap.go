package mayfly

import (
	"context"
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// TryMap is the result of f for each record, in order. An error fails the task.
// f may be called more than once for a record. [TaskOf] gives its Task.
func (r RDD[T]) TryMap[U any](f func(context.Context, T) (U, error), opts ...TaskOption) RDD[U] {
	at := at(r.node, "TryMap")
	return RDD[U]{ops.TryMap(at, r.node, reflect.TypeFor[U](), limitsOf(at, opts), func(c *ops.Call, in, out any) (err error) {
		*out.(*U), err = f(c, *in.(*T))
		return err
	}, nil)}
}

// outcome is a record's result, or its failure.
type outcome[T, U any] struct {
	value  U
	failed *Pair[T, ItemError]
}

// TryMapWithFailures is like TryMap, but a record for which f fails, panics or
// times out does not fail the task: it goes, with its error, to the second
// dataset. The two share one cached pass, so each record is in exactly one.
func (r RDD[T]) TryMapWithFailures[U any](f func(context.Context, T) (U, error), opts ...TaskOption) (RDD[U], Pairs[T, ItemError]) {
	at := at(r.node, "TryMapWithFailures")
	both := ops.Cache(at, ops.TryMap(at, r.node, reflect.TypeFor[outcome[T, U]](), limitsOf(at, opts), func(c *ops.Call, in, out any) error {
		value, err := f(c, *in.(*T))
		*out.(*outcome[T, U]) = outcome[T, U]{value: value}
		return err
	}, func(in, out any, err *plan.ItemError) {
		*out.(*outcome[T, U]) = outcome[T, U]{failed: &Pair[T, ItemError]{*in.(*T), *err}}
	}))
	results := ops.Map(at, both, records[U](), func(l *ops.Link) func() {
		in, emit := l.In.Value.(*outcome[T, U]), emitter[U](l.Task, l.Out.Value, l.Next)
		return func() {
			if in.failed == nil {
				emit(in.value)
			}
		}
	})
	failures := ops.Map(at, both, pairs[T, ItemError](), func(l *ops.Link) func() {
		in, emit := l.In.Value.(*outcome[T, U]), pairEmitter[T, ItemError](l)
		return func() {
			if in.failed != nil {
				emit(in.failed.Key, in.failed.Value)
			}
		}
	})
	return RDD[U]{results}, Pairs[T, ItemError]{failures}
}
