package ops

import (
	"math"
	"reflect"
	"strconv"

	"github.com/mayfly/mayfly/pkg/plan"
)

// action adds a Value that run computes from a node's layout.
func action(at plan.Place, n *plan.Node, run func(d plan.Driver, l *plan.Layout) (any, error)) *plan.Value {
	return &plan.Value{Place: at, Node: n, Action: func(d plan.Driver) (any, error) {
		l, err := d.Layout(n)
		if err != nil {
			return nil, err
		}
		return run(d, l)
	}}
}

// Gather brings partitions (nil is all) to the driver, and calls each with every
// record in the slots, and their number.
func Gather(d plan.Driver, l *plan.Layout, partitions []int, slots plan.Stream, each func(total int)) error {
	coder := plan.NewCoder(slots, false)
	return d.Collect(l, partitions, func(payload []byte, total int) error {
		err := coder.DecodePayload(payload)
		if err == nil {
			each(total)
		}
		return err
	})
}

// list builds a slice of a node's records. Pairs become a struct of two fields.
type list struct {
	items reflect.Value
	item  reflect.Value
	slots plan.Stream
}

func newList(n *plan.Node, slice reflect.Type) *list {
	l := &list{items: reflect.New(slice).Elem(), item: reflect.New(slice.Elem()).Elem()}
	l.items.Set(reflect.MakeSlice(slice, 0, 0))
	if l.slots.Value = l.item.Addr().Interface(); n.Key != nil {
		l.slots = Fields(l.slots.Value)
	}
	return l
}

// add appends the record in the slots. If it must grow, it makes room for that many.
func (l *list) add(room int) {
	n := l.items.Len()
	if n == l.items.Cap() {
		l.items.Grow(room)
	}
	l.items.SetLen(n + 1)
	l.items.Index(n).Set(l.item)
}

// Collect adds an action that gives all of a node's records, as a slice of that type.
func Collect(at plan.Place, parent *plan.Node, slice reflect.Type) *plan.Value {
	checkRecords(at, parent, false)
	return action(at, Filter(at, parent, nil), func(d plan.Driver, l *plan.Layout) (any, error) {
		all := newList(parent, slice)
		err := Gather(d, l, nil, all.slots, all.add)
		return all.items.Interface(), err
	})
}

// Take is Collect for the first count records. It tries one partition, then
// four times as many at each step, and each task stops when it has enough.
func Take(at plan.Place, parent *plan.Node, count int, slice reflect.Type) *plan.Value {
	checkRecords(at, parent, false)
	checkRange(at, "the number of records", count, 0, math.MaxInt)
	n := add(at, typesOf(parent), parent)
	n.Params = strconv.Itoa(count)
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		in, left := parent.Open(t, s), count
		return plan.Stream{Key: in.Key, Value: in.Value, Run: func(next func()) {
			in.While(func() bool { next(); left--; return left > 0 })
		}}
	}
	return action(at, n, func(d plan.Driver, l *plan.Layout) (any, error) {
		first := newList(parent, slice)
		for done := 0; done < l.Partitions && first.items.Len() < count; {
			var partitions []int
			for end := min(l.Partitions, 4*done+1); done < end; done++ {
				partitions = append(partitions, done)
			}
			err := Gather(d, l, partitions, first.slots, func(total int) {
				if left := count - first.items.Len(); left > 0 {
					first.add(min(left, total))
				}
			})
			if err != nil {
				return nil, err
			}
		}
		return first.items.Interface(), nil
	})
}

// Only derives the first item of a slice, which must have one.
func Only(at plan.Place, slice *plan.Value) *plan.Value {
	return &plan.Value{Place: at, Parents: []*plan.Value{slice}, Derive: func(_ plan.Driver, parents []any) (any, error) {
		if items := reflect.ValueOf(parents[0]); items.Len() > 0 {
			return items.Index(0).Interface(), nil
		}
		return nil, at.Blame(ErrEmpty)
	}}
}

// IsEmpty derives whether a node has no records, without encoding any.
func IsEmpty(at plan.Place, parent *plan.Node) *plan.Value {
	marks := Map(at, parent, Types{Value: nothing}, nil)
	return &plan.Value{
		Place: at, Parents: []*plan.Value{Take(at, marks, 1, reflect.TypeFor[[]struct{}]())},
		Derive: func(_ plan.Driver, parents []any) (any, error) { return len(parents[0].([]struct{})) == 0, nil },
	}
}

// Count adds an action that counts a node's records.
func Count(at plan.Place, parent *plan.Node) *plan.Value {
	counts := Whole(at, Types{Value: reflect.TypeFor[int64]()}, func(p *Partition) error {
		count := p.Out.Value.(*int64)
		p.In[0].Run(func() { *count++ })
		p.Next()
		return nil
	}, parent)
	return action(at, counts, func(d plan.Driver, l *plan.Layout) (any, error) {
		var count, total int64
		err := Gather(d, l, nil, plan.Stream{Value: &count}, func(int) { total += count })
		return total, err
	})
}

// NumPartitions adds an action that gives the number of a node's partitions.
func NumPartitions(at plan.Place, n *plan.Node) *plan.Value {
	return action(at, n, func(_ plan.Driver, l *plan.Layout) (any, error) { return l.Partitions, nil })
}

// Run adds an action that computes a node with no records, for its effects.
// Like a save, it is a mistake to leave it out of the job's result.
func Run(at plan.Place, n *plan.Node) *plan.Value {
	v := action(at, n, func(d plan.Driver, l *plan.Layout) (any, error) {
		return struct{}{}, Gather(d, l, nil, typesOf(n).slots(), func(int) {})
	})
	at.Graph.Saves = append(at.Graph.Saves, v)
	return v
}
