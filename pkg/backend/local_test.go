package backend_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openLocal(t testing.TB, newRunner executor.NewRunner) (*backend.Services, *backend.Backend) {
	s := must(backend.Local(2, 1<<20, newRunner))
	b := must(backend.Open(s, backend.Config{}))
	t.Cleanup(func() {
		if err := b.Close(nil); err != nil {
			t.Error(err)
		}
	})
	return s, b
}

func TestLocalRunsAShuffle(t *testing.T) {
	var engine toy
	s, b := openLocal(t, engine.newRunner)
	source := engine.stage(op{name: "source", kind: dag.Cached, partitions: 50, rows: 20, blob: make([]byte, 1<<20)})
	dealt := engine.stage(op{name: "dealt", partitions: 50, parent: source, buckets: 7, random: true})
	result := engine.stage(op{name: "result", kind: dag.Result, partitions: 7, parent: dealt, inline: true})
	run := must(b.Begin("job", ""))
	defer run.End(nil, nil)
	if got := must(collect(t.Context(), run, s.Store, result)); !slices.Equal(got, upTo(1000)) {
		t.Errorf("got %v", got)
	}
	if got := counters(run); !maps.Equal(got, map[string]int64{"source": 1000, "dealt": 1000, "result": 1000}) {
		t.Errorf("counters are %v", got)
	}
}

func TestLocalRemovesItsFolderAndThoseOfDeadProcesses(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	if err := os.MkdirAll(filepath.Join(temp, "mayfly-app-dead", "scratch"), 0o700); err != nil {
		t.Fatal(err)
	}
	var engine toy
	_, first := openLocal(t, engine.newRunner)
	_, second := openLocal(t, engine.newRunner)
	for want, b := range []*backend.Backend{first, second} {
		if folders := must(os.ReadDir(temp)); len(folders) != 2-want {
			t.Errorf("with %d applications open, the folders are %v", 2-want, folders)
		}
		if err := b.Close(nil); err != nil {
			t.Error(err)
		}
	}
	if folders := must(os.ReadDir(temp)); len(folders) > 0 {
		t.Errorf("left behind: %v", folders)
	}
}

func TestLocalFailsAtOnceButAfterItsTasksHaveStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var engine toy
		var running, failures atomic.Int64
		s, b := openLocal(t, engine.newRunner)
		stage := engine.stage(op{name: "job", kind: dag.Result, partitions: 2, before: func(ctx context.Context, e *executor.Execution, r *executor.Resources) error {
			running.Add(1)
			defer running.Add(-1)
			if e.Task.Partition == 0 {
				return forever(ctx, e, r)
			}
			time.Sleep(time.Second)
			failures.Add(1)
			runtime.Goexit() // as t.Fatal does in a user's test
			return nil
		}})
		run := must(b.Begin("job", ""))
		defer run.End(nil, nil)
		if _, err := collect(t.Context(), run, s.Store, stage); err == nil || running.Load() > 0 || failures.Load() != 1 {
			t.Errorf("got the error %v after %d failures, with %d tasks running", err, failures.Load(), running.Load())
		}
	})
}

func emptyRunner(*executor.Resources) (executor.Runner, func()) {
	return func(_ context.Context, e *executor.Execution) (*wire.Output, error) {
		return &wire.Output{Key: e.Key, Inline: []byte{1}, Ends: []int64{1}}, nil
	}, func() {}
}

// BenchmarkLocal measures the scheduling of jobs whose tasks do nothing.
func BenchmarkLocal(b *testing.B) {
	for _, tasks := range []int{1, 10_000} {
		b.Run(fmt.Sprint(tasks, "tasks"), func(b *testing.B) {
			_, app := openLocal(b, emptyRunner)
			stage := &dag.Stage{Kind: dag.Result, Partitions: tasks}
			b.ReportAllocs()
			for b.Loop() {
				run := must(app.Begin("empty", ""))
				must(run.Compute(b.Context(), backend.Request{Stage: stage}))
				run.End(nil, nil)
			}
		})
	}
}
