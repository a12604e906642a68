package dag

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/pkg/wire"
)

// Outputs that nothing holds are kept for later jobs, within these limits.
const (
	maxIdleStages = 32
	maxIdleBytes  = 2 << 30
)

// ErrRunEnded is the error of a job whose run has ended.
var ErrRunEnded = errors.New("the job has ended")

// run is the scope of some jobs: one job as the user sees it.
type run struct {
	id    int
	jobs  map[int]*job
	holds map[*node]*hold
}

// hold is a run's claim on a stage. It is in both run.holds and node.holds.
type hold struct {
	run    *run
	node   *node
	left   []bool // for each partition; nil until one has left
	losses map[int]int
	jobs   int // the run's jobs that ask for this stage
}

func (h *hold) leave(partition int) {
	if h.left == nil {
		h.left = make([]bool, len(h.node.parts))
	}
	h.left[partition] = true
}

func (r *run) sortedJobs() []*job {
	return slices.SortedFunc(maps.Values(r.jobs), func(a, b *job) int { return cmp.Compare(a.ID, b.ID) })
}

func (s *Scheduler) run(id int) *run {
	r := s.runs[id]
	if r == nil {
		r = &run{id: id, jobs: map[int]*job{}, holds: map[*node]*hold{}}
		s.runs[id] = r
	}
	return r
}

// intern returns a stage's node, after adding or updating its ancestors'.
func (s *Scheduler) intern(stage *Stage) *node {
	current := func(stage *Stage) bool { n := s.nodes[stage.ID]; return n != nil && n.stage == stage }
	type frame struct {
		stage *Stage
		next  int
	}
	seen := map[wire.Hash]bool{}
	for stack := []frame{{stage: stage}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		if top.next == len(top.stage.Parents) {
			s.describeNode(top.stage)
			stack = stack[:len(stack)-1]
			continue
		}
		parent := top.stage.Parents[top.next]
		top.next++
		if !seen[parent.ID] && !current(parent) {
			seen[parent.ID] = true
			stack = append(stack, frame{stage: parent})
		}
	}
	return s.nodes[stage.ID]
}

// describeNode adds or updates the node of a stage whose parents have theirs.
func (s *Scheduler) describeNode(stage *Stage) {
	n := s.nodes[stage.ID]
	switch {
	case n == nil:
		s.numbers++
		n = &node{number: s.numbers, parts: make([]part, stage.Partitions), missing: stage.Partitions}
		s.nodes[stage.ID], s.numbered[n.number] = n, n
	case len(stage.Parents) == 0 && len(n.parents) > 0:
		n.cut = stage
		return
	}
	n.stage = stage
	for _, description := range stage.Parents {
		parent := s.nodes[description.ID]
		if parent.children == nil {
			parent.children = map[*node]struct{}{}
		}
		if _, linked := parent.children[n]; !linked {
			parent.children[n] = struct{}{}
			n.parents = append(n.parents, parent)
			n.deepen(parent.depth + 1)
		}
	}
}

// deepen raises a stage's depth, and its descendants' with it.
func (n *node) deepen(depth int) {
	if n.depth >= depth {
		return
	}
	n.depth = depth
	for stack := []*node{n}; len(stack) > 0; {
		n, stack = stack[len(stack)-1], stack[:len(stack)-1]
		for child := range n.children {
			if child.depth <= n.depth {
				child.depth = n.depth + 1
				stack = append(stack, child)
			}
		}
	}
}

func (s *Scheduler) hold(r *run, n *node) *hold {
	h := r.holds[n]
	if h == nil {
		h = &hold{run: r, node: n}
		r.holds[n] = h
		n.holds = append(n.holds, h)
		s.wake(n)
	}
	return h
}

// wake takes a stage out of the idle list.
func (s *Scheduler) wake(n *node) {
	if n.idle != nil {
		s.idle.Remove(n.idle)
		s.idleBytes -= n.bytes
		n.idle = nil
	}
}

// Keep makes a stage's outputs outlive the run, until Unkeep. A description
// with no parents cuts the stage's lineage, once no run holds the stage.
func (s *Scheduler) Keep(runID int, stage *Stage) {
	n := s.intern(stage)
	n.keepers = append(n.keepers, runID)
	s.wake(n)
}

// Unkeep undoes one Keep. The user has no more need of the outputs, so they are
// not kept for reuse.
func (s *Scheduler) Unkeep(runID int, id wire.Hash) {
	n := s.nodes[id]
	n.keepers = without(n.keepers, runID)
	s.settle(n, false)
}

// Forget drops a run's hold on a Result stage, unless one of its jobs asks for it.
func (s *Scheduler) Forget(runID int, id wire.Hash) {
	n := s.nodes[id]
	h := s.run(runID).holds[n]
	if h != nil && h.jobs == 0 && n.stage.Kind == Result {
		s.unhold(h)
	}
}

// EndRun cancels a run's jobs and drops its holds.
func (s *Scheduler) EndRun(id int) {
	r := s.run(id)
	for _, j := range r.sortedJobs() {
		s.fail(j, ErrRunEnded)
	}
	for _, n := range slices.SortedFunc(maps.Keys(r.holds), parentsFirst) {
		s.unhold(r.holds[n])
	}
	delete(s.runs, id)
}

func (s *Scheduler) unhold(h *hold) {
	delete(h.run.holds, h.node)
	h.node.holds = without(h.node.holds, h)
	s.settle(h.node, h.node.stage.Kind != Result)
}

func (n *node) held() bool { return len(n.holds) > 0 || len(n.keepers) > 0 }

// settle disposes of a stage's outputs if nothing holds them any more.
func (s *Scheduler) settle(n *node, reusable bool) {
	if n.cut != nil && len(n.holds) == 0 {
		if len(n.keepers) > 0 {
			n.stage = n.cut
			s.collect(n.orphan())
		}
		n.cut = nil
	}
	if n.held() {
		return
	}
	s.emit(Release{Number: n.number})
	if !reusable || n.missing == len(n.parts) || n.bytes > maxIdleBytes {
		s.evict(n)
		return
	}
	n.idle = s.idle.PushBack(n)
	s.idleBytes += n.bytes
	for s.idle.Len() > maxIdleStages || s.idleBytes > maxIdleBytes {
		s.evict(s.idle.Front().Value.(*node))
	}
}

// evict drops a stage's outputs.
func (s *Scheduler) evict(n *node) {
	s.wake(n)
	for p := range n.parts {
		s.discard(n, p)
	}
	s.collect([]*node{n})
}

// collect removes those of the stages, and of their ancestors, that have no
// outputs to keep and are not the lineage of another.
func (s *Scheduler) collect(stack []*node) {
	for len(stack) > 0 {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !n.held() && n.idle == nil && len(n.children) == 0 {
			delete(s.nodes, n.stage.ID)
			delete(s.numbered, n.number)
			stack = append(stack, n.orphan()...)
		}
	}
}

// orphan unlinks a stage from its parents, and returns those left childless.
func (n *node) orphan() (childless []*node) {
	for _, parent := range n.parents {
		if delete(parent.children, n); len(parent.children) == 0 {
			childless = append(childless, parent)
		}
	}
	n.parents = nil
	return childless
}

// StageAccums are the accumulators of a stage's winners, in partition order.
type StageAccums struct {
	Stage  *Stage
	Accums []wire.Accum
}

// Accums returns, parents first, the accumulators of each partition that has
// left in the run or that one of those was computed from. It leaves out
// datasets that only other runs keep, and their ancestors.
func (s *Scheduler) Accums(runID int) []StageAccums {
	var walk walk
	for _, n := range slices.SortedFunc(maps.Keys(s.run(runID).holds), parentsFirst) {
		for p, left := range s.runs[runID].holds[n].left {
			if left && (n.accums || len(n.parents) > 0) {
				walk.step(n).add(p)
			}
		}
	}
	var all []StageAccums
	for step := range walk.steps {
		slices.Sort(step.order)
		var accums []wire.Accum
		for _, p := range step.order {
			accums = append(accums, step.node.parts[p].accums...)
			for _, read := range step.node.reads(p) {
				if parent := s.nodes[read.Stage.ID]; len(parent.keepers) == 0 || slices.Contains(parent.keepers, runID) {
					walk.step(parent).addSpan(read.Maps, func(int) bool { return true })
				}
			}
		}
		if len(accums) > 0 {
			all = append(all, StageAccums{step.node.stage, accums})
		}
	}
	slices.Reverse(all)
	return all
}
