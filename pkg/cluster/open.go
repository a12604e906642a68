package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/master"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
)

// Limits on what an application puts in its registry item, which every worker reads.
const (
	maxName = 200
	maxEnv  = 32 << 10
)

// Config describes the application to open.
type Config struct {
	// Master is "emulated", or "aws://STACK" with fall-backs after commas.
	Master string
	Name   string
	// MaxCores caps the application. Zero takes the stack's default cap.
	MaxCores int
	// Memory is what each core's task may use, in bytes. Zero takes all that
	// the stack's default function has.
	Memory int64
	// Consolidate packs cores into few large executors, instead of spreading
	// them over many small ones.
	Consolidate bool
	// StandingOnly keeps tasks off functions, and so clear of their timeout.
	StandingOnly bool
	// Env is added to executors' environment.
	Env map[string]string
	// Binary returns this program, built for a GOOS/GOARCH.
	Binary func(platform string) ([]byte, error)
}

func (c *Config) check() error {
	size := 0
	for name, value := range c.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return fmt.Errorf("%q cannot be set in an executor's environment", name)
		}
		size += len(name) + len(value)
	}
	switch {
	case size > maxEnv:
		return fmt.Errorf("the executors' environment has %d bytes, and the limit is %d: pass large values as arguments", size, maxEnv)
	case len(c.Name) > maxName:
		return fmt.Errorf("the application's name has %d bytes, and the limit is %d", len(c.Name), maxName)
	case c.MaxCores < 0 || c.Memory < 0:
		return errors.New("an application's cores and memory cannot be negative")
	}
	return nil
}

// Open registers an application with the first of its stacks that answers. The
// Services' Cluster is a *Cluster.
func Open(ctx context.Context, c Config) (*backend.Services, error) {
	return first(ctx, c.Master, func(s *Stack) (*backend.Services, error) { return s.Open(ctx, c) })
}

// Open registers an application with this stack, whatever config.Master says.
func (s *Stack) Open(ctx context.Context, config Config) (*backend.Services, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	data, err := config.Binary(s.Platform)
	if err != nil {
		return nil, err
	}
	id := time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
	c := newCluster(s, config, id)

	// The item comes first, so that the sweeper can find whatever follows it.
	first, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if err := s.Registry.Register(first, id, config.Name); err != nil {
		return nil, err
	}
	c.emit(backend.ClusterEvent{Kind: backend.Connected})
	c.start(ctx)
	services, err := c.prepare(ctx, data)
	if err != nil {
		return nil, errors.Join(err, c.Close(ctx, err))
	}
	c.loops.Go(c.scheduleLoop)
	return services, nil
}

// prepare makes all that executors need, and describes it.
func (c *Cluster) prepare(ctx context.Context, data []byte) (*backend.Services, error) {
	s := c.Stack
	g, early := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		c.taskQueue, err = s.Queues.Create(early, s.TaskQueue(c.app))
		return err
	})
	g.Go(func() (err error) {
		c.statusQueue, err = s.Queues.Create(early, s.StatusQueue(c.app))
		return err
	})
	g.Go(func() error {
		c.binary = newBinary(data)
		return c.binary.ensure(early, s.Store)
	})
	var workers []registry.Worker
	g.Go(func() (err error) {
		workers, err = alive(s.Registry.StandingWorkers(early))
		return err
	})
	if err := g.Wait(); err != nil {
		return nil, err
	}
	for _, platform := range c.newPlatforms(workers) {
		c.publish(ctx, platform)
	}

	capacity := master.Capacity{Stack: &s.Description, Workers: workers}
	c.mu.Lock()
	claim := c.baseClaim()
	c.mu.Unlock()
	if most := capacity.MaxMemory(&claim); most > 0 && claim.Memory > most {
		return nil, fmt.Errorf("each task is to have %d MiB, and the stack's largest executor has %d MiB: "+
			"ask for less, or deploy a larger function", claim.Memory>>20, most>>20)
	}
	return &backend.Services{
		App:     c.app,
		Store:   store.Prefixed(s.Store, stack.AppPrefix(c.app)),
		Buckets: s.Buckets,
		Tasks:   s.Queues.Open(c.taskQueue),
		Status:  s.Queues.Open(c.statusQueue),
		Cluster: c,
		Fence:   c.fence,
		Remote:  true,
		Cores:   max(1, capacity.Cores(&claim)),
		Memory:  cmp.Or(c.config.Memory, s.defaultMemory()),
	}, nil
}

// defaultMemory is what each core of the default function has.
func (s *Stack) defaultMemory() int64 { return s.Functions[0].Memory() / int64(s.Functions[0].Cores) }
