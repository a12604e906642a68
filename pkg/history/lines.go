package history

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/mayfly/mayfly/pkg/store"
)

const (
	// MaxLine is the most bytes of a line that are kept.
	MaxLine = 4000
	// maxLogBytes of an executor's lines are written as they come. Of the rest,
	// only the last lastLines are, at its end: they say why it crashed.
	maxLogBytes = 8 << 20
	lastLines   = 200
	// lineOverhead is about what a line's other fields take.
	lineOverhead = 128
)

// Line is one line that a task logged or printed.
type Line struct {
	Time     time.Time `json:"time"`
	Executor string    `json:"executor"`
	// Tasks holds the task that logged the line. For a printed line it holds all
	// that the executor was running, since any of them may have printed it.
	Tasks []Task `json:"tasks,omitzero"`
	Text  string `json:"text"`
}

// Task names an attempt at a partition.
type Task struct {
	Stage     int `json:"stage"`
	Partition int `json:"partition"`
	Attempt   int `json:"attempt"`
}

func (t Task) String() string {
	return fmt.Sprintf("stage %d task %d.%d", t.Stage, t.Partition, t.Attempt)
}

// Any stands for every stage or partition in From.
const Any = -1

// From reports whether the line may come from a partition of a stage.
func (l *Line) From(stage, partition int) bool {
	return stage == Any && partition == Any || slices.ContainsFunc(l.Tasks, func(t Task) bool {
		return (stage == Any || t.Stage == stage) && (partition == Any || t.Partition == partition)
	})
}

// Source names the line's task, or its executor if the task is not certain.
func (l *Line) Source() string {
	if len(l.Tasks) == 1 {
		return l.Tasks[0].String()
	}
	return "executor " + l.Executor
}

// TaskLog writes one executor's lines. It is safe for concurrent use.
type TaskLog struct {
	executor string
	out      appender[Line]

	mu       sync.Mutex
	bytes    int
	overflow int // the lines that came after maxLogBytes
	last     []Line
}

// NewTaskLog starts an executor's log.
func NewTaskLog(history store.Store, app, executor string) *TaskLog {
	l := &TaskLog{executor: executor}
	l.out = appender[Line]{
		store:  history,
		prefix: logsPrefix(app) + executor + "/",
		puts:   rate.NewLimiter(rate.Every(15*time.Second), 20),
	}
	l.out.start()
	return l
}

// Add records a line, from which secrets must have been removed.
func (l *TaskLog) Add(text string, tasks ...Task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	line := Line{time.Now(), l.executor, tasks, clip(text, MaxLine)}
	if l.bytes < maxLogBytes {
		l.bytes += len(line.Text) + lineOverhead*max(1, len(tasks))
		l.out.add(line)
		return
	}
	if l.overflow++; l.overflow == 1 {
		notice := line
		notice.Text = fmt.Sprintf("mayfly: this executor's log is full at %d MiB; its last %d lines follow when it ends",
			maxLogBytes>>20, lastLines)
		l.out.add(notice)
	}
	l.last = append(l.last[max(0, len(l.last)-lastLines+1):], line)
}

// Close writes what is left.
func (l *TaskLog) Close() error {
	l.mu.Lock()
	if dropped := l.overflow - len(l.last); dropped > 0 {
		notice := l.last[0]
		notice.Text = fmt.Sprintf("mayfly: %d lines were dropped here", dropped)
		l.out.add(notice)
	}
	for _, line := range l.last {
		l.out.add(line)
	}
	l.mu.Unlock()
	return l.out.close()
}
