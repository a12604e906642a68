// Package backend is the driver's loop: it turns the schedulers' actions into
// messages and requests for executors, and what comes back into events.
package backend

import (
	"context"

	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Services are what an open application has, on any master.
type Services struct {
	App     string      // the application's ID
	Store   store.Store // the application's objects: keys are relative to its prefix
	Buckets store.Buckets
	Tasks   queue.Queue
	Status  queue.Queue
	Cluster Cluster
	Remote  bool  // executors cannot reach the driver's files
	Cores   int   // the most that the application can be granted
	Memory  int64 // bytes for each core of a default executor
	// Fence renews the application's lease, and fails if it has ended. It is nil
	// on a master without leases.
	Fence func(ctx context.Context) error
}

// Cluster supplies executors, as Spark's AppClient does.
type Cluster interface {
	// Request states the cores that the application could use now, running
	// executors included. It does not block. Executors leave by themselves when
	// idle, and are replaced for as long as the demand stands.
	Request(d Demand)
	// Events delivers what happens to the application and its executors.
	Events() <-chan ClusterEvent
	// Close ends the application and its executors, and removes its objects and
	// queues. A non-nil failure is recorded as the reason.
	Close(ctx context.Context, failure error) error
}

// Demand is the argument of Request.
type Demand struct {
	Cores     int
	TaskCores int   // executors must have at least this many cores
	Memory    int64 // if not zero, some task needs an executor with more memory per core than this
}

// ClusterEventKind says what a ClusterEvent reports.
type ClusterEventKind uint8

const (
	// Connected says that the registry answers.
	Connected ClusterEventKind = iota
	// Disconnected says that it does not.
	Disconnected
	// ExecutorAdded says that an executor is starting.
	ExecutorAdded
	// ExecutorRemoved says that it has ended: with a Failure, unless it left by itself.
	ExecutorRemoved
	// Starved says that the Demand cannot be met for now; Reason is the likely cause.
	Starved
	// NoLargerExecutor answers a Demand for more memory than any executor has.
	NoLargerExecutor
	// Killed ends the application: by a user, its lease or its spending cap.
	Killed
)

// ClusterEvent is news from the Cluster.
type ClusterEvent struct {
	Kind     ClusterEventKind
	Executor string
	Cores    int
	Memory   int64 // bytes, for all cores together
	Billed   int64 // the size in bytes of its Lambda function, or zero
	Failure  *wire.Failure
	Reason   string
}
