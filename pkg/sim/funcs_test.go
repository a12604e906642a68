package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mayfly/mayfly/internal/simulate"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
)

type errand struct {
	Takes time.Duration
	Crash bool
	Flaky bool // its first attempt fails
}

// starts has when each errand's calls began. Simulated executors share it.
var starts struct {
	sync.Mutex
	byIndex map[int][]time.Time
}

func (e errand) do(ctx context.Context, index int) (int, error) {
	starts.Lock()
	starts.byIndex[index] = append(starts.byIndex[index], time.Now())
	starts.Unlock()
	if err := wait.For(ctx, e.Takes); err != nil {
		return 0, err
	}
	if e.Crash {
		simulate.Crash(ctx, wire.Lost)
	}
	if e.Flaky && mayfly.TaskOf(ctx).Attempt() == 0 {
		return 0, errors.New("not yet")
	}
	return index, ctx.Err()
}

var doErrand = mayfly.DefineFunc("errand", func(task *mayfly.Task, e errand) (int, error) {
	return e.do(task.Context(), task.Partition())
})

// errands checks that each index comes once, with its own result, and returns the errors.
func (a application) errands(in []errand, opts ...mayfly.RunOption) map[int]error {
	a.Helper()
	starts.byIndex = map[int][]time.Time{}
	failures, seen := map[int]error{}, map[int]bool{}
	for i, r := range doErrand.Map(a.Context(), a.App, in, opts...) {
		if seen[i] || r.Err == nil && r.Value != i {
			a.Fatalf("item %d gave %v, or came twice", i, r)
		}
		if seen[i] = true; r.Err != nil {
			failures[i] = r.Err
		}
	}
	if len(seen) != len(in) {
		a.Fatalf("%d results for %d items", len(seen), len(in))
	}
	return failures
}

func TestMapUnderFaults(t *testing.T) {
	simulate.EachSeed(t, 20, func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 7))
		stack := simulate.Config{Seed: seed, Executors: 1 + r.IntN(6), Cores: 1 + r.IntN(3), Faults: simulate.RandomFaults(r)}
		in := make([]errand, 2000)
		for i := range in {
			in[i] = errand{Takes: time.Duration(r.ExpFloat64() * r.ExpFloat64() * 2e7), Flaky: r.IntN(50) == 0}
		}
		guilty := r.IntN(len(in))
		in[guilty].Crash = true
		onStack(t, stack, nil, func(a application) {
			failures := a.errands(in, mayfly.Concurrency(1+r.IntN(2)*9), mayfly.Attempts(8))
			if e, _ := errors.AsType[*mayfly.ItemError](failures[guilty]); len(failures) != 1 || e == nil {
				a.Errorf("only item %d should fail, not: %.2000s", guilty, fmt.Sprint(failures))
			}
		})
	})
}

// The scheduler itself tries a task again when it shared the executor that died.
func TestACrashDoesNotRepeatWhatWasReported(t *testing.T) {
	for _, cores := range []int{1, 2} {
		in := slices.Repeat([]errand{{Takes: 100 * time.Millisecond}}, 20)
		in[7] = errand{Takes: 5 * time.Second, Crash: true}
		onStack(t, simulate.Config{Executors: 1, Cores: cores}, nil, func(a application) {
			failures := a.errands(in, mayfly.Concurrency(20), mayfly.Attempts(1))
			if e, _ := errors.AsType[*mayfly.ItemError](failures[7]); len(failures) != 1 || e == nil || !e.Crashed {
				a.Fatal(failures)
			}
			for i, calls := range starts.byIndex {
				if i != 7 && len(calls) != 1 {
					a.Errorf("item %d was called %d times", i, len(calls))
				}
			}
		})
	}
}

func TestAFunctionThatAlwaysCrashesIsGivenUp(t *testing.T) {
	onStack(t, simulate.Config{Executors: 20, Cores: 1}, nil, func(a application) {
		failures := a.errands(slices.Repeat([]errand{{Takes: 100 * time.Millisecond, Crash: true}}, 100_000))
		if _, invocations := a.cluster.Counts(); len(failures) != 100_000 || invocations > 3000 || !strings.Contains(failures[99_999].Error(), "the executor crashed") {
			a.Errorf("%d failures after %d invocations, the last %v", len(failures), invocations, failures[99_999])
		}
	})
}

type paced struct {
	Records, Concurrency int
	Rate                 float64
	Takes                time.Duration
}

var pacedTryMap = mayfly.Define("paced", func(p *mayfly.Plan, c paced) mayfly.Value[int64] {
	return p.Range(0, int64(c.Records), 0).TryMap(func(ctx context.Context, n int64) (int, error) {
		return errand{Takes: c.Takes}.do(ctx, int(n))
	}, mayfly.RateLimit(c.Rate), mayfly.Concurrency(c.Concurrency)).Count()
})

func TestRateLimitIsHeldAndReached(t *testing.T) {
	for _, c := range []paced{
		{Records: 3000, Concurrency: 1, Rate: 50, Takes: 100 * time.Millisecond},
		{Records: 20_000, Concurrency: 10, Rate: 500, Takes: 100 * time.Millisecond},
		{Records: 600, Concurrency: 50, Rate: 2, Takes: 100 * time.Millisecond},
		{Records: 10_000, Concurrency: 1, Rate: 200},
		{Records: 3000, Concurrency: 4, Rate: 20, Takes: 1500 * time.Millisecond},
	} {
		for name, run := range map[string]func(application) error{
			"Map": func(a application) error {
				in := slices.Repeat([]errand{{Takes: c.Takes}}, c.Records)
				for i := 0; i < len(in); i += 10 {
					in[i].Flaky = true // retries count too
				}
				for _, err := range a.errands(in, mayfly.RateLimit(c.Rate), mayfly.Concurrency(c.Concurrency)) {
					return err
				}
				return nil
			},
			"TryMap": func(a application) error {
				starts.byIndex = map[int][]time.Time{}
				_, err := pacedTryMap.Run(a.Context(), a.App, c)
				return err
			},
		} {
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				onStack(t, simulate.Config{Executors: 16, Cores: 1, Faults: simulate.Faults{Latency: 30 * time.Millisecond}}, nil, func(a application) {
					if err := run(a); err != nil {
						a.Fatal(err)
					}
					checkRate(a, c.Rate)
				})
			})
		}
	}
}

func checkRate(a application, rate float64) {
	var all []time.Time
	for _, calls := range starts.byIndex {
		all = append(all, calls...)
	}
	slices.SortFunc(all, time.Time.Compare)
	mean := float64(len(all)-1) / all[len(all)-1].Sub(all[0]).Seconds()
	span, peak := max(100, int(rate)), 0.0
	for i := range len(all) - span {
		peak = max(peak, float64(span)/all[i+span].Sub(all[i]).Seconds())
	}
	if a.Logf("mean %.1f, peak %.1f", mean, peak); mean < 0.9*rate || mean > 1.01*rate || peak > 1.1*rate {
		a.Errorf("the rate is not within 10%% of %v", rate)
	}
}
