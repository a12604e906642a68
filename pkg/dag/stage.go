// Package dag is the DAGScheduler: a pure state machine that decides which
// partitions of which stages must run, and which execution of each has won.
package dag

import "github.com/mayfly/mayfly/pkg/wire"

// Kind says who reads a stage's outputs.
type Kind uint8

const (
	// ShuffleMap outputs have many buckets, and each reader takes some from all.
	ShuffleMap Kind = iota
	// Cached outputs have one bucket, which its executor also keeps in memory,
	// so readers prefer to run there.
	Cached
	// Result outputs have one bucket, which the driver reads.
	Result
)

// Stage describes tasks that run the same operators, each on one partition. It
// does not change once submitted.
type Stage struct {
	// ID is equal for stages that compute the same thing, whichever job
	// describes them, so they share their outputs.
	ID         wire.Hash
	Kind       Kind
	Name       string   // the last operator and the user's line
	Operators  []string // likewise for the operators in it, first to last
	Partitions int
	Parents    []*Stage // every stage that some partition reads
	Blobs      []wire.Blob

	// Reads lists the parents' outputs that a partition consumes.
	Reads func(partition int) []Read
	// Split encodes whatever else its task needs.
	Split func(partition int) []byte
	// Input describes the partition's input in an error. It may be empty.
	Input func(partition int) string

	// SideEffects rules out speculation.
	SideEffects bool
	// Cores is what one task occupies, at least 1.
	Cores int
	// MaxTasks caps the tasks that run at once. Zero is no cap.
	MaxTasks int
	// Capped names the operator that MaxTasks protects. Stages that compute it share the cap.
	Capped string
	// MaxFailures is how often a task may fail. Zero leaves it to the application.
	MaxFailures int
	// Terms apply to its tasks from their first attempt.
	Terms wire.Terms

	// Batch says that the stage is one of many in a call of a function over a list.
	Batch bool
	// OnNote, if set, gets its tasks' notes. It is called on the driver's loop.
	OnNote func(data []byte)
}

// Read selects some buckets from some of a stage's outputs.
type Read struct {
	Stage   *Stage
	Maps    Span
	Buckets Span
}

// Span is the range [Lo, Hi).
type Span struct{ Lo, Hi int }
