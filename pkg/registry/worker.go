package registry

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/mayfly/mayfly/pkg/stack"
)

const (
	// HeartbeatInterval is how often a worker writes its item.
	HeartbeatInterval = 5 * time.Second
	// WorkerTimeout is the age at which a heartbeat stops counting.
	WorkerTimeout = 4 * HeartbeatInterval

	workerRetention = time.Hour
	standingPrefix  = "standing/"
	executorPrefix  = "executor/"
)

// Worker is the item of a standing worker, or of a worker for as long as it
// supervises one executor. Only that worker writes it.
type Worker struct {
	ID        string    `json:"id"`   // from StandingID or ExecutorID
	Host      string    `json:"host"` // a machine's name, or a function's
	App       string    `json:"app,omitzero"`
	Platform  string    `json:"platform"`
	Cores     int       `json:"cores"`
	Memory    int64     `json:"memory"`
	Heartbeat time.Time `json:"heartbeat"`
	Exit      *Exit     `json:"exit,omitzero"` // set by the last write
}

// Cause says why an executor ended.
type Cause string

// The causes of an Exit.
const (
	Left        Cause = "left"    // by itself: idle, or near its deadline
	Stopped     Cause = "stopped" // its application or its worker was told to end
	Crashed     Cause = "crashed"
	OutOfMemory Cause = "out-of-memory"
	OutOfTime   Cause = "out-of-time"
	// NotStarted covers every failure before the executor's first task.
	NotStarted Cause = "not-started"
	// NoBinary says that the store lacks the binary, or has other bytes.
	NoBinary Cause = "no-binary"
)

// Exit is how an executor ended.
type Exit struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message,omitzero"`
	Output  string `json:"output,omitzero"` // the end of what it printed, if it failed
	// Abrupt says that the worker died too, so nobody saw how far the executor got.
	Abrupt bool `json:"abrupt,omitzero"`
}

// StandingID returns the ID of the standing worker with a unique name.
func StandingID(name string) string { return standingPrefix + name }

// ExecutorID returns the ID under which a worker reports on an executor.
func ExecutorID(app, executor string) string { return executorPrefix + app + "/" + executor }

// Alive reports whether the worker is still at work.
func (w *Worker) Alive(now time.Time) bool {
	return w.Exit == nil && now.Sub(w.Heartbeat) < WorkerTimeout
}

// PutWorker registers a worker, or replaces its item. A late write cannot
// revive a dead worker, because the Heartbeat in it is old.
func (r *Registry) PutWorker(ctx context.Context, w *Worker) error {
	data, err := encode(w)
	if err != nil {
		return err
	}
	return r.table.Put(ctx, Row{stack.WorkerRows, w.ID, rand.Text(), data, w.Heartbeat.Add(workerRetention)}, AnyToken)
}

// Worker reads a worker, and the time. A missing worker has no ID.
func (r *Registry) Worker(ctx context.Context, id string) (Worker, time.Time, error) {
	return r.get[Worker](ctx, stack.WorkerRows, id)
}

// Workers reads every worker, dead or alive, and the time.
func (r *Registry) Workers(ctx context.Context) ([]Worker, time.Time, error) {
	return r.list[Worker](ctx, stack.WorkerRows, "")
}

// StandingWorkers is Workers for the standing ones alone.
func (r *Registry) StandingWorkers(ctx context.Context) ([]Worker, time.Time, error) {
	return r.list[Worker](ctx, stack.WorkerRows, standingPrefix)
}

// RemoveWorker deletes a worker's item.
func (r *Registry) RemoveWorker(ctx context.Context, id string) error {
	return r.table.Delete(ctx, stack.WorkerRows, id)
}
