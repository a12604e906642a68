package sim

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/planner"
	"github.com/mayfly/mayfly/pkg/store"
)

var (
	measure = flag.Bool("measure", false, "simulate every case in docs/simulation.md, and not only the 1 TB sort")
	seed    = flag.Uint64("seed", 1, "of the simulated latencies")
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
	copyFiles = mayfly.Define("copy-files", func(p *mayfly.Plan, in string) mayfly.Value[mayfly.Saved] {
		return p.TextFile("s3://data/" + in).SaveAsTextFile("s3://data/out")
	})
	joinFiles = mayfly.Define("join-files", func(p *mayfly.Plan, in string) mayfly.Value[mayfly.Saved] {
		left, right := p.TextFile("s3://data/"+in).KeyBy(prefix), p.TextFile("s3://data/right").KeyBy(prefix)
		return left.Join(right, func(_, l, r string) string { return l + r }).Values().SaveAsTextFile("s3://data/out")
	})
	// The right side's unmatched rows are kept, so the left cannot be split.
	rightJoinFiles = mayfly.Define("right-join-files", func(p *mayfly.Plan, in string) mayfly.Value[mayfly.Saved] {
		left, right := p.TextFile("s3://data/"+in).KeyBy(prefix), p.TextFile("s3://data/right").KeyBy(prefix)
		return left.RightJoin(right, func(_, l, r string, _ bool) string { return l + r }).Values().SaveAsTextFile("s3://data/out")
	})
)

// scenario is a job on a new stack of 1,000 cores.
type scenario struct {
	name        string
	job         *mayfly.Job[string, mayfly.Saved]
	size, right int64 // of its inputs
	skewed      bool
	mayFail     bool // since S3 throttles it so much
	resize      func(*planner.Sizing)
	remodel     func(*model)
	always      bool // and not only with -measure
	// A budget is well above what they take, which varies with the order of
	// goroutines, and far below what one level of shuffle or small tasks would.
	budget *budget
}

type budget struct {
	requests int64
	heap     uint64
}

var scenarios = []scenario{
	{name: "start", job: copyFiles, size: terabyte},
	{name: "sort-1TB", job: sortFiles, size: terabyte, budget: &budget{1_000_000, gigabyte / 4}, always: true},
	{name: "sort-10TB", job: sortFiles, size: 10 * terabyte, budget: &budget{6_000_000, gigabyte}},
	{name: "join-uniform", job: joinFiles, size: terabyte / 2, right: 50 * gigabyte},
	{name: "join-skewed", job: joinFiles, size: terabyte / 2, right: 50 * gigabyte, skewed: true},

	{name: "small-tasks", job: sortFiles, size: terabyte, resize: func(z *planner.Sizing) {
		z.MaxTask, z.MaxPartition, z.ReadBytes = 128<<20, 128<<20, 0
	}},
	{name: "one-level", job: sortFiles, size: terabyte, resize: func(z *planner.Sizing) { z.MaxReads = math.MaxInt }, mayFail: true},
	{name: "no-repeated-reads", job: sortFiles, size: terabyte, remodel: func(m *model) { m.noRepeatedReads = true }},
	{name: "no-overlap", job: sortFiles, size: terabyte, remodel: func(m *model) { m.noOverlap = true }},
	{name: "sort-10GB", job: sortFiles, size: 10 * gigabyte},
	{name: "no-repeated-writes", job: sortFiles, size: 10 * gigabyte, remodel: func(m *model) { m.noRepeatedWrites = true }},
	{name: "split", job: joinFiles, size: 30 * gigabyte, right: 3 * gigabyte, skewed: true},
	{name: "no-split", job: rightJoinFiles, size: 30 * gigabyte, right: 3 * gigabyte, skewed: true},
	{name: "broadcast", job: joinFiles, size: terabyte / 2, right: 50e6},
	{name: "no-broadcast", job: joinFiles, size: terabyte / 2, right: 50e6, resize: func(z *planner.Sizing) { z.MaxBroadcast = 0 }},
}

// TestAtScale is also the benchmark, since virtual time needs a testing.T.
func TestAtScale(t *testing.T) {
	for _, s := range scenarios {
		if (!s.always || testing.Short()) && !*measure {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			// Frequent collections keep the figure for the live heap up to date.
			defer debug.SetGCPercent(debug.SetGCPercent(50))
			runtime.GC()
			synctest.Test(t, s.run)
		})
	}
}

// folder lists that many bytes, in files of a gigabyte.
func folder(name string, bytes int64) (objects []store.Object) {
	for ; bytes > 0; bytes -= gigabyte {
		objects = append(objects, store.Object{Key: fmt.Sprintf("%s/part-%05d.txt", name, len(objects)), Size: min(bytes, gigabyte), ETag: "1"})
	}
	return objects
}

func (s scenario) run(t *testing.T) {
	a, in := newAccount(&model{rand: rand.New(rand.NewPCG(*seed, 0))}, 1000), "in"
	if s.remodel != nil {
		s.remodel(a.model)
	}
	if s.skewed {
		in = hotFolder
	}
	a.data.inputs = append(folder(in, s.size), folder("right", s.right)...)
	services := must(a.Open(t.Context(), cluster.Config{Binary: func(string) ([]byte, error) { return []byte("program"), nil }}))
	p := &progress{T: t, tasks: map[int][]float64{}}
	app := must(mayfly.Open(t.Context(), mayfly.Listen(p.listen), mayfly.MaxCost(math.Inf(1)),
		settings.Func(func(app *settings.App) { app.Services, app.Resize = services, s.resize })))
	p.start = time.Now()
	saved, err := s.job.Run(t.Context(), app, in)
	took := time.Since(p.start)
	if s.mayFail && err != nil && strings.Contains(err.Error(), "SlowDown") {
		t.Logf("simulated: it fails after %.1f s: %v", took.Seconds(), errors.Join(err, app.Close()))
		return
	}
	if err := errors.Join(err, app.Close()); err != nil {
		t.Error(err)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	usage := cost.Estimate("arm64", a.billed.Seconds()*functionMB/1024, a.meter.Requests())
	t.Logf("simulated: %.1f s, $%.2f; all cores busy after %.1f s; %+v, %d throttled; live heap %d MB",
		took.Seconds(), usage.Dollars, cmp.Or(a.allBusyAt, p.start).Sub(p.start).Seconds(), usage.Requests, a.throttled.Load(), p.heap/1e6)
	if saved.Bytes < s.size {
		t.Errorf("only %d bytes were saved", saved.Bytes)
	}
	if b := s.budget; b != nil && (usage.Requests.Total() > b.requests || p.heap > b.heap) {
		t.Errorf("want at most %d requests and %d MB", b.requests, b.heap/1e6)
	}
}

// progress logs a job's stages, and follows the heap.
type progress struct {
	*testing.T
	start time.Time
	tasks map[int][]float64 // seconds, by stage
	heap  uint64            // the most that was live, for the driver and the model together
}

func (p *progress) listen(e event.Event) {
	switch e.Kind {
	case event.TaskEnded:
		p.tasks[e.Task.Stage] = append(p.tasks[e.Task.Stage], e.Task.Metrics.Duration.Seconds())
	case event.StageEnded:
		times := slices.Sorted(slices.Values(p.tasks[e.Stage.ID]))
		p.Logf("%6.1f s: %s, %d partitions in %d tasks, median %.1f s, longest %.1f s",
			time.Since(p.start).Seconds(), e.Stage.Name, e.Stage.Partitions, len(times), times[len(times)/2], times[len(times)-1])
	case event.Spent:
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(heap)
		p.heap = max(p.heap, heap[0].Value.Uint64())
	default:
	}
	if e.Message != "" && (e.Task == nil || !e.Task.Killed) {
		p.Log(e.Kind, e.Message)
	}
}
