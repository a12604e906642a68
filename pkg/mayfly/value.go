package mayfly

import (
	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Value is a result that is not computed yet. A builder returns one, and
// [Job.Run] computes it with all that it depends on.
type Value[T any] struct{ value *plan.Value }

// Pair is a key with its value.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// Desc reverses the order of a key, or of a field in one.
type Desc[T any] = codec.Desc[T]

// ErrEmpty is the error of an action, such as Reduce or First, that finds no record.
var ErrEmpty = ops.ErrEmpty

// Then is the result of f, which runs on the driver.
func (v Value[T]) Then[U any](f func(T) U) Value[U] {
	return Value[U]{derive("Then", func(parents []any) (any, error) { return f(as[T](parents[0])), nil }, v.value)}
}

// Both is two results from one job. They are computed side by side, and the
// shuffles and caches that they share are computed once.
func Both[A, B any](a Value[A], b Value[B]) Value[Pair[A, B]] {
	return Value[Pair[A, B]]{derive("Both", func(parents []any) (any, error) {
		return Pair[A, B]{as[A](parents[0]), as[B](parents[1])}, nil
	}, a.value, b.value)}
}

// as allows for a nil interface.
func as[T any](v any) T {
	typed, _ := v.(T)
	return typed
}

func derive(op string, f func(parents []any) (any, error), parents ...*plan.Value) *plan.Value {
	for _, parent := range parents {
		if parent == nil {
			panic(errZero)
		}
	}
	return &plan.Value{
		Place: parents[0].Graph.At(op), Parents: parents,
		Derive: func(_ plan.Driver, parents []any) (any, error) { return f(parents) },
	}
}

// Explain is a description of how v would be computed: its operators, each
// above those that it reads from. It computes nothing itself.
func (v Value[T]) Explain[_ onUse]() Value[string] { return Value[string]{explain(v.value)} }

func explain(v *plan.Value) *plan.Value {
	at := v.Graph.At("Explain")
	at.After = 0
	text := v.Explain()
	return &plan.Value{Place: at, Derive: func(plan.Driver, []any) (any, error) { return text, nil }}
}
