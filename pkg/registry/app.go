package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/pkg/stack"
)

// LeaseTime is how long an application outlives its driver's last renewal.
const LeaseTime = 25 * time.Second

// appRetention is how long an application stays listed once nothing is left of it.
const appRetention = 7 * 24 * time.Hour

// maxReason bounds the text of a failure, which workers read again and again.
const maxReason = 1024

// ErrNoApp means that no application has an ID.
var ErrNoApp = errors.New("no such application")

// State is where an application is in its life. It only moves forward.
type State string

// The states of an application.
const (
	Waiting  State = "waiting" // it has had no executor yet
	Running  State = "running"
	Finished State = "finished"
	Failed   State = "failed"
	Killed   State = "killed"
)

// App is an application's item.
type App struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	State   State     `json:"state"`
	Reason  string    `json:"reason,omitzero"` // why it failed or was killed
	Started time.Time `json:"started"`
	Lease   time.Time `json:"lease"`
	Ended   time.Time `json:"ended,omitzero"`   // when an end was recorded, however long after the lease
	Cleaned bool      `json:"cleaned,omitzero"` // it has no objects, uploads or queues left
	// Programs has one for each platform that standing workers offer.
	Programs map[string]Program `json:"programs,omitempty"`
}

// Program is what a worker needs to run any of an application's executors.
type Program struct {
	SHA256      string            `json:"sha256"` // of the binary, in hexadecimal
	TaskQueue   string            `json:"taskQueue"`
	StatusQueue string            `json:"statusQueue"`
	Env         map[string]string `json:"env,omitempty"`
}

// Live reports whether the application may still run tasks and commit.
func (a *App) Live(now time.Time) bool { return a.Ended.IsZero() && now.Before(a.Lease) }

// End records the end of the application, unless one is recorded already.
func (a *App) End(state State, reason string, now time.Time) {
	if a.Ended.IsZero() {
		a.State, a.Reason, a.Ended, a.Programs = state, reason[:min(len(reason), maxReason)], now, nil
	}
}

// Expire ends the application if its lease has run out.
func (a *App) Expire(now time.Time) {
	if !a.Live(now) {
		a.End(Failed, "its lease ran out: the driver died, slept or could not reach the registry", now)
	}
}

// The item is the only record of what is left to clean, so the TTL waits for that.
func (a App) expires() time.Time {
	if !a.Cleaned {
		return time.Time{}
	}
	return a.Ended.Add(appRetention)
}

// Register adds a waiting application under a new lease.
func (r *Registry) Register(ctx context.Context, id, name string) error {
	_, err := r.update(ctx, stack.AppRows, id, func(a *App, now time.Time) error {
		if a.ID == "" {
			*a = App{ID: id, Name: name, State: Waiting, Started: now, Lease: now.Add(LeaseTime)}
		}
		return nil
	})
	return err
}

// App reads an application, and the time.
func (r *Registry) App(ctx context.Context, id string) (App, time.Time, error) {
	app, now, err := r.get[App](ctx, stack.AppRows, id)
	if err == nil && app.ID == "" {
		err = fmt.Errorf("%w: %s", ErrNoApp, id)
	}
	return app, now, err
}

// Apps reads every application, and the time.
func (r *Registry) Apps(ctx context.Context) ([]App, time.Time, error) {
	return r.list[App](ctx, stack.AppRows, "")
}

// UpdateApp applies an idempotent change atomically, and returns the result.
// An application past its lease is ended first, so nothing can revive it.
func (r *Registry) UpdateApp(ctx context.Context, id string, change func(a *App, now time.Time)) (App, error) {
	return r.update(ctx, stack.AppRows, id, func(a *App, now time.Time) error {
		if a.ID == "" {
			return fmt.Errorf("%w: %s", ErrNoApp, id)
		}
		a.Expire(now)
		change(a, now)
		return nil
	})
}
