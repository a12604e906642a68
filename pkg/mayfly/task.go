package mayfly

import (
	"context"
	"log/slog"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Task is one attempt at one partition.
type Task struct {
	task      *plan.Task
	partition int
}

func newTask(p *ops.Partition) *Task { return &Task{p.Task, p.Index} }

// Context ends when the task is cancelled.
func (t *Task) Context() context.Context { return t.task.Context }

// Partition is the number of the partition, from 0.
func (t *Task) Partition() int { return t.partition }

// Attempt counts the earlier attempts at the partition.
func (t *Task) Attempt() int { return t.task.Execution.Task.Attempt }

// Log writes to the task's log.
func (t *Task) Log() *slog.Logger { return t.task.Execution.Log() }

// TaskOption applies to an operator that runs the user's code with a Task or a context.
type TaskOption interface{ applyTask(*plan.Node) }
