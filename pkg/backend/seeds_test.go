package backend_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/internal/simulate"
	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/wait"
)

// TestRandomFaults runs random graphs of stages, several jobs at once, under
// random faults. Each job gives the exact records and counters, or says which
// limit the faults took it past.
func TestRandomFaults(t *testing.T) {
	var jobs, refused atomic.Int64
	simulate.EachSeed(t, 300, func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		stack := simulate.Config{
			Seed: seed, Executors: 1 + r.IntN(6), Cores: 1 + r.IntN(3), Faults: simulate.RandomFaults(r),
			Life: time.Duration(r.IntN(2)) * time.Minute,
		}
		config := backend.Config{Mode: []string{"FIFO", "FAIR"}[r.IntN(2)], Speculation: r.IntN(3) > 0}
		inWorld(t, stack, config, func(w *world) {
			g := newGraph(w, r)
			var group sync.WaitGroup
			for i := range 1 + r.IntN(3) {
				result, delay, way := g.result(fmt.Sprint("result", i)), time.Duration(r.IntN(8000))*time.Millisecond, r.IntN(5)
				group.Go(func() {
					time.Sleep(delay)
					err := g.run(result, way, delay)
					if jobs.Add(1); err == nil {
						return
					}
					// A freeze may outlast an executor, which cannot tell that from a task that is too long.
					frozenOut := stack.Life > 0 && stack.Faults.Freeze > 0 && strings.Contains(err.Error(), "cannot finish in the time")
					if refused.Add(1); !g.excuses(err) && !frozenOut {
						t.Errorf("%+v: %v", stack, err)
					}
					t.Log(err)
				})
			}
			group.Wait()
		})
	})
	t.Logf("%d of %d jobs ended in a clear error", refused.Load(), jobs.Load())
	if jobs.Load() >= 200 && refused.Load() > jobs.Load()/10 {
		t.Error("that is more than the faults account for")
	}
}

// graph is a chain of stages, from any of which a job may branch off.
type graph struct {
	*world
	rand    *rand.Rand
	chain   []op
	stages  []*dag.Stage
	records int
	random  bool // some stage is not deterministic
}

func newGraph(w *world, r *rand.Rand) *graph {
	g := &graph{world: w, rand: r}
	for i := range 1 + r.IntN(4) {
		o := g.op(fmt.Sprint("stage", i), i-1)
		if o.kind = dag.Cached; r.IntN(3) > 0 {
			o.kind, o.buckets = dag.ShuffleMap, 1+r.IntN(8)
		}
		if i == 0 {
			o.partitions, o.rows = 1+r.IntN(12), 1+r.IntN(20)
			g.records = o.partitions * o.rows
		}
		g.chain, g.stages = append(g.chain, o), append(g.stages, w.stage(o))
	}
	return g
}

func (g *graph) op(name string, parent int) op {
	r := g.rand
	o := op{name: name, random: r.IntN(3) == 0, inline: r.IntN(4) == 0, takes: time.Duration(r.IntN(3)) * time.Millisecond << r.IntN(11)}
	g.random = g.random || o.random
	if r.IntN(6) == 0 {
		o.blob = slices.Repeat([]byte(name), 8<<10)
	}
	if slow := r.IntN(12); slow < 4 {
		o.before = func(ctx context.Context, e *executor.Execution, _ *executor.Resources) error {
			if e.Task.Partition != slow || e.Task.Attempt > 0 {
				return nil
			}
			return wait.For(ctx, 8*time.Second)
		}
	}
	if parent >= 0 {
		o.parent, o.partitions = g.stages[parent], g.chain[parent].buckets
		if o.parent.Kind == dag.Cached {
			o.partitions = o.parent.Partitions
		}
	}
	return o
}

func (g *graph) result(name string) *dag.Stage {
	o := g.op(name, len(g.stages)-1-g.rand.IntN(min(2, len(g.stages))))
	o.kind = dag.Result
	return g.stage(o)
}

// run computes a result in one of several ways, and checks what it gets.
func (g *graph) run(result *dag.Stage, way int, patience time.Duration) (err error) {
	run := must(g.app.Begin(result.Name, result.Name))
	defer func() { run.End(nil, err) }()
	ctx := g.Context()
	switch way {
	case 0: // after an attempt that is given up
		short, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if _, err = run.Compute(short, backend.Request{Stage: result}); errors.Is(err, context.DeadlineExceeded) {
			err = nil
		}
	case 1: // stage by stage, like the planner
		_, err = run.Compute(ctx, backend.Request{Stage: result.Parents[0], Advisory: true})
	case 2: // a part first, like Take
		_, err = run.Compute(ctx, backend.Request{Stage: result, Partitions: []int{0}})
	}
	if err != nil {
		return err
	}
	records, err := collect(ctx, run, g.cluster.Services.Store, result)
	if err == nil {
		g.check(result, records, counters(run), g.records)
	}
	return err
}

func (g *graph) excuses(err error) bool {
	return strings.Contains(err.Error(), " times, the last time with") ||
		strings.Contains(err.Error(), "missing or corrupt 4 times") ||
		g.random && strings.Contains(err.Error(), "cannot be reconciled")
}
