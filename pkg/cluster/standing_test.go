package cluster

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/worker"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

func TestStandingWorkersOfTwoPlatformsComeBeforeFunctions(t *testing.T) {
	inWorld(t, 10, func(t *testing.T, w *world) {
		w.stand("arm", "linux/arm64", 2, w.run)
		w.stand("x86", "linux/amd64", 2, w.run)
		d := w.open(Config{Env: map[string]string{"A": "b"}})
		d.want(5)
		w.after(time.Hour, 1)
		d.expect(backend.ExecutorAdded, 3)
		d.expect(backend.ExecutorRemoved, 0)
		w.locked(func() {
			hashes := map[string]int{}
			for _, r := range w.requests {
				hashes[r.Program.SHA256+r.Program.Env["A"]] += r.Cores
			}
			if len(w.requests) != 3 || len(hashes) != 2 || hashes[d.Cluster.(*Cluster).binary.hash+"b"] != 3 || d.Cores != 14 {
				t.Errorf("of %d cores, ran %+v", d.Cores, w.requests)
			}
		})
		w.check(d.Cluster.Close(t.Context(), nil))
		app, _, _ := w.Registry.App(t.Context(), d.App)
		if workers, _ := w.Workers(t.Context()); len(workers) != 2 || !app.Cleaned || app.Programs != nil {
			t.Fatalf("left %+v and %+v", app, workers)
		}
	})
}

func TestAWorkerThatComesIsUsedAndOneThatGoesIsReplaced(t *testing.T) {
	inWorld(t, 10, func(t *testing.T, w *world) {
		d := w.open(Config{StandingOnly: true})
		d.want(2)
		w.after(time.Minute, 0)
		d.heard(backend.Starved, "mayfly worker")
		w.stand("mac", "darwin/arm64", 2, w.run)
		w.after(5*time.Second, 0)
		d.heard(backend.Starved, "darwin/arm64 cannot be used: no such build")

		_, stop := w.stand("polite", "linux/amd64", 2, w.run)
		w.after(5*time.Second, 0)
		d.expect(backend.ExecutorAdded, 1)

		// This one's machine vanishes, with no last word from it or its executor.
		var machine *link
		machine, _ = w.stand("abrupt", "linux/amd64", 2, func(ctx context.Context, r *worker.Request) registry.Exit {
			return worker.Supervise(ctx, registry.New(machine), registry.Worker{Host: "abrupt"}, r, func(ctx context.Context) registry.Exit {
				return stay(time.Hour)(ctx, r)
			})
		})
		stop()
		w.after(5*time.Second, 0)
		d.expect(backend.ExecutorAdded, 2)

		w.stand("last", "linux/amd64", 2, w.run)
		machine.set(down)
		w.after(registry.WorkerTimeout+time.Second, 0)
		if f := d.expect(backend.ExecutorRemoved, 2)[1].Failure; !strings.Contains(f.Message, "abrupt sent no heartbeat") {
			t.Fatalf("got %v", f)
		}
		w.after(time.Minute, 0)
		if workers, _ := w.Workers(t.Context()); len(workers) != 3 || workers[0].App != d.App {
			t.Fatalf("got %+v", workers)
		}
	})
}

func TestAWorkerThatCannotStartExecutorsIsAvoided(t *testing.T) {
	inWorld(t, 10, func(t *testing.T, w *world) {
		w.stand("broken", "linux/amd64", 4, func(ctx context.Context, r *worker.Request) registry.Exit {
			return worker.Supervise(ctx, w.Registry, registry.Worker{}, r, func(context.Context) registry.Exit {
				return registry.Exit{Cause: registry.NotStarted}
			})
		})
		d := w.open(Config{})
		d.want(4)
		w.after(time.Minute, 4)
		d.expect(backend.ExecutorRemoved, 1)
	})
}

func TestAWorkerRegistersWithRetries(t *testing.T) {
	inWorld(t, 1, func(t *testing.T, w *world) {
		flaky := &link{Table: w.table}
		flaky.set(down)
		time.AfterFunc(500*time.Millisecond, func() { flaky.set(direct) })
		w.Registry = registry.New(flaky)
		d := w.open(Config{})
		d.want(1)
		w.after(time.Minute, 1)
		d.expect(backend.ExecutorRemoved, 0)
	})
}
