package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
	"github.com/mayfly/mayfly/pkg/worker"
)

// heartbeatCheck is how often the driver looks for the end of an executor to
// which it has no connection.
const heartbeatCheck = 500 * time.Millisecond

// avoidTime is how long an application does without a standing worker that failed.
const avoidTime = 2 * time.Minute

// grantee is an executor that holds a grant.
type grantee struct {
	registry.Grant // with a Count of 1, and always an Executor and an Allowance
	binary         *binary
	started        time.Time
}

// launch starts an executor under a grant. The caller holds mu.
func (c *Cluster) launch(grant registry.Grant, larger bool, workers []registry.Worker) {
	g := &grantee{Grant: grant, binary: c.binary, started: time.Now()}
	g.Count = 1
	if g.Function != "" {
		g.Executor, g.Allowance = c.newExecutorID(), c.allowance(grant, larger)
	} else {
		i := slices.IndexFunc(workers, func(w registry.Worker) bool { return w.ID == g.Worker })
		g.binary = c.published[workers[i].Platform]
	}
	c.running = append(c.running, g)
	c.emit(g.event(backend.ExecutorAdded))
	c.watchers.Go(func() {
		exit, throttle := c.run(g)
		if exit.Cause == registry.NoBinary {
			if err := g.binary.upload(c.watch, c.Stack.Store, g.started); err != nil {
				exit.Message = err.Error()
			}
		}
		c.remove(g, exit, throttle)
	})
}

// claimed is the executor's share of a Claim. Those on functions are counted
// there, not named, to keep the allocation small.
func (g *grantee) claimed() registry.Grant {
	grant := g.Grant
	if grant.Function != "" {
		grant.Executor, grant.Allowance = "", 0
	}
	return grant
}

func (g *grantee) event(kind backend.ClusterEventKind) backend.ClusterEvent {
	e := backend.ClusterEvent{Kind: kind, Executor: g.Executor, Cores: g.Cores, Memory: g.Allowance}
	if g.Function != "" {
		e.Billed = g.Memory
	}
	return e
}

// run returns when an executor has ended. The only error is a throttle.
func (c *Cluster) run(g *grantee) (registry.Exit, error) {
	if g.Function == "" {
		return c.await(g, "its standing worker did not start it"), nil
	}
	exit, err := c.Stack.Invoker.Invoke(c.watch, g.Function, &worker.Request{
		App: c.app, Executor: g.Executor, Program: c.program(g.binary), Cores: g.Cores, Memory: g.Memory, Allowance: g.Allowance,
	})
	switch {
	case err == nil, errors.Is(err, worker.ErrThrottled):
		return exit, err
	case errors.Is(err, worker.ErrRefused):
		return registry.Exit{Cause: registry.NotStarted, Message: err.Error()}, nil
	default:
		return c.await(g, err.Error()), nil
	}
}

// await follows an executor by its worker's heartbeat. absence explains a
// worker that never appears.
func (c *Cluster) await(g *grantee, absence string) registry.Exit {
	for since := time.Now(); wait.For(c.watch, heartbeatCheck) == nil; {
		ctx, cancel := context.WithTimeout(c.watch, requestTimeout)
		w, now, err := c.Stack.Registry.Worker(ctx, registry.ExecutorID(c.app, g.Executor))
		cancel()
		switch {
		case err != nil: // If this lasts, the lease is lost.
		case w.Exit != nil:
			return *w.Exit
		case w.ID == "" && time.Since(since) > registry.WorkerTimeout:
			return registry.Exit{Cause: registry.NotStarted, Message: absence}
		case w.ID != "" && !w.Alive(now):
			return registry.Exit{Cause: registry.Crashed, Abrupt: true,
				Message: fmt.Sprintf("its worker on %s sent no heartbeat for %v", w.Host, registry.WorkerTimeout)}
		}
	}
	return registry.Exit{Cause: registry.Stopped}
}

// remove gives back the cores of an executor that has ended, and learns from how.
func (c *Cluster) remove(g *grantee, exit registry.Exit, throttle error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = slices.DeleteFunc(c.running, func(other *grantee) bool { return other == g })
	invocations := 0
	for _, other := range c.running {
		if other.Function != "" {
			invocations++
		}
	}
	e := g.event(backend.ExecutorRemoved)
	if throttle == nil {
		e.Failure, c.ran = failure(g.Executor, exit), true
	}
	trouble := strings.TrimSpace(exit.Message + "\n" + exit.Output)
	switch now := time.Now(); {
	case throttle != nil:
		e.Billed = 0
		c.brake.throttled(now, invocations, throttle.Error())
	case g.Worker != "" && (exit.Cause == registry.NotStarted || exit.Abrupt):
		c.avoid[g.Worker] = now.Add(avoidTime)
		c.standingTrouble = g.Worker + " failed: " + trouble
	case exit.Cause == registry.NotStarted:
		c.brake.strike(now, g.started, startStrikes, invocations, trouble)
	case exit.Abrupt || exit.Cause == registry.NoBinary || exit.Cause == registry.Stopped:
		c.brake.strike(now, g.started, deathStrikes, invocations, trouble)
	default:
		c.brake.strikes = 0
	}
	c.emit(e)
	if c.brake.exhausted() && len(c.running) == 0 {
		c.end(errors.New("executors keep failing before they run a task: " + c.brake.trouble))
	}
	c.changed()
}

func failure(executor string, exit registry.Exit) *wire.Failure {
	f := &wire.Failure{Kind: wire.Lost, Message: "executor " + executor + " ended: " + exit.Message, Stack: exit.Output}
	switch exit.Cause {
	case registry.Left:
		return nil
	case registry.OutOfMemory:
		f.Kind = wire.OutOfMemory
	case registry.OutOfTime:
		f.Kind = wire.OutOfTime
	default:
	}
	return f
}
