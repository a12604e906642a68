package mayfly

import (
	"iter"
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Groups is each key with all of its values, in their order. A group may be
// larger than memory. It can be read any number of times, until the function
// that it was given to returns.
type Groups[K, V any] struct{ grouping }

type grouping struct {
	at    plan.Place
	node  *plan.Node
	opts  []ShuffleOption
	order *ops.ValueOrder
}

// then adds the node, whose Place counts the broadcasts made by now.
func (g grouping) then(value reflect.Type, step ops.GroupStep) *plan.Node {
	g.at.After = len(assigned(g.node).Graph.Broadcasts)
	return ops.CoGroup(g.at, value, shuffling(g.at, g.opts), g.order, step, g.node)
}

func groupValues[V any](g *ops.Group) iter.Seq[V] {
	value, epoch := g.Value.(*V), g.Epoch
	return func(yield func(V) bool) { g.Each(epoch, func() bool { return yield(*value) }) }
}

// GroupByKey brings each key's values together. To combine them, ReduceByKey
// and AggregateByKey shuffle less.
func (r Pairs[K, V]) GroupByKey[_ onUse](opts ...ShuffleOption) Groups[K, V] {
	return Groups[K, V]{grouping{at: at(r.node, "GroupByKey"), node: r.node, opts: opts}}
}

// SortValuesBy puts each group in the order of the keys that key gives. Equal
// ones keep the order of the input.
func (g Groups[K, V]) SortValuesBy[S any](key func(V) S) Groups[K, V] {
	g.order = &ops.ValueOrder{Key: reflect.TypeFor[S](), Bind: func(valueSlot, keySlot any) func() {
		value, out := valueSlot.(*V), keySlot.(*S)
		return func() { *out = key(*value) }
	}}
	return g
}

// MapValues is the result of f for each group, under its key.
func (g Groups[K, V]) MapValues[U any](f func(key K, values iter.Seq[V]) U) Pairs[K, U] {
	return Pairs[K, U]{g.then(reflect.TypeFor[U](), func(g *ops.Grouped) func() {
		key, out := g.Out.Key.(*K), g.Out.Value.(*U)
		return func() { *out = f(*key, groupValues[V](g.Groups[0])); g.Next() }
	})}
}

// FlatMapValues is whatever f emits for each group, under its key.
func (g Groups[K, V]) FlatMapValues[U any](f func(key K, values iter.Seq[V], emit func(U))) Pairs[K, U] {
	return Pairs[K, U]{g.then(reflect.TypeFor[U](), func(g *ops.Grouped) func() {
		key, emit := g.Out.Key.(*K), emitter[U](g.Task, g.Out.Value, g.Next)
		return func() { f(*key, groupValues[V](g.Groups[0]), emit) }
	})}
}

// CoGroup is whatever f emits for each key of either dataset, given the values
// that each has for it. They are like those of [Groups].
func (r Pairs[K, V]) CoGroup[W, U any](other Pairs[K, W], f func(K, iter.Seq[V], iter.Seq[W], func(U)), opts ...ShuffleOption) Pairs[K, U] {
	at := at(r.node, "CoGroup")
	return Pairs[K, U]{ops.CoGroup(at, reflect.TypeFor[U](), shuffling(at, opts), nil, func(g *ops.Grouped) func() {
		key, emit := g.Out.Key.(*K), emitter[U](g.Task, g.Out.Value, g.Next)
		return func() { f(*key, groupValues[V](g.Groups[0]), groupValues[W](g.Groups[1]), emit) }
	}, r.node, assigned(other.node))}
}

// CoGroup3 is like CoGroup, for three datasets in one shuffle.
func (r Pairs[K, V]) CoGroup3[W, X, U any](second Pairs[K, W], third Pairs[K, X], f func(K, iter.Seq[V], iter.Seq[W], iter.Seq[X], func(U)), opts ...ShuffleOption) Pairs[K, U] {
	at := at(r.node, "CoGroup3")
	return Pairs[K, U]{ops.CoGroup(at, reflect.TypeFor[U](), shuffling(at, opts), nil, func(g *ops.Grouped) func() {
		key, emit := g.Out.Key.(*K), emitter[U](g.Task, g.Out.Value, g.Next)
		return func() {
			f(*key, groupValues[V](g.Groups[0]), groupValues[W](g.Groups[1]), groupValues[X](g.Groups[2]), emit)
		}
	}, r.node, assigned(second.node), assigned(third.node))}
}
