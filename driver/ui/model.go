package ui

import (
	"slices"
	"time"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/history"
)

// maxWarnings of an application's are kept, the latest.
const maxWarnings = 50

// model is an application as its events describe it.
type model struct {
	start     time.Time
	jobs      []*job // in the order that they started
	jobByID   map[int]*job
	stages    map[int]*stage
	running   map[int64]*task
	executors []*executor
	byName    map[string]*executor
	warnings  []warning
}

// span is when something ran, in milliseconds since the application started.
type span struct {
	Start   float64       `json:"start"`
	End     float64       `json:"end"` // valid once State is not Running; see until
	State   history.State `json:"state"`
	Message string        `json:"message,omitzero"`
}

// The states that an application cannot have.
const (
	reused     history.State = "reused"     // a stage whose output an earlier job left
	superseded history.State = "superseded" // a task that was stopped, or lost a race
	throttled  history.State = "throttled"  // an executor that Lambda did not start
)

func (s *span) finish(at float64, message string) {
	s.End, s.State, s.Message = at, history.Succeeded, message
	if message != "" {
		s.State = history.Failed
	}
}

// moment is the present, or the end of an application that no longer runs.
type moment struct {
	at   float64
	live bool
}

// until gives a span that has not ended the moment as its end.
func (s span) until(now moment) span {
	if s.State == history.Running {
		s.End = max(s.Start, now.at)
		if !now.live {
			s.State = history.Lost
		}
	}
	return s
}

type job struct {
	event.Job
	span
	planned float64 // when its first stage was submitted
	totals  event.Totals
	stages  []*stage // those submitted for it, each once
	batches *stage   // the one that stands for all its batches
}

type stage struct {
	event.Stage // its latest attempt
	span
	job   *job
	tasks []*task
}

type task struct {
	*event.Task
	span
}

type executor struct {
	event.Executor
	span
	Tasks int     `json:"tasks"`
	Busy  float64 `json:"busy"` // milliseconds, over all its cores
}

type warning struct {
	At      float64 `json:"at"`
	Message string  `json:"message"`
}

func newModel(start time.Time) *model {
	return &model{
		start: start, jobByID: map[int]*job{}, stages: map[int]*stage{},
		running: map[int64]*task{}, byName: map[string]*executor{},
	}
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// apply takes events in any state, since the start of a log may have expired.
func (m *model) apply(e event.Event) {
	at := millis(e.Time.Sub(m.start))
	begun := span{Start: at, State: history.Running}
	switch e.Kind {
	case event.JobStarted:
		m.job(e.Job.ID, begun).Job = *e.Job
	case event.JobEnded:
		j := m.job(e.Job.ID, begun)
		j.Job = *e.Job
		if j.finish(at, e.Message); j.batches != nil {
			j.batches.finish(at, e.Message)
		}
	case event.StageSubmitted:
		m.submit(e, begun)
	case event.StageEnded:
		if s := m.stages[e.Stage.ID]; s != nil && !s.Batch {
			s.finish(at, e.Message)
		}
	case event.TaskStarted, event.TaskEnded:
		m.applyTask(e, begun)
	case event.ExecutorAdded:
		m.executor(e.Executor.ID, begun).Executor = *e.Executor
	case event.ExecutorRemoved:
		x := m.executor(e.Executor.ID, begun)
		if x.finish(at, e.Message); x.Billed > 0 && e.Executor.Billed == 0 {
			x.State = throttled
		}
	case event.AppEnded:
		for _, x := range m.executors {
			if x.State == history.Running {
				x.finish(at, "")
			}
		}
	case event.Warning:
		m.warnings = append(m.warnings[max(0, len(m.warnings)-maxWarnings+1):], warning{at, e.Message})
	default:
	}
}

func (m *model) submit(e event.Event, begun span) {
	j := m.job(e.Stage.Job, begun)
	if len(j.stages) == 0 {
		j.planned = begun.Start
	}
	j.totals.Add(e)
	s := m.stages[e.Stage.ID]
	if e.Stage.Batch && j.batches != nil {
		if s == nil {
			j.batches.Partitions += e.Stage.Partitions
		}
		m.stages[e.Stage.ID] = j.batches
		return
	}
	if s == nil {
		s = &stage{span: begun}
		m.stages[e.Stage.ID] = s
	}
	if s.job == nil || !slices.Contains(j.stages, s) {
		j.stages = append(j.stages, s)
	}
	s.Stage, s.job, s.State, s.Message = *e.Stage, j, history.Running, ""
	if s.Batch {
		j.batches = s
	}
}

func (m *model) applyTask(e event.Event, begun span) {
	s := m.stages[e.Task.Stage]
	if s == nil {
		return
	}
	t := m.running[e.Task.ID]
	if t == nil {
		t = &task{span: begun}
		s.tasks = append(s.tasks, t)
		m.running[e.Task.ID] = t
	}
	if t.Task = e.Task; e.Kind == event.TaskStarted {
		return
	}
	delete(m.running, t.ID)
	t.finish(begun.Start, e.Message)
	if !t.Won && !e.TaskFailed() {
		t.State = superseded
	}
	// Reports reach the driver late and in batches, so the executor's own
	// measure is the better one.
	if t.Metrics.Duration > 0 {
		t.Start = t.End - millis(t.Metrics.Duration)
	}
	s.job.totals.Add(e)
	if x := m.byName[t.Executor]; x != nil {
		x.Tasks++
		x.Busy += t.End - t.Start
	}
}

func (m *model) job(id int, begun span) *job {
	j := m.jobByID[id]
	if j == nil {
		j = &job{Job: event.Job{ID: id}, span: begun}
		m.jobByID[id] = j
		m.jobs = append(m.jobs, j)
	}
	return j
}

func (m *model) executor(id string, begun span) *executor {
	x := m.byName[id]
	if x == nil {
		x = &executor{Executor: event.Executor{ID: id}, span: begun}
		m.byName[id] = x
		m.executors = append(m.executors, x)
	}
	return x
}
