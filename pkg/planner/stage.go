package planner

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/wire"
)

// maxOperators bounds the operators that a stage lists for display.
const maxOperators = 50

// fused returns the layouts that one task of l computes, in the plan's order.
// The walk stops at shuffles and caches, which are no layout's Parents. It has
// its own stack because a lineage may be thousands deep.
func fused(l *plan.Layout) []*plan.Layout {
	var found []*plan.Layout
	seen := map[*plan.Layout]bool{l: true}
	for stack := []*plan.Layout{l}; len(stack) > 0; {
		top := stack[len(stack)-1]
		stack, found = stack[:len(stack)-1], append(found, top)
		for _, parent := range top.Parents {
			if !seen[parent] {
				seen[parent], stack = true, append(stack, parent)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b *plan.Layout) int { return cmp.Compare(a.Node.ID, b.Node.ID) })
	return found
}

// stage cuts the stage that computes l and gives its records to spec's sink.
func (r *run) stage(l *plan.Layout, spec plan.Spec) (*dag.Stage, error) {
	s := &dag.Stage{Kind: dag.Result, Name: l.Node.String(), Partitions: l.Partitions, Cores: r.TaskCores}
	switch spec.Sink {
	case plan.ToBuckets:
		reader := r.Graph.Nodes[spec.Reader]
		s.Kind, s.Name, spec.Broadcasts = dag.ShuffleMap, reader.String(), reader.After
	case plan.ToCache:
		s.Kind = dag.Cached
	case plan.ToSample:
		s.Name = "sample for " + r.Graph.Nodes[spec.Reader].String()
	default:
	}
	spec.Job, spec.Origin, spec.Fingerprint, spec.Node = r.Name, r.Origin, r.fingerprint, l.Node.ID

	var identity []byte
	var facts []wire.Blob
	parents, salt := map[wire.Hash]bool{}, int64(0)
	for _, l := range fused(l) {
		n := l.Node
		identity = binary.AppendUvarint(identity, uint64(l.Partitions))
		identity = append(binary.AppendUvarint(identity, uint64(len(l.Identity))), l.Identity...)
		if l.Fact != nil {
			spec.Facts, facts = append(spec.Facts, n.ID), append(facts, wire.NewBlob(l.Fact))
		}
		for _, parent := range l.Stages {
			if identity = append(identity, parent.ID[:]...); !parents[parent.ID] {
				parents[parent.ID], s.Parents = true, append(s.Parents, parent)
			}
		}
		if n.Impure {
			salt = r.serial
		}
		spec.Broadcasts = max(spec.Broadcasts, n.After)
		s.SideEffects = s.SideEffects || n.Effects
		s.Cores = max(s.Cores, n.Cores)
		if n.MaxFailures > 0 {
			s.MaxFailures = min(cmp.Or(s.MaxFailures, n.MaxFailures), n.MaxFailures)
		}
		if n.MaxTasks > 0 && (s.MaxTasks == 0 || n.MaxTasks < s.MaxTasks) {
			s.MaxTasks, s.Capped = n.MaxTasks, cmp.Or(s.Capped, fmt.Sprint(r.serial, "/", n.ID))
		}
		if len(s.Operators) < maxOperators {
			s.Operators = append(s.Operators, n.String())
		}
	}
	s.Operators = slices.Compact(s.Operators)
	if spec.Sink == plan.ToSample && salt == 0 {
		spec.Windows = min(max(2, sampleReads/l.Partitions), maxWindows)
	}
	if spec.Sink == plan.ToDriver {
		salt = r.serial // each Run gets its own results, even from equal Runs that overlap
	}

	broadcasts, err := r.broadcastsBefore(spec.Broadcasts)
	if err != nil {
		return nil, err
	}
	s.Blobs = slices.Concat([]wire.Blob{wire.NewBlob(encode(spec)), r.Arg}, broadcasts, facts)
	for _, b := range s.Blobs {
		identity = append(identity, b.Hash[:]...)
	}
	s.ID = wire.HashOf(binary.AppendVarint(identity, salt))
	r.stages.Store(s.ID, true)
	describe(s, l.Split)
	return s, nil
}

// describe gives a stage its tasks.
func describe(s *dag.Stage, split func(partition int, d *plan.Draft) plan.Split) {
	draft := func(partition int) (d plan.Draft) {
		split(partition, &d)
		return d
	}
	s.Split = func(partition int) []byte { return encode(split(partition, &plan.Draft{})) }
	s.Reads = func(partition int) []dag.Read { return draft(partition).Reads }
	if len(s.Parents) == 0 {
		s.Reads = func(int) []dag.Read { return nil }
	}
	s.Input = func(partition int) string {
		var names []string
		for _, input := range draft(partition).Inputs {
			names = append(names, input.String())
		}
		return strings.Join(names, ", ")
	}
}

// encode is for the engine's own types, which are all encodable.
func encode[T any](v T) []byte {
	data, err := codec.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
