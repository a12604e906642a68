package backend_test

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/internal/simulate"
	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/wire"
)

// world is an application on a simulated stack, in virtual time.
type world struct {
	*testing.T
	*toy
	cluster *simulate.Cluster
	app     *backend.Backend

	mu     sync.Mutex
	events []event.Event
}

// inWorld runs a test on a stack that has, unless it says otherwise, four
// executors of one core. Afterwards the executors must all leave by themselves,
// and every event that starts something must have had one that ends it.
func inWorld(t *testing.T, stack simulate.Config, config backend.Config, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, toy: &toy{}}
		stack.Executors, stack.Cores = cmp.Or(stack.Executors, 4), cmp.Or(stack.Cores, 1)
		stack.Idle = cmp.Or(stack.Idle, 5*time.Second)
		stack.Faults.Latency = cmp.Or(stack.Faults.Latency, 10*time.Millisecond)
		if stack.Memory == nil {
			stack.Memory = []int64{1 << 30}
		}
		if stack.NewRunner == nil {
			stack.NewRunner = w.newRunner
		}
		w.cluster = simulate.Start(stack)
		config.Listener = func(e event.Event) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.events = append(w.events, e)
		}
		w.app = must(backend.Open(w.cluster.Services, config))
		defer func() {
			if err := w.app.Close(nil); err != nil {
				t.Error(err)
			}
		}()
		test(w)
		for waited := 0; ; waited++ {
			time.Sleep(time.Second)
			if live, _ := w.cluster.Counts(); live == 0 {
				break
			} else if waited > 300 {
				t.Fatalf("%d executors are still billed five minutes after the last job", live)
			}
		}
		w.checkEvents()
	})
}

func (w *world) checkEvents() {
	running, open := map[int64]int{}, map[int]bool{}
	for _, e := range w.heard("") {
		switch e.Kind {
		case event.StageSubmitted, event.StageEnded:
			if open[e.Stage.ID] == (e.Kind == event.StageSubmitted) {
				w.Errorf("stage %d: %s out of turn", e.Stage.ID, e.Kind)
			}
			open[e.Stage.ID] = e.Kind == event.StageSubmitted
		case event.TaskStarted, event.TaskEnded:
			if !open[e.Task.Stage] {
				w.Errorf("task %d: %s outside its stage", e.Task.ID, e.Kind)
			}
			if running[e.Task.ID] = e.Task.Stage; e.Kind == event.TaskEnded {
				delete(running, e.Task.ID)
			}
		default:
		}
	}
	for stage, open := range open {
		if open {
			w.Errorf("stage %d never ended", stage)
		}
	}
	if len(running) > 0 {
		w.Errorf("these tasks never ended: %v", running)
	}
}

// heard returns the events of a kind, or all.
func (w *world) heard(kind event.Kind) []event.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.events), func(e event.Event) bool { return kind != "" && e.Kind != kind })
}

// job collects a stage in a Run of its own.
func (w *world) job(stage *dag.Stage) (records []int, totals map[string]int64, err error) {
	run := must(w.app.Begin(stage.Name, ""))
	defer func() { run.End(nil, err) }()
	records, err = collect(w.Context(), run, w.cluster.Services.Store, stage)
	return records, counters(run), err
}

// expect runs a job that must give the numbers below n, and returns its duration.
func (w *world) expect(stage *dag.Stage, n int) time.Duration {
	w.Helper()
	start := time.Now()
	records, totals, err := w.job(stage)
	if err != nil {
		w.Fatal(err)
	}
	w.check(stage, records, totals, n)
	return time.Since(start)
}

func (w *world) check(stage *dag.Stage, records []int, totals map[string]int64, n int) {
	w.Helper()
	if !slices.Equal(records, upTo(n)) {
		w.Errorf("got %d records, %d of them distinct; want 0 to %d once each", len(records), len(slices.Compact(records)), n-1)
	}
	for s := stage; ; s = s.Parents[0] {
		if totals[s.Name] != int64(n) {
			w.Errorf("stage %s counted %d records, want %d", s.Name, totals[s.Name], n)
		}
		if len(s.Parents) == 0 {
			return
		}
	}
}

// expectError runs a job that must fail with all these texts in its error.
func (w *world) expectError(stage *dag.Stage, texts ...string) {
	w.Helper()
	_, _, err := w.job(stage)
	w.checkError(err, texts...)
}

func (w *world) checkError(err error, texts ...string) {
	w.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			w.Fatalf("got the error %v; want one with %q", err, text)
		}
	}
}

// objects lists the application's objects, other than its orders to executors.
func (w *world) objects() (keys []string) {
	for o, err := range w.cluster.Objects.List(w.Context(), "") {
		if must(o, err).Key != wire.ControlKey {
			keys = append(keys, o.Key)
		}
	}
	return keys
}

func (w *world) expire(keys ...string) {
	if err := w.cluster.Objects.Delete(w.Context(), keys...); err != nil {
		w.Error(err)
	}
}
