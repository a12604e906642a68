package ops

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/wait"
)

// Tasks cannot talk to each other, so a rate limit is held by capping the tasks
// that run at once, and giving each an equal share.

const (
	// slack is how much lost time a pacer makes up for, since timers fire late.
	slack = 20 * time.Millisecond
	// assumedSeconds is how long calls may take and still reach the rate, unless
	// the user sets the cap. More tasks than that needs would be paid to sleep.
	assumedSeconds = 2
)

// pacer spaces the starts of one task's calls. A nil pacer never waits.
type pacer struct {
	interval time.Duration
	phase    time.Duration // before the first call

	mu   sync.Mutex
	next time.Time // zero before the first call
}

func (p *pacer) wait(ctx context.Context) error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	now := time.Now()
	if p.next.IsZero() {
		p.next = now.Add(p.phase)
	}
	delay := max(p.next.Sub(now), -slack)
	p.next = now.Add(delay + p.interval)
	p.mu.Unlock()
	return wait.For(ctx, delay)
}

// owed is how long the task's share stays in use: until then, the task that
// takes its place would start too soon.
func (p *pacer) owed() time.Duration {
	if p == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(0, time.Until(p.next.Add(-p.phase)))
}

// limit applies Limits to the stages of a node, and returns a function that
// makes the pacer of a partition.
func limit(n *plan.Node, limits plan.Limits) func(p *Partition) *pacer {
	n.Impure, n.MaxTasks, n.Cores = true, limits.MaxTasks, limits.Cores
	if limits.Rate == 0 {
		return func(*Partition) *pacer { return nil }
	}
	settle := n.Settle
	n.Settle = func(d plan.Driver, parents []*plan.Layout) (l *plan.Layout, err error) {
		if l = plan.Narrow(parents[0]); settle != nil {
			if l, err = settle(d, parents); err != nil {
				return nil, err
			}
		}
		n.MaxTasks = sharers(limits, d.Cores(), max(1, l.Partitions))
		l.Fact = numberData(int64(n.MaxTasks))
		return l, nil
	}
	return func(p *Partition) *pacer {
		tasks := dataNumber(&plan.Split{Data: p.Task.Facts[n.ID]})
		gap := time.Duration(float64(time.Second) / limits.Rate)
		return &pacer{interval: time.Duration(tasks) * gap, phase: time.Duration(int64(p.Index)%tasks) * gap}
	}
}

// sharers is how many tasks share a rate. It is raised until the last wave of
// tasks is nearly full, since the shares of those missing from it go unused.
func sharers(limits plan.Limits, cores, partitions int) int {
	most := min(cores, partitions, cmp.Or(limits.MaxTasks, cores))
	enough := int(math.Ceil(limits.Rate * assumedSeconds / float64(max(1, limits.Concurrency))))
	for tasks := min(most, cmp.Or(limits.MaxTasks, enough)); ; tasks++ {
		if missing := (tasks - partitions%tasks) % tasks; tasks == most || missing*20 <= partitions {
			return tasks
		}
	}
}
