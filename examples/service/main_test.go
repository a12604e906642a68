package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

const clients = 8

type service struct {
	*testing.T
	server *httptest.Server
}

func start(t *testing.T, opts ...mayfly.Option) service {
	app, err := mayfly.Open(t.Context(), append(append(opts, mayfly.Master("local[2]")), pools...)...)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler(app))
	server.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = clients
	t.Cleanup(func() {
		server.Close()
		if err := app.Close(); err != nil {
			t.Error(err)
		}
	})
	return service{t, server}
}

// get returns the status and the body, or the error.
func (s service) get(ctx context.Context, n any) string {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(s.server.URL, "/products?n=", n), nil)
	response, err := s.server.Client().Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

// answers has the right reply for each n up to most.
func answers(most int) []string {
	replies, seen := make([]string, most+1), map[int]bool{}
	for n := 1; n <= most; n++ {
		for i := 1; i <= n; i++ {
			seen[i*n] = true
		}
		replies[n] = fmt.Sprintln(http.StatusOK, len(seen))
	}
	return replies
}

func TestBadRequestsAreRefused(t *testing.T) {
	s := start(t)
	for _, n := range []any{"", "x", 0, largest + 1} {
		if got := s.get(t.Context(), n); got != "400 n must be from 1 to 20000\n" {
			t.Errorf("n=%v: %s", n, got)
		}
	}
}

type usage struct{ heap, goroutines, files int }

func measure(folder string) usage {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	runtime.ReadMemStats(&stats)
	u := usage{heap: int(stats.HeapAlloc), goroutines: runtime.NumGoroutine()}
	_ = filepath.WalkDir(folder, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() { // files are being deleted meanwhile
			u.files++
		}
		return nil
	})
	return u
}

func TestTenThousandJobsLeaveNothingBehind(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder) // where the App keeps its objects
	s, want := start(t), answers(300)
	// Each round ends in the same jobs, so the shuffles kept for reuse are alike.
	round := func(jobs int) usage {
		var next atomic.Int64
		var wg sync.WaitGroup
		for range clients {
			wg.Go(func() {
				for i := int(next.Add(1)); i <= jobs; i = int(next.Add(1)) {
					n := 1 + i%50
					if i%20 == 0 {
						n = 200 + i/20%50 // a shuffle large enough to be stored
					}
					if got := s.get(t.Context(), n); got != want[n] {
						t.Errorf("n=%d: got %q, want %q", n, got, want[n])
						return
					}
				}
			})
		}
		wg.Wait()
		s.server.Client().CloseIdleConnections()
		return measure(folder)
	}
	before, after := round(1000), round(9000)
	// 30 bytes left by each job would pass the heap's margin.
	grown := func() bool {
		return after.heap > before.heap+256<<10 || after.goroutines > before.goroutines+2 || after.files > before.files+4
	}
	for deadline := time.Now().Add(10 * time.Second); grown() && time.Now().Before(deadline); after = measure(folder) {
		time.Sleep(50 * time.Millisecond) // clean-up runs in the background
	}
	if t.Logf("after 1,000 jobs: %+v; after 10,000: %+v", before, after); grown() || before.files == 0 {
		t.Error("the service has grown, or its objects were not found")
	}
}

// Time is counted in the large job's tasks, which a busy machine slows alike.
func TestASmallJobIsNotHeldUpByALargeOne(t *testing.T) {
	var largeTasks atomic.Int64
	running := make(chan struct{})
	s := start(t, mayfly.Listen(func(e event.Event) {
		if e.Kind == event.TaskEnded && e.Task.Stage == 1 && largeTasks.Add(1) == 1 {
			close(running)
		}
	}))
	ctx, cancel := context.WithCancel(t.Context())
	var large sync.WaitGroup
	defer large.Wait()
	defer cancel()
	ended := make(chan string, 1)
	large.Go(func() { ended <- s.get(ctx, largest) })
	select {
	case <-running:
	case reply := <-ended:
		t.Fatalf("the large job ended at once: %s", reply)
	}

	const small, total = 20, largest * largest / productsPerTask
	for n, want := range answers(small) {
		if n > 0 && s.get(t.Context(), n) != want {
			t.Errorf("n=%d: want %q", n, want)
		}
	}
	if t.Logf("%d of %d large tasks ran beside %d small jobs", largeTasks.Load(), total, small); largeTasks.Load() > total/4 {
		t.Error("the small jobs waited for the large one")
	}
}
