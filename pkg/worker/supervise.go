package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/wait"
)

const (
	// leaseCheck is how long an executor may outlive a kill.
	leaseCheck = 2 * time.Second
	// requestTimeout keeps one stalled request from costing a heartbeat.
	requestTimeout   = 4 * time.Second
	registerAttempts = 4
)

// Supervise calls run for as long as a request's application is live. Meanwhile
// it heartbeats in the registry under item's Host, and at the end it records
// the Exit there, for a driver that has no connection to hear it on.
func Supervise(ctx context.Context, reg *registry.Registry, item registry.Worker, r *Request,
	run func(context.Context) registry.Exit,
) registry.Exit {
	item.ID, item.App, item.Cores, item.Memory = registry.ExecutorID(r.App, r.Executor), r.App, r.Cores, r.Memory
	s := &supervisor{reg: reg, item: item}
	exit := s.supervise(ctx, run)
	if !s.item.Heartbeat.IsZero() {
		s.item.Exit = &exit
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if err := reg.PutWorker(ctx, &s.item); err != nil {
			slog.Warn("cannot record an executor's exit", "executor", s.item.ID, "error", err)
		}
	}
	return exit
}

type supervisor struct {
	reg     *registry.Registry
	item    registry.Worker
	written time.Time // the last Heartbeat that reached the registry
	// leaseEnd is on this machine's clock, and is only ever found by adding the
	// lease's remaining time to it, so that a wrong clock does no harm.
	leaseEnd time.Time
}

var errEnded = errors.New("its application has ended")

func (s *supervisor) supervise(ctx context.Context, run func(context.Context) registry.Exit) registry.Exit {
	err := retry(ctx, func() error { return s.check(ctx) })
	if errors.Is(err, errEnded) {
		return registry.Exit{Cause: registry.Stopped, Message: err.Error()}
	} else if err != nil {
		return notStarted("registering the worker", err)
	}
	ctx, stop := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		stop(s.watch(ctx))
	}()
	exit := run(ctx)
	stop(nil)
	<-watched
	return exit
}

// watch returns when the executor must stop.
func (s *supervisor) watch(ctx context.Context) error {
	for wait.For(ctx, min(leaseCheck, time.Until(s.leaseEnd))) == nil {
		err := s.check(ctx)
		if errors.Is(err, errEnded) {
			return err
		}
		if err != nil && !time.Now().Before(s.leaseEnd) {
			return fmt.Errorf("its worker cannot tell whether the lease was renewed: %w", err)
		}
	}
	return nil
}

// check reads the lease, and heartbeats if it is time to.
func (s *supervisor) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	app, now, err := s.reg.App(ctx, s.item.App)
	if errors.Is(err, registry.ErrNoApp) || err == nil && !app.Live(now) {
		return errEnded
	} else if err != nil {
		return err
	}
	s.leaseEnd = time.Now().Add(app.Lease.Sub(now))
	s.item.Heartbeat = now
	if now.Sub(s.written) < registry.HeartbeatInterval {
		return nil
	}
	if err := s.reg.PutWorker(ctx, &s.item); err != nil {
		return err
	}
	s.written = now
	return nil
}

// retry repeats a registration that fails, a few times.
func retry(ctx context.Context, register func() error) error {
	for attempt := 1; ; attempt++ {
		err := register()
		if err == nil || errors.Is(err, errEnded) || attempt == registerAttempts || wait.For(ctx, 100*time.Millisecond<<attempt) != nil {
			return err
		}
	}
}
