package backend

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/store"
)

// Local returns the services of the local master: queues in memory, a temporary
// folder, and one executor in this process with that memory for each core.
// Buckets is nil; the caller may set it, and the executor's through newRunner.
func Local(cores int, memory int64, newRunner executor.NewRunner) (*Services, error) {
	if cores < 1 {
		return nil, fmt.Errorf("the local master needs at least one core, not %d", cores)
	}
	folder, remove, err := tempFolder()
	if err != nil {
		return nil, fmt.Errorf("making the application's temporary folder: %w", err)
	}
	scratch := filepath.Join(folder, "scratch")
	ctx, cancel := context.WithCancel(context.Background())
	queues := queue.NewMemory()
	tasks, tasksErr := queues.Create(ctx, "tasks")
	status, statusErr := queues.Create(ctx, "status")
	if err := errors.Join(os.Mkdir(scratch, 0o700), tasksErr, statusErr); err != nil {
		cancel()
		return nil, errors.Join(err, remove())
	}
	c := &localCluster{events: make(chan ClusterEvent, 2), cancel: cancel, done: make(chan error, 1), remove: remove}
	s := &Services{
		App:   "local-" + time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6]),
		Store: store.NewFolder(filepath.Join(folder, "objects")),
		Tasks: queues.Open(tasks), Status: queues.Open(status),
		Cluster: c, Cores: cores, Memory: memory,
	}
	c.services = s
	config := executor.Config{
		ID: "local", Tasks: s.Tasks, Status: s.Status,
		Resources: executor.Resources{App: s.App, Store: s.Store, Cores: cores, Memory: memory, Scratch: scratch},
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

const folderPrefix = "mayfly-app-"

// tempFolder makes a folder that is locked for as long as this process lives,
// and removes those that dead processes left.
func tempFolder() (folder string, remove func() error, err error) {
	old, _ := filepath.Glob(filepath.Join(os.TempDir(), folderPrefix+"*"))
	for _, folder := range old {
		// The scratch folder is made after the lock is taken.
		if _, err := os.Lstat(filepath.Join(folder, "scratch")); err != nil {
			continue
		}
		if lock, err := lockFolder(folder); err == nil {
			_ = os.RemoveAll(folder) // the next application tries again
			_ = lock.Close()
		}
	}
	if folder, err = os.MkdirTemp("", folderPrefix); err != nil {
		return "", nil, err
	}
	lock, err := lockFolder(folder)
	if err != nil {
		// Where nothing can be locked, nothing is taken for dead either.
		return folder, func() error { return os.RemoveAll(folder) }, nil
	}
	return folder, func() error { return errors.Join(os.RemoveAll(folder), lock.Close()) }, nil
}
