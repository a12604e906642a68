package ops

import (
	"github.com/mayfly/mayfly/pkg/plan"
)

// Whole adds a node that calls run once for each partition, with streams of the
// parents' same partitions.
func Whole(at plan.Place, out Types, run func(p *Partition) error, parents ...*plan.Node) *plan.Node {
	n := add(at, out, parents...)
	if len(parents) > 1 {
		n.Settle = func(_ plan.Driver, parents []*plan.Layout) (*plan.Layout, error) { return zipLayout(at, parents) }
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		p := &Partition{Task: t, Node: n, Index: s.Partition, Out: out.slots()}
		for i, parent := range parents {
			split := s
			if len(parents) > 1 {
				split = &s.Parents[i]
			}
			p.In = append(p.In, parent.Open(t, split))
		}
		p.Out.Run = func(next func()) {
			p.Next = next
			err := run(p)
			t.Check()
			t.Must(n, err)
		}
		return p.Out
	}
	return n
}

// Partition is what the function of a Whole node works with.
type Partition struct {
	Task  *plan.Task
	Node  *plan.Node
	Index int
	In    []plan.Stream
	Out   plan.Stream // only its slots
	Next  func()      // passes on what is in Out

	read uint // a bit for each of In
}

// Each reads one of In until more returns false.
func (p *Partition) Each(input int, more func() bool) {
	if p.read&(1<<input) != 0 {
		p.Task.Must(p.Node, plan.Fatal(errReadTwice))
	}
	p.read |= 1 << input
	p.In[input].While(more)
}
