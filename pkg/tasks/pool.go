package tasks

import (
	"cmp"
	"container/heap"
	"slices"
)

// Pool is a share of the application's cores, for the FAIR mode. Within a pool,
// jobs are served in the order they began.
type Pool struct {
	Name     string
	Weight   int // zero means 1
	MinShare int // the cores that it gets before any pool gets more than its own
}

type pool struct {
	Pool
	sets   int   // open ones
	cores  int   // occupied by its launched tasks
	served int64 // the ID of its latest task
	ready  setHeap
}

// pool finds or adds a pool. One that was not configured has a weight of 1.
func (s *Scheduler) pool(name string) *pool {
	if !s.fair {
		name = ""
	}
	if i := slices.IndexFunc(s.pools, func(p *pool) bool { return p.Name == name }); i >= 0 {
		return s.pools[i]
	}
	p := &pool{Pool: Pool{Name: name}}
	if i := slices.IndexFunc(s.config.Pools, func(p Pool) bool { return p.Name == name }); i >= 0 {
		p.Pool = s.config.Pools[i]
	}
	p.Weight = max(p.Weight, 1)
	s.pools = append(s.pools, p)
	return p
}

// next returns the set that has the best claim to a core, or nil.
func (s *Scheduler) next() *set {
	var best *pool
	for _, p := range s.pools {
		if len(p.ready) > 0 && (best == nil || comparePools(p, best) < 0) {
			best = p
		}
	}
	if best == nil {
		return nil
	}
	return best.ready[0]
}

// comparePools puts first the pools below their minimum share, by the fraction
// of it that they have, and then the others by cores for each unit of weight.
func comparePools(a, b *pool) int {
	aShort, bShort := a.cores < a.MinShare, b.cores < b.MinShare
	order := cmp.Compare(a.cores*b.Weight, b.cores*a.Weight)
	switch {
	case aShort && bShort:
		order = cmp.Compare(a.cores*b.MinShare, b.cores*a.MinShare)
	case aShort:
		return -1
	case bShort:
		return 1
	}
	// Ties go to the pool that has waited longest, so that none starves when
	// there are more pools than cores.
	return cmp.Or(order, cmp.Compare(a.served, b.served))
}

// place keeps a set in its pool's heap exactly while it has a task to launch.
func (t *set) place() {
	launched := t.launched
	for _, rival := range t.rivals {
		launched += rival.launched
	}
	ready := len(t.queue) > 0 && (t.MaxTasks == 0 || launched < t.MaxTasks)
	switch {
	case ready && t.index < 0:
		heap.Push(&t.pool.ready, t)
	case !ready && t.index >= 0:
		heap.Remove(&t.pool.ready, t.index)
	}
}

// setHeap orders sets by job and then by stage.
type setHeap []*set

func (h setHeap) Len() int { return len(h) }

func (h setHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].Job, h[j].Job), cmp.Compare(h[i].Stage, h[j].Stage)) < 0
}

func (h setHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *setHeap) Push(x any) {
	t := x.(*set)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *setHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	t.index = -1
	*h = slices.Delete(*h, last, last+1)
	return t
}
