// Package event describes what happens in an application, for listeners.
package event

import (
	"time"

	"github.com/mayfly/mayfly/pkg/wire"
)

// Kind says what happened, and so which field of an Event is set.
type Kind string

// The kinds of event.
const (
	AppStarted      Kind = "app-started"
	AppEnded        Kind = "app-ended"
	JobStarted      Kind = "job-started" // a job is one Run
	JobEnded        Kind = "job-ended"
	StageSubmitted  Kind = "stage-submitted"
	StageEnded      Kind = "stage-ended"
	TaskStarted     Kind = "task-started"
	TaskEnded       Kind = "task-ended"
	ExecutorAdded   Kind = "executor-added"
	ExecutorRemoved Kind = "executor-removed"
	Warning         Kind = "warning"
)

// Event is one thing that happened.
type Event struct {
	Kind     Kind      `json:"kind"`
	Time     time.Time `json:"time"`
	Message  string    `json:"message,omitzero"` // a warning, or why something failed
	App      *App      `json:"app,omitzero"`
	Job      *Job      `json:"job,omitzero"`
	Stage    *Stage    `json:"stage,omitzero"`
	Task     *Task     `json:"task,omitzero"`
	Executor *Executor `json:"executor,omitzero"`
}

// Listener hears every event, in order, on one goroutine. It must be quick.
type Listener func(Event)

// App describes an application.
type App struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Master string `json:"master"`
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
	Job        int      `json:"job"`
	Name       string   `json:"name"`
	Operators  []string `json:"operators,omitzero"`
	Parents    []int    `json:"parents,omitzero"`
	Partitions int      `json:"partitions"`
	Tasks      int      `json:"tasks"` // the partitions that this attempt runs
}

// Task describes one attempt at a partition.
type Task struct {
	ID          int64        `json:"id"`
	Stage       int          `json:"stage"`
	Partition   int          `json:"partition"`
	Attempt     int          `json:"attempt"`
	Executor    string       `json:"executor"`
	Speculative bool         `json:"speculative,omitzero"`
	Won         bool         `json:"won,omitzero"`
	Records     int64        `json:"records,omitzero"`
	Metrics     wire.Metrics `json:"-"`
	Stack       string       `json:"stack,omitzero"`
}

// Executor describes an executor.
type Executor struct {
	ID     string `json:"id"`
	Cores  int    `json:"cores"`
	Memory int64  `json:"memory"`
}
