package ops

import (
	"fmt"

	"github.com/mayfly/mayfly/pkg/plan"
)

func openBlocks(n *plan.Node) {
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		return decoded(t, n, typesOf(n), false, func(yield func([]byte)) { t.Read(n, s, true, yield) })
	}
}

// Cache adds a node that computes its parent once, as blocks.
func Cache(at plan.Place, parent *plan.Node) *plan.Node {
	checkRecords(at, parent, false)
	n := add(at, typesOf(parent), parent)
	n.Reads = true
	n.Settle = func(d plan.Driver, parents []*plan.Layout) (*plan.Layout, error) { return d.Cache(parents[0]) }
	openBlocks(n)
	return n
}

// Keep adds an action that holds a node's blocks, and gives what handle makes of their name.
func Keep(at plan.Place, n *plan.Node, cutLineage bool, handle func(name string) any) *plan.Value {
	checkRecords(at, n, false)
	return action(at, n, func(d plan.Driver, l *plan.Layout) (any, error) {
		name, err := d.Keep(l, cutLineage)
		return handle(name), err
	})
}

// Kept adds a source of the blocks held under a name.
func Kept(at plan.Place, types Types, name string) *plan.Node {
	n := add(at, types)
	n.Params = name
	n.Settle = func(d plan.Driver, _ []*plan.Layout) (*plan.Layout, error) {
		l, err := d.Kept(name)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", at, err)
		}
		return l, nil
	}
	openBlocks(n)
	return n
}
