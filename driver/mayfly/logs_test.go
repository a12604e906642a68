package main

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/store"
)

func TestLogsFollowAndSelect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		records := store.NewMemory()
		logs := func(q logQuery) string {
			var out strings.Builder
			if err := q.print(t.Context(), records, &out, io.Discard); err != nil {
				t.Error(err)
			}
			return regexp.MustCompile(`(?m)^\S+ `).ReplaceAllString(out.String(), "")
		}
		events := history.NewEventLog(records, "app")
		events.Record(event.Event{Kind: event.AppStarted, Time: time.Now(), App: &event.App{ID: "app"}})
		a, b := history.NewTaskLog(records, "app", "a"), history.NewTaskLog(records, "app", "b")
		b.Add("first \x1b[2J", history.Task{Stage: 1, Partition: 2})
		time.Sleep(time.Millisecond)
		a.Add("second", history.Task{Stage: 1, Partition: 3}, history.Task{Stage: 2, Partition: 2})
		time.Sleep(5 * time.Second)
		followed := make(chan string)
		go func() { followed <- logs(logQuery{stage: history.Any, partition: history.Any, follow: true}) }()
		time.Sleep(5 * time.Second)
		a.Add("third", history.Task{Stage: 1, Partition: 2, Attempt: 1})
		if err := errors.Join(a.Close(), b.Close(), events.Close()); err != nil {
			t.Fatal(err)
		}
		const first, second, third = "stage 1 task 2.0: first \\x1b[2J\n", "executor a: second\n", "stage 1 task 2.1: third\n"
		if got := <-followed; got != first+second+third {
			t.Errorf("followed:\n%s", got)
		}
		if got := logs(logQuery{app: "app", stage: 1, partition: 2}); got != first+third {
			t.Errorf("one task:\n%s", got)
		}
		if got := logs(logQuery{app: "app", stage: 2, partition: history.Any}); got != second {
			t.Errorf("one stage:\n%s", got)
		}
	})
}
