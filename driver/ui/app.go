package ui

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/store"
)

const (
	// fresh is how long what was read is served again, so that the several
	// requests of one page share one look at the store.
	fresh = 500 * time.Millisecond
	// maxLogBytes of an application's lines are held, the last to be read.
	maxLogBytes = 128 << 20
	// shownLines of those that match are sent, the latest.
	shownLines = 1000
)

// app is an application that has been looked at. Its lock guards all of it.
type app struct {
	sync.Mutex
	id      string
	history store.Store

	key     string // of its summary
	summary history.Summary
	read    time.Time
	model   *model
	events  *history.Tail[event.Event]

	logs     *history.Tail[history.Line]
	lines    []history.Line
	logBytes int
	dropped  int
}

func (a *app) refresh(ctx context.Context) (err error) {
	if a.summary.Ended || time.Since(a.read) < fresh {
		return nil
	}
	if a.key == "" {
		if a.key, err = history.Find(ctx, a.history, a.id); err != nil {
			return err
		}
	}
	// The summary comes first: if it says that the application has ended, every event is there.
	summary, err := history.ReadSummary(ctx, a.history, a.key)
	if err != nil {
		return err
	}
	if a.model == nil {
		a.model = newModel(summary.Started)
		a.events, a.logs = history.TailEvents(a.history, a.id), history.TailLines(a.history, a.id)
	}
	if err := a.events.Next(ctx, a.model.apply); err != nil {
		return err
	}
	a.summary, a.read = summary, time.Now()
	return nil
}

func (a *app) now() moment {
	if a.summary.State() == history.Running {
		return moment{millis(time.Since(a.summary.Started)), true}
	}
	return moment{millis(a.summary.Updated.Sub(a.summary.Started)), false}
}

type appRow struct {
	history.Summary
	State history.State `json:"state"`
}

func (a *app) overview(r *http.Request) (any, error) {
	now := a.now()
	jobs := slices.Clone(a.model.jobs)
	slices.Reverse(jobs)
	return map[string]any{
		"summary":  appRow{a.summary, a.summary.State()},
		"now":      now.at,
		"prices":   cost.PricesAsOf,
		"warnings": a.model.warnings,
		"jobs":     pageOf(jobs, number(r, "jobs", 0), func(j *job) jobRow { return j.row(now) }),
		"executors": pageOf(a.model.executors, number(r, "executors", 0), func(x *executor) executor {
			return executor{x.Executor, x.until(now), x.Tasks, x.Busy}
		}),
	}, nil
}

func (a *app) job(r *http.Request) (any, error) {
	j, err := named(r, "job", a.model.jobByID)
	if err != nil {
		return nil, err
	}
	return a.model.jobView(j, a.now()), nil
}

func (a *app) timeline(r *http.Request) (any, error) {
	j, err := named(r, "job", a.model.jobByID)
	if err != nil {
		return nil, err
	}
	return a.model.timeline(j, a.now()), nil
}

func (a *app) stage(r *http.Request) (any, error) {
	s, err := named(r, "stage", a.model.stages)
	if err != nil {
		return nil, err
	}
	return map[string]any{
		"stage":    s.view(a.now()),
		"failures": s.failures(maxFailures),
		"tasks":    s.taskPage(r.FormValue("by"), number(r, "tasks", 0), a.now()),
	}, nil
}

// log looks for lines even after the application's end: a slow worker may have written more.
func (a *app) log(r *http.Request) (any, error) {
	size := func(l history.Line) int { return len(l.Text) + 128 + 24*len(l.Tasks) }
	err := a.logs.Next(r.Context(), func(l history.Line) {
		a.lines = append(a.lines, l)
		for a.logBytes += size(l); a.logBytes > maxLogBytes; a.dropped++ {
			a.logBytes -= size(a.lines[0])
			a.lines = a.lines[1:]
		}
	})
	if err != nil {
		return nil, err
	}
	stage, partition := number(r, "stage", history.Any), number(r, "task", history.Any)
	var matches []*history.Line
	for i := range a.lines {
		if a.lines[i].From(stage, partition) {
			matches = append(matches, &a.lines[i])
		}
	}
	slices.SortStableFunc(matches, func(a, b *history.Line) int { return a.Time.Compare(b.Time) })
	var rows []map[string]any
	for _, l := range matches[max(0, len(matches)-shownLines):] {
		rows = append(rows, map[string]any{"time": l.Time, "source": l.Source(), "text": l.Text})
	}
	return map[string]any{"lines": rows, "total": len(matches), "dropped": a.dropped}, nil
}

// named finds the job or stage whose number is in the request's path.
func named[T any](r *http.Request, kind string, all map[int]*T) (*T, error) {
	id, err := strconv.Atoi(r.PathValue(kind))
	if err != nil || all[id] == nil {
		return nil, fmt.Errorf("%s %s: %w", kind, r.PathValue(kind), errNotFound)
	}
	return all[id], nil
}

func number(r *http.Request, name string, otherwise int) int {
	if n, err := strconv.Atoi(r.FormValue(name)); err == nil {
		return n
	}
	return otherwise
}
