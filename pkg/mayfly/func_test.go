package mayfly_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
)

// bodies lets a test on a local master write its function in place.
var bodies sync.Map

type input struct {
	Body string
	N    int
}

var inlineFunc = mayfly.DefineFunc("inline-func", func(task *mayfly.Task, in input) (string, error) {
	body, _ := bodies.Load(in.Body)
	return body.(func(*mayfly.Task, int) (string, error))(task, in.N)
})

func mapInline(ctx context.Context, t *testing.T, app *mayfly.App, count int, body func(*mayfly.Task, int) (string, error), opts ...mayfly.RunOption) iter.Seq2[int, mayfly.Result[string]] {
	bodies.Store(t.Name(), body)
	inputs := make([]input, count)
	for i := range inputs {
		inputs[i] = input{t.Name(), i}
	}
	return inlineFunc.Map(ctx, app, inputs, opts...)
}

// onceEach gathers results, and checks that each index comes exactly once.
func onceEach[R any](t *testing.T, count int, results iter.Seq2[int, mayfly.Result[R]]) map[int]mayfly.Result[R] {
	t.Helper()
	all := map[int]mayfly.Result[R]{}
	for i, r := range results {
		if _, twice := all[i]; twice || i < 0 || i >= count {
			t.Fatalf("the index %d is repeated or out of range", i)
		}
		all[i] = r
	}
	if len(all) != count {
		t.Fatalf("%d results, want %d", len(all), count)
	}
	return all
}

func TestMapGivesEachResultOnce(t *testing.T) {
	for name, app := range map[string]*mayfly.App{"local": open(t), "strict": mayflytest.App(t)} {
		for _, count := range []int{0, 1, 50_000} {
			for i, r := range onceEach(t, count, mapInline(t.Context(), t, app, count, func(task *mayfly.Task, n int) (string, error) {
				return fmt.Sprint(n, task.Partition()), nil
			})) {
				if r.Err != nil || r.Value != fmt.Sprint(i, i) {
					t.Fatal(name, i, r)
				}
			}
		}
	}
}

func TestAFailureStaysWithItsItem(t *testing.T) {
	const count = 3000
	for name, opts := range map[string][]mayfly.RunOption{
		"plain": nil, "concurrent": {mayfly.Concurrency(8)}, "with a timeout": {mayfly.Timeout(time.Minute)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls [count]atomic.Int32
			start := time.Now()
			results := onceEach(t, count, mapInline(t.Context(), t, open(t), count, func(task *mayfly.Task, n int) (string, error) {
				calls[n].Add(1)
				switch {
				case n == 100:
					return "half done", errors.New("always")
				case n == 200:
					return "", mayfly.Permanent(errors.New("never"))
				case n == 300:
					panic("oh")
				case n == 400:
					runtime.Goexit()
				case n == 500:
					return "", (*os.PathError)(nil)
				case n%100 == 1 && task.Attempt() < 2:
					return "", errors.New("not yet")
				}
				return "ok", nil
			}, opts...))
			if took := time.Since(start); took < 350*time.Millisecond {
				t.Errorf("four attempts took %v, so there was no back-off", took)
			}
			failures := map[int]string{100: "always", 200: "never", 300: "func_test.go", 400: "Goexit", 500: "nil pointer"}
			for i, r := range results {
				want := 1
				if i%100 == 1 {
					want = 3
				}
				if text, fails := failures[i]; fails {
					if mustMention(t, r.Err, text); i != 200 {
						want = 4
					}
					if e, _ := errors.AsType[*mayfly.ItemError](r.Err); e.Attempts != want || e.Permanent != (i == 200) || r.Value != "" {
						t.Errorf("item %d: %q, %+v", i, r.Value, *e)
					}
				} else if r.Value != "ok" || r.Err != nil {
					t.Fatal(i, r)
				}
				if int(calls[i].Load()) != want {
					t.Errorf("item %d was called %d times, want %d", i, calls[i].Load(), want)
				}
			}
		})
	}
}

// The slow item ends only once the caller has every other result, those before
// it and those behind it in its batch.
func TestASlowItemHoldsNoOtherBack(t *testing.T) {
	const count, slow = 20_000, 10_000
	release, seen := make(chan struct{}), 0
	for i, r := range mapInline(t.Context(), t, open(t, mayfly.Master("local[2]")), count, func(_ *mayfly.Task, n int) (string, error) {
		if n == slow {
			<-release
		}
		return "", nil
	}) {
		if seen++; r.Err != nil || (i == slow) != (seen == count) {
			t.Fatal(i, r, seen)
		}
		if seen == count-1 {
			close(release)
		}
	}
}

func TestLongItemsAreSpreadAfterShortOnes(t *testing.T) {
	const count, cores = 20_000, 4
	g := newGate(cores)
	onceEach(t, count, mapInline(t.Context(), t, open(t, mayfly.Master("local[4]")), count, func(task *mayfly.Task, n int) (string, error) {
		if n >= count-cores {
			g.pass(task.Context())
		}
		return "", nil
	}))
	g.check(t)
}

func TestMapReachesItsConcurrencyAndNoMore(t *testing.T) {
	g := newGate(2 * 25)
	onceEach(t, 1000, mapInline(t.Context(), t, open(t, mayfly.Master("local[4]")), 1000, func(task *mayfly.Task, _ int) (string, error) {
		g.pass(task.Context())
		return "", nil
	}, mayfly.Concurrency(25), mayfly.MaxTasks(2)))
	g.check(t)
}

func TestLeavingTheLoopCancelsTheRest(t *testing.T) {
	var calls atomic.Int64
	running, cancelled := make(chan struct{}), make(chan struct{})
	for range mapInline(t.Context(), t, open(t, mayfly.Master("local[2]")), 10_000, func(task *mayfly.Task, n int) (string, error) {
		if calls.Add(1); n == 0 {
			close(running)
			<-task.Context().Done()
			close(cancelled)
		}
		time.Sleep(time.Millisecond)
		return "", nil
	}) {
		<-running
		break
	}
	if <-cancelled; calls.Load() > 1000 {
		t.Errorf("%d calls", calls.Load())
	}
}

func TestASlowCallerHoldsBackTheWork(t *testing.T) {
	const count = 2000
	var calls atomic.Int64
	large, seen := strings.Repeat("x", 256<<10), 0
	for range mapInline(t.Context(), t, open(t, mayfly.Master("local[2]")), count, func(*mayfly.Task, int) (string, error) {
		calls.Add(1)
		return large, nil
	}) {
		if seen++; seen == 50 {
			time.Sleep(300 * time.Millisecond)
			break
		}
	}
	if calls.Load() > 400 {
		t.Errorf("%d results were computed for a caller that took %d", calls.Load(), seen)
	}
}

func TestAnInterruptedMapAccountsForEveryItem(t *testing.T) {
	for name, want := range map[string]string{"cancel": "context canceled", "close": "the application is closed"} {
		app := open(t)
		ctx, cancel := context.WithCancel(t.Context())
		interrupt := sync.OnceFunc(map[string]func(){
			"cancel": cancel,
			"close":  func() { go app.Close() }, // open's clean-up checks it
		}[name])
		interrupted := 0
		for _, r := range onceEach(t, 5000, mapInline(ctx, t, app, 5000, func(task *mayfly.Task, n int) (string, error) {
			switch {
			case n > 20: // in no fixed order, so whichever comes first interrupts
				interrupt()
				<-task.Context().Done()
				return "", task.Context().Err()
			case n%2 == 0:
				return "", errors.New("in a back-off by then")
			}
			return "", nil
		}, mayfly.Attempts(100))) {
			if r.Err != nil {
				interrupted++
				mustMention(t, r.Err, want)
			}
		}
		if cancel(); interrupted < 4979 {
			t.Errorf("%s: %d items were interrupted", name, interrupted)
		}
	}
}

func TestTimeoutLeavesBehindACallThatIgnoresIt(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	for i, r := range onceEach(t, 100, mapInline(t.Context(), t, open(t, mayfly.Master("local[1]")), 100, func(_ *mayfly.Task, n int) (string, error) {
		if n == 50 {
			<-release
		}
		return "", nil
	}, mayfly.Timeout(50*time.Millisecond), mayfly.Attempts(2))) {
		if errors.Is(r.Err, context.DeadlineExceeded) != (i == 50) {
			t.Error(i, r)
		}
	}
}

func TestAResultOverTheLimitFailsAlone(t *testing.T) {
	for i, r := range onceEach(t, 2000, mapInline(t.Context(), t, open(t, mayfly.MaxResult(1<<20)), 2000, func(_ *mayfly.Task, n int) (string, error) {
		if n == 1500 {
			return strings.Repeat("x", 2<<20), nil
		}
		return "", nil
	})) {
		if i == 1500 {
			mustMention(t, r.Err, "the limit is 1048576")
		} else if r.Err != nil {
			t.Fatal(i, r.Err)
		}
	}
}

type chain struct{ Next *chain }

var (
	tie = mayfly.DefineFunc("tie", func(_ *mayfly.Task, c *chain) (*chain, error) {
		if c != nil {
			c.Next = c
		}
		return c, nil
	})
	unsendable = mayfly.DefineFunc("unsendable", func(*mayfly.Task, int) (chan int, error) { return nil, nil })
	lookUp     = mayfly.DefineFunc("look-up", func(_ *mayfly.Task, b mayfly.Broadcast[[]int]) (int, error) { return b.Get()[1], nil })
)

func TestWhatCannotBeSent(t *testing.T) {
	app, loop := open(t), &chain{}
	loop.Next = loop
	results := onceEach(t, 3, tie.Map(t.Context(), app, []*chain{loop, {}, nil}, mayfly.Attempts(1)))
	mustMention(t, results[0].Err, "its argument", "cannot encode")
	if mustMention(t, results[1].Err, "cannot encode"); results[2].Err != nil {
		t.Error(results[2].Err)
	}
	_, err := unsendable.Call(t.Context(), app, 1)
	mustMention(t, err, "its result", "func_test.go")
	_, err = mayfly.DefineFunc("late", func(*mayfly.Task, int) (int, error) { return 0, nil }).Call(t.Context(), app, 1)
	mustMention(t, err, "package variable", "func_test.go")
}

func TestAnArgumentMayHoldABroadcast(t *testing.T) {
	app := open(t)
	b, err := app.Broadcast(t.Context(), []int{3, 4})
	if err != nil {
		t.Fatal(err)
	}
	if n, err := lookUp.Call(t.Context(), app, b); n != 4 || err != nil {
		t.Fatal(n, err)
	}
}

func TestAResourceOpensOnceAndClosesWithTheExecutor(t *testing.T) {
	var opened, closed atomic.Int64
	app := open(t, mayfly.Master("local[3]"))
	for range 2 {
		for _, r := range onceEach(t, 100, mapInline(t.Context(), t, app, 100, func(task *mayfly.Task, _ int) (string, error) {
			ctx, err := task.Resource("pool", func(task *mayfly.Task) (context.Context, func(), error) {
				if opened.Add(1) == 1 {
					return nil, nil, errors.New("the first try fails")
				}
				return task.Context(), func() { closed.Add(1) }, nil
			})
			if err != nil {
				return "", err
			}
			return "", ctx.Err()
		}, mayfly.Concurrency(4))) {
			if r.Err != nil {
				t.Fatal(r.Err)
			}
		}
	}
	early := closed.Load()
	if err := app.Close(); err != nil || opened.Load() != 2 || early != 0 || closed.Load() != 1 {
		t.Fatal(err, opened.Load(), early, closed.Load())
	}
}

func TestAFailedCallLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	onceEach(t, 2, mapInline(t.Context(), t, open(t), 2, func(task *mayfly.Task, n int) (string, error) {
		w, err := task.Create(filepath.Join(dir, fmt.Sprint(n)))
		if err != nil {
			return "", err
		}
		if _, err := io.WriteString(w, "text"); err != nil || n == 0 {
			return "", mayfly.Permanent(errors.New("before Close"))
		}
		return "", w.Close()
	}))
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 1 || entries[0].Name() != "1" {
		t.Fatal(entries, err)
	}
}

func TestSettingsAndSecretsOnLocal(t *testing.T) {
	t.Setenv("MAYFLY_ENV", "SENT")
	t.Setenv("SENT", "by name")
	t.Setenv("UNSENT", "the driver's own")
	t.Setenv("MAYFLY_SECRET_PROD_DB", "open-sesame-42")
	results := onceEach(t, 2, mapInline(t.Context(), t, open(t, mayfly.Env("GIVEN", "by option")), 2, func(task *mayfly.Task, n int) (string, error) {
		secret, err := task.Secret("prod/db")
		if n == 1 {
			return "", mayfly.Permanent(fmt.Errorf("%s was refused", secret))
		}
		return fmt.Sprintf("%s/%s/%s/%d", task.Env("SENT"), task.Env("GIVEN"), task.Env("UNSENT"), len(secret)), err
	}))
	if r := results[0]; r.Value != "by name/by option//14" || r.Err != nil {
		t.Error(r)
	}
	mustMention(t, results[1].Err, "[redacted] was refused")

	_, err := mayfly.Open(t.Context(), mayfly.Master("aws://"), mayfly.Env("MAYFLY_SECRET_PROD_DB", "x"))
	mustMention(t, err, "in the clear")
}
