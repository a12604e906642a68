package monitor

import (
	"errors"
	"io"
	"math"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/redact"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

func executorEvent(kind event.Kind, id string, billed int64) event.Event {
	return event.Event{Kind: kind, Executor: &event.Executor{ID: id, Billed: billed}}
}

func TestTheCapStopsExecutorsThatReportNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var warnings int
		m := Start(Config{Listeners: []event.Listener{func(e event.Event) {
			if e.Kind == event.Warning {
				warnings++
			}
		}}})
		stopped := make(chan error)
		m.Meter(Budget{Arch: "amd64", Cap: 1, Stop: func(err error) { stopped <- err },
			Requests: func() cost.Requests { return cost.Requests{S3Writes: 100_000} }}) // $0.50
		start := time.Now()
		m.Emit(executorEvent(event.ExecutorAdded, "1", 100<<30)) // $0.10 a minute
		err := <-stopped
		if late := time.Since(start) - 5*time.Minute; late.Abs() > checkPeriod {
			t.Errorf("stopped %v late", late)
		}
		if !errors.Is(err, ErrOverBudget) || !strings.Contains(err.Error(), "MAYFLY_MAX_COST") {
			t.Error(err)
		}
		m.Close(err)
		if warnings != 1 {
			t.Errorf("%d warnings", warnings)
		}
	})
}

func TestFunctionsAreBilledWhileTheyRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var totals event.Totals
		m := Start(Config{Listeners: []event.Listener{totals.Add}})
		m.Meter(Budget{Cap: math.Inf(1), Requests: func() cost.Requests { return cost.Requests{} }})
		m.Emit(executorEvent(event.ExecutorAdded, "a", 2<<30))
		m.Emit(executorEvent(event.ExecutorAdded, "own machine", 0))
		time.Sleep(10 * time.Second)
		m.Emit(executorEvent(event.ExecutorAdded, "b", 1<<30))
		m.Emit(executorEvent(event.ExecutorAdded, "throttled", 1<<30))
		time.Sleep(5 * time.Second)
		m.Emit(executorEvent(event.ExecutorRemoved, "a", 2<<30))
		m.Emit(executorEvent(event.ExecutorRemoved, "throttled", 0))
		time.Sleep(100*time.Second + 100*time.Millisecond)
		m.Close(nil)
		if got, want := totals.Usage.GBSeconds, 2*15+105.1; math.Abs(got-want) > 1e-6 {
			t.Errorf("%v GB-s, want %v", got, want)
		}
	})
}

func TestSecretsReachNoListenerOrLog(t *testing.T) {
	const secret = "correct horse"
	redact.Process.Add(secret)
	var out strings.Builder
	s := store.NewMemory()
	m := Start(Config{App: event.App{ID: "a"}, Progress: &out, History: s})
	m.Emit(event.Event{Kind: event.Warning, Message: secret})
	m.Emit(event.Event{Kind: event.TaskEnded, Task: &event.Task{Stack: secret}})
	m.Log(&wire.Task{}).Info(secret)
	m.Close(errors.New(secret))
	err := errors.Join(
		history.TailLines(s, "a").Next(t.Context(), func(l history.Line) { out.WriteString(l.Text) }),
		history.TailEvents(s, "a").Next(t.Context(), func(e event.Event) {
			if out.WriteString(e.Message); e.Task != nil {
				out.WriteString(e.Task.Stack)
			}
		}))
	if err != nil || strings.Contains(out.String(), secret) || strings.Count(out.String(), redact.Mask) != 6 {
		t.Errorf("%v: %s", err, &out)
	}
}

func runJob(m *Monitor, id, tasks int) {
	job, stage := &event.Job{ID: id}, &event.Stage{ID: id, Job: id, Tasks: tasks}
	now := time.Now()
	m.Emit(event.Event{Kind: event.JobStarted, Time: now, Job: job})
	m.Emit(event.Event{Kind: event.StageSubmitted, Time: now, Stage: stage})
	for i := range tasks {
		task := event.Task{ID: int64(id*tasks + i), Stage: id, Partition: i, Executor: "driver"}
		m.Emit(event.Event{Kind: event.TaskStarted, Time: now, Task: new(task)})
		task.Won, task.Metrics.Duration = true, time.Duration(i)
		m.Emit(event.Event{Kind: event.TaskEnded, Time: now, Task: &task})
	}
	m.Emit(event.Event{Kind: event.StageEnded, Time: now, Stage: stage})
	m.Emit(event.Event{Kind: event.JobEnded, Time: now, Job: job})
}

func TestAServiceDoesNotGrow(t *testing.T) {
	folder := store.NewFolder(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		m := Start(Config{App: event.App{ID: "a"}, Progress: io.Discard, History: folder})
		defer m.Close(nil)
		heapAfter := func(first, last int) int64 {
			for id := first; id < last; id++ {
				m.Emit(executorEvent(event.ExecutorAdded, strconv.Itoa(id), 1))
				runJob(m, id, 1)
				m.Emit(executorEvent(event.ExecutorRemoved, strconv.Itoa(id), 0))
				time.Sleep(time.Millisecond)
			}
			time.Sleep(time.Minute)
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // empties sync.Pools
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		before := heapAfter(0, 100)
		if grown := heapAfter(100, 10_100) - before; grown > 100_000 {
			t.Errorf("10,000 jobs left %d bytes", grown)
		}
	})
}

// BenchmarkTenThousandTasks includes writing the whole log.
func BenchmarkTenThousandTasks(b *testing.B) {
	for name, history := range map[string]store.Store{"progress": nil, "recorded": store.NewFolder(b.TempDir())} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				m := Start(Config{App: event.App{ID: "a"}, Progress: io.Discard, History: history})
				runJob(m, 0, 10_000)
				m.Close(nil)
			}
		})
	}
}
