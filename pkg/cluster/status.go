package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
)

// AppStatus is what an operator sees of an application. It leaves out the
// executors' environment, which may hold secrets.
type AppStatus struct {
	ID      string         `json:"id"`
	Name    string         `json:"name"`
	State   registry.State `json:"state"`
	Reason  string         `json:"reason,omitzero"`
	Cores   int            `json:"cores"` // granted now
	Started time.Time      `json:"started"`
	Seconds int64          `json:"seconds"` // that it ran, or has run
}

func statusOf(a *registry.App, now time.Time) AppStatus {
	a.Expire(now) // as whoever next writes the item will
	end := slices.MinFunc([]time.Time{now, a.Lease}, time.Time.Compare)
	if !a.Ended.IsZero() && a.Ended.Before(end) {
		end = a.Ended
	}
	return AppStatus{ID: a.ID, Name: a.Name, State: a.State, Reason: a.Reason, Started: a.Started, Seconds: int64(end.Sub(a.Started).Seconds())}
}

// Apps lists the stack's applications, oldest first.
func (s *Stack) Apps(ctx context.Context) ([]AppStatus, error) {
	apps, now, err := s.Registry.Apps(ctx)
	if err != nil {
		return nil, err
	}
	allocation, _, err := s.Registry.Allocation(ctx)
	if err != nil {
		return nil, err
	}
	statuses := make([]AppStatus, len(apps))
	for i := range apps {
		statuses[i] = statusOf(&apps[i], now)
		if claim := allocation.Claim(apps[i].ID); claim != nil {
			statuses[i].Cores = claim.Held()
		}
	}
	return statuses, nil
}

// Workers lists the workers that are alive.
func (s *Stack) Workers(ctx context.Context) ([]registry.Worker, error) {
	return alive(s.Registry.Workers(ctx))
}

func alive(workers []registry.Worker, now time.Time, err error) ([]registry.Worker, error) {
	return slices.DeleteFunc(workers, func(w registry.Worker) bool { return !w.Alive(now) }), err
}

// Kill ends an application, unless it has ended. Its executors stop within
// seconds, and its driver fails its jobs, gives back its cores and cleans up.
// If there is no driver, the claim lapses and the sweeper cleans up.
func (s *Stack) Kill(ctx context.Context, id string) (AppStatus, error) {
	app, err := s.end(ctx, id, registry.Killed, "by `mayfly kill`")
	return statusOf(&app, app.Ended), err
}

// Kill ends the open application as Stack.Kill does, so that its workers stop
// even the tasks that ignore a cancellation. If the registry does not answer,
// they stop as executors with a stuck task do.
func (c *Cluster) Kill(reason error) {
	ctx, cancel := context.WithTimeout(c.life, requestTimeout)
	defer cancel()
	_, _ = c.Stack.end(ctx, c.app, registry.Killed, reason.Error())
}

// History returns the store of what outlives the stack's applications.
func (s *Stack) History() store.Store { return store.Prefixed(s.Store, stack.HistoryPrefix) }

func (s *Stack) end(ctx context.Context, id string, state registry.State, reason string) (registry.App, error) {
	return s.Registry.UpdateApp(ctx, id, func(a *registry.App, now time.Time) { a.End(state, reason, now) })
}
