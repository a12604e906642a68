package sim

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/store"
)

var (
	large    = flag.Bool("large", false, "also simulate the 10 TB sort and the skewed join")
	s3Factor = flag.Float64("s3", 1, "multiplies the request rates of the simulated buckets")
	seed     = flag.Uint64("seed", 1, "of the simulated latencies")
)

const (
	gigabyte = 1e9
	terabyte = 1e12
)

func prefix(line string) string { return line[:10] }

var (
	sortFiles = mayfly.Define("sort-files", func(p *mayfly.Plan, in string) mayfly.Value[mayfly.Saved] {
		return p.TextFile("s3://data/" + in).SortBy(prefix).SaveAsTextFile("s3://data/out")
	})
	joinFiles = mayfly.Define("join-files", func(p *mayfly.Plan, in string) mayfly.Value[mayfly.Saved] {
		left, right := p.TextFile("s3://data/"+in).KeyBy(prefix), p.TextFile("s3://data/right").KeyBy(prefix)
		return left.Join(right, func(_, l, r string) string { return l + r }).Values().SaveAsTextFile("s3://data/out")
	})
)

// outcome is simulated, all but the heap.
type outcome struct {
	allBusy, took time.Duration // from Run
	usage         cost.Usage
	heap          uint64 // the most that was live, for the driver and the model together
	saved         mayfly.Saved
}

// atScale runs a job on a new stack of 1,000 cores. Each folder has that many
// bytes, in files of a gigabyte.
func atScale(t *testing.T, job *mayfly.Job[string, mayfly.Saved], in string, folders map[string]int64) (o outcome) {
	// Frequent collections keep the figure for the live heap up to date.
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		a := newAccount(&model{rand: rand.New(rand.NewPCG(*seed, 0)), s3Factor: *s3Factor}, 1000)
		for folder, bytes := range folders {
			for i := range bytes / gigabyte {
				a.data.inputs = append(a.data.inputs, store.Object{Key: fmt.Sprintf("%s/part-%05d.txt", folder, i), Size: gigabyte, ETag: "1"})
			}
		}
		services := must(a.Open(t.Context(), cluster.Config{Binary: func(string) ([]byte, error) { return []byte("program"), nil }}))
		var start time.Time
		tasks, heap := map[int][]float64{}, []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		listener := func(e event.Event) {
			switch e.Kind {
			case event.TaskEnded:
				tasks[e.Task.Stage] = append(tasks[e.Task.Stage], e.Task.Metrics.Duration.Seconds())
			case event.StageEnded:
				times := slices.Sorted(slices.Values(tasks[e.Stage.ID]))
				t.Logf("%6.1f s: %s, %d partitions in %d tasks, median %.1f s, longest %.1f s",
					time.Since(start).Seconds(), e.Stage.Name, e.Stage.Partitions, len(times), times[len(times)/2], times[len(times)-1])
			case event.Spent:
				metrics.Read(heap)
				o.heap = max(o.heap, heap[0].Value.Uint64())
			default:
			}
			if e.Message != "" && (e.Task == nil || !e.Task.Killed) {
				t.Log(e.Kind, e.Message)
			}
		}
		app := must(mayfly.Open(t.Context(), mayfly.Listen(listener), mayfly.MaxCost(math.Inf(1)),
			settings.Func(func(s *settings.App) { s.Services = services })))
		start = time.Now()
		saved, err := job.Run(t.Context(), app, in)
		o.saved, o.took, o.allBusy = saved, time.Since(start), a.allBusyAt.Sub(start)
		if err := errors.Join(err, app.Close()); err != nil {
			t.Fatal(err)
		}
		o.usage = cost.Estimate("arm64", a.billed.Seconds()*functionMB/1024, a.meter.Requests())
	})
	t.Logf("simulated: all cores busy after %.1f s, done after %.1f s, $%.2f, %.0f GB-s, %+v; live heap %d MB",
		o.allBusy.Seconds(), o.took.Seconds(), o.usage.Dollars, o.usage.GBSeconds, o.usage.Requests, o.heap/1e6)
	if o.saved.Bytes < folders[in] {
		t.Errorf("only %d bytes were saved", o.saved.Bytes)
	}
	return o
}

// within holds a run to budgets a little above what it takes, which varies with
// the order of goroutines. One level of shuffle, or small tasks, are far past them.
func (o outcome) within(t *testing.T, took time.Duration, dollars float64, reads int64, heap uint64) {
	if o.allBusy < 0 || o.allBusy > 10*time.Second || o.took > took || o.usage.Dollars > dollars || o.usage.Requests.S3Reads > reads || o.heap > heap {
		t.Errorf("want the end in %v, and at most $%.2f, %d reads and %d MB", took, dollars, reads, heap/1e6)
	}
}

func TestSortOf1TB(t *testing.T) {
	atScale(t, sortFiles, "in", map[string]int64{"in": terabyte}).within(t, 125*time.Second, 3.35, 300_000, gigabyte/4)
}

func TestSortOf10TB(t *testing.T) {
	if !*large {
		t.Skip("it needs -large")
	}
	atScale(t, sortFiles, "in", map[string]int64{"in": 10 * terabyte}).within(t, 1100*time.Second, 30, 2_500_000, gigabyte)
}

func TestSkewedJoin(t *testing.T) {
	if !*large {
		t.Skip("it needs -large")
	}
	join := func(left string) time.Duration {
		return atScale(t, joinFiles, left, map[string]int64{left: terabyte / 2, "right": 50 * gigabyte}).took
	}
	uniform, skewed := join("uniform"), join("skewed")
	if t.Logf("simulated: %.2f times as long", skewed.Seconds()/uniform.Seconds()); skewed > uniform*3/2 {
		t.Fail()
	}
}
