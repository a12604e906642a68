package mayfly

import (
	"context"
	"errors"
	"iter"
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Dataset is a handle to records that a job has kept, for later jobs'
// arguments. They last until Release, or until the App closes.
type Dataset[T any] struct{ name string }

// PairDataset is a [Dataset] of pairs. It remembers how they are partitioned.
type PairDataset[K, V any] struct{ name string }

// KeepOption applies to Keep.
type KeepOption interface{ applyKeep(*keepConfig) }

type keepConfig struct{ cutLineage bool }

type keepOption func(*keepConfig)

func (f keepOption) applyKeep(c *keepConfig) { f(c) }

// CutLineage forgets how the records were computed, as Spark's checkpoint does.
// If a block is then lost, the job that needs it fails.
func CutLineage() KeepOption { return keepOption(func(c *keepConfig) { c.cutLineage = true }) }

func keep(at plan.Place, n *plan.Node, opts []KeepOption, handle func(name string) any) *plan.Value {
	var c keepConfig
	for _, o := range opts {
		o.applyKeep(&c)
	}
	return ops.Keep(at, n, c.cutLineage, handle)
}

// Keep computes the records and holds them for later jobs.
func (r RDD[T]) Keep[_ onUse](opts ...KeepOption) Value[Dataset[T]] {
	return Value[Dataset[T]]{keep(at(r.node, "Keep"), r.node, opts, func(name string) any { return Dataset[T]{name} })}
}

// Keep computes the pairs and holds them for later jobs.
func (r Pairs[K, V]) Keep[_ onUse](opts ...KeepOption) Value[PairDataset[K, V]] {
	return Value[PairDataset[K, V]]{keep(at(r.node, "Keep"), r.node, opts, func(name string) any { return PairDataset[K, V]{name} })}
}

// RDD is the kept records, in a later job.
func (d Dataset[T]) RDD(p *Plan) RDD[T] {
	return RDD[T]{ops.Kept(p.graph.At("Dataset"), records[T](), d.name)}
}

// Pairs is the kept pairs, in a later job.
func (d PairDataset[K, V]) Pairs(p *Plan) Pairs[K, V] {
	return Pairs[K, V]{ops.Kept(p.graph.At("Dataset"), pairs[K, V](), d.name)}
}

// Release frees the records. No later job may read them.
func (d Dataset[T]) Release(ctx context.Context, app *App) error { return app.release(ctx, d.name) }

// Release frees the pairs. No later job may read them.
func (d PairDataset[K, V]) Release(ctx context.Context, app *App) error {
	return app.release(ctx, d.name)
}

func (a *App) release(_ context.Context, name string) error { return a.planner.Release(name) }

// All streams the records to the driver in order, one partition at a time. An
// error is the last thing that it yields.
func (d Dataset[T]) All(ctx context.Context, app *App) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var record T
		app.scan(ctx, d.name, &record, false, func(err error) bool { return yield(record, err) })
	}
}

// All streams the pairs to the driver in order, one partition at a time. An
// error is the last thing that it yields.
func (d PairDataset[K, V]) All(ctx context.Context, app *App) iter.Seq2[Pair[K, V], error] {
	return func(yield func(Pair[K, V], error) bool) {
		var pair Pair[K, V]
		app.scan(ctx, d.name, &pair, true, func(err error) bool { return yield(pair, err) })
	}
}

var errStopped = errors.New("the loop has ended")

func (a *App) scan(ctx context.Context, name string, slot any, pair bool, yield func(error) bool) {
	slots := plan.Stream{Value: slot}
	if pair {
		slots = ops.Fields(slot)
	}
	coder := plan.NewCoder(slots, false)
	err := a.planner.Scan(ctx, name, func(_, payload []byte) error {
		err := coder.DecodePayload(payload)
		if err == nil && !yield(nil) {
			return errStopped
		}
		return err
	})
	if err != nil && !errors.Is(err, errStopped) {
		reflect.ValueOf(slot).Elem().SetZero()
		yield(err)
	}
}
