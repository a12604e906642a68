package ops

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/spill"
)

// Shuffling is what the user asked of a shuffle.
type Shuffling struct {
	plan.Partitioning
	Own *PartitionFunc
}

// in numbers the user's function within a graph.
func (s Shuffling) in(g *plan.Graph) plan.Partitioning {
	if s.Own != nil {
		s.Func = g.Number(s.Own)
	}
	return s.Partitioning
}

// PartitionFunc is the user's own partition function.
type PartitionFunc struct {
	Key  reflect.Type
	Call func(key any) int
}

// exchange adds a node that gets its parents' records through a shuffle.
func exchange(at plan.Place, out Types, how Shuffling, parents ...*plan.Node) *plan.Node {
	parents = slices.Clone(parents)
	for i, parent := range parents {
		checkRecords(at, parent, how.Scheme != plan.RoundRobin)
		if how.Scheme == plan.ByRange && impure(parent) {
			parents[i] = Cache(at, parent) // or the sample would run it a second time
		}
	}
	n := add(at, out, parents...)
	n.Reads = true
	if how.Partitioning != (plan.Partitioning{}) {
		n.Params = fmt.Sprint(how.Partitioning)
	}
	if f := how.Own; f != nil {
		if f.Key != parents[0].Key {
			at.Reject(fmt.Errorf("the partition function takes a %v, but the keys are %v", f.Key, parents[0].Key))
		}
		n.Partition = f.Call
	}
	want := how.in(at.Graph)
	n.Settle = func(d plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		return d.Shuffle(n, want, parents)
	}
	return n
}

// impure reports whether an Impure node would run in the same task as n.
func impure(n *plan.Node) bool {
	seen := map[*plan.Node]bool{}
	for stack := []*plan.Node{n}; len(stack) > 0; {
		n, stack = stack[len(stack)-1], stack[:len(stack)-1]
		if n.Impure {
			return true
		}
		if !n.Reads && !seen[n] {
			seen[n], stack = true, append(stack, n.Parents...)
		}
	}
	return false
}

// input is one parent of an exchange, in a task.
type input struct {
	task    *plan.Task
	node    *plan.Node
	types   Types
	split   *plan.Split
	inPlace *plan.Stream // the parent itself, if it was not shuffled
}

func openInput(t *plan.Task, n *plan.Node, s *plan.Split, side int) input {
	in := input{task: t, node: n, types: typesOf(n.Parents[side]), split: &s.Parents[side]}
	if len(in.split.Parents) > 0 {
		in.inPlace = new(n.Parents[side].Open(t, &in.split.Parents[0]))
	}
	return in
}

func (in input) frames(yield func(records []byte)) { in.task.Read(in.node, in.split, false, yield) }

func (in input) stream(keyed bool) plan.Stream {
	if in.inPlace != nil {
		return *in.inPlace
	}
	return decoded(in.task, in.node, in.types, keyed, in.frames)
}

// each yields the records as bytes, which are valid only during the call.
func (in input) each(yield func(key, payload []byte)) {
	if in.inPlace != nil {
		coder := plan.NewCoder(*in.inPlace, true)
		in.inPlace.Run(func() { yield(coder.Encode()) })
		return
	}
	in.frames(func(records []byte) {
		for len(records) > 0 {
			var key, payload []byte
			key, payload, records = spill.NextRecord(records)
			yield(key, payload)
		}
	})
}

func (in input) sortInto(s *spill.Sorter) {
	if in.inPlace != nil {
		in.each(s.Add)
	} else {
		in.frames(s.Adopt)
	}
}

// Shuffle adds a node with its parent's records, partitioned as asked.
func Shuffle(at plan.Place, parent *plan.Node, how Shuffling) *plan.Node {
	n := exchange(at, typesOf(parent), how, parent)
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		return openInput(t, n, s, 0).stream(how.Scheme != plan.RoundRobin)
	}
	return n
}

// Repartition adds a node that deals records evenly into that many partitions.
func Repartition(at plan.Place, parent *plan.Node, partitions int) *plan.Node {
	CheckPartitions(at, partitions)
	return Shuffle(at, parent, Shuffling{Partitioning: plan.Partitioning{Scheme: plan.RoundRobin, Partitions: partitions}})
}

// Sort is Shuffle, with each partition stably sorted by key.
func Sort(at plan.Place, parent *plan.Node, how Shuffling) *plan.Node {
	n := exchange(at, typesOf(parent), how, parent)
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		in, share, out := openInput(t, n, s, 0), t.Claim(n), typesOf(n).slots()
		out.Run = func(next func()) {
			defer share.Release()
			sorter, coder := spill.NewSorter(share), plan.NewCoder(out, true)
			defer sorter.Reset()
			in.sortInto(sorter)
			sorter.Scan(func(key, payload []byte) {
				t.Check()
				t.Must(n, coder.Decode(key, payload))
				next()
			})
		}
		return out
	}
	return n
}

// SortAll is Sort over ranges, so that the whole dataset is in order.
func SortAll(at plan.Place, parent *plan.Node, how Shuffling) *plan.Node {
	if how.Own != nil {
		at.Reject(errors.New("a sort chooses its own partitions: to sort within yours, use SortWithinPartitions"))
	}
	how.Scheme = plan.ByRange
	return Sort(at, parent, how)
}

// KeyRange adds a node with the pairs whose keys lie from *lo to *hi, both
// included. It leaves out the partitions that cannot hold any.
func KeyRange(at plan.Place, parent *plan.Node, lo, hi any) *plan.Node {
	if err := codec.CheckKey(parent.Key); err != nil {
		at.Reject(err)
		return parent
	}
	least, most := plan.BindKey(lo).Bytes(), plan.BindKey(hi).Bytes()
	pruned := regroup(at, parent, func(l *plan.Layout) (first int, ends []int) {
		last := l.Partitions - 1
		if by := l.Partitioner; by != nil && (by.Scheme == plan.ByRange || by.Scheme == plan.ByHash && bytes.Equal(least, most)) {
			first = by.Partition(least)
			last = max(first, by.Partition(most))
		}
		for p := first; p <= last; p++ {
			ends = append(ends, p+1)
		}
		return first, ends
	})
	pruned.Params = fmt.Sprintf("%x %x", least, most)
	return Filter(at, pruned, func(l *Link) func() {
		key, next := plan.BindKey(l.In.Key), l.Next
		return func() {
			if k := key.Bytes(); bytes.Compare(least, k) <= 0 && bytes.Compare(k, most) <= 0 {
				next()
			}
		}
	})
}
