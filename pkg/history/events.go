package history

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/store"
)

// An event log stays within about 50 MB, however long its application runs.
const (
	// maxDetailed events are recorded in full. After them, of the tasks only failures are.
	maxDetailed = 1_000_000
	// maxEvents are recorded at all, besides the application's end.
	maxEvents = 1_200_000
	// maxText is the most of a message or a stack that is recorded.
	maxText = 16 << 10
)

// EventLog writes an application's events and its summary.
type EventLog struct {
	out      appender[event.Event]
	recorded int

	mu      sync.Mutex
	summary Summary
}

// NewEventLog starts the log of an application. Its first event must be AppStarted.
func NewEventLog(history store.Store, app string) *EventLog {
	l := &EventLog{}
	l.out = appender[event.Event]{
		store:  history,
		prefix: eventsPrefix(app),
		puts:   rate.NewLimiter(rate.Every(10*time.Second), 600),
		after:  l.writeSummary,
	}
	l.out.start()
	return l
}

// Record is an event.Listener.
func (l *EventLog) Record(e event.Event) {
	e.Message = clip(e.Message, maxText)
	if e.Task != nil && len(e.Task.Stack) > maxText {
		task := *e.Task
		task.Stack = clip(task.Stack, maxText)
		e.Task = &task
	}
	warn := func(message string) {
		l.recorded++
		l.out.add(event.Event{Kind: event.Warning, Time: e.Time, Message: message})
	}
	switch l.recorded {
	case maxDetailed:
		warn("the event log is nearly full: from here on it records only the tasks that fail")
	case maxEvents:
		warn("the event log is full: from here on only the application's totals are kept")
	}
	routine := e.Task != nil && !e.TaskFailed()
	if l.recorded < maxDetailed || l.recorded < maxEvents && !routine || e.Kind == event.AppEnded {
		l.recorded++
		l.out.add(e)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.summary.Totals.Add(e)
	switch e.Kind {
	case event.AppStarted:
		l.summary.App, l.summary.Started = *e.App, e.Time
	case event.AppEnded:
		l.summary.Failure = e.Message
	}
}

func (l *EventLog) writeSummary(ctx context.Context) error {
	l.mu.Lock()
	summary := l.summary
	l.mu.Unlock()
	summary.Version, summary.Updated = version, time.Now()
	data, err := json.Marshal(summary)
	if err == nil {
		_, err = l.out.store.Put(ctx, summaryKey(&summary), data, store.Condition{})
	}
	return err
}

// Close writes the last events and then the summary, so a reader who finds that
// the application has ended finds all its events.
func (l *EventLog) Close() error {
	l.out.halt()
	l.summary.Ended = true
	return l.out.close()
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:limit] + "…"
}
