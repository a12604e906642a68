package event

import (
	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Totals sum an application's events, in constant space.
type Totals struct {
	Jobs        int          `json:"jobs"`
	FailedJobs  int          `json:"failedJobs"`
	Stages      int          `json:"stages"` // attempts, without batches
	Tasks       int          `json:"tasks"`  // those that won
	FailedTasks int          `json:"failedTasks"`
	Metrics     wire.Metrics `json:"metrics"`        // of the tasks that won
	Usage       *cost.Usage  `json:"usage,omitzero"` // on a stack
}

// Add counts one event.
func (t *Totals) Add(e Event) {
	switch {
	case e.Kind == JobStarted:
		t.Jobs++
	case e.Kind == JobEnded && e.Message != "":
		t.FailedJobs++
	case e.Kind == StageSubmitted && !e.Stage.Batch:
		t.Stages++
	case e.Kind == TaskEnded && e.Task.Won:
		t.Tasks++
		t.Metrics.Add(e.Task.Metrics)
	case e.TaskFailed():
		t.FailedTasks++
	case e.Kind == Spent:
		t.Usage = e.Usage
	}
}

// TaskFailed reports whether e ends a task that failed, as opposed to one that
// finished or that the driver stopped.
func (e Event) TaskFailed() bool {
	return e.Kind == TaskEnded && e.Message != "" && !e.Task.Killed
}
