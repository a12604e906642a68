package tasks

import "github.com/mayfly/mayfly/pkg/wire"

// Action is a decision for the driver to carry out, or news for its listeners.
type Action interface{ isAction() }

type action struct{}

func (action) isAction() {}

// Task is one attempt at a partition.
type Task struct {
	ID          int64
	Stage       int
	Partition   int
	Attempt     int
	Speculative bool
}

// Launch sends tasks of one stage in one message.
type Launch struct {
	action
	Tasks    []Task
	Executor string // empty for any that Needs admit
	Needs    wire.Needs
	Terms    wire.Terms
}

// Started says that an executor has begun a task.
type Started struct {
	action
	Task     Task
	Executor string
}

// Ended says that a task is over. If it has an Output, that is the partition's
// winner, and the partition has no other task.
type Ended struct {
	action
	Task     Task
	Executor string
	Ending   wire.Ending
}

// Blocked says that a partition has no task any more, because an input was
// missing. Failure names the input.
type Blocked struct {
	action
	Task    Task
	Failure *wire.Failure
}

// Aborted says that a partition has failed for good.
type Aborted struct {
	action
	Stage, Partition int
	Err              error
}

// Discard says that a stored output came too late to win, unless this is its
// second report and it won with the first.
type Discard struct {
	action
	Key string
}

// Warn has something for the user to know.
type Warn struct {
	action
	Message string
}

// Stalled says that no task can advance, so every job must fail.
type Stalled struct {
	action
	Err error
}
