package ops

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
)

// This file has the operators that rearrange partitions without a shuffle.

func numberData(n int64) []byte { return binary.AppendVarint(nil, n) }

func dataNumber(s *plan.Split) int64 {
	n, _ := binary.Varint(s.Data)
	return n
}

// over returns a layout computed in the same task as its parents. Its Split
// does not hold the parents' layouts, which would keep their plan alive.
func over(parents []*plan.Layout, partitions int) (*plan.Layout, []func(int, *plan.Draft) plan.Split) {
	l := &plan.Layout{Partitions: partitions, Parents: parents}
	splits := make([]func(int, *plan.Draft) plan.Split, len(parents))
	for i, p := range parents {
		l.Bytes, splits[i] = min(l.Bytes+p.Bytes, 1<<60), p.Split
	}
	return l, splits
}

func checkTotal(at plan.Place, partitions int) error {
	if partitions > plan.MaxPartitions {
		return fmt.Errorf("%v: it would have %d partitions and the limit is %d: Coalesce its inputs", at, partitions, plan.MaxPartitions)
	}
	return nil
}

// Union adds a node with the partitions of all its parents.
func Union(at plan.Place, parents ...*plan.Node) *plan.Node {
	n := add(at, typesOf(parents[0]), parents...)
	n.Settle = func(_ plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		starts := []int{0}
		for i, p := range parents {
			starts = append(starts, starts[i]+p.Partitions)
		}
		if err := checkTotal(at, starts[len(parents)]); err != nil {
			return nil, err
		}
		l, splits := over(parents, starts[len(parents)])
		l.Split = func(i int, d *plan.Draft) plan.Split {
			after, _ := slices.BinarySearch(starts, i+1)
			return plan.Split{Partition: i, Data: numberData(int64(after - 1)), Parents: []plan.Split{splits[after-1](i-starts[after-1], d)}}
		}
		return l, nil
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream { return parents[dataNumber(s)].Open(t, &s.Parents[0]) }
	return n
}

// regroup adds a node whose partitions are each a run of its parent's. From the
// parent's layout, choose gives the first, and where each run ends.
func regroup(at plan.Place, parent *plan.Node, choose func(parent *plan.Layout) (first int, ends []int)) *plan.Node {
	n := add(at, typesOf(parent), parent)
	n.Settle = func(_ plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		first, ends := choose(parents[0])
		return runsOf(parents, first, ends), nil
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		if len(s.Parents) == 1 {
			return parent.Open(t, &s.Parents[0])
		}
		out := typesOf(n).slots()
		out.Run = func(next func()) {
			for i := range s.Parents {
				in := parent.Open(t, &s.Parents[i])
				move := copier(out, in)
				in.Run(func() { move(); next() })
			}
		}
		return out
	}
	return n
}

// runsOf lays out partitions whose Splits have those of a run of the parent's.
func runsOf(parents []*plan.Layout, first int, ends []int) *plan.Layout {
	bounds := append([]int{first}, ends...)
	l, splits := over(parents, len(ends))
	l.Identity = fmt.Append(nil, bounds)
	l.Split = func(i int, d *plan.Draft) plan.Split {
		s := plan.Split{Partition: i}
		for p := bounds[i]; p < bounds[i+1]; p++ {
			s.Parents = append(s.Parents, splits[0](p, d))
		}
		return s
	}
	return l
}

func evenRuns(total, runs int) (ends []int) {
	for i := range runs {
		ends = append(ends, int(boundary(uint64(total), i+1, runs)))
	}
	return ends
}

// Coalesce adds a node that joins neighbouring partitions into at most that many.
func Coalesce(at plan.Place, parent *plan.Node, partitions int) *plan.Node {
	CheckPartitions(at, partitions)
	return regroup(at, parent, func(l *plan.Layout) (int, []int) { return 0, evenRuns(l.Partitions, min(partitions, l.Partitions)) })
}

// PartitionedLike adds a node that claims for its parent's pairs the partitioner
// of an ancestor with the same partitions. It checks each key, since one out of
// place would silently miss its joins. A task cannot check against ByFunc, whose
// function may be another job's, so that one is not claimed.
func PartitionedLike(at plan.Place, parent, ancestor *plan.Node) *plan.Node {
	errMoved := errors.New("it gave a key that belongs in another partition: to change keys, call MapPartitions on Entries")
	var n *plan.Node
	n = Filter(at, parent, func(l *Link) func() {
		fact := l.Task.Facts[n.ID]
		if fact == nil {
			return l.Next
		}
		by, err := codec.Unmarshal[plan.Partitioner](fact)
		l.Task.Must(n, err)
		key := plan.BindKey(l.In.Key)
		return func() {
			if by.Partition(key.Bytes()) != l.Partition {
				l.Task.Must(n, plan.Fatal(errMoved))
			}
			l.Next()
		}
	})
	n.Settle = func(d plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		l := plan.Narrow(parents[0])
		before, err := d.Layout(ancestor)
		if err == nil && before.Partitioner != nil && before.Partitioner.Scheme != plan.ByFunc {
			l.Partitioner = before.Partitioner
			l.Fact, err = codec.Marshal(*l.Partitioner)
		}
		return l, err
	}
	return n
}
