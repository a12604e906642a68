package planner

import (
	"slices"

	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Join implements plan.Driver. Broadcasting and splitting both copy one side to
// several tasks. So neither copies a side whose unmatched records are kept, as
// each task would find some unmatched, and both leave no partitioner.
func (r *run) Join(n *plan.Node, want plan.Partitioning, parents []*plan.Layout, keep [2]bool) (*plan.Layout, error) {
	x, err := r.route(n, want, parents)
	if err != nil {
		return nil, err
	}
	if x.by.Cut != nil {
		if err := x.settleCut(); err != nil {
			return nil, err
		}
		return x.layout(x.tasks(), x.buildSide), nil
	}
	if l, err := x.broadcastJoin(keep); l != nil || err != nil {
		return l, err
	}
	if err := x.settleCut(); err != nil {
		return nil, err
	}
	tasks := x.splitSkewed(keep)
	l := x.layout(tasks, x.buildSide)
	if len(tasks) > len(x.by.Cut) {
		l.Partitioner = nil
	}
	return l, nil
}

// taskSize is a parent's part of a task: as measured, if both have been.
func (x *exchange) taskSize(t task, side int) (total int64) {
	if slices.ContainsFunc(x.mapped, func(m *mapped) bool { return m == nil || m.outputs == nil }) {
		return x.bytes(side)
	}
	for _, read := range t.reads[side] {
		for _, size := range x.mapped[side].sizes(read) {
			total += size
		}
	}
	return total
}

func (x *exchange) buildSide(t task) []byte {
	if x.taskSize(t, 0) < x.taskSize(t, 1) {
		return []byte{0}
	}
	return []byte{byte(plan.BuildRight)}
}

// broadcastJoin maps the side that looks far smaller first. If it is small
// indeed, every task of the other side reads all of it, and that side stays in
// place. Otherwise it returns nil, and the map output serves the shuffle.
func (x *exchange) broadcastJoin(keep [2]bool) (*plan.Layout, error) {
	const farSmaller = 4
	small, side := 0, plan.BuildOnce
	if x.bytes(1) <= x.bytes(0) {
		small, side = 1, side|plan.BuildRight
	}
	m, large := x.mapped[small], x.parents[1-small]
	if keep[small] || farSmaller*x.bytes(small) > large.Bytes {
		return nil, nil
	}
	if err := x.measure(m); err != nil {
		return nil, err
	}
	if m.bytes() > x.Sizing.MaxBroadcast || m.stage.Partitions*min(large.Partitions, x.Sizing.Cores) > x.Sizing.MaxReads {
		return nil, nil
	}
	x.mapped[1-small] = nil
	reads := make([][]dag.Read, 2)
	reads[small] = m.reads(0, m.buckets)
	tasks := make([]task, large.Partitions)
	for i := range tasks {
		tasks[i] = task{i, reads}
	}
	l := x.layout(tasks, func(task) []byte { return []byte{byte(side)} })
	l.Partitioner = nil
	return l, nil
}

// splitSkewed divides each partition that is far above its share among several
// tasks, by the map tasks of its larger side.
func (x *exchange) splitSkewed(keep [2]bool) (tasks []task) {
	z := x.Sizing
	total := x.bytes(0) + x.bytes(1)
	share := max(z.MinPartition, total/int64(z.pieces(total, z.MinPartition, z.MaxPartition)))
	for _, t := range x.tasks() {
		sizes, large := [2]int64{x.taskSize(t, 0), x.taskSize(t, 1)}, 0
		if sizes[1] > sizes[0] {
			large = 1
		}
		if keep[1-large] || sizes[large] < 2*max(share, total/int64(len(x.by.Cut))) {
			tasks = append(tasks, t)
			continue
		}
		// Each piece reads all of the other side, so smaller pieces than that gain little.
		pieces := int(sizes[large] / max(share, sizes[1-large]/2))
		for _, read := range t.reads[large] {
			for _, part := range x.mapped[large].divide(read, max(1, pieces/len(t.reads[large]))) {
				piece := task{t.partition, slices.Clone(t.reads)}
				piece.reads[large] = []dag.Read{part}
				tasks = append(tasks, piece)
			}
		}
	}
	return tasks
}
