package dag

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/pkg/wire"
)

// Inlined is the number of bytes that the winners' outputs hold in memory.
func (s *Scheduler) Inlined() int64 { return s.inlined }

// Wins reports whether the output with this key is its partition's winner.
func (s *Scheduler) Wins(key string) bool { return s.winners[key].node != nil }

// Siblings returns the number of the stage whose winner has the key, and the
// keys of its other stored outputs. The number is zero if no winner has the key.
func (s *Scheduler) Siblings(key string) (number int, keys []string) {
	ref, ok := s.winners[key]
	if !ok {
		return 0, nil
	}
	for _, p := range ref.node.parts {
		if p.output != nil && p.output.Stored && p.output.Key != key {
			keys = append(keys, p.output.Key)
		}
	}
	return ref.node.number, keys
}

// Lost says that an output is missing or corrupt. A key names one execution, so
// late news of an output that has been replaced changes nothing.
func (s *Scheduler) Lost(key string) {
	ref, ok := s.winners[key]
	if !ok {
		return
	}
	s.discard(ref.node, ref.partition)
	for _, h := range ref.node.holds {
		if h.losses == nil {
			h.losses = map[int]int{}
		}
		h.losses[ref.partition]++
	}
	s.touchHolders(ref.node)
}

// Unread says that a run could not read an output that was delivered to it, so
// that it has not left after all.
func (s *Scheduler) Unread(runID int, key string) {
	if ref, ok := s.winners[key]; ok {
		if h := s.run(runID).holds[ref.node]; h != nil && h.left != nil {
			h.left[ref.partition] = false
		}
	}
}

func (s *Scheduler) touchHolders(n *node) {
	for _, h := range n.holds {
		for _, j := range h.run.sortedJobs() {
			s.touch(j)
		}
	}
}

func (s *Scheduler) install(n *node, partition int, output *wire.Output) {
	n.parts[partition].output = output
	n.missing--
	n.bytes, n.plain, n.records = n.bytes+size(output), n.plain+output.Bytes, n.records+output.Records
	s.inlined += int64(len(output.Inline))
	s.winners[output.Key] = partRef{n, partition}
}

// discard drops a partition's output, but not what is known of it.
func (s *Scheduler) discard(n *node, partition int) {
	output := n.parts[partition].output
	if output == nil {
		return
	}
	n.parts[partition].output = nil
	n.missing++
	n.bytes, n.plain, n.records = n.bytes-size(output), n.plain-output.Bytes, n.records-output.Records
	if n.idle != nil {
		s.idleBytes -= size(output)
	}
	s.inlined -= int64(len(output.Inline))
	delete(s.winners, output.Key)
	s.remove(output)
}

func (s *Scheduler) remove(output *wire.Output) {
	if output.Stored {
		s.emit(Delete{Key: output.Key})
	}
}

// size counts an output's bytes and its index.
func size(output *wire.Output) int64 {
	if len(output.Ends) == 0 {
		return 0
	}
	return output.Ends[len(output.Ends)-1] + 8*int64(len(output.Ends))
}

// supersede forgets a partition whose rerun differs, and all that was or is
// being computed from it. If some of that has left, it changes nothing and
// returns an error: old and new together could lose or repeat records.
func (s *Scheduler) supersede(origin *node, partition int) error {
	if origin.pinned(partition) {
		return errDiffers(origin, partition)
	}
	stale := map[*node][]int{origin: {partition}} // ascending
	affected := []*node{origin}
	queue := origin.sortedChildren()
	for len(queue) > 0 {
		n := queue[0]
		queue = queue[1:]
		if n.sealed() {
			continue
		}
		for p, part := range n.parts {
			if (part.known || part.launched) && s.readsAny(n, p, stale) {
				if n.pinned(p) {
					return errDiffers(n, p)
				}
				stale[n] = append(stale[n], p)
			}
		}
		if len(stale[n]) > 0 {
			affected = append(affected, n)
			queue = append(queue, n.sortedChildren()...)
			slices.SortFunc(queue, parentsFirst)
			queue = slices.Compact(queue)
		}
	}
	for _, n := range affected {
		for _, p := range stale[n] {
			if n.parts[p].launched {
				s.withdraw(n, p)
			}
			s.discard(n, p)
			n.parts[p] = part{}
		}
		s.touchHolders(n)
	}
	return nil
}

func errDiffers(n *node, partition int) error {
	return fmt.Errorf("its output was lost, and computing it again gave other records or another order; "+
		"%s depends on the first version and is already in use, so the two cannot be reconciled: "+
		"run the job again, or make the stage deterministic", n.describe(partition))
}

func (s *Scheduler) readsAny(n *node, partition int, stale map[*node][]int) bool {
	return slices.ContainsFunc(n.reads(partition), func(read Read) bool {
		parts := stale[s.nodes[read.Stage.ID]]
		i, _ := slices.BinarySearch(parts, read.Maps.Lo)
		return i < len(parts) && parts[i] < read.Maps.Hi
	})
}

// pinned reports whether the partition's known version must stand.
func (n *node) pinned(partition int) bool {
	return n.parts[partition].known && (len(n.keepers) > 0 || n.hasLeft(partition))
}

func (n *node) hasLeft(partition int) bool {
	return slices.ContainsFunc(n.holds, func(h *hold) bool { return h.left != nil && h.left[partition] })
}

// sealed reports whether the stage is a finished dataset that only Keep holds
// fixed. Its ancestors may then change, since its own digests guard each rerun.
func (n *node) sealed() bool {
	return len(n.keepers) > 0 &&
		!slices.ContainsFunc(n.parts, func(p part) bool { return !p.known }) &&
		!slices.ContainsFunc(n.holds, func(h *hold) bool { return h.left != nil })
}

func (n *node) sortedChildren() []*node {
	return slices.SortedFunc(maps.Keys(n.children), parentsFirst)
}

func parentsFirst(a, b *node) int {
	return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.number, b.number))
}
