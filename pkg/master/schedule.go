// Package master shares a stack's cores among applications, as Spark's
// standalone master does. It is a pure function, which any driver applies to
// the registry's allocation by a conditional write.
package master

import (
	"cmp"
	"math"
	"slices"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
)

// Capacity is all that there is to share.
type Capacity struct {
	Stack   *stack.Description
	Workers []registry.Worker // the standing workers that are alive
}

// Schedule appends to the grants of claims that want more, and takes none away.
//
// Applications are served in order, and from standing workers before functions.
// But first each one that holds nothing gets a single executor, so that an
// application which wants everything cannot lock the others out.
func Schedule(a *registry.Allocation, c Capacity) {
	p := newPool(a, c)
	var waiting []*registry.Claim
	for i := range a.Claims {
		if claim := &a.Claims[i]; c.Wanted(claim) > 0 {
			waiting = append(waiting, claim)
		}
	}
	if len(waiting) > 1 {
		for _, claim := range waiting {
			if len(claim.Grants) == 0 {
				p.serve(claim, claim.TaskCores)
			}
		}
	}
	if slices.ContainsFunc(waiting, throttledOut) {
		// The account has less than the budget. An invocation that comes free must
		// stay free until that claim's driver next tries, or it never gets one.
		p.budget = 0
	}
	for _, claim := range waiting {
		p.serve(claim, c.Wanted(claim))
	}
}

// throttledOut reports whether a claim has no executor, and may invoke none.
func throttledOut(claim *registry.Claim) bool {
	return len(claim.Grants) == 0 && claim.MaxInvocations != nil && *claim.MaxInvocations == 0
}

// Cap returns the most cores that a claim may hold.
func (c Capacity) Cap(claim *registry.Claim) int {
	return cmp.Or(claim.MaxCores, c.Stack.AppCores, math.MaxInt)
}

// Cores returns the most cores that a claim could hold if it were the only one.
func (c Capacity) Cores(claim *registry.Claim) int {
	alone := registry.Allocation{Claims: []registry.Claim{*claim}}
	alone.Claims[0].Cores, alone.Claims[0].Grants = math.MaxInt32, nil
	Schedule(&alone, c)
	return alone.Claims[0].Held()
}

// Wanted returns how many more cores a claim should get, in whole tasks.
func (c Capacity) Wanted(claim *registry.Claim) int {
	held := claim.Held()
	cores := claim.Cores - held
	if claim.Cores > 0 && !satisfies(claim) {
		// However many cores it holds, none of them can run its largest task.
		cores = max(cores, claim.TaskCores)
	}
	cores = max(0, min(cores, c.Cap(claim)-held))
	return cores - cores%claim.TaskCores
}

// satisfies reports whether some grant of a claim has the cores and memory that
// the claim now asks of an executor.
func satisfies(claim *registry.Claim) bool {
	return slices.ContainsFunc(claim.Grants, func(g registry.Grant) bool {
		return g.Cores >= claim.TaskCores && g.Memory/int64(g.Cores) >= claim.Memory
	})
}

// MaxMemory returns the most memory per core that any executor could have for
// a claim's tasks, or zero if none has enough cores.
func (c Capacity) MaxMemory(claim *registry.Claim) int64 {
	var most int64
	for _, f := range c.Stack.Functions {
		if !claim.StandingOnly && f.Cores >= claim.TaskCores && f.Cores <= c.Stack.Cores {
			most = max(most, f.Memory())
		}
	}
	for _, w := range c.Workers {
		if claim.Accepts(&w) && w.Cores >= claim.TaskCores {
			most = max(most, w.Memory)
		}
	}
	return most / int64(claim.TaskCores)
}

// pool is the capacity that no grant holds.
type pool struct {
	functions []stack.Function
	budget    int
	hosts     []*host
}

// host is what is free on a standing worker.
type host struct {
	worker *registry.Worker
	cores  int
	memory int64
	share  int64 // of the whole memory, for each core
}

func newPool(a *registry.Allocation, c Capacity) *pool {
	p := &pool{functions: c.Stack.Functions, budget: c.Stack.Cores}
	hosts := map[string]*host{}
	for _, w := range c.Workers {
		h := &host{&w, w.Cores, w.Memory, w.Memory / int64(max(w.Cores, 1))}
		hosts[w.ID] = h
		p.hosts = append(p.hosts, h)
	}
	for _, claim := range a.Claims {
		for _, g := range claim.Grants {
			if h := hosts[g.Worker]; h != nil {
				h.cores -= g.Cores
				h.memory -= g.Memory
			}
			if g.Function != "" {
				p.budget -= g.Count * p.price(g)
			}
		}
	}
	return p
}

// price is what an invocation takes from the budget: all its function's cores,
// even if the executor leaves some idle to have more memory for the others.
func (p *pool) price(g registry.Grant) int {
	for _, f := range p.functions {
		if f.Name == g.Function {
			return f.Cores
		}
	}
	return g.Cores // a later deployment has removed the function
}

func (p *pool) serve(claim *registry.Claim, cores int) {
	cores -= p.onWorkers(claim, cores)
	if !claim.StandingOnly {
		p.onFunctions(claim, cores)
	}
}

// onWorkers grants at most one executor on each standing worker, and returns
// their cores. Spread-out deals a task's cores to each worker in turn;
// consolidate fills one before the next. The freest worker goes first.
func (p *pool) onWorkers(claim *registry.Claim, cores int) int {
	slices.SortStableFunc(p.hosts, func(a, b *host) int { return b.cores - a.cores })
	step := claim.TaskCores
	dealt := make([]registry.Grant, len(p.hosts))
	total := 0
	for before := -1; total > before; {
		before = total
		for i, h := range p.hosts {
			memory := max(claim.Memory, h.share) * int64(step)
			for claim.Accepts(h.worker) && total+step <= cores && h.cores >= step && h.memory >= memory {
				h.cores -= step
				h.memory -= memory
				dealt[i].Cores += step
				dealt[i].Memory += memory
				total += step
				if !claim.Consolidate {
					break
				}
			}
		}
	}
	for i, g := range dealt {
		if g.Cores > 0 {
			g.Worker, g.Count = p.hosts[i].worker.ID, 1
			claim.Add(g)
		}
	}
	return total
}

func (p *pool) onFunctions(claim *registry.Claim, cores int) {
	room := math.MaxInt
	if claim.MaxInvocations != nil {
		room = *claim.MaxInvocations
		for _, g := range claim.Grants {
			if g.Function != "" {
				room -= g.Count
			}
		}
	}
	for cores > 0 && room > 0 {
		f, ok := p.choose(claim, cores)
		if !ok {
			return
		}
		slots := min(slots(f, claim), cores)
		count := min(cores/slots, p.budget/f.Cores, room)
		claim.Add(registry.Grant{Function: f.Name, Cores: slots, Memory: f.Memory(), Count: count})
		cores -= count * slots
		room -= count
		p.budget -= count * f.Cores
	}
}

// choose picks the function for a claim's next executor. Spread-out takes the
// default size, or else the smallest that will do. Consolidate takes the
// largest that the remaining cores fill, if there is one.
func (p *pool) choose(claim *registry.Claim, cores int) (stack.Function, bool) {
	var fits, filled []stack.Function
	for _, f := range p.functions {
		if n := slots(f, claim); n > 0 && f.Cores <= p.budget {
			fits = append(fits, f)
			if n <= cores {
				filled = append(filled, f)
			}
		}
	}
	switch {
	case len(fits) == 0:
		return stack.Function{}, false
	case claim.Consolidate && len(filled) > 0:
		return slices.MaxFunc(filled, func(a, b stack.Function) int { return slots(a, claim) - slots(b, claim) }), true
	case fits[0] == p.functions[0]:
		return fits[0], true
	default:
		return slices.MinFunc(fits, func(a, b stack.Function) int { return a.MemoryMB - b.MemoryMB }), true
	}
}

// slots returns the cores of a function that a claim's tasks can use.
func slots(f stack.Function, claim *registry.Claim) int {
	n := f.Cores
	if claim.Memory > 0 {
		n = int(min(int64(n), f.Memory()/claim.Memory))
	}
	return n - n%claim.TaskCores
}
