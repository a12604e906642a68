package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/wait"
)

// grantCheck is how long a standing worker may take to notice a grant.
const grantCheck = time.Second

// Standing is a worker that stays, and finds its work in the allocation.
type Standing struct {
	Registry *registry.Registry
	Host     string
	Platform string
	Cores    int
	Memory   int64
	Run      func(context.Context, *Request) registry.Exit // a Worker's
}

// Serve offers the worker's cores until ctx ends. Then it stops its executors
// and withdraws.
func (s *Standing) Serve(ctx context.Context) error {
	// Each life has a new ID, so a restarted worker inherits no grants.
	id := registry.StandingID(s.Host + "-" + strings.ToLower(rand.Text()[:6]))
	l := &standingLoop{Standing: s, item: registry.Worker{
		ID: id, Host: s.Host, Platform: s.Platform, Cores: s.Cores, Memory: s.Memory,
	}}
	if err := retry(ctx, func() error { return l.poll(ctx) }); err != nil {
		return fmt.Errorf("registering the worker: %w", err)
	}
	slog.Info("worker registered", "id", id, "cores", s.Cores, "memoryMiB", s.Memory>>20)
	for wait.For(ctx, grantCheck) == nil {
		if err := l.poll(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot reach the registry", "error", err)
		}
	}
	l.item.Exit = &registry.Exit{Cause: registry.Stopped}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	defer l.executors.Wait()
	return s.Registry.PutWorker(last, &l.item)
}

type standingLoop struct {
	*Standing
	item      registry.Worker
	started   map[string]context.CancelCauseFunc // by ExecutorID, for as long as the grant stands
	executors sync.WaitGroup
}

// poll heartbeats, starts the executors that were granted here, and stops those
// whose drivers have given them up.
func (l *standingLoop) poll(life context.Context) error {
	ctx, cancel := context.WithTimeout(life, requestTimeout)
	defer cancel()
	allocation, now, err := l.Registry.Allocation(ctx)
	if err != nil {
		return err
	}
	if now.Sub(l.item.Heartbeat) >= registry.HeartbeatInterval {
		item := l.item
		item.Heartbeat = now
		if err := l.Registry.PutWorker(ctx, &item); err != nil {
			return err
		}
		l.item = item
	}
	granted := map[string]context.CancelCauseFunc{}
	for _, claim := range allocation.Claims {
		for _, g := range claim.Grants {
			if g.Worker != l.item.ID || g.Executor == "" {
				continue
			}
			id := registry.ExecutorID(claim.App, g.Executor)
			if granted[id] = l.started[id]; granted[id] == nil {
				granted[id] = l.launch(life, claim.App, g)
			}
			delete(l.started, id)
		}
	}
	for _, stop := range l.started {
		stop(errors.New("its cores were given back"))
	}
	l.started = granted
	return nil
}

func (l *standingLoop) launch(ctx context.Context, id string, g registry.Grant) context.CancelCauseFunc {
	ctx, stop := context.WithCancelCause(ctx)
	l.executors.Go(func() {
		var app registry.App
		err := retry(ctx, func() (err error) {
			app, _, err = l.Registry.App(ctx, id)
			return err
		})
		program, ok := app.Programs[l.Platform]
		if !ok {
			slog.Warn("executor not started", "app", id, "state", app.State, "error", err)
			return
		}
		slog.Info("executor starting", "app", id, "executor", g.Executor, "cores", g.Cores)
		exit := l.Run(ctx, &Request{
			App: id, Executor: g.Executor, Program: program, Cores: g.Cores, Memory: g.Memory, Allowance: g.Allowance,
		})
		slog.Info("executor ended", "app", id, "executor", g.Executor, "cause", exit.Cause, "message", exit.Message)
	})
	return stop
}
