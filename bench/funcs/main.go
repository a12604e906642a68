// Funcs measures the function runner on the local and emulated masters, and
// prints each figure beside its target.
//
//	go run ./bench/funcs
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/pkg/build"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

const (
	million = 1_000_000
	runs    = 5
	// The network figures use more executors than a small machine has cores, since they mostly wait.
	waitingTasks = 4
	latency      = 100 * time.Millisecond
)

var (
	double = mayfly.DefineFunc("double", func(_ *mayfly.Task, n int) (int, error) { return 2 * n, nil })
	pad    = mayfly.DefineFunc("pad", func(_ *mayfly.Task, n int) (string, error) { return strings.Repeat("x", n), nil })
	get    = mayfly.DefineFunc("get", func(task *mayfly.Task, url string) (struct{}, error) {
		client, err := task.Resource("client", func(*mayfly.Task) (*http.Client, func(), error) {
			client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
			return client, client.CloseIdleConnections, nil
		})
		if err != nil {
			return struct{}{}, err
		}
		response, err := client.Get(url)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, response.Body.Close()
	})
)

func main() {
	localstack.Init()
	build.Register(build.Info{Identity: "bench"}) // this binary is its own executor
	mayfly.Init()
	if err := errors.Join(measure("local", "under 1 s", ""), measure("emulated", "under 10 s", "under 20 ms")); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	ctx    context.Context
	master string
}

func measure(master, millionTarget, callTarget string) error {
	b := bench{context.Background(), master}
	cores := runtime.GOMAXPROCS(0)
	return errors.Join(
		b.with(cores, func(app *mayfly.App) error {
			return errors.Join(b.throughput(app, millionTarget), b.memory(app), b.warmCall(app, callTarget))
		}),
		b.with(waitingTasks, func(app *mayfly.App) error { return errors.Join(b.concurrency(app), b.rate(app)) }),
	)
}

func (b bench) with(cores int, f func(*mayfly.App) error) error {
	master := fmt.Sprintf("local[%d]", cores)
	if b.master == "emulated" {
		stack, err := localstack.Start(b.ctx, localstack.Options{Cores: cores})
		if err != nil {
			return err
		}
		defer stack.Close()
		if err := os.Setenv(cluster.LocalEndpointVariable, stack.Endpoint); err != nil {
			return err
		}
		master = b.master
	}
	app, err := mayfly.Open(b.ctx, mayfly.Master(master))
	if err != nil {
		return err
	}
	return errors.Join(f(app), app.Close())
}

func (b bench) report(what, target, format string, figures ...any) {
	fmt.Printf("%-9s %-34s %-52s %s\n", b.master, what, fmt.Sprintf(format, figures...), target)
}

func (b bench) throughput(app *mayfly.App, target string) error {
	in := make([]int, million)
	for i := range in {
		in[i] = i
	}
	var seconds []float64
	for range runs {
		start, count := time.Now(), 0
		for i, r := range double.Map(b.ctx, app, in) {
			if count++; r.Err != nil || r.Value != 2*i {
				return fmt.Errorf("item %d gave %v", i, r)
			}
		}
		if seconds = append(seconds, time.Since(start).Seconds()); count != million {
			return fmt.Errorf("%d results", count)
		}
	}
	cold := seconds[0]
	slices.Sort(seconds)
	b.report("a million trivial items", target, "median %.2f s; first, with cold executors, %.2f s", seconds[runs/2], cold)
	return nil
}

// memory compares the largest live heap in each third of 300 MB of results.
func (b bench) memory(app *mayfly.App) error {
	in := slices.Repeat([]int{300}, million)
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	before, count := live(), 0
	var peaks [3]float64
	for _, r := range pad.Map(b.ctx, app, in) {
		if r.Err != nil {
			return r.Err
		}
		if third := count * 3 / million; count%(million/30) == 0 {
			peaks[third] = max(peaks[third], live()-before)
		}
		count++
	}
	b.report("live heap over 300 MB of results", "no growth", "%.0f, %.0f and %.0f MB, by thirds", peaks[0], peaks[1], peaks[2])
	return nil
}

func (b bench) warmCall(app *mayfly.App, target string) error {
	millis := make([]float64, 500)
	for i := range millis {
		start := time.Now()
		if _, err := double.Call(b.ctx, app, i); err != nil {
			return err
		}
		millis[i] = time.Since(start).Seconds() * 1000
	}
	slices.Sort(millis)
	b.report("a warm call", target, "median %.2f ms; 99th percentile %.2f ms", millis[len(millis)/2], millis[len(millis)*99/100])
	return nil
}

// traffic is what a slow server saw.
type traffic struct {
	sync.Mutex
	arrivals  []time.Time
	now, peak int
}

func (t *traffic) ServeHTTP(http.ResponseWriter, *http.Request) {
	t.Lock()
	t.now++
	t.arrivals, t.peak = append(t.arrivals, time.Now()), max(t.peak, t.now)
	t.Unlock()
	time.Sleep(latency)
	t.Lock()
	t.now--
	t.Unlock()
}

// perSecond is the rate from one arrival to another.
func (t *traffic) perSecond(from, to int) float64 {
	return float64(to-from) / t.arrivals[to].Sub(t.arrivals[from]).Seconds()
}

func (b bench) fetch(app *mayfly.App, count int, opts ...mayfly.RunOption) (*traffic, error) {
	t := &traffic{}
	server := httptest.NewServer(t)
	defer server.Close()
	for _, r := range get.Map(b.ctx, app, slices.Repeat([]string{server.URL}, count), opts...) {
		if r.Err != nil {
			return nil, r.Err
		}
	}
	return t, nil
}

func (b bench) concurrency(app *mayfly.App) error {
	const each, count = 50, 16_000
	t, err := b.fetch(app, count, mayfly.Concurrency(each))
	if err == nil {
		b.report(fmt.Sprintf("%d tasks of concurrency %d", waitingTasks, each), fmt.Sprint(waitingTasks*each, " at once"),
			"%d at once; %.0f on average", t.peak, t.perSecond(0, count-1)*latency.Seconds())
	}
	return err
}

func (b bench) rate(app *mayfly.App) error {
	const limit, count = 200, 3000
	t, err := b.fetch(app, count, mayfly.RateLimit(limit), mayfly.Concurrency(10))
	if err != nil {
		return err
	}
	var peak float64
	for i := range count - limit {
		peak = max(peak, t.perSecond(i, i+limit))
	}
	b.report(fmt.Sprintf("a limit of %d a second", limit), "within 10%", "%.0f on average; %.0f in the busiest second", t.perSecond(0, count-1), peak)
	return nil
}
