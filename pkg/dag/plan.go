package dag

import (
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/pkg/wire"
)

// maxLosses is how often a run may lose the output of one partition. Counting
// by partition lets a job outlast any number of separate losses.
const maxLosses = 4

// Plan delivers what is complete and launches what has become ready. Events
// only mark the jobs that they affect, so a burst of them costs one plan.
func (s *Scheduler) Plan() {
	dirty := s.dirty
	s.dirty = nil
	for _, j := range dirty {
		j.dirty = false
		if s.jobs[j.ID] != j {
			continue
		}
		if err := j.overLimit(); err != nil {
			s.fail(j, err)
		} else if !s.deliver(j) {
			s.plan(j)
		}
	}
}

// deliver ends the job if all of its outputs are there.
func (s *Scheduler) deliver(j *job) bool {
	if slices.ContainsFunc(j.Partitions, func(p int) bool { return j.final.parts[p].output == nil }) {
		return false
	}
	h := s.hold(j.run, j.final)
	outputs := make([]*wire.Output, len(j.Partitions))
	for i, p := range j.Partitions {
		outputs[i] = j.final.parts[p].output
		if !j.Advisory {
			h.leave(p)
		}
	}
	s.finish(j, nil)
	s.emit(Deliver{Job: j.ID, Outputs: outputs})
	return true
}

// plan walks from the job's stage to the outputs that exist, and launches the
// missing partitions whose inputs are all there.
func (s *Scheduler) plan(j *job) {
	var walk walk
	root := walk.step(j.final)
	for _, p := range j.Partitions {
		if j.final.parts[p].output == nil {
			root.add(p)
		}
	}
	var waits []*wait
	var ready [][]Placement // for each wait
	for step := range walk.steps {
		n := step.node
		if len(step.order) == 0 {
			continue
		}
		h := s.hold(j.run, n)
		for _, parent := range n.parents {
			s.hold(j.run, parent)
		}
		var placements []Placement
		for _, p := range step.order {
			if h.losses[p] >= maxLosses {
				s.fail(j, fmt.Errorf("%s: its output was missing or corrupt %d times", n.describe(p), maxLosses))
				return
			}
			if preferred, ok := s.needInputs(&walk, n, p); ok && !n.parts[p].launched {
				placements = append(placements, Placement{p, preferred})
			}
		}
		waits = append(waits, &wait{j, n, step.parts})
		ready = append(ready, placements)
	}
	s.setWaits(j, waits, nil)
	for i, w := range slices.Backward(waits) {
		s.launch(w, ready[i])
	}
}

// needInputs adds a partition's missing inputs to the walk, and reports whether
// there were none.
func (s *Scheduler) needInputs(walk *walk, n *node, partition int) (preferred string, ready bool) {
	ready = true
	var largest int64
	for _, read := range n.reads(partition) {
		parent := s.nodes[read.Stage.ID]
		absent := func(p int) bool { return parent.parts[p].output == nil }
		if parent.missing > 0 && walk.step(parent).addSpan(read.Maps, absent) {
			ready = false
		} else if read.local() {
			if p := parent.parts[read.Maps.Lo]; p.output.Bytes >= largest {
				preferred, largest = p.executor, p.output.Bytes
			}
		}
	}
	return preferred, ready
}

func (s *Scheduler) launch(w *wait, placements []Placement) {
	n, j := w.node, w.job
	if len(placements) == 0 {
		return
	}
	if !n.open {
		open := Open{Number: n.number, Attempt: n.attempts, Stage: n.stage, Job: j.Job, Tasks: len(w.missing)}
		for _, parent := range n.parents {
			open.Parents = append(open.Parents, parent.number)
		}
		n.open = true
		n.attempts++
		s.emit(open)
	}
	for _, p := range placements {
		n.parts[p.Partition].launched = true
	}
	s.emit(Launch{Number: n.number, Partitions: placements})
}

// setWaits replaces a job's waits, and stops what no job waits for any more.
func (s *Scheduler) setWaits(j *job, waits []*wait, cause error) {
	old := j.waits
	j.waits = waits
	for _, w := range waits {
		w.node.waits = append(w.node.waits, w)
	}
	for _, w := range old {
		n := w.node
		n.waits = without(n.waits, w)
		var unwanted []int
		for p := range w.missing {
			if n.parts[p].launched && !n.awaited(p) {
				unwanted = append(unwanted, p)
			}
		}
		slices.Sort(unwanted)
		for _, p := range unwanted {
			s.withdraw(n, p)
		}
		if n.open && len(n.waits) == 0 {
			n.open = false
			s.emit(Close{Number: n.number, Err: cause})
		}
	}
}

func (s *Scheduler) withdraw(n *node, partition int) {
	n.parts[partition].launched = false
	s.emit(Withdraw{Number: n.number, Partition: partition})
}

func (n *node) awaited(partition int) bool {
	return slices.ContainsFunc(n.waits, func(w *wait) bool {
		_, ok := w.missing[partition]
		return ok
	})
}

// without removes the first occurrence of item.
func without[T comparable](items []T, item T) []T {
	i := slices.Index(items, item)
	return slices.Delete(items, i, i+1)
}

// walk visits stages deepest first, so that each comes after all of its
// readers. It keeps its own stack, because lineage can be very deep.
type walk struct {
	stack []*step // parents first
}

// step is the partitions of one stage that a walk has reached.
type step struct {
	node  *node
	parts map[int]struct{}
	order []int
	spans map[Span]bool // whether each added span had a partition that passed
}

func (w *walk) step(n *node) *step {
	i, found := slices.BinarySearchFunc(w.stack, n, func(s *step, n *node) int { return parentsFirst(s.node, n) })
	if !found {
		w.stack = slices.Insert(w.stack, i, &step{node: n, parts: map[int]struct{}{}})
	}
	return w.stack[i]
}

// steps yields every step, those added meanwhile included.
func (w *walk) steps(yield func(*step) bool) {
	for len(w.stack) > 0 {
		last := w.stack[len(w.stack)-1]
		w.stack = w.stack[:len(w.stack)-1]
		if !yield(last) {
			return
		}
	}
}

func (s *step) add(partition int) {
	if _, ok := s.parts[partition]; !ok {
		s.parts[partition] = struct{}{}
		s.order = append(s.order, partition)
	}
}

// addSpan adds the span's partitions that pass, and reports whether any did.
// Every reader of a shuffle names the same span, which is scanned only once.
func (s *step) addSpan(span Span, pass func(partition int) bool) bool {
	some, seen := s.spans[span]
	if seen {
		return some
	}
	for p := span.Lo; p < span.Hi; p++ {
		if pass(p) {
			s.add(p)
			some = true
		}
	}
	if span.Hi-span.Lo > 1 {
		if s.spans == nil {
			s.spans = map[Span]bool{}
		}
		s.spans[span] = some
	}
	return some
}
