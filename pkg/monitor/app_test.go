package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/redact"
	"github.com/mayfly/mayfly/pkg/store"
)

func TestMain(m *testing.M) {
	mayfly.Init()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// perform has one task do what its argument says.
var perform = mayfly.Define("perform", func(p *mayfly.Plan, what string) mayfly.Value[int64] {
	return p.Range(0, 10, 1).MapPartitions(func(task *mayfly.Task, _ iter.Seq[int64], emit func(int64)) error {
		switch what {
		case "log":
			task.Log().Info("logged")
		case "leak":
			secret := fmt.Sprint("secret-of-", os.Getpid())
			redact.Process.Add(secret)
			task.Log().Info("logged " + secret)
			fmt.Println("printed", secret)
			return errors.New("failed with " + secret)
		case "crash":
			go panic("last words")
			time.Sleep(time.Hour)
		case "hang":
			time.Sleep(time.Hour)
		}
		emit(1)
		return nil
	}).Count()
})

func open(t *testing.T, opts ...mayfly.Option) *mayfly.App {
	t.Helper()
	app, err := mayfly.Open(t.Context(), opts...)
	must(t, err)
	t.Cleanup(func() { must(t, app.Close()) })
	return app
}

// latest reads all that a history holds of its latest application.
func latest(t *testing.T, records store.Store) (summary history.Summary, events []event.Event, lines string) {
	t.Helper()
	key, err := history.Find(t.Context(), records, "")
	must(t, err)
	summary, err = history.ReadSummary(t.Context(), records, key)
	must(t, err)
	must(t, history.TailEvents(records, summary.App.ID).Next(t.Context(), func(e event.Event) { events = append(events, e) }))
	must(t, history.TailLines(records, summary.App.ID).Next(t.Context(), func(l history.Line) { lines += l.Source() + ": " + l.Text + "\n" }))
	return summary, events, lines
}

func match(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no %s in:\n%s", pattern, text)
		}
	}
}

func TestALocalApplicationIsHeardAndRecorded(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "history")
	var out strings.Builder
	var kinds []string
	app := open(t, mayfly.Master("local"), mayfly.History(folder), mayfly.Progress(&out),
		mayfly.Listen(func(e event.Event) { kinds = append(kinds, string(e.Kind)) }))
	_, err := perform.Run(t.Context(), app, "log")
	must(t, errors.Join(err, app.Close()))
	match(t, strings.Join(kinds, " "), `^app-started .*job-started .*stage-submitted .*task-ended stage-ended job-ended app-ended$`)
	summary, events, lines := latest(t, store.NewFolder(folder))
	if summary.State() != history.Succeeded || summary.Totals.Tasks != 1 || len(events) != len(kinds) {
		t.Errorf("%+v, with %d of %d events", summary, len(events), len(kinds))
	}
	const logged = `stage \d task 0.0: level=INFO msg=logged\n`
	match(t, lines, "^"+logged+"$")
	match(t, out.String(), logged, `mayfly: done in \S+: 1 stage, 1 task`)
}

func TestAHistoryThatCannotBeWrittenOnlyWarns(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	var out strings.Builder
	app := open(t, mayfly.Master("local"), mayfly.History(filepath.Join(file, "history")), mayfly.Progress(&out))
	_, err := perform.Run(t.Context(), app, "nothing")
	must(t, errors.Join(err, app.Close()))
	match(t, out.String(), "warning: the application's history")
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, setting := range []string{"MAYFLY_MAX_COST=lots", "MAYFLY_MAX_COST=0", "MAYFLY_MAX_COST=-1", "MAYFLY_MAX_COST=NaN", "MAYFLY_PROGRESS=1"} {
		t.Run(setting, func(t *testing.T) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			if _, err := mayfly.Open(t.Context(), mayfly.Master("local")); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestOnAStack(t *testing.T) {
	stacktest.Start(t, localstack.Options{})
	stack, err := cluster.Connect(t.Context(), cluster.Emulated)
	must(t, err)

	t.Run("logs outlive the application, without secrets", func(t *testing.T) {
		var out strings.Builder
		app := open(t, mayfly.Master(cluster.Emulated), mayfly.MaxFailures(1), mayfly.Progress(&out))
		_, leaked := perform.Run(t.Context(), app, "leak")
		_, crashed := perform.Run(t.Context(), app, "crash")
		must(t, app.Close())
		summary, events, lines := latest(t, stack.History())
		match(t, fmt.Sprint(leaked), `failed with \[redacted\]`)
		match(t, lines, `task 0.0: level=INFO msg="logged \[redacted\]"`, `task 0.0: printed \[redacted\]`, `task 0.0: panic: last words`)
		match(t, out.String(), `GB-s, [\d,]+ requests, estimated \$0\.0+[1-9]\d \(emulated`)
		all := fmt.Sprint(leaked, crashed, lines, &out)
		for _, e := range events {
			all += e.Message
		}
		if strings.Contains(all, "secret-of-") {
			t.Errorf("the secret is in:\n%s", all)
		}
		if u := summary.Totals.Usage; u.GBSeconds <= 0 || u.Requests.Invocations == 0 || u.Requests.SQS == 0 || u.Requests.DynamoWrites == 0 {
			t.Errorf("%+v", u)
		}
	})

	t.Run("the cap stops a task that hangs", func(t *testing.T) {
		const limit = 0.0001 // a few seconds of one function
		removed := make(chan struct{}, 100)
		app := open(t, mayfly.Master(cluster.Emulated), mayfly.MaxCost(limit), mayfly.Listen(func(e event.Event) {
			if e.Kind == event.ExecutorRemoved {
				removed <- struct{}{}
			}
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for _, what := range []string{"hang", "nothing"} {
			if _, err := perform.Run(ctx, app, what); !errors.Is(err, mayfly.ErrOverBudget) {
				t.Fatalf("%s: got %v", what, err)
			}
		}
		select {
		case <-removed:
		case <-ctx.Done():
			t.Error("the executor ran on while the application was open")
		}
		must(t, app.Close())
		summary, _, _ := latest(t, stack.History())
		match(t, summary.Failure, "spending cap")
	})
}
