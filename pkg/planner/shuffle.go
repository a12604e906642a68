package planner

import (
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/plan"
)

// exchange works out how one node gets its parents' records.
type exchange struct {
	*run
	node    *plan.Node
	parents []*plan.Layout
	mapped  []*mapped // by parent; nil for one that stays in place
	by      plan.Partitioner
	stride  int
	elastic bool
	// like is a partitioner upstream, whose cut is taken if it suits, so that a
	// later join of the two needs no shuffle.
	like *plan.Partitioner
}

// Shuffle implements plan.Driver.
func (r *run) Shuffle(n *plan.Node, want plan.Partitioning, parents []*plan.Layout) (*plan.Layout, error) {
	x, err := r.route(n, want, parents)
	if err != nil {
		return nil, err
	}
	if err := x.settleCut(); err != nil {
		return nil, err
	}
	return x.layout(x.tasks(), nil), nil
}

// route chooses the routing, and the parents that must move. It also fixes the
// cut, unless that is to follow from the map tasks' output.
func (r *run) route(n *plan.Node, want plan.Partitioning, parents []*plan.Layout) (*exchange, error) {
	x := &exchange{run: r, node: n, parents: parents, mapped: make([]*mapped, len(parents)), elastic: want.Partitions == 0}
	var estimate int64
	var maps int
	for _, p := range parents {
		estimate, maps = estimate+p.Bytes, maps+p.Partitions
	}

	partitions := want.Partitions
	if held := x.held(want); held != nil {
		x.by, partitions = *held, len(held.Cut)
	} else {
		x.by.Scheme, x.by.Buckets = max(want.Scheme, plan.ByHash), partitions
		if want.Scheme == plan.ByFunc {
			x.by.Func = fmt.Sprint(r.Name, " ", r.Arg.Hash, " ", want.Func)
		}
		for i := range partitions {
			x.by.Cut = append(x.by.Cut, i+1)
		}
	}
	if partitions == 0 {
		partitions, x.by.Buckets = r.Sizing.partitions(estimate, maps), r.Sizing.buckets(estimate, maps)
		if like := upstream(parents); x.by.Scheme == plan.ByHash && like != nil && 2*like.Buckets >= x.by.Buckets {
			x.like, x.by.Buckets = like, like.Buckets
		}
	}
	if x.by.Scheme == plan.ByRange && x.by.Bounds == nil {
		if err := x.chooseBounds(); err != nil {
			return nil, err
		}
	}
	x.stride = r.Sizing.stride(maps, partitions, x.by.Buckets)
	for i, p := range x.parents {
		if x.by.Cut == nil || !x.by.Equal(p.Partitioner) {
			var err error
			if x.mapped[i], err = r.mapStage(n, p, x.by.Routing, x.stride); err != nil {
				return nil, err
			}
		}
	}
	return x, nil
}

// held returns a parent's partitioner if it will do for the whole exchange.
func (x *exchange) held(want plan.Partitioning) *plan.Partitioner {
	var best *plan.Layout
	for _, p := range x.parents {
		by := p.Partitioner
		if by == nil || want.Partitions != 0 || want.Scheme != plan.AnyScheme && want.Scheme != by.Scheme {
			continue
		}
		// Another parent can follow it only if its map tasks can route that way,
		// and should not if it would be squeezed into too few partitions.
		suits := !slices.ContainsFunc(x.parents, func(other *plan.Layout) bool {
			return !by.Equal(other.Partitioner) && (by.Scheme == plan.ByFunc ||
				other.Bytes > p.Bytes && x.Sizing.partitions(other.Bytes, other.Partitions) >= 2*len(by.Cut))
		})
		if suits && (best == nil || p.Bytes > best.Bytes) {
			best = p
		}
	}
	if best == nil {
		return nil
	}
	return best.Partitioner
}

// upstream returns the nearest hash partitioner in the first parent's stage.
func upstream(parents []*plan.Layout) *plan.Partitioner {
	for _, l := range slices.Backward(fused(parents[0])) {
		if by := l.Partitioner; by != nil && by.Scheme == plan.ByHash && l.Node.Key == parents[0].Node.Key {
			return by
		}
	}
	return nil
}

// eachMapped replaces each mapped parent by what f makes of it, concurrently.
func (x *exchange) eachMapped(f func(m *mapped) (*mapped, error)) error {
	return x.each(len(x.mapped), func(i int) (err error) {
		if x.mapped[i] != nil {
			x.mapped[i], err = f(x.mapped[i])
		}
		return err
	})
}

// measureAll returns the size of each grain, over all parents, and the total.
func (x *exchange) measureAll() (sizes []int64, total int64, err error) {
	if err := x.eachMapped(func(m *mapped) (*mapped, error) { return m, x.measure(m) }); err != nil {
		return nil, 0, err
	}
	grain := x.mapped[0].grain
	for lo := 0; lo < x.by.Buckets; lo += grain {
		var size int64
		for _, m := range x.mapped {
			size += m.between(lo, min(x.by.Buckets, lo+grain))
		}
		sizes, total = append(sizes, size), total+size
	}
	return sizes, total, nil
}

// settleCut relays where there are two levels, and cuts the buckets into
// partitions by their measured sizes where the cut is still open.
func (x *exchange) settleCut() error {
	if x.by.Cut != nil {
		if x.stride == 1 {
			return nil
		}
		return x.eachMapped(x.relay)
	}
	sizes, total, err := x.measureAll()
	if err != nil {
		return err
	}
	maps := 0
	for _, p := range x.parents {
		maps += p.Partitions
	}
	if x.stride > 1 && slices.Max(sizes) > x.Sizing.MaxPartition {
		if err := x.eachMapped(x.relay); err != nil {
			return err
		}
		if sizes, total, err = x.measureAll(); err != nil {
			return err
		}
		maps = ceilDiv(x.mapped[0].stage.Partitions, x.stride)
	}
	n, grain := x.Sizing.partitions(total, maps), x.mapped[0].grain
	if like := x.like; like != nil && grain == 1 && n < 2*len(like.Cut) && total >= int64(len(like.Cut))*x.Sizing.MinPartition {
		x.by.Cut = like.Cut
		return nil
	}
	for _, end := range cut(sizes, n) {
		x.by.Cut = append(x.by.Cut, min(x.by.Buckets, end*grain))
	}
	return nil
}

// task is one partition of an exchange.
type task struct {
	partition int          // of the parents that stay in place
	reads     [][]dag.Read // by parent; nil for those
}

// buckets returns the range of a partition.
func (x *exchange) buckets(partition int) (lo, hi int) {
	if partition > 0 {
		lo = x.by.Cut[partition-1]
	}
	return lo, x.by.Cut[partition]
}

func (x *exchange) tasks() []task {
	tasks := make([]task, len(x.by.Cut))
	for i := range tasks {
		tasks[i] = task{i, make([][]dag.Read, len(x.mapped))}
		for side, m := range x.mapped {
			if m != nil {
				tasks[i].reads[side] = m.reads(x.buckets(i))
			}
		}
	}
	return tasks
}

// bytes is a parent's size: as measured, if it has been.
func (x *exchange) bytes(side int) int64 {
	if m := x.mapped[side]; m != nil && m.outputs != nil {
		return m.bytes()
	}
	return x.parents[side].Bytes
}

// layout makes the tasks into partitions, each with data for its operator.
func (x *exchange) layout(tasks []task, data func(task) []byte) *plan.Layout {
	l := &plan.Layout{Partitions: len(tasks), Elastic: x.elastic}
	if by := x.by; by.Scheme != plan.RoundRobin {
		l.Partitioner = &by
	}
	// Kept lineage holds Split, so it must not refer to the Run or the sizes.
	inPlace := make([]func(int, *plan.Draft) plan.Split, len(x.parents))
	for side, m := range x.mapped {
		if l.Bytes += x.bytes(side); m != nil {
			l.Stages = append(l.Stages, m.stage)
		} else {
			l.Elastic = l.Elastic && x.parents[side].Elastic
			l.Parents, inPlace[side] = append(l.Parents, x.parents[side]), x.parents[side].Split
		}
	}
	datas := make([][]byte, len(tasks))
	for i, t := range tasks {
		if data != nil {
			datas[i] = data(t)
		}
		for _, read := range slices.Concat(t.reads...) {
			l.Identity = fmt.Append(l.Identity, i, read.Maps, read.Buckets, datas[i])
		}
	}
	l.Split = func(i int, d *plan.Draft) plan.Split {
		s := plan.Split{Partition: i, Data: datas[i], Parents: make([]plan.Split, len(inPlace))}
		for side, split := range inPlace {
			if split != nil {
				s.Parents[side].Parents = []plan.Split{split(tasks[i].partition, d)}
			} else {
				s.Parents[side].Reads = d.Read(tasks[i].reads[side]...)
			}
		}
		return s
	}
	return l
}
