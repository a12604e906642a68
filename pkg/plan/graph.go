// Package plan is the untyped graph that a job's builder describes, and the two
// views of it: layouts on the driver, and streams in a task.
package plan

import (
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/mayfly/mayfly/pkg/wire"
)

// Graph is what one call of a builder made. The driver and every task each
// build their own, and know its parts by their positions.
type Graph struct {
	Nodes      []*Node // each after its parents
	Broadcasts []*Broadcast
	Accums     []*Accum
	Saves      []*Value
	// Audits run after the actions, and before any save commits. Those of a
	// successful Run may give warnings.
	Audits []func(d Driver) (warnings []string, err error)
	Result *Value

	err      error
	numbered []any
	calls    int
}

// Node is one operator. Its records are pairs if it has a Key.
type Node struct {
	Place
	ID         int
	Params     string // what else tells this operator from a different one
	Parents    []*Node
	Key, Value reflect.Type

	// Open prepares one partition in a task.
	Open func(t *Task, s *Split) Stream
	// Settle lays the node out on the driver. If it is nil, each partition comes
	// from the same partition of the only parent, and Open gets the parent's Split.
	Settle func(d Driver, parents []*Layout) (*Layout, error)

	// KeepsKeys says, where Settle is nil, that each record keeps its key, and
	// so the node has its parent's partitioner.
	KeepsKeys bool
	// Reads says that the node normally reads stages, and does not compute its parents.
	Reads bool
	// Impure says that a second run may give other records, or must not be made
	// lightly. Such a node's stages are not reused by later jobs, or run for a sample.
	Impure bool
	// Effects says that the node is meant for its side effects, so it is never speculated.
	Effects bool
	// These, if not zero, apply to the node's stages: see dag.Stage.
	Cores, MaxTasks, MaxFailures int
	// Partition is the user's own partition function, applied to a key slot.
	Partition func(key any) int
}

// Value is a result that the driver computes. It has an Action or a Derive.
type Value struct {
	Place
	// Action runs stages. A job's actions run concurrently.
	Action func(d Driver) (any, error)
	// Derive runs after every action, with the results of Parents.
	Derive  func(d Driver, parents []any) (any, error)
	Parents []*Value
	Node    *Node // what an Action computes
}

// HasAction reports whether v is an action, or derives from one.
func (v *Value) HasAction() bool {
	return v.Action != nil || slices.ContainsFunc(v.Parents, (*Value).HasAction)
}

// Broadcast is a Value that tasks can read.
type Broadcast struct {
	Value  *Value
	Type   reflect.Type
	Encode func(value any) ([]byte, error)
	Decode func(data []byte) (any, error)
	// Load is set once the value is known: on the driver, and in the tasks of
	// stages with operators made after it.
	Load atomic.Pointer[func() any]
}

// Accum is a counter, or an accumulator of the user's own type.
type Accum struct {
	Name  string // of a counter
	Count atomic.Int64
	// Flush encodes what an accumulator was given, or returns nil.
	Flush func() ([]byte, error)
	// Total, if not nil, gives a counter's total in place of the sum of its parts.
	Total func(parts []wire.Accum) int64
}

// At returns the Place of the operator that the user is now calling.
func (g *Graph) At(op string) Place {
	g.calls++
	return Place{Graph: g, Op: op, After: len(g.Broadcasts), site: Caller(), call: g.calls}
}

// Add completes n and adds it to its Place's graph.
func Add(n *Node) *Node {
	g := n.Graph
	n.ID = len(g.Nodes)
	if len(n.Parents) == 0 {
		n.After = 0 // a source runs none of the user's code
	}
	for _, parent := range n.Parents {
		if parent == nil || parent.Graph != g {
			n.Reject(errors.New("its input was not made by this call of the builder: to pass data between jobs, use Keep"))
			panic(g.err)
		}
	}
	g.Nodes = append(g.Nodes, n)
	return n
}

// Check returns the first mistake in the graph.
func (g *Graph) Check() error {
	if g.err != nil {
		return g.err
	}
	if g.Result == nil || g.Result.Graph != g {
		return Fatal(errors.New("the builder must return a Value made from its own Plan"))
	}
	if len(g.Saves) == 0 {
		return nil
	}
	used := map[*Value]bool{}
	var visit func(v *Value)
	visit = func(v *Value) {
		if used[v] {
			return
		}
		used[v] = true
		for _, parent := range v.Parents {
			visit(parent)
		}
		for _, b := range g.Broadcasts[:v.After] {
			visit(b.Value)
		}
	}
	visit(g.Result)
	for _, save := range g.Saves {
		if !used[save] {
			save.Reject(errors.New("it would never run, because the Value that the builder returns does not depend on it: return it, or join it to the result with Both"))
		}
	}
	return g.err
}

// Fingerprint is equal for graphs of the same operators, types and parameters.
func (g *Graph) Fingerprint() wire.Hash {
	b := make([]byte, 0, 512)
	number := func(n int) { b = binary.AppendUvarint(b, uint64(n)) }
	text := func(s string) { number(len(s)); b = append(b, s...) }
	for _, n := range g.Nodes {
		text(n.Op)
		text(n.Params)
		text(n.Value.String())
		if n.Key != nil {
			text(n.Key.String())
		}
		number(n.After)
		number(len(n.Parents))
		for _, parent := range n.Parents {
			number(parent.ID)
		}
	}
	for _, a := range g.Accums {
		text(a.Name)
	}
	return wire.HashOf(b)
}

// Number numbers the things that it is given, in the order first seen, so that
// every build of the graph calls them the same.
func (g *Graph) Number(thing any) int {
	if !slices.Contains(g.numbered, thing) {
		g.numbered = append(g.numbered, thing)
	}
	return slices.Index(g.numbered, thing)
}
