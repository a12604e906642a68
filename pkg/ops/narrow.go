// Package ops makes a plan's nodes: what each does in a task, and how the
// driver lays it out. It works on slots, so that very little is compiled again
// for each record type.
package ops

import (
	"reflect"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Types are the types of a node's records. Key is nil unless they are pairs.
type Types struct{ Key, Value reflect.Type }

func typesOf(n *plan.Node) Types { return Types{n.Key, n.Value} }

func (t Types) slots() plan.Stream {
	return plan.Stream{Key: plan.NewSlot(t.Key), Value: plan.NewSlot(t.Value)}
}

func add(at plan.Place, out Types, parents ...*plan.Node) *plan.Node {
	return plan.Add(&plan.Node{Place: at, Key: out.Key, Value: out.Value, Parents: parents})
}

// Link is what a Step works with.
type Link struct {
	Task      *plan.Task
	Partition int
	In, Out   plan.Stream // only their slots
	Next      func()      // passes on what is in Out
}

// Step returns the function to call for each record in a Link's In.
type Step func(l *Link) (each func())

// narrow adds a node that applies step to each record. Its slots are what slots
// makes of the parent's.
func narrow(at plan.Place, parent *plan.Node, out Types, slots func(in plan.Stream) plan.Stream, step Step) *plan.Node {
	n := add(at, out, parent)
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		in := parent.Open(t, s)
		l := &Link{Task: t, Partition: s.Partition, In: in, Out: slots(in)}
		l.Out.Run = in.Run
		if step != nil {
			l.Out.Run = func(next func()) {
				l.Next = next
				in.Run(step(l))
			}
		}
		return l.Out
	}
	return n
}

// Map adds a node whose step makes new records.
func Map(at plan.Place, parent *plan.Node, out Types, step Step) *plan.Node {
	return narrow(at, parent, out, func(plan.Stream) plan.Stream { return out.slots() }, step)
}

// MapValues adds a node whose step makes new values for the same key.
func MapValues(at plan.Place, parent *plan.Node, value reflect.Type, step Step) *plan.Node {
	n := narrow(at, parent, Types{parent.Key, value}, func(in plan.Stream) plan.Stream {
		return plan.Stream{Key: in.Key, Value: plan.NewSlot(value)}
	}, step)
	n.KeepsKeys = true
	return n
}

// KeyBy adds a node whose step makes a key for the same value.
func KeyBy(at plan.Place, parent *plan.Node, key reflect.Type, step Step) *plan.Node {
	return narrow(at, parent, Types{key, parent.Value}, func(in plan.Stream) plan.Stream {
		out := plan.Stream{Key: plan.NewSlot(key), Value: in.Value}
		out.Fresh = in.Fresh && immutable(out.Key)
		return out
	}, step)
}

// Filter adds a node whose step passes each record on any number of times.
func Filter(at plan.Place, parent *plan.Node, step Step) *plan.Node {
	n := narrow(at, parent, typesOf(parent), func(in plan.Stream) plan.Stream { return in }, step)
	n.KeepsKeys = true
	return n
}

// Keys drops the values, at no cost.
func Keys(at plan.Place, parent *plan.Node) *plan.Node {
	return narrow(at, parent, Types{Value: parent.Key}, func(in plan.Stream) plan.Stream { return plan.Stream{Value: in.Key, Fresh: in.Fresh} }, nil)
}

// Values drops the keys, at no cost.
func Values(at plan.Place, parent *plan.Node) *plan.Node {
	return narrow(at, parent, Types{Value: parent.Value}, func(in plan.Stream) plan.Stream { return plan.Stream{Value: in.Value, Fresh: in.Fresh} }, nil)
}

var nothing = reflect.TypeFor[struct{}]()

// AsKeys makes each record a key with no value, at no cost.
func AsKeys(at plan.Place, parent *plan.Node) *plan.Node {
	return narrow(at, parent, Types{parent.Value, nothing}, func(in plan.Stream) plan.Stream {
		return plan.Stream{Key: in.Value, Value: new(struct{})}
	}, nil)
}

// Pack adds a node whose records are a struct of a parent's key and value.
func Pack(at plan.Place, parent *plan.Node, pair reflect.Type) *plan.Node {
	return Map(at, parent, Types{Value: pair}, func(l *Link) func() {
		move, next := copier(Fields(l.Out.Value), l.In), l.Next
		return func() { move(); next() }
	})
}

// Unpack undoes Pack, at no cost.
func Unpack(at plan.Place, parent *plan.Node) *plan.Node {
	out := Types{parent.Value.Field(0).Type, parent.Value.Field(1).Type}
	return narrow(at, parent, out, func(in plan.Stream) plan.Stream { return Fields(in.Value) }, nil)
}

// Fields returns the two fields of a pair as slots.
func Fields(pair any) plan.Stream {
	v := reflect.ValueOf(pair).Elem()
	return plan.Stream{Key: v.Field(0).Addr().Interface(), Value: v.Field(1).Addr().Interface()}
}

// copier returns a function that copies a record from one stream's slots to another's.
func copier(to, from plan.Stream) func() {
	value := codec.Copier(to.Value, from.Value)
	if to.Key == nil {
		return value
	}
	key := codec.Copier(to.Key, from.Key)
	return func() { key(); value() }
}
