//go:build linux

package localstack_test

import (
	"sync/atomic"
	"testing"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

func openWithCores(t testing.TB, cores int, opts ...mayfly.Option) *mayfly.App {
	stacktest.Start(t, localstack.Options{Cores: cores})
	app, err := mayfly.Open(t.Context(), append(opts, mayfly.Master("emulated"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := app.Close(); err != nil {
			t.Error(err)
		}
	})
	return app
}

// iterate reads a cached dataset in each of 20 rounds.
var iterate = mayfly.Define("iterate", func(p *mayfly.Plan, rows int64) mayfly.Value[int64] {
	points := p.Range(0, rows, 12).Map(record).Cache()
	kept := points.Count()
	for range 20 {
		before := kept.Broadcast()
		kept = points.Filter(func(string) bool { return before.Get() == rows }).Count()
	}
	return kept
})

func TestCachedBlocksAreReadFromMemory(t *testing.T) {
	var hits, misses atomic.Int64
	app := openWithCores(t, 3, mayfly.Listen(func(e event.Event) {
		if e.Kind == event.TaskEnded {
			hits.Add(e.Task.Metrics.CacheHits)
			misses.Add(e.Task.Metrics.CacheMisses)
		}
	}))
	if n, err := iterate.Run(t.Context(), app, 60_000); n != 60_000 || err != nil {
		t.Fatalf("got %d, %v", n, err)
	}
	// A third would be by chance. A loaded machine moves some tasks, so this is lenient.
	if t.Logf("%d hits, %d misses", hits.Load(), misses.Load()); hits.Load() < 200 {
		t.Fail()
	}
}

// BenchmarkOneTask times the smallest job, on a warm executor.
func BenchmarkOneTask(b *testing.B) {
	app := openWithCores(b, 1)
	run := func() {
		if _, err := count.Run(b.Context(), app, 1); err != nil {
			b.Fatal(err)
		}
	}
	run()
	for b.Loop() {
		run()
	}
}
