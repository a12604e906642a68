package mayfly

import (
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// join calls the function that bind makes from the slots for each joined row.
func join[K, V, W, U any](at plan.Place, left, right *plan.Node, keep [2]bool, opts []ShuffleOption, bind func(key *K, left *V, right *W, found *[2]bool, out *U, next func()) func()) Pairs[K, U] {
	return Pairs[K, U]{ops.Join(at, left, assigned(right), shuffling(at, opts), ops.Joining{
		Value: reflect.TypeFor[U](), Keep: keep,
		Keys: ops.NewStash[K], Values: [2]func(from, to any) ops.Stash{ops.NewStash[V], ops.NewStash[W]},
		Step: func(j *ops.Joined) func() {
			return bind(j.Out.Key.(*K), j.Values[0].(*V), j.Values[1].(*W), &j.Found, j.Out.Value.(*U), j.Next)
		},
	})}
}

// Join is the result of f for each two values that share a key, in no fixed
// order. The engine broadcasts a small side and splits a skewed one by itself,
// and a key's values need not fit in memory.
func (r Pairs[K, V]) Join[W, U any](other Pairs[K, W], f func(K, V, W) U, opts ...ShuffleOption) Pairs[K, U] {
	return join(at(r.node, "Join"), r.node, other.node, [2]bool{}, opts, func(k *K, v *V, w *W, _ *[2]bool, out *U, next func()) func() {
		return func() { *out = f(*k, *v, *w); next() }
	})
}

// LeftJoin is Join, and also each pair of r that has no match, with a zero right.
func (r Pairs[K, V]) LeftJoin[W, U any](other Pairs[K, W], f func(key K, left V, right W, found bool) U, opts ...ShuffleOption) Pairs[K, U] {
	return join(at(r.node, "LeftJoin"), r.node, other.node, [2]bool{true, false}, opts, func(k *K, v *V, w *W, found *[2]bool, out *U, next func()) func() {
		return func() { *out = f(*k, *v, *w, found[1]); next() }
	})
}

// RightJoin is Join, and also each pair of other that has no match, with a zero left.
func (r Pairs[K, V]) RightJoin[W, U any](other Pairs[K, W], f func(key K, left V, right W, found bool) U, opts ...ShuffleOption) Pairs[K, U] {
	return join(at(r.node, "RightJoin"), r.node, other.node, [2]bool{false, true}, opts, func(k *K, v *V, w *W, found *[2]bool, out *U, next func()) func() {
		return func() { *out = f(*k, *v, *w, found[0]); next() }
	})
}

// FullJoin is Join, and also each pair of either side that has no match, with
// zero for the other.
func (r Pairs[K, V]) FullJoin[W, U any](other Pairs[K, W], f func(key K, left V, right W, hasLeft, hasRight bool) U, opts ...ShuffleOption) Pairs[K, U] {
	return join(at(r.node, "FullJoin"), r.node, other.node, [2]bool{true, true}, opts, func(k *K, v *V, w *W, found *[2]bool, out *U, next func()) func() {
		return func() { *out = f(*k, *v, *w, found[0], found[1]); next() }
	})
}
