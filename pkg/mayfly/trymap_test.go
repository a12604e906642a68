package mayfly_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
)

func mustMention(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("the error is %v, and should mention %q", err, part)
		}
	}
}

// gate holds calls until want are in it at once, and notes the most that ever were.
type gate struct {
	want      int
	full      chan struct{}
	mu        sync.Mutex
	now, peak int
}

func newGate(want int) *gate { return &gate{want: want, full: make(chan struct{})} }

func (g *gate) pass(ctx context.Context) {
	g.mu.Lock()
	if g.now++; g.now > g.peak {
		if g.peak = g.now; g.peak == g.want {
			close(g.full)
		}
	}
	g.mu.Unlock()
	select {
	case <-g.full:
	case <-ctx.Done():
	}
	time.Sleep(time.Millisecond)
	g.mu.Lock()
	g.now--
	g.mu.Unlock()
}

func (g *gate) check(t *testing.T) {
	t.Helper()
	if g.peak != g.want {
		t.Errorf("%d calls ran at once, want %d", g.peak, g.want)
	}
}

func TestTryMapKeepsOrderAtItsConcurrency(t *testing.T) {
	g := newGate(2 * 7)
	got, err := runInline(t.Context(), open(t, mayfly.Master("local[4]")), func(p *mayfly.Plan) mayfly.Value[[]int64] {
		var buffer []byte // reused for each record, while earlier calls still run
		return p.Range(0, 600, 4).
			Map(func(n int64) []byte { buffer = strconv.AppendInt(buffer[:0], n, 10); return buffer }).
			TryMap(func(ctx context.Context, text []byte) (int64, error) {
				g.pass(ctx)
				time.Sleep(time.Duration(text[len(text)-1]%4) * time.Millisecond)
				return strconv.ParseInt(string(text), 10, 64)
			}, mayfly.Concurrency(7), mayfly.MaxTasks(2)).Collect()
	})
	if err != nil || !slices.Equal(got, upTo(600)) {
		t.Fatal(got, err)
	}
	g.check(t)
}

func TestTryMapStopsEarlyForTake(t *testing.T) {
	var calls atomic.Int64
	got, err := runInline(t.Context(), open(t), func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 1e9, 1).TryMap(func(_ context.Context, n int64) (int64, error) {
			calls.Add(1)
			return n, nil
		}, mayfly.Concurrency(4)).Take(3)
	})
	if err != nil || !slices.Equal(got, upTo(3)) || calls.Load() > 100 {
		t.Fatal(got, err, calls.Load())
	}
}

func TestTryMapFailures(t *testing.T) {
	for _, concurrency := range []int{1, 3} {
		for name, c := range map[string]struct {
			fail  func(context.Context) error
			opts  []mayfly.TaskOption
			calls int64
			want  string
		}{
			"an error retries the task": {func(context.Context) error { return errors.New("no luck") }, nil, 3, "no luck"},
			"permanent":                 {func(context.Context) error { return mayfly.Permanent(errors.New("never")) }, []mayfly.TaskOption{mayfly.Attempts(5)}, 1, "never"},
			"attempts":                  {func(context.Context) error { return errors.New("no luck") }, []mayfly.TaskOption{mayfly.Attempts(2)}, 2, "failed 2 times"},
			"panic":                     {func(context.Context) error { panic("oh") }, nil, 3, "trymap_test.go"},
			"goexit":                    {func(context.Context) error { runtime.Goexit(); return nil }, nil, 3, "exit"},
			"timeout":                   {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, []mayfly.TaskOption{mayfly.Timeout(20 * time.Millisecond)}, 3, "timed out after 20ms"},
		} {
			t.Run(fmt.Sprint(name, "/", concurrency), func(t *testing.T) {
				var calls atomic.Int64
				_, err := runInline(t.Context(), open(t, mayfly.MaxFailures(3)), func(p *mayfly.Plan) mayfly.Value[int64] {
					return p.Range(0, 20, 1).TryMap(func(ctx context.Context, n int64) (int64, error) {
						if n != 5 {
							return n, nil
						}
						calls.Add(1)
						return 0, c.fail(ctx)
					}, append(c.opts, mayfly.Concurrency(concurrency))...).Count()
				})
				if mustMention(t, err, c.want); calls.Load() != c.calls {
					t.Errorf("%d calls, want %d", calls.Load(), c.calls)
				}
			})
		}
	}
}

func TestTryMapWithFailuresPutsEachRecordInOne(t *testing.T) {
	for _, concurrency := range []int{1, 5} {
		var calls atomic.Int64
		type failures = []mayfly.Pair[int64, mayfly.ItemError]
		got, err := runInline(t.Context(), open(t), func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[[]int64, failures]] {
			good, bad := p.Range(0, 6, 2).TryMapWithFailures(func(ctx context.Context, n int64) (int64, error) {
				calls.Add(1)
				switch {
				case n == 1:
					return 0, errors.New("always")
				case n == 2:
					return 0, fmt.Errorf("wrapped: %w", mayfly.Permanent(errors.New("never")))
				case n == 3:
					panic("oh")
				case n == 4 && mayfly.TaskOf(ctx).Attempt() == 0:
					return 0, errors.New("once")
				}
				return n, nil
			}, mayfly.Attempts(2), mayfly.Concurrency(concurrency))
			return mayfly.Both(good.Collect(), bad.Collect())
		})
		if err != nil || !slices.Equal(got.Key, []int64{0, 4, 5}) || len(got.Value) != 3 || calls.Load() != 9 {
			t.Fatal(got, err, calls.Load())
		}
		mustMention(t, &got.Value[2].Value, "trymap_test.go")
		got.Value[2].Value.Stack = ""
		if want := (failures{
			{1, mayfly.ItemError{Message: "always", Attempts: 2}},
			{2, mayfly.ItemError{Message: "wrapped: never", Attempts: 1, Permanent: true}},
			{3, mayfly.ItemError{Message: "panic: oh", Attempts: 2}},
		}); !slices.Equal(got.Value, want) {
			t.Errorf("the failures are %+v, want %+v", got.Value, want)
		}
	}
}

func TestMapPartitionsDealsRecordsAmongConcurrentCalls(t *testing.T) {
	g := newGate(5)
	got, err := runInline(t.Context(), mayflytest.App(t), func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 200, 2).MapPartitions(func(task *mayfly.Task, in iter.Seq[int64], emit func(int64)) error {
			for n := range in {
				g.pass(task.Context())
				emit(n)
			}
			return nil
		}, mayfly.Concurrency(5), mayfly.MaxTasks(1), mayfly.Attempts(1)).Collect()
	})
	if slices.Sort(got); err != nil || !slices.Equal(got, upTo(200)) {
		t.Fatal(got, err)
	}
	g.check(t)
}

func TestPartitionFailures(t *testing.T) {
	for _, concurrency := range []int{1, 3} {
		for name, c := range map[string]struct {
			fail  func(*mayfly.Task) error
			calls int64
			want  string
		}{
			"attempts":  {func(*mayfly.Task) error { return errors.New("no luck") }, 2, "no luck"},
			"permanent": {func(*mayfly.Task) error { return mayfly.Permanent(errors.New("never")) }, 1, "never"},
			"panic":     {func(*mayfly.Task) error { panic("oh") }, 2, "trymap_test.go"},
			"timeout":   {func(task *mayfly.Task) error { <-task.Context().Done(); return task.Context().Err() }, 2, "timed out after 300ms"},
		} {
			t.Run(fmt.Sprint(name, "/", concurrency), func(t *testing.T) {
				t.Parallel()
				var calls atomic.Int64
				_, err := runInline(t.Context(), open(t), func(p *mayfly.Plan) mayfly.Value[struct{}] {
					return p.Range(0, 20, 1).ForEachPartition(func(task *mayfly.Task, in iter.Seq[int64]) error {
						for n := range in {
							if n == 5 {
								calls.Add(1)
								return c.fail(task)
							}
						}
						return nil
					}, mayfly.Attempts(2), mayfly.Timeout(300*time.Millisecond), mayfly.Concurrency(concurrency))
				})
				if mustMention(t, err, c.want); calls.Load() != c.calls {
					t.Errorf("%d calls, want %d", calls.Load(), c.calls)
				}
			})
		}
	}
}

// Short tasks must not each start with a free call. Load can only slow this down.
func TestRateLimitHoldsOverManySmallTasks(t *testing.T) {
	const records, rate = 60, 200
	for name, limited := range map[string]func(mayfly.RDD[int64]) mayfly.RDD[int64]{
		"TryMap": func(r mayfly.RDD[int64]) mayfly.RDD[int64] {
			return r.TryMap(func(_ context.Context, n int64) (int64, error) { return n, nil }, mayfly.RateLimit(rate), mayfly.Concurrency(4))
		},
		"MapPartitions": func(r mayfly.RDD[int64]) mayfly.RDD[int64] {
			return r.MapPartitions(func(_ *mayfly.Task, in iter.Seq[int64], emit func(int64)) error {
				for n := range in {
					emit(n)
				}
				return nil
			}, mayfly.RateLimit(rate))
		},
	} {
		t.Run(name, func(t *testing.T) {
			app, start := open(t, mayfly.Master("local[3]")), time.Now()
			n, err := runInline(t.Context(), app, func(p *mayfly.Plan) mayfly.Value[int64] { return limited(p.Range(0, records, records)).Count() })
			if took := time.Since(start); err != nil || n != records || took < records*time.Second/rate {
				t.Fatal(n, err, took)
			}
		})
	}
}

func TestStagesThatComputeOneOperatorShareItsRate(t *testing.T) {
	const records, rate = 30, 200
	app, start := open(t, mayfly.Master("local[8]")), time.Now()
	compute(t, app, func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[int64, []int64]] {
		limited := p.Range(0, records, 2).TryMap(func(_ context.Context, n int64) (int64, error) { return n, nil }, mayfly.RateLimit(rate))
		return mayfly.Both(limited.Count(), limited.Collect())
	})
	if took := time.Since(start); took < 2*records*time.Second/rate {
		t.Errorf("%d calls took %v", 2*records, took)
	}
}

func TestBadLimitsAreRefused(t *testing.T) {
	app := open(t)
	for want, limit := range map[string]mayfly.Limit{
		"Concurrency is 0": mayfly.Concurrency(0), "RateLimit is -1": mayfly.RateLimit(-1), "MaxTasks is 0": mayfly.MaxTasks(0),
		"Attempts is 0": mayfly.Attempts(0), "Timeout is 5ns": mayfly.Timeout(5),
	} {
		_, err := runInline(t.Context(), app, func(p *mayfly.Plan) mayfly.Value[int64] {
			return p.Range(0, 1, 1).TryMap(func(_ context.Context, n int64) (int64, error) { return n, nil }, limit).Count()
		})
		mustMention(t, err, want, "TryMap at trymap_test.go")
		_, err = inlineFunc.Call(t.Context(), app, input{}, limit)
		mustMention(t, err, want)
	}
	_, err := inlineJob.Run(t.Context(), app, 0, mayfly.Attempts(2))
	mustMention(t, err, "does not apply to a whole job")
}
