// Package event describes what happens in an application, for listeners. The
// event log stores these types as JSON, so their names there must not change.
package event

import (
	"time"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Kind says what happened, and so which field of an Event is set.
type Kind string

// The kinds of event. Each that starts something is followed by one that ends it.
const (
	AppStarted      Kind = "app-started"
	AppEnded        Kind = "app-ended"
	JobStarted      Kind = "job-started" // a job is one Run
	JobEnded        Kind = "job-ended"
	StageSubmitted  Kind = "stage-submitted"
	StageEnded      Kind = "stage-ended"
	TaskStarted     Kind = "task-started"
	TaskEnded       Kind = "task-ended" // may come alone, for a task that never reported its start
	ExecutorAdded   Kind = "executor-added"
	ExecutorRemoved Kind = "executor-removed"
	Warning         Kind = "warning"
	Spent           Kind = "spent" // on a stack, every few seconds and before AppEnded
)

// Event is one thing that happened. Nothing that it points to changes
// afterwards, so a listener may keep it, and must not alter it.
type Event struct {
	Kind Kind      `json:"kind"`
	Time time.Time `json:"time"` // by the driver's clock
	// Message is a warning's text. In an event that ends something, it says why
	// that failed, and is empty if it did not.
	Message  string      `json:"message,omitzero"`
	App      *App        `json:"app,omitzero"`
	Job      *Job        `json:"job,omitzero"`
	Stage    *Stage      `json:"stage,omitzero"`
	Task     *Task       `json:"task,omitzero"`
	Executor *Executor   `json:"executor,omitzero"`
	Usage    *cost.Usage `json:"usage,omitzero"`
}

// Listener hears every event, in order and one at a time. The scheduler waits
// for it, so it must be quick.
type Listener func(Event)

// App describes an application.
type App struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Master string `json:"master"`
	// Emulated says that the stack's services are stand-ins, so nothing is billed.
	Emulated bool `json:"emulated,omitzero"`
}

// Job describes one Run.
type Job struct {
	ID       int              `json:"id"`
	Name     string           `json:"name"`
	Pool     string           `json:"pool,omitzero"`
	Counters map[string]int64 `json:"counters,omitzero"` // once it has ended
}

// Stage describes one attempt at a stage.
type Stage struct {
	ID         int      `json:"id"`
	Attempt    int      `json:"attempt"`
	Job        int      `json:"job"` // the Job that first needed this attempt
	Name       string   `json:"name"`
	Operators  []string `json:"operators,omitzero"`
	Parents    []int    `json:"parents,omitzero"`
	Partitions int      `json:"partitions"`
	Tasks      int      `json:"tasks"` // the partitions that this attempt runs
	// Batch marks one of the many small stages that run a function over a list.
	// People are shown all of a job's batches as one stage.
	Batch bool `json:"batch,omitzero"`
}

// Task describes one attempt at a partition. The fields from Won on are set
// when it has ended.
type Task struct {
	ID          int64  `json:"id"`
	Stage       int    `json:"stage"`
	Partition   int    `json:"partition"`
	Attempt     int    `json:"attempt,omitzero"`
	Executor    string `json:"executor"`
	Speculative bool   `json:"speculative,omitzero"`

	Won     bool         `json:"won,omitzero"`    // its output is the partition's
	Killed  bool         `json:"killed,omitzero"` // the driver stopped it, through no fault of its own
	Records int64        `json:"records,omitzero"`
	Metrics wire.Metrics `json:"metrics,omitzero"`
	Stack   string       `json:"stack,omitzero"` // of a panic
}

// Executor describes an executor.
type Executor struct {
	ID     string `json:"id"`
	Cores  int    `json:"cores,omitzero"`
	Memory int64  `json:"memory,omitzero"` // bytes, for all cores together
	// Billed is the size in bytes of the Lambda function that it runs in, and
	// zero on a machine of the user's own. It turns zero at the removal of an
	// executor that never ran, because Lambda throttled it.
	Billed int64 `json:"billed,omitzero"`
}
