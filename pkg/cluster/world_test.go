package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/worker"
)

// world is a stack in memory and in virtual time. Its workers are real up to
// the child process, in place of which they call program.
type world struct {
	*Stack
	t     *testing.T
	table registry.Table

	mu          sync.Mutex
	program     func(context.Context, *worker.Request) registry.Exit
	quota       int // of concurrent invocations
	active      int
	peak        int
	invocations int
	requests    []worker.Request // that reached program
}

const mib = 1 << 20

// inWorld runs a test on a stack with a budget of cores, whose executors stay
// until they are stopped. The bubble fails it if it leaves a goroutine.
func inWorld(t *testing.T, cores int, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		users := store.NewMemory()
		w := &world{t: t, table: registry.NewMemory(), program: stay(24 * time.Hour), quota: 1000}
		w.Stack = &Stack{
			Description: stack.Description{Platform: "linux/arm64", Cores: cores, Functions: []stack.Function{
				{Name: "small", Cores: 1, MemoryMB: 1000}, {Name: "large", Cores: 4, MemoryMB: 4000},
			}},
			Registry: registry.New(w.table), Store: store.NewMemory(), Queues: queue.NewMemory(), Invoker: w,
			Buckets: func(context.Context, string) (store.Store, error) { return users, nil },
		}
		test(t, w)
	})
}

// stay is an executor that leaves after a time.
func stay(d time.Duration) func(context.Context, *worker.Request) registry.Exit {
	return func(ctx context.Context, _ *worker.Request) registry.Exit {
		if wait.For(ctx, d) == nil {
			return registry.Exit{Cause: registry.Left}
		}
		return registry.Exit{Cause: registry.Stopped}
	}
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) Invoke(ctx context.Context, _ string, r *worker.Request) (exit registry.Exit, err error) {
	time.Sleep(10 * time.Millisecond)
	w.locked(func() {
		if w.invocations++; w.active >= w.quota {
			err = worker.ErrThrottled
			return
		}
		w.active++
		w.peak = max(w.peak, w.active)
	})
	if err != nil {
		return exit, err
	}
	defer w.locked(func() { w.active-- })
	return w.run(context.WithoutCancel(ctx), r), nil
}

func (w *world) run(ctx context.Context, r *worker.Request) registry.Exit {
	return worker.Supervise(ctx, w.Registry, registry.Worker{Host: "host"}, r, func(ctx context.Context) registry.Exit {
		data, err := store.Read(ctx, w.Store, stack.BinaryKey(r.Program.SHA256), store.Range{})
		if sum := sha256.Sum256(data); err != nil || hex.EncodeToString(sum[:]) != r.Program.SHA256 {
			return registry.Exit{Cause: registry.NoBinary}
		}
		w.mu.Lock()
		w.requests = append(w.requests, *r)
		program := w.program
		w.mu.Unlock()
		return program(ctx, r)
	})
}

// after lets time pass, and checks how many invocations are running then.
func (w *world) after(d time.Duration, active int) {
	w.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.active != active {
		w.t.Fatalf("%d invocations are running, want %d", w.active, active)
	}
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) status(id string) AppStatus {
	apps, err := w.Apps(context.Background())
	w.check(err)
	return apps[slices.IndexFunc(apps, func(a AppStatus) bool { return a.ID == id })]
}

// remains lists what is left of an application.
func (w *world) remains(d *driver) (left []string) {
	ctx := context.Background()
	for object, err := range w.Store.List(ctx, stack.AppsPrefix) {
		w.check(err)
		left = append(left, object.Key)
	}
	for upload, err := range w.Store.Uploads(ctx, "") {
		w.check(err)
		left = append(left, upload.Key)
	}
	for name, q := range map[string]queue.Queue{"tasks": d.Tasks, "status": d.Status} {
		if _, err := q.Receive(ctx, 1, 0); !errors.Is(err, queue.ErrNotFound) {
			left = append(left, name)
		}
	}
	if a, _, _ := w.Registry.Allocation(ctx); a.Claim(d.App) != nil {
		left = append(left, "claim")
	}
	return left
}

// driver is an open application, and all the events that it has had.
type driver struct {
	*backend.Services
	t    *testing.T
	link *link

	mu     sync.Mutex
	events []backend.ClusterEvent
}

// link is a driver's own way to the registry, on which things can go wrong.
type link struct {
	registry.Table
	hook atomic.Pointer[func(call func() error) error]
}

func (l *link) set(hook func(call func() error) error) { l.hook.Store(&hook) }

func direct(call func() error) error { return call() }
func down(func() error) error        { return errors.New("no route") }

func (l *link) do(call func() error) error {
	time.Sleep(3 * time.Millisecond)
	return (*l.hook.Load())(call)
}

// A process that is paused in mid-request still sends it when it wakes, so these ignore ctx.
func (l *link) Get(_ context.Context, kind, id string) (row registry.Row, now time.Time, err error) {
	err = l.do(func() (err error) { row, now, err = l.Table.Get(context.Background(), kind, id); return err })
	return row, now, err
}

func (l *link) Put(_ context.Context, row registry.Row, previous string) error {
	return l.do(func() error { return l.Table.Put(context.Background(), row, previous) })
}

func binaries(platform string) ([]byte, error) {
	if !strings.HasPrefix(platform, "linux/") {
		return nil, errors.New("no such build")
	}
	return []byte("the program for " + platform), nil
}

func (w *world) open(c Config) *driver {
	w.t.Helper()
	d := &driver{t: w.t, link: &link{Table: w.table}}
	d.link.set(direct)
	s := *w.Stack
	s.Registry, c.Binary = registry.New(d.link), binaries
	var err error
	d.Services, err = s.Open(w.t.Context(), c)
	w.check(err)
	go func() {
		for {
			select {
			case e := <-d.Cluster.Events():
				d.mu.Lock()
				d.events = append(d.events, e)
				d.mu.Unlock()
			case <-w.t.Context().Done():
				return
			}
		}
	}()
	w.t.Cleanup(func() {
		d.link.set(direct)
		_ = d.Cluster.Close(context.Background(), nil) // Tests that care have closed it.
		time.Sleep(time.Minute)
	})
	return d
}

func (d *driver) want(cores int) { d.Cluster.Request(backend.Demand{Cores: cores}) }

func (d *driver) had(kind backend.ClusterEventKind) []backend.ClusterEvent {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.events), func(e backend.ClusterEvent) bool { return e.Kind != kind })
}

// expect checks the number of events of a kind.
func (d *driver) expect(kind backend.ClusterEventKind, n int) []backend.ClusterEvent {
	d.t.Helper()
	events := d.had(kind)
	if len(events) != n {
		d.t.Fatalf("got %d events of kind %d, want %d: %+v", len(events), kind, n, events)
	}
	return events
}

// heard checks that some event of a kind gave a reason.
func (d *driver) heard(kind backend.ClusterEventKind, reason string) {
	d.t.Helper()
	events := d.had(kind)
	if !slices.ContainsFunc(events, func(e backend.ClusterEvent) bool { return strings.Contains(e.Reason, reason) }) {
		d.t.Fatalf("no event of kind %d says %q: %+v", kind, reason, events)
	}
}

// stand starts a standing worker, and returns a function that stops it.
func (w *world) stand(host, platform string, cores int, run func(context.Context, *worker.Request) registry.Exit) (*link, func()) {
	l := &link{Table: w.table}
	l.set(direct)
	ctx, stop := context.WithCancel(w.t.Context())
	s := worker.Standing{Registry: registry.New(l), Host: host, Platform: platform, Cores: cores, Memory: int64(cores) * 1000 * mib, Run: run}
	go func() { _ = s.Serve(ctx) }()
	w.t.Cleanup(func() { time.Sleep(time.Minute) })
	time.Sleep(time.Second)
	return l, stop
}
