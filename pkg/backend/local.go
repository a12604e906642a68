package backend

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/queue"
)

// Local returns the services of the local master: queues in memory, a temporary
// folder, and one executor in this process with that memory for each core.
// Buckets is nil; the caller may set it, and the executor's through newRunner.
func Local(cores int, memory int64, newRunner executor.NewRunner) (*Services, error) {
	if cores < 1 {
		return nil, fmt.Errorf("the local master needs at least one core, not %d", cores)
	}
	temp, err := files.NewTemp(context.Background())
	if err != nil {
		return nil, fmt.Errorf("making the application's temporary folder: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	queues := queue.NewMemory()
	tasks, tasksErr := queues.Create(ctx, "tasks")
	status, statusErr := queues.Create(ctx, "status")
	if err := errors.Join(tasksErr, statusErr); err != nil {
		cancel()
		return nil, errors.Join(err, temp.Remove())
	}
	c := &localCluster{events: make(chan ClusterEvent, 2), cancel: cancel, done: make(chan error, 1), remove: temp.Remove}
	s := &Services{
		App:   "local-" + time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6]),
		Store: temp.Store,
		Tasks: queues.Open(tasks), Status: queues.Open(status),
		Cluster: c, Cores: cores, Memory: memory,
	}
	c.services = s
	config := executor.Config{
		ID: "local", Tasks: s.Tasks, Status: s.Status,
		Resources: executor.Resources{App: s.App, Store: s.Store, Cores: cores, Memory: memory, Scratch: temp.Scratch},
	}
	c.events <- ClusterEvent{Kind: ExecutorAdded, Executor: config.ID, Cores: cores, Memory: memory * int64(cores)}
	go func() { c.done <- executor.Serve(ctx, config, newRunner) }()
	return s, nil
}

type localCluster struct {
	services *Services
	events   chan ClusterEvent
	cancel   context.CancelFunc
	done     chan error
	remove   func() error
}

func (c *localCluster) Events() <-chan ClusterEvent { return c.events }

func (c *localCluster) Request(d Demand) {
	if d.Memory > 0 {
		select {
		case c.events <- ClusterEvent{Kind: NoLargerExecutor}:
		default: // that answer is already on its way
		}
	}
}

func (c *localCluster) Close(ctx context.Context, _ error) error {
	c.cancel()
	return errors.Join(<-c.done, files.NewFS(c.services.Store, c.services.Buckets, false).Recover(ctx), c.remove())
}
