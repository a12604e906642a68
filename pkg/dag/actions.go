package dag

import "github.com/mayfly/mayfly/pkg/wire"

// Action is a decision for the driver to carry out. Actions name a stage by its
// number, which is unique in the application.
type Action interface{ isAction() }

type action struct{}

func (action) isAction() {}

// Open begins an attempt at a stage. The attempt lasts for as long as some job
// waits for one of the stage's partitions.
type Open struct {
	action
	Number  int
	Attempt int
	Stage   *Stage
	Parents []int
	Job     Job // the one that needed it first
	Tasks   int
}

// Launch asks for partitions whose inputs are all there.
type Launch struct {
	action
	Number     int
	Partitions []Placement
}

// Placement is a partition, and the executor that has its cached input, if any.
type Placement struct {
	Partition int
	Preferred string
}

// Withdraw takes back a launched partition: its tasks must stop, and none of
// them may be reported to the Scheduler any more.
type Withdraw struct {
	action
	Number, Partition int
}

// Close ends a stage's attempt, with an error if it was cut short.
type Close struct {
	action
	Number int
	Err    error
}

// Deliver answers a job.
type Deliver struct {
	action
	Job     int
	Outputs []*wire.Output
	Err     error
}

// Delete says that nothing needs a stored output any more.
type Delete struct {
	action
	Key string
}

// Release says that no run or Keep holds a stage any more.
type Release struct {
	action
	Number int
}
