package mayfly

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/runner"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Broadcast is a read-only value that each executor fetches and decodes once.
type Broadcast[T any] struct{ cell *broadcastCell }

// broadcastCell is decoded afresh with each argument that holds it, so an
// executor keeps the value for only as long as it keeps the argument.
type broadcastCell struct {
	App  string // empty for the broadcast of a Value
	Hash wire.Hash

	inPlan  *plan.Broadcast     `codec:"-"`
	release func()              `codec:"-"`
	value   atomic.Pointer[any] `codec:"-"`
}

// Broadcast sends v to the executors once, for any number of jobs. Pass the
// handle in their arguments.
func (a *App) Broadcast[T any](ctx context.Context, v T) (Broadcast[T], error) {
	data, err := codec.Marshal(v)
	if err != nil {
		return Broadcast[T]{}, fmt.Errorf("broadcasting: %w", err)
	}
	blob := wire.NewBlob(data)
	cell := &broadcastCell{App: a.planner.Services.App, Hash: blob.Hash}
	if cell.release, err = a.planner.Backend.Pin(ctx, blob); err != nil {
		return Broadcast[T]{}, fmt.Errorf("broadcasting: %w", err)
	}
	cell.release = runner.Publish(cell.App, blob, cell.release)
	cell.value.Store(new(any(v)))
	return Broadcast[T]{cell}, nil
}

// Broadcast makes v readable by the operators that the builder makes from now
// on. Their stages wait until it is computed.
func (v Value[T]) Broadcast[_ onUse]() Broadcast[T] {
	return Broadcast[T]{broadcast(v.value, reflect.TypeFor[T](), encodeAny[T], decodeAny[T])}
}

func encodeAny[T any](v any) ([]byte, error) { return codec.Marshal(as[T](v)) }

func broadcast(v *plan.Value, t reflect.Type, encode func(any) ([]byte, error), decode func([]byte) (any, error)) *broadcastCell {
	if v == nil {
		panic(errZero)
	}
	at := v.Graph.At("Broadcast")
	if at.Reject(codec.Check(t)); !v.HasAction() {
		at.Reject(errors.New("the value depends on no action, so a counter in it would not be complete: join it to the action with Both"))
	}
	b := &plan.Broadcast{Value: v, Type: t, Encode: encode, Decode: decode}
	v.Graph.Broadcasts = append(v.Graph.Broadcasts, b)
	return &broadcastCell{inPlan: b}
}

// Get returns the value, which must not be changed.
func (b Broadcast[T]) Get() T {
	if b.cell != nil {
		if v := b.cell.value.Load(); v != nil {
			return (*v).(T)
		}
	}
	return b.cell.load(reflect.TypeFor[T](), decodeAny[T]).(T)
}

func (c *broadcastCell) load(t reflect.Type, decode func([]byte) (any, error)) (value any) {
	switch {
	case c != nil && c.App != "":
		var err error
		if value, err = runner.Broadcast(c.App, c.Hash, t, decode); err != nil {
			panic(err)
		}
	case c == nil || c.inPlan == nil:
		panic(errors.New("this Broadcast is empty: one for a job's argument must come from App.Broadcast"))
	case c.inPlan.Load.Load() == nil:
		panic(errors.New("this Broadcast is not computed yet: call Get only in the functions of operators made after it, and not in the builder itself"))
	default:
		value = (*c.inPlan.Load.Load())()
	}
	c.value.Store(&value)
	return value
}

// Release frees a value from [App.Broadcast], which otherwise lasts until the
// App closes. No later job may use it.
func (b Broadcast[T]) Release() { b.cell.free() }

func (c *broadcastCell) free() {
	if c != nil && c.release != nil {
		c.release()
	}
}
