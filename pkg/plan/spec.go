package plan

import (
	"fmt"

	"github.com/mayfly/mayfly/pkg/wire"
)

// Spec tells a stage's tasks what to rebuild and what to write. It is the
// stage's first blob. The job's argument follows, then the broadcasts, then the facts.
type Spec struct {
	Sink Sink

	Job         string
	Origin      Origin
	Fingerprint wire.Hash
	Node        int
	Broadcasts  int
	Facts       []int // the node of each

	// For ToBuckets:
	Routing Routing
	Stride  int // see shuffle.Target
	Reader  int // the node that the shuffle is for

	Samples   int   // for ToSample: how many keys a task picks
	Windows   int   // for ToSample: see Task.SampleWindows
	MaxResult int64 // for ToDriver: the most bytes that a task may write
}

// Origin is what a driver and its executors must have in common besides the plan.
type Origin struct {
	Build     string   // the identity of the source
	Variables []uint64 // digests of the package variables that job code reads
}

// Sink is what a stage does with its node's records.
type Sink uint8

// The sinks.
const (
	ToBuckets Sink = iota
	ToCache
	ToDriver
	// ToSample sends the driver a random choice of keys, each with a float64
	// payload: how many records it stands for.
	ToSample
	// ToRelay has no node. It regroups the frames of a range of buckets, which
	// its Split gives as a RelayRange.
	ToRelay
	// ToNowhere stands for blocks whose lineage was cut.
	ToNowhere
)

// RelayRange is the buckets that a relay task handles.
type RelayRange struct{ First, Buckets int }

// ResultTooLarge is the error for an action that passes the limit, in bytes.
func ResultTooLarge(limit int64) error {
	return Fatal(fmt.Errorf("the result is larger than the limit of %.4g MiB: save it to files, read it piecemeal with Keep and All, or raise MAYFLY_MAX_RESULT", float64(limit)/(1<<20)))
}
