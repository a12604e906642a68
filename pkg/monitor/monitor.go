// Package monitor is a driver's listener bus. It hands each event to the user's
// listeners, the progress display and the event log, and it keeps the bill.
package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/progress"
	"github.com/mayfly/mayfly/pkg/redact"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/tasklog"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Config says who hears of an application.
type Config struct {
	App       event.App
	Listeners []event.Listener
	Progress  io.Writer   // nil shows nothing
	History   store.Store // nil records nothing
	Prune     bool        // History is a folder, where nothing expires by itself
}

// Monitor watches one application. It is safe for concurrent use.
type Monitor struct {
	config  Config
	display *progress.Display
	events  *history.EventLog
	lines   *history.TaskLog
	budget  *Budget // nil without Meter

	stop       context.CancelFunc
	stopping   context.Context
	background sync.WaitGroup
	// The background sets these, and Close reads them once it has ended.
	pruneErr, overBudget error

	mu        sync.Mutex // held while listeners run, so that all hear one order
	listeners []event.Listener
	clock     gbClock
}

// Start emits AppStarted.
func Start(c Config) *Monitor {
	m := &Monitor{config: c, clock: gbClock{running: map[string]function{}}}
	m.stopping, m.stop = context.WithCancel(context.Background())
	if c.Progress != nil {
		m.display = progress.New(c.Progress)
		m.listeners = append(m.listeners, m.display.Show)
	}
	if c.History != nil {
		m.events = history.NewEventLog(c.History, c.App.ID)
		m.lines = history.NewTaskLog(c.History, c.App.ID, "local")
		m.listeners = append(m.listeners, m.events.Record)
	}
	if c.Prune {
		m.background.Go(func() { m.pruneErr = history.Prune(context.Background(), c.History) })
	}
	m.listeners = append(m.listeners, c.Listeners...)
	m.Emit(event.Event{Kind: event.AppStarted, Time: time.Now(), App: &m.config.App})
	return m
}

// Emit is the event.Listener that the schedulers report to.
func (m *Monitor) Emit(e event.Event) {
	if e.Message != "" {
		e.Message = redact.Process.String(e.Message)
	}
	if e.Task != nil && e.Task.Stack != "" {
		task := *e.Task
		task.Stack = redact.Process.String(task.Stack)
		e.Task = &task
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clock.observe(e)
	for _, listen := range m.listeners {
		listen(e)
	}
}

// Log returns the logger of a task that runs in the driver's process. Its lines
// go to the history, and to standard error like anything else that it prints.
func (m *Monitor) Log(t *wire.Task) *slog.Logger {
	task := tasklog.TaskOf(t)
	return tasklog.Logger(func(text string) {
		if m.lines != nil {
			m.lines.Add(text, task)
		}
		m.println(task.String() + ": " + text)
	})
}

func (m *Monitor) println(text string) {
	if m.display != nil {
		m.display.Println(text)
	} else {
		fmt.Fprintln(os.Stderr, progress.Printable(text))
	}
}

// Close emits AppEnded and finishes the history. Call it once, after the
// executors have ended. A history that could not be written gives a warning:
// it does not undo the application's work.
func (m *Monitor) Close(failure error) {
	m.stop()
	m.background.Wait()
	if m.budget != nil {
		m.report(m.usage())
	}
	end := event.Event{Kind: event.AppEnded, Time: time.Now(), App: &m.config.App}
	if failure := cmp.Or(failure, m.overBudget); failure != nil {
		end.Message = failure.Error()
	}
	m.Emit(end)
	m.mu.Lock()
	m.listeners = nil
	m.mu.Unlock()
	if m.events == nil {
		return
	}
	if err := errors.Join(m.pruneErr, m.lines.Close(), m.events.Close()); err != nil {
		m.println("mayfly: warning: the application's history: " + err.Error())
	}
}
