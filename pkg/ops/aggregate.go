package ops

import (
	"math"
	"reflect"

	"github.com/mayfly/mayfly/pkg/plan"
)

// fold adds a node with one record for each partition that has any.
func fold(at plan.Place, parent *plan.Node, value reflect.Type, bind Combiner) *plan.Node {
	return Whole(at, Types{Value: value}, func(p *Partition) error {
		cells, some := bind(p.In[0].Value, p.Out.Value, detacher(plan.Bind(p.Out.Value))), false
		p.In[0].Run(func() { cells.Add(0); some = true })
		if some {
			cells.Load(0)
			p.Next()
		}
		return nil
	}, parent)
}

// treeFanIn is the most partial results that are merged in one place, unless they are small.
const treeFanIn = 256

// Aggregate adds an action that combines all records, in order. It gives what
// empty returns if there are none; a nil empty makes that an error.
func Aggregate(at plan.Place, parent *plan.Node, value reflect.Type, first, merge Combiner, empty func() any) *plan.Value {
	parts := fold(at, parent, value, first)
	checkRecords(at, parts, false)
	tree := fold(at, regroup(at, Cache(at, parts), func(l *plan.Layout) (int, []int) {
		return 0, evenRuns(l.Partitions, int(math.Sqrt(float64(l.Partitions))))
	}), value, merge)
	return action(at, parts, func(d plan.Driver, l *plan.Layout) (_ any, err error) {
		part, total := plan.NewSlot(value), plan.NewSlot(value)
		if l.Partitions > treeFanIn && !plan.Bind(part).Flat() {
			if l, err = d.Layout(tree); err != nil {
				return nil, err
			}
		}
		cells, some := merge(part, total, func() {}), false
		if err := Gather(d, l, nil, plan.Stream{Value: part}, func(int) { cells.Add(0); some = true }); err != nil {
			return nil, err
		}
		switch {
		case some:
			cells.Load(0)
			return reflect.ValueOf(total).Elem().Interface(), nil
		case empty != nil:
			return empty(), nil
		}
		return nil, at.Blame(ErrEmpty)
	})
}
