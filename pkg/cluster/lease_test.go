package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/worker"
)

func TestKill(t *testing.T) {
	inWorld(t, 4, func(t *testing.T, w *world) {
		d := w.open(Config{})
		d.want(4)
		w.after(time.Second, 4)
		if _, err := w.Kill(t.Context(), "other"); !errors.Is(err, registry.ErrNoApp) {
			t.Fatalf("got %v", err)
		}
		_, err := w.Kill(t.Context(), d.App)
		w.check(err)
		if d.Fence(t.Context()) == nil {
			t.Fatal("a killed application may commit")
		}
		w.after(3*time.Second, 0)
		d.heard(backend.Killed, "mayfly kill")
		w.check(d.Cluster.Close(t.Context(), errors.New("jobs failed")))
		if s, left := w.status(d.App), w.remains(d); s.State != registry.Killed || len(left) > 0 {
			t.Fatalf("got %+v, leaving %q", s, left)
		}
	})
}

func TestAShortOutageIsRiddenOut(t *testing.T) {
	inWorld(t, 4, func(t *testing.T, w *world) {
		d := w.open(Config{})
		d.want(4)
		w.after(time.Second, 4)
		d.link.set(down)
		w.after(15*time.Second, 4)
		d.link.set(direct)
		w.after(time.Minute, 4)
		d.expect(backend.Disconnected, 1)
		d.expect(backend.Connected, 2)
		d.expect(backend.ExecutorRemoved, 0)
		w.check(d.Fence(t.Context()))
	})
}

// skewed is a table whose clock differs from every process's.
type skewed struct {
	registry.Table
	by time.Duration
}

func (s skewed) Get(ctx context.Context, kind, id string) (registry.Row, time.Time, error) {
	row, now, err := s.Table.Get(ctx, kind, id)
	return row, now.Add(s.by), err
}

func (s skewed) List(ctx context.Context, kind, prefix string) ([]registry.Row, time.Time, error) {
	rows, now, err := s.Table.List(ctx, kind, prefix)
	return rows, now.Add(s.by), err
}

func inSkewedWorlds(t *testing.T, test func(*testing.T, *world)) {
	for _, skew := range []time.Duration{-4 * time.Minute, 0, 4 * time.Minute} {
		t.Run(skew.String(), func(t *testing.T) {
			inWorld(t, 4, func(t *testing.T, w *world) {
				w.table = skewed{w.table, skew}
				w.Registry = registry.New(w.table)
				test(t, w)
			})
		})
	}
}

func (w *world) sweep(want Swept) {
	w.t.Helper()
	if got, err := w.Sweep(context.Background(), SweepGrace); err != nil || got != want {
		w.t.Fatalf("swept %+v, %v; want %+v", got, err, want)
	}
}

func TestADeadDriversExecutorsStopAtOnceAndItsObjectsGoAnHourLater(t *testing.T) {
	inSkewedWorlds(t, func(t *testing.T, w *world) {
		d, next := w.open(Config{}), w.open(Config{})
		d.want(4)
		_, err := d.Store.Put(t.Context(), "shuffle", []byte("x"), store.Condition{})
		w.check(err)
		upload, err := d.Store.Create(t.Context(), "unfinished")
		w.check(err)
		_, err = upload.Stage()
		w.check(err)
		w.after(10*time.Minute, 4)
		w.sweep(Swept{})

		d.link.set(down)
		w.after(registry.LeaseTime+2*time.Second, 0)
		if s := w.status(d.App); s.State != registry.Failed || s.Cores != 0 {
			t.Fatalf("got %+v", s)
		}
		next.want(4)
		w.after(2*time.Hour, 4)
		d.heard(backend.Killed, "lost its lease")

		// The hour counts from the write that shuts the driver out, not from the lease.
		w.sweep(Swept{Expired: 1, Workers: 4})
		time.Sleep(SweepGrace - time.Minute)
		w.sweep(Swept{})
		if left := w.remains(d); len(left) != 4 {
			t.Fatalf("only %q is left", left)
		}
		time.Sleep(time.Minute)
		w.sweep(Swept{Cleaned: 1})
		w.sweep(Swept{})
		if left := w.remains(d); len(left) > 0 {
			t.Fatalf("%q is left", left)
		}
		w.check(next.Fence(t.Context()))
	})
}

// The driver sleeps before or after one of its fence's two requests, and the
// sweeper runs all the while. The driver may commit only if it has woken in time.
func TestADriverThatSleepsAtAnyStepNeverCommitsAgainstTheSweeper(t *testing.T) {
	for step := range int32(4) {
		for _, pause := range []time.Duration{10 * time.Second, time.Minute, 50 * time.Minute, 3 * time.Hour} {
			inSkewedWorlds(t, func(t *testing.T, w *world) {
				d := w.open(Config{})
				_, err := d.Store.Put(t.Context(), "upload", []byte("x"), store.Condition{})
				w.check(err)
				go func() {
					for wait.For(t.Context(), 20*time.Second) == nil {
						_, _ = w.Sweep(t.Context(), SweepGrace)
					}
				}()
				time.Sleep(time.Second) // so that the fence has a new lease to write
				var steps atomic.Int32
				wake := time.Now().Add(pause)
				doze := func() {
					if steps.Add(1) > step {
						time.Sleep(time.Until(wake))
					}
				}
				d.link.set(func(call func() error) error {
					doze()
					defer doze()
					return call()
				})
				fenceErr := d.Fence(t.Context())
				_, statErr := d.Store.Stat(t.Context(), "upload")
				switch {
				case pause < registry.LeaseTime && fenceErr != nil:
					t.Errorf("step %d: a short sleep gave %v", step, fenceErr)
				case pause > registry.LeaseTime && fenceErr == nil:
					t.Errorf("step %d: the driver may commit after sleeping for %v", step, pause)
				case pause < SweepGrace && statErr != nil:
					t.Errorf("step %d: after %v the sweeper has acted", step, pause)
				}
			})
		}
	}
}

// renewing lets a driver renew between the sweeper's list and its write.
type renewing struct {
	registry.Table
	renew func()
}

func (r *renewing) Put(ctx context.Context, row registry.Row, previous string) error {
	if row.Kind == "app" {
		r.renew()
	}
	return r.Table.Put(ctx, row, previous)
}

func TestARenewalThatBeatsTheSweeperStands(t *testing.T) {
	inWorld(t, 1, func(t *testing.T, w *world) {
		w.check(w.Registry.Register(t.Context(), "app", "name"))
		read, written := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(written)
			_, _ = w.Registry.UpdateApp(t.Context(), "app", func(a *registry.App, now time.Time) {
				<-read
				a.Lease = now.Add(time.Hour)
			})
		}()
		time.Sleep(time.Minute)
		sweeper := *w.Stack
		sweeper.Registry = registry.New(&renewing{w.table, sync.OnceFunc(func() { close(read); <-written })})
		if swept, err := sweeper.Sweep(t.Context(), 0); err != nil || swept != (Swept{}) || w.status("app").State != registry.Waiting {
			t.Fatalf("swept %+v, %v", swept, err)
		}
	})
}

func TestExecutorsStopWhenTheirWorkersCannotReadTheLease(t *testing.T) {
	inWorld(t, 2, func(t *testing.T, w *world) {
		workers := &link{Table: w.table}
		workers.set(direct)
		w.Registry = registry.New(workers)
		d := w.open(Config{})
		d.want(2)
		w.after(time.Second, 2)
		d.want(0)
		workers.set(down)
		w.after(15*time.Second, 2)
		w.after(15*time.Second, 0)
	})
}

func TestWhatAFrozenExecutorLeavesIsTheSweepers(t *testing.T) {
	inWorld(t, 1, func(t *testing.T, w *world) {
		w.program = func(ctx context.Context, r *worker.Request) registry.Exit {
			time.Sleep(time.Minute)
			_, _ = w.Store.Put(context.WithoutCancel(ctx), stack.AppPrefix(r.App)+"late", []byte("x"), store.Condition{})
			return registry.Exit{Cause: registry.Left}
		}
		w.Invoker = invokerFunc(func(ctx context.Context, function string, r *worker.Request) (registry.Exit, error) {
			go func() { _, _ = w.Invoke(ctx, function, r) }()
			<-ctx.Done()
			return registry.Exit{}, ctx.Err()
		})
		d := w.open(Config{})
		d.want(1)
		w.after(time.Second, 1)
		w.check(d.Cluster.Close(t.Context(), nil))
		w.after(0, 1)
		w.after(SweepGrace, 0)
		w.sweep(Swept{Cleaned: 1, Workers: 1})
		if left := w.remains(d); len(left) > 0 {
			t.Fatalf("%q is left", left)
		}
	})
}
