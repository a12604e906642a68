package plan

import (
	"fmt"
	"slices"
	"strings"
)

// maxIndent keeps the description of a deep plan from growing quadratically.
const maxIndent = 40

// Explain describes how v is computed. The saves in it count as used.
func (v *Value) Explain() string {
	e := explainer{shown: map[*Node]bool{}}
	e.value(v, 0)
	return e.String()
}

type explainer struct {
	strings.Builder
	shown map[*Node]bool
}

func (e *explainer) line(depth int, text any) {
	fmt.Fprintf(e, "%*s%v\n", 2*min(depth, maxIndent), "", text)
}

func (e *explainer) value(v *Value, depth int) {
	v.Graph.Saves = slices.DeleteFunc(v.Graph.Saves, func(save *Value) bool { return save == v })
	e.line(depth, v.Place)
	for _, parent := range v.Parents {
		e.value(parent, depth+1)
	}
	if v.Node != nil {
		e.node(v.Node, v.Place, depth)
	}
}

// node gives one line to all the nodes that one call made.
func (e *explainer) node(n *Node, reader Place, depth int) {
	if n.call != reader.call {
		depth++
		if e.shown[n] {
			e.line(depth, n.String()+" (as above)")
			return
		}
		e.line(depth, n.Place)
	} else if e.shown[n] {
		return
	}
	e.shown[n] = true
	for _, parent := range n.Parents {
		e.node(parent, n.Place, depth)
	}
}
