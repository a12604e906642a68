package registry

import (
	"context"
	"slices"
	"time"

	"github.com/mayfly/mayfly/pkg/stack"
)

const allocationID = "cores"

// Allocation says who holds which cores. It is one item, so two schedulers
// cannot grant the same ones.
type Allocation struct {
	Claims []Claim `json:"claims"` // in the order of their arrival
}

// Claim is what one application wants and holds. An idle one has no Claim.
type Claim struct {
	App   string    `json:"app"`
	Lease time.Time `json:"lease"` // the claim lapses with its driver

	Cores     int   `json:"cores"`           // wanted in all, those of Grants included
	TaskCores int   `json:"taskCores"`       // the fewest that an executor may have
	Memory    int64 `json:"memory,omitzero"` // the least that each core may have; zero is the default size
	MaxCores  int   `json:"maxCores,omitzero"`
	// MaxInvocations limits function executors after throttles or crashes. Nil is no limit.
	MaxInvocations *int `json:"maxInvocations,omitzero"`
	Consolidate    bool `json:"consolidate,omitzero"`
	StandingOnly   bool `json:"standingOnly,omitzero"`
	// The application can use standing workers of these Platforms, but for those to Avoid.
	Platforms []string `json:"platforms,omitempty"`
	Avoid     []string `json:"avoid,omitempty"`

	Grants []Grant `json:"grants,omitempty"`
}

// Grant is the right to run executors of one shape, on a function or on a
// standing worker.
type Grant struct {
	Function string `json:"function,omitzero"`
	Worker   string `json:"worker,omitzero"`
	Cores    int    `json:"cores"`
	Memory   int64  `json:"memory"` // for all of one executor's cores
	Count    int    `json:"count"`  // always 1 on a standing worker
	// Executor is set by the driver to make a standing worker start it.
	Executor string `json:"executor,omitzero"`
	// Allowance is the part of Memory that the executor's tasks plan to use.
	Allowance int64 `json:"allowance,omitzero"`
}

// Accepts reports whether the application can run on a standing worker.
func (c *Claim) Accepts(w *Worker) bool {
	return slices.Contains(c.Platforms, w.Platform) && !slices.Contains(c.Avoid, w.ID)
}

// Held returns the cores of the claim's grants.
func (c *Claim) Held() int {
	cores := 0
	for _, g := range c.Grants {
		cores += g.Cores * g.Count
	}
	return cores
}

// Add records a grant: with others of its shape on the same function, or as
// part of an executor on the same worker that has not started.
func (c *Claim) Add(g Grant) {
	for i, h := range c.Grants {
		if g.Function != "" && g.Function == h.Function && g.Cores == h.Cores {
			c.Grants[i].Count += g.Count
			return
		}
		if g.Worker != "" && g.Worker == h.Worker && g.Executor == "" && h.Executor == "" {
			c.Grants[i].Cores += g.Cores
			c.Grants[i].Memory += g.Memory
			return
		}
	}
	c.Grants = append(c.Grants, g)
}

// Claim returns an application's claim, or nil.
func (a *Allocation) Claim(app string) *Claim {
	for i := range a.Claims {
		if a.Claims[i].App == app {
			return &a.Claims[i]
		}
	}
	return nil
}

// Release returns all of an application's cores.
func (a *Allocation) Release(app string) {
	a.Claims = slices.DeleteFunc(a.Claims, func(c Claim) bool { return c.App == app })
}

// Expire returns the cores of claims that have lapsed.
func (a *Allocation) Expire(now time.Time) {
	a.Claims = slices.DeleteFunc(a.Claims, func(c Claim) bool { return !now.Before(c.Lease) })
}

func (Allocation) expires() time.Time { return time.Time{} }

// Allocation reads the claims that stand, and the time.
func (r *Registry) Allocation(ctx context.Context) (Allocation, time.Time, error) {
	a, now, err := r.get[Allocation](ctx, stack.AllocationRows, allocationID)
	a.Expire(now)
	return a, now, err
}

// UpdateAllocation drops lapsed claims and applies an idempotent change,
// atomically, and returns the result.
func (r *Registry) UpdateAllocation(ctx context.Context, change func(a *Allocation, now time.Time)) (Allocation, error) {
	return r.update(ctx, stack.AllocationRows, allocationID, func(a *Allocation, now time.Time) error {
		a.Expire(now)
		change(a, now)
		return nil
	})
}
