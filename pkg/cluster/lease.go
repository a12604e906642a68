package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/wait"
)

// renewInterval is also how long a driver may take to hear that it was killed.
const renewInterval = 2 * time.Second

func (c *Cluster) leaseLoop() {
	renewed := time.Now()
	for wait.For(c.life, renewInterval) == nil {
		ctx, cancel := context.WithTimeout(c.life, requestTimeout)
		err := c.renew(ctx)
		cancel()
		if c.life.Err() != nil {
			return
		}
		c.mu.Lock()
		switch {
		case c.ended != nil:
			c.mu.Unlock()
			return
		case err == nil:
			if renewed = time.Now(); c.disconnected {
				c.emit(backend.ClusterEvent{Kind: backend.Connected})
			}
		case time.Since(renewed) > registry.LeaseTime:
			c.end(fmt.Errorf("application %s lost its lease, because the registry did not answer for %v: %w", c.app, registry.LeaseTime, err))
		case !c.disconnected:
			c.emit(backend.ClusterEvent{Kind: backend.Disconnected, Reason: err.Error()})
		}
		c.disconnected = err != nil
		c.mu.Unlock()
	}
}

// fence succeeds if the application was live a moment ago, so that its uploads
// are safe from the sweeper for another SweepGrace. An answer that was long in
// coming proves nothing, since the machine may have slept in between.
func (c *Cluster) fence(ctx context.Context) error {
	for range 3 {
		start := time.Now().Round(0) // the monotonic clock stops during sleep
		if err := c.renew(ctx); err != nil || time.Since(start) < registry.LeaseTime {
			return err
		}
	}
	return errors.New("renewing the lease: the registry is too slow")
}

// renew extends the lease, by the registry's clock. It competes with kills and
// with the sweeper by conditional write.
func (c *Cluster) renew(ctx context.Context) error {
	c.mu.Lock()
	// An invocation that has only just been made may yet be throttled.
	ran := c.ran || len(c.running) > 0 && time.Since(c.running[0].started) > probeInterval
	c.mu.Unlock()
	app, err := c.Stack.Registry.UpdateApp(ctx, c.app, func(a *registry.App, now time.Time) {
		if a.Live(now) {
			a.Lease = now.Add(registry.LeaseTime)
			if ran {
				a.State = registry.Running
			}
		}
	})
	if err != nil && !errors.Is(err, registry.ErrNoApp) {
		return fmt.Errorf("renewing the lease: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.end(err)
	} else if !app.Ended.IsZero() {
		c.end(fmt.Errorf("application %s has ended (%s): %s", c.app, app.State, app.Reason))
	}
	return c.ended
}
