package ops

import (
	"bytes"
	"reflect"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/spill"
)

// Group is the values that one parent has for the current key. They stay
// encoded, on disk if need be, and are decoded each time that they are read.
type Group struct {
	Value any // the slot that Each fills
	// Epoch changes with the key, so a reader that was kept too long is caught.
	Epoch int

	task      *plan.Task
	node      *plan.Node
	coder     *plan.Coder
	groups    *spill.Groups
	ahead     bool          // groups is at a key that has not been passed
	present   bool          // and that is the current key
	reordered *spill.Sorter // the current key's values, if they have an order of their own
}

// Each reads the values of an epoch until more returns false.
func (g *Group) Each(epoch int, more func() bool) {
	if epoch != g.Epoch {
		g.task.Must(g.node, plan.Fatal(errStaleGroup))
	}
	if !g.present {
		return
	}
	yield := func(payload []byte) bool {
		g.decode(payload)
		return more()
	}
	if g.reordered != nil {
		g.reordered.Payloads(yield)
	} else {
		g.groups.Payloads(yield)
	}
}

func (g *Group) decode(payload []byte) {
	g.task.Check()
	g.task.Must(g.node, g.coder.DecodePayload(payload))
}

// Grouped is what a GroupStep works with.
type Grouped struct {
	Task   *plan.Task
	Groups []*Group    // one for each parent
	Out    plan.Stream // only its slots; the key is in place
	Next   func()
}

// GroupStep returns the function to call for each key.
type GroupStep func(g *Grouped) (each func())

// ValueOrder orders the values in a group by a key of their own.
type ValueOrder struct {
	Key reflect.Type
	// Bind returns a function that computes the key slot from the value slot.
	Bind func(value, key any) func()
}

// CoGroup adds a node that calls step for each key of its parents, and keeps the key.
func CoGroup(at plan.Place, value reflect.Type, how Shuffling, order *ValueOrder, step GroupStep, parents ...*plan.Node) *plan.Node {
	n := exchange(at, Types{parents[0].Key, value}, how, parents...)
	if order != nil {
		at.Reject(codec.CheckKey(order.Key))
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		var inputs []input
		for side := range parents {
			inputs = append(inputs, openInput(t, n, s, side))
		}
		share, out := t.Claim(n), typesOf(n).slots()
		out.Run = func(next func()) {
			defer share.Release()
			part := share.Part(len(inputs))
			if order != nil {
				part = share.Part(2)
			}
			g := &Grouped{Task: t, Out: out, Next: next}
			for _, in := range inputs {
				sorter := spill.NewSorter(part)
				defer sorter.Reset()
				in.sortInto(sorter)
				g.Groups = append(g.Groups, newGroup(t, n, sorter, plan.Stream{Key: out.Key, Value: plan.NewSlot(in.types.Value)}))
			}
			each := step(g)
			if order != nil {
				each = g.Groups[0].reorder(order, spill.NewSorter(part), each)
			}
			mergeGroups(g.Groups, each)
		}
		return out
	}
	return n
}

func newGroup(t *plan.Task, n *plan.Node, sorter *spill.Sorter, slots plan.Stream) *Group {
	g := &Group{Value: slots.Value, task: t, node: n, coder: plan.NewCoder(slots, true), groups: sorter.Groups()}
	g.ahead = g.groups.Next()
	return g
}

// mergeGroups calls each for every key of the groups, in order, with the key in their key slot.
func mergeGroups(groups []*Group, each func()) {
	var least *Group
	decodeKey := func(payload []byte) bool {
		least.task.Must(least.node, least.coder.DecodeKey(least.groups.Key, payload))
		return false
	}
	for {
		least = nil
		for _, g := range groups {
			if g.ahead && (least == nil || bytes.Compare(g.groups.Key, least.groups.Key) < 0) {
				least = g
			}
		}
		if least == nil {
			return
		}
		for _, g := range groups {
			g.present = g == least || g.ahead && bytes.Equal(g.groups.Key, least.groups.Key)
		}
		least.task.Check()
		least.groups.Payloads(decodeKey)
		each()
		for _, g := range groups {
			if g.Epoch++; g.present {
				g.ahead = g.groups.Next()
			}
		}
	}
}

// reorder returns each, preceded by a sort of the group's values.
func (g *Group) reorder(order *ValueOrder, sorter *spill.Sorter, each func()) func() {
	slot := plan.NewSlot(order.Key)
	compute, key := order.Bind(g.Value, slot), plan.BindKey(slot)
	add := func(payload []byte) bool {
		g.decode(payload)
		compute()
		sorter.Add(key.Bytes(), payload)
		return true
	}
	g.reordered = sorter
	return func() {
		g.groups.Payloads(add)
		each()
		sorter.Reset()
	}
}

// Intersection adds nodes that give, once each, the records that both parents have.
func Intersection(at plan.Place, left, right *plan.Node, how Shuffling) *plan.Node {
	return Keys(at, CoGroup(at, nothing, how, nil, func(g *Grouped) func() {
		return func() {
			if g.Groups[0].present && g.Groups[1].present {
				g.Next()
			}
		}
	}, fewerKeys(at, AsKeys(at, left)), fewerKeys(at, AsKeys(at, right))))
}

// Subtract adds nodes that give the records of left, repeats too, that right lacks.
func Subtract(at plan.Place, left, right *plan.Node, how Shuffling) *plan.Node {
	return Keys(at, SubtractByKey(at, AsKeys(at, left), AsKeys(at, right), how))
}

// SubtractByKey adds nodes that give the pairs of left whose keys right lacks.
func SubtractByKey(at plan.Place, left, right *plan.Node, how Shuffling) *plan.Node {
	return CoGroup(at, left.Value, how, nil, func(g *Grouped) func() {
		kept, move := g.Groups[0], codec.Copier(g.Out.Value, g.Groups[0].Value)
		pass := func() bool { move(); g.Next(); return true }
		return func() {
			if !g.Groups[1].present {
				kept.Each(kept.Epoch, pass)
			}
		}
	}, left, fewerKeys(at, right))
}
