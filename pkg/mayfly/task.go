package mayfly

import (
	"context"
	"log/slog"
	"os"
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
)

// Task is one attempt at one partition, or at one input of a [Func]. It is safe
// for concurrent use, until the function that was given it returns.
type Task struct{ call *ops.Call }

// TaskOf returns the Task behind a context that the engine gave to the user's
// code, as [RDD.TryMap] does. For any other context it returns nil.
func TaskOf(ctx context.Context) *Task {
	if c := ops.CallOf(ctx); c != nil {
		return &Task{c}
	}
	return nil
}

// Context ends when the task is cancelled, or its [Timeout] is up.
func (t *Task) Context() context.Context { return t.call }

// Partition is the number of the partition, from 0. In a [Func] it is the input's index.
func (t *Task) Partition() int { return t.call.Index }

// Attempt counts the earlier attempts at the partition or the input.
func (t *Task) Attempt() int { return t.call.Attempt }

// Log writes to the task's log.
func (t *Task) Log() *slog.Logger { return t.call.Task.Execution.Log() }

// Env returns a setting that was sent with [Env] or mayfly submit --env, or "".
// The driver's other variables are hidden on every master.
func (t *Task) Env(name string) string {
	if r := t.call.Task.Resources; !r.Remote {
		return r.Env[name]
	}
	return os.Getenv(name)
}

// Resource returns the executor's T of that name, such as a client or a pool.
// The first call opens it, and after an error the next call tries again. When the
// executor ends it calls closeValue, unless that is nil.
//
// The executor's tasks share the value, so it must be safe for concurrent use.
// The Task that open gets is not cancelled with t.
func (t *Task) Resource[T any](name string, open func(task *Task) (value T, closeValue func(), err error)) (T, error) {
	value, err := t.resource(resourceKey{name, reflect.TypeFor[T]()}, func(task *Task) (any, func(), error) { return open(task) })
	return as[T](value), err
}

type resourceKey struct {
	name string
	of   reflect.Type
}

func (t *Task) resource(key any, open func(*Task) (any, func(), error)) (any, error) {
	c := t.call
	return c.Task.Host.Resource(key, func() (any, func(), error) {
		lasting := &ops.Call{Context: context.WithoutCancel(c.Task.Context), Task: c.Task, Index: c.Index, Attempt: c.Attempt}
		value, closeValue, err := open(&Task{lasting})
		if err != nil {
			lasting.End()
			return nil, nil, err
		}
		return value, func() {
			defer lasting.End()
			if closeValue != nil {
				closeValue()
			}
		}, nil
	})
}
