package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/master"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/wait"
)

const (
	// scheduleInterval is how soon a waiting application notices that another
	// has gone, or that a worker has come.
	scheduleInterval = 500 * time.Millisecond
	// schedulePause gathers the ends of many executors into one write.
	schedulePause = 20 * time.Millisecond
	// claimInterval is how often a claim's lease is extended.
	claimInterval = registry.LeaseTime / 5
)

func (c *Cluster) scheduleLoop() {
	var stored time.Time
	for {
		select {
		case <-c.wake:
		case <-time.After(scheduleInterval):
		case <-c.life.Done():
			return
		}
		if !c.needsSchedule(time.Since(stored)) {
			continue
		}
		if err := c.schedule(); err != nil {
			c.mu.Lock()
			c.stale = true
			c.starve("the registry does not answer: " + err.Error())
			c.mu.Unlock()
			continue
		}
		stored = time.Now()
		_ = wait.For(c.life, schedulePause) // the loop notices
	}
}

// needsSchedule keeps an application whose executors suffice off the registry.
func (c *Cluster) needsSchedule(age time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.brake.relax(time.Now(), c.running)
	maps.DeleteFunc(c.avoid, func(_ string, until time.Time) bool { return time.Now().After(until) })
	capacity := master.Capacity{Stack: &c.Stack.Description}
	claim := c.claim()
	return c.ended == nil && (c.stale || c.waiting || capacity.Wanted(&claim) > 0 || len(c.running) > 0 && age >= claimInterval)
}

// schedule states the application's claim, runs the master over every claim,
// and starts the executors that this application is granted.
func (c *Cluster) schedule() error {
	ctx, cancel := context.WithTimeout(c.life, requestTimeout)
	defer cancel()
	workers, err := alive(c.Stack.Registry.StandingWorkers(ctx))
	if err != nil {
		return err
	}
	for _, platform := range c.newPlatforms(workers) {
		c.loops.Go(func() { c.publish(c.life, platform) })
	}
	capacity := master.Capacity{Stack: &c.Stack.Description, Workers: workers}

	c.mu.Lock()
	c.stale = false
	claim := c.claim()
	larger := c.escalate(&claim, capacity)
	c.mu.Unlock()

	var granted registry.Claim
	allocation, err := c.Stack.Registry.UpdateAllocation(ctx, func(a *registry.Allocation, now time.Time) {
		c.restate(a, claim, now)
		master.Schedule(a, capacity)
		if stored := a.Claim(c.app); stored != nil {
			c.accept(stored, larger)
			granted = *stored
		}
	})
	if err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for i, g := range granted.Grants {
		if i < len(claim.Grants) {
			g.Count -= claim.Grants[i].Count
		}
		for range g.Count {
			c.launch(g, larger, workers)
		}
	}
	c.waiting = granted.App != "" && capacity.Wanted(&granted) > 0
	switch {
	case c.waiting:
		c.starve(c.cause(&granted, &allocation, capacity))
	case claim.Cores > 0 && len(c.running) == 0:
		c.starve(fmt.Sprintf("a task needs %d cores, and the application is capped at %d", claim.TaskCores, capacity.Cap(&claim)))
	default:
		c.starved = ""
	}
	return nil
}

// baseClaim is the application's claim when it wants nothing. The caller holds mu.
func (c *Cluster) baseClaim() registry.Claim {
	return registry.Claim{
		App: c.app, TaskCores: 1, Memory: c.config.Memory,
		MaxCores: c.config.MaxCores, Consolidate: c.config.Consolidate, StandingOnly: c.config.StandingOnly,
		Platforms: slices.Sorted(maps.Keys(c.published)), Avoid: slices.Sorted(maps.Keys(c.avoid)),
	}
}

// claim says what the application wants and runs now. The caller holds mu.
func (c *Cluster) claim() registry.Claim {
	claim := c.baseClaim()
	claim.Cores, claim.TaskCores = c.demand.Cores, max(c.demand.TaskCores, 1)
	claim.MaxInvocations = c.brake.limit
	for _, g := range c.running {
		claim.Add(g.claimed())
	}
	if c.demand.Memory > 0 && !c.refused {
		// A task with a small allowance still had all its function's memory to exhaust.
		claim.Memory = max(c.demand.Memory, c.Stack.defaultMemory()) + 1
	}
	return claim
}

// escalate reports whether new executors are to be larger than usual. It asks
// for twice the memory that ran out, where there is that much, since a task has
// few attempts. The caller holds mu.
func (c *Cluster) escalate(claim *registry.Claim, capacity master.Capacity) bool {
	if c.demand.Memory == 0 || c.refused {
		return false
	}
	most := capacity.MaxMemory(claim)
	if most < claim.Memory {
		claim.Memory, c.refused = c.config.Memory, true
		c.emit(backend.ClusterEvent{Kind: backend.NoLargerExecutor})
		return false
	}
	claim.Memory = min(2*(claim.Memory-1), most)
	return true
}

// restate replaces the application's claim, keeping its place in the line. Only
// its running executors remain as grants: the rest are scheduled afresh, which
// is what makes a write that was lost, or made twice, harmless.
func (c *Cluster) restate(a *registry.Allocation, claim registry.Claim, now time.Time) {
	claim.Grants, claim.Lease = slices.Clone(claim.Grants), now.Add(registry.LeaseTime)
	switch stored := a.Claim(c.app); {
	case claim.Cores == 0 && len(claim.Grants) == 0:
		a.Release(c.app)
	case stored == nil:
		a.Claims = append(a.Claims, claim)
	default:
		if claim.Lease.Sub(stored.Lease) < claimInterval-time.Second {
			claim.Lease = stored.Lease // so that waiting costs no writes
		}
		*stored = claim
	}
}

// accept names the executors of new grants on standing workers, which is what
// makes those workers start them.
func (c *Cluster) accept(claim *registry.Claim, larger bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, g := range claim.Grants {
		if g.Worker != "" && g.Executor == "" {
			claim.Grants[i].Executor, claim.Grants[i].Allowance = c.newExecutorID(), c.allowance(g, larger)
		}
	}
}

func (c *Cluster) newExecutorID() string {
	c.named++
	return strconv.Itoa(c.named)
}

func (c *Cluster) allowance(g registry.Grant, larger bool) int64 {
	if c.config.Memory == 0 || larger {
		return g.Memory
	}
	return c.config.Memory * int64(g.Cores)
}

// starve reports a new reason for a shortage. The caller holds mu.
func (c *Cluster) starve(reason string) {
	if reason != c.starved && c.demand.Cores > 0 && c.life.Err() == nil {
		c.starved = reason
		c.emit(backend.ClusterEvent{Kind: backend.Starved, Reason: reason})
	}
}

// cause says why a claim has less than it wants. The caller holds mu.
func (c *Cluster) cause(claim *registry.Claim, a *registry.Allocation, capacity master.Capacity) string {
	others := 0
	for _, other := range a.Claims {
		if other.App != c.app {
			others += other.Held()
		}
	}
	switch most := capacity.MaxMemory(claim); {
	case most == 0 && c.standingTrouble != "":
		return "only standing workers could run its tasks, and " + c.standingTrouble
	case most == 0 && claim.StandingOnly:
		return fmt.Sprintf("it runs only on standing workers, and none with %d cores is alive: start one with `mayfly worker`", claim.TaskCores)
	case most == 0:
		return fmt.Sprintf("a task needs %d cores, and no function within the stack's budget of %d has that many, nor any standing worker",
			claim.TaskCores, c.Stack.Cores)
	case most < claim.Memory:
		return fmt.Sprintf("its tasks need %d MiB for each of %d cores, and no executor has that much", claim.Memory>>20, claim.TaskCores)
	case c.brake.limit != nil:
		return c.brake.reason
	case others > 0:
		return "other applications hold the stack's cores: see `mayfly apps`"
	default:
		return "it holds all the cores that the stack has for it"
	}
}
