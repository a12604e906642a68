package cluster

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/redact"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/tasklog"
	"github.com/mayfly/mayfly/pkg/wire"
	"github.com/mayfly/mayfly/pkg/worker"
)

// IdleTime keeps an executor across the gap between two jobs. A thousand idle
// ones cost about two cents a second.
const IdleTime = 5 * time.Second

// stopMessage, on a task queue, ends the executor that receives it.
const stopMessage = "mayfly: the application has ended"

// Executor serves as the executor that wire.LaunchVariable describes. The
// process must exit when it returns, and with a failure if it gives an error.
func Executor(ctx context.Context, newRunner executor.NewRunner) error {
	ctx, a, err := worker.Attach(ctx)
	if err != nil {
		return err
	}
	clients, err := aws.Load(ctx)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	queues := clients.Queues()
	pipe := tasklog.NewPipe(os.Stderr, &redact.Process)
	working := sync.OnceValue(a.Working)
	return executor.Serve(ctx, executor.Config{
		ID: a.Executor,
		Resources: executor.Resources{
			App:     a.App,
			Store:   store.Prefixed(clients.Bucket(a.Bucket), stack.AppPrefix(a.App)),
			Buckets: clients.OpenBucket,
			Remote:  true,
			Cores:   a.Cores,
			Memory:  a.Memory / int64(a.Cores),
			Scratch: a.Scratch,
		},
		Tasks:    Stoppable(queues.Open(a.TaskQueue), stop),
		Status:   queues.Open(a.StatusQueue),
		Deadline: a.Deadline,
		Idle:     IdleTime,
		Requests: clients.Meter.Requests,
	}, func(r *executor.Resources) (executor.Runner, func()) {
		run, closeRunner := newRunner(r)
		return func(ctx context.Context, e *executor.Execution) (*wire.Output, error) {
			if err := working(); err != nil {
				return nil, err
			}
			log, end := pipe.Begin(e.Task)
			defer end()
			e.Log = log
			return run(ctx, e)
		}, closeRunner
	})
}

// Stoppable returns an executor's view of a task queue. It calls stop when the
// driver says there that the application has ended.
func Stoppable(tasks queue.Queue, stop func()) queue.Queue { return stoppable{tasks, stop} }

type stoppable struct {
	queue.Queue
	stop func()
}

func (q stoppable) Receive(ctx context.Context, limit int, wait time.Duration) ([]queue.Message, error) {
	messages, err := q.Queue.Receive(ctx, limit, wait)
	if slices.ContainsFunc(messages, func(m queue.Message) bool { return string(m.Body) == stopMessage }) {
		q.stop()
		return nil, nil
	}
	return messages, err
}
