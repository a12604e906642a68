package backend

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/tasks"
	"github.com/mayfly/mayfly/pkg/wire"
)

// stage is what the driver keeps of a stage besides the schedulers' state.
type stage struct {
	*dag.Stage
	event   *event.Stage // of its open attempt, or nil
	blobs   []*blob      // those in the store that its tasks need
	parcels []string     // the open attempt's oversized messages
}

func (b *Backend) loop() {
	defer close(b.stopped)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	events := b.services.Cluster.Events()
	b.listen()
	for {
		ticked := false
		select {
		case f := <-b.calls:
			b.advance()
			f()
		case e, ok := <-events:
			b.advance()
			if !ok {
				events = nil
				e = ClusterEvent{Kind: Killed, Reason: "its cluster has closed"}
			}
			b.onCluster(e)
		case <-ticker.C:
			b.advance()
			ticked = true
		case <-b.ctx.Done():
			return
		}
		b.apply()
		// What has piled up meanwhile shares one plan and one round of messages.
		for range len(b.calls) {
			(<-b.calls)()
			b.apply()
		}
		if ticked { // after the reports that are waiting, so that nothing seems late
			b.tasks.Tick()
			b.apply()
		}
		b.flush()
	}
}

// advance moves the schedulers' clock. That leaves out the time in which the
// driver was asleep or could not hear, when silence says nothing of executors.
func (b *Backend) advance() {
	now := time.Now()
	if !b.deaf.Load() {
		b.clock += min(now.Sub(b.now), 10*tick)
	}
	b.now = now
	b.tasks.Advance(b.clock)
}

// flush makes the decisions that wait for a pause in events, and acts on them.
func (b *Backend) flush() {
	if err := b.err(); err != nil {
		b.failJobs(err)
	}
	for again := true; again; {
		b.dag.Plan()
		b.apply()
		b.tasks.Offer()
		// A launch may find an input gone, and then needs another plan.
		again = b.apply()
	}
	b.send()
	b.order()
	b.sweep()
	b.checkDrains()
	cores, taskCores, memory := b.tasks.Demand()
	if d := (Demand{min(cores, b.services.Cores), taskCores, memory}); d != b.demand {
		b.demand = d
		b.services.Cluster.Request(d)
	}
}

// apply carries out the schedulers' decisions, and reports whether there were any.
func (b *Backend) apply() (some bool) {
	for {
		for _, a := range b.dag.Drain() {
			b.applyDAG(a)
			some = true
		}
		actions := b.tasks.Drain()
		if len(actions) == 0 {
			return some
		}
		some = true
		for _, a := range actions {
			b.applyTasks(a)
		}
	}
}

func (b *Backend) applyDAG(action dag.Action) {
	switch a := action.(type) {
	case dag.Open:
		b.open(a)
	case dag.Launch:
		for _, p := range a.Partitions {
			b.tasks.Add(a.Number, p.Partition, p.Preferred)
		}
	case dag.Withdraw:
		b.tasks.Withdraw(a.Number, a.Partition)
		// Its tasks end, for listeners, before its stage does.
		for _, ended := range b.tasks.Drain() {
			b.applyTasks(ended)
		}
	case dag.Close:
		b.tasks.Close(a.Number)
		s := b.stages[a.Number]
		b.emit(event.Event{Kind: event.StageEnded, Stage: s.event, Message: text(a.Err)})
		b.garbage = append(b.garbage, s.parcels...)
		s.event, s.parcels = nil, nil
	case dag.Deliver:
		b.jobs[a.Job].answer <- a
		delete(b.jobs, a.Job)
	case dag.Delete:
		b.garbage = append(b.garbage, a.Key)
	case dag.Release:
		if s := b.stages[a.Number]; s != nil {
			for _, blob := range s.blobs {
				b.release(blob)
			}
			delete(b.stages, a.Number)
		}
	}
}

func (b *Backend) open(a dag.Open) {
	s := b.stages[a.Number]
	if s == nil {
		s = &stage{}
		b.stages[a.Number] = s
	}
	s.Stage = a.Stage
	s.event = &event.Stage{
		ID: a.Number, Attempt: a.Attempt, Job: a.Job.Run, Name: s.Name, Operators: s.Operators,
		Parents: a.Parents, Partitions: s.Partitions, Tasks: a.Tasks, Batch: s.Batch,
	}
	j := b.jobs[a.Job.ID]
	b.tasks.Open(tasks.Set{
		Stage: a.Number, Job: a.Job.Run, Pool: j.pool, Cores: max(s.Cores, 1), MaxTasks: s.MaxTasks, Capped: s.Capped,
		MaxFailures: cmp.Or(s.MaxFailures, b.config.MaxFailures), Terms: s.Terms,
		Speculate: b.config.Speculation, SideEffects: s.SideEffects,
	})
	b.emit(event.Event{Kind: event.StageSubmitted, Stage: s.event})
	if s.Cores > b.services.Cores {
		b.dag.Cancel(a.Job.ID, fmt.Errorf("stage %d (%s): a task needs %d cores, and the application has at most %d",
			a.Number, s.Name, s.Cores, b.services.Cores))
	}
}

func (b *Backend) applyTasks(action tasks.Action) {
	switch a := action.(type) {
	case tasks.Launch:
		b.launch(a)
	case tasks.Started:
		b.emit(event.Event{Kind: event.TaskStarted, Task: taskEvent(a.Task, a.Executor)})
	case tasks.Ended:
		b.ended(a)
	case tasks.Blocked:
		b.lost(a.Failure.Key)
		b.dag.Blocked(a.Task.Stage, a.Task.Partition)
	case tasks.Aborted:
		b.dag.Failed(a.Stage, a.Partition, a.Err)
	case tasks.Discard:
		if !b.dag.Wins(a.Key) {
			b.garbage = append(b.garbage, a.Key)
		}
	case tasks.Warn:
		b.warn(a.Message)
	case tasks.Stalled:
		b.failJobs(fmt.Errorf("%w%s", a.Err, b.tasks.Describe(func(number int) string { return b.stages[number].Name })))
	}
}

func (b *Backend) ended(a tasks.Ended) {
	output, failure := a.Ending.Output, a.Ending.Failure
	if output != nil {
		b.dag.Succeeded(a.Task.Stage, a.Task.Partition, output, a.Executor)
	}
	if a.Executor == "" && failure.Kind != wire.Failed {
		return // it never ran
	}
	e := event.Event{Kind: event.TaskEnded, Task: taskEvent(a.Task, a.Executor)}
	e.Task.Metrics = a.Ending.Metrics
	if output != nil {
		e.Task.Won, e.Task.Records = b.dag.Wins(output.Key), output.Records
	} else {
		e.Message, e.Task.Stack = failure.Message, failure.Stack
		e.Task.Killed = failure.Kind == wire.Killed || failure.Kind == wire.Returned
	}
	b.emit(e)
}

func taskEvent(t tasks.Task, executor string) *event.Task {
	return &event.Task{ID: t.ID, Stage: t.Stage, Partition: t.Partition, Attempt: t.Attempt, Executor: executor, Speculative: t.Speculative}
}

func (b *Backend) onCluster(e ClusterEvent) {
	executor := &event.Executor{ID: e.Executor, Cores: e.Cores, Memory: e.Memory, Billed: e.Billed}
	switch e.Kind {
	case Connected:
	case Disconnected:
		b.warn("the stack's registry does not answer: " + e.Reason)
	case ExecutorAdded:
		b.tasks.ExecutorAdded(e.Executor, e.Cores, e.Memory/int64(max(e.Cores, 1)))
		b.emit(event.Event{Kind: event.ExecutorAdded, Executor: executor})
		b.executors++
		b.listen()
	case ExecutorRemoved:
		b.tasks.ExecutorRemoved(e.Executor, e.Failure)
		b.apply()
		removed := event.Event{Kind: event.ExecutorRemoved, Executor: executor}
		if e.Failure != nil {
			removed.Message = e.Failure.Error()
		}
		b.emit(removed)
		b.executors--
	case Starved:
		b.tasks.Starved(e.Reason)
	case NoLargerExecutor:
		b.tasks.NoLargerExecutor()
	case Killed:
		b.Abort(errors.New("the application was stopped: " + e.Reason))
	}
}

func (b *Backend) failJobs(err error) {
	for _, id := range slices.Sorted(maps.Keys(b.jobs)) {
		b.dag.Cancel(id, err)
	}
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
