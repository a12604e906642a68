package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
)

// SweepGrace passes between the record of an application's end and the removal
// of what it left. It is longer than any function can run, and than any commit
// that began under the lease.
const SweepGrace = time.Hour

// workerGrace leaves a worker's item for a driver that is waiting to read its Exit.
const workerGrace = time.Minute

// Swept counts what a sweep did.
type Swept struct {
	Expired int `json:"expired"` // applications found past their lease
	Cleaned int `json:"cleaned"` // applications whose remains were removed
	Workers int `json:"workers"` // items of dead workers removed
}

// Sweep ends the applications that are past their lease, removes the remains of
// those that ended at least grace ago, and forgets dead workers. One that it
// cannot clean does not hold up the others, and is tried again next time.
func (s *Stack) Sweep(ctx context.Context, grace time.Duration) (Swept, error) {
	var (
		mu    sync.Mutex
		swept Swept
		errs  []error
		g     errgroup.Group
	)
	count := func(n *int, err error) {
		mu.Lock()
		defer mu.Unlock()
		if errs = append(errs, err); err == nil && n != nil {
			*n++
		}
	}
	g.SetLimit(16)

	apps, appsRead, err := s.Registry.Apps(ctx)
	count(nil, err)
	for _, app := range apps {
		if app.Cleaned || app.Live(appsRead) {
			continue
		}
		g.Go(func() error {
			known, now := !app.Ended.IsZero(), appsRead
			// The write, and not the list, decides against a renewal.
			app, err := s.Registry.UpdateApp(ctx, app.ID, func(_ *registry.App, t time.Time) { now = t })
			if err != nil || app.Ended.IsZero() {
				count(nil, err)
				return nil
			}
			if !known {
				count(&swept.Expired, nil)
			}
			if now.Sub(app.Ended) >= grace {
				count(&swept.Cleaned, s.clean(ctx, app.ID, true))
			}
			return nil
		})
	}

	workers, now, err := s.Registry.Workers(ctx)
	count(nil, err)
	for _, w := range workers {
		if !w.Alive(now) && now.Sub(w.Heartbeat) >= min(grace, workerGrace) {
			g.Go(func() error {
				count(&swept.Workers, s.Registry.RemoveWorker(ctx, w.ID))
				return nil
			})
		}
	}

	_, err = s.Registry.UpdateAllocation(ctx, func(*registry.Allocation, time.Time) {})
	count(nil, err)
	count(nil, g.Wait())
	return swept, errors.Join(errs...)
}

// settle removes an application's queues, and finishes or aborts its commits.
func (s *Stack) settle(ctx context.Context, id string) error {
	var errs [3]error
	var steps sync.WaitGroup
	steps.Go(func() { errs[0] = files.Recover(ctx, store.Prefixed(s.Store, stack.AppPrefix(id)), s.Buckets) })
	steps.Go(func() { errs[1] = s.Queues.Remove(ctx, s.TaskQueue(id)) })
	steps.Go(func() { errs[2] = s.Queues.Remove(ctx, s.StatusQueue(id)) })
	steps.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		return fmt.Errorf("settling application %s: %w", id, err)
	}
	return nil
}

// clean settles an application that has ended, and removes its objects. Those
// say where its commits were, so they stay if another try could do better.
// What a driver was denied, the sweeper's role may be allowed; only the sweeper
// takes a denial as final.
func (s *Stack) clean(ctx context.Context, id string, sweeping bool) error {
	unsettled := s.settle(ctx, id)
	if unsettled != nil && (!sweeping || !errors.Is(unsettled, store.ErrDenied)) {
		return unsettled
	}
	err := store.DeleteAll(ctx, s.Store, stack.AppPrefix(id))
	if err == nil && unsettled == nil {
		_, err = s.Registry.UpdateApp(ctx, id, func(a *registry.App, _ time.Time) { a.Cleaned = !a.Ended.IsZero() })
	}
	if err != nil {
		err = fmt.Errorf("cleaning up after application %s: %w", id, err)
	}
	return errors.Join(unsettled, err)
}
