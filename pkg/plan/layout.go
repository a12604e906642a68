package plan

import (
	"context"
	"fmt"

	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Layout is a node once the driver has settled its facts: how many partitions
// it has, and what each is computed from.
type Layout struct {
	Partitions int
	// Split describes a partition to its task, and notes its inputs in the draft.
	Split func(partition int, d *Draft) Split
	// Bytes estimates the size of the records, from the size of their input.
	Bytes int64
	// Partitioner, if not nil, says which partition holds any given key.
	Partitioner *Partitioner
	// Elastic says that the engine chose the partitions, so a task may take several.
	Elastic bool

	Parents []*Layout    // computed in the same task
	Stages  []*dag.Stage // read by Split

	// Fact goes to every task, as Task.Facts.
	Fact []byte
	// Identity is whatever else the records depend on, such as a listing or a
	// cut. Stages whose layouts have equal facts and identities share outputs.
	Identity []byte

	// Set by the Driver:
	Node   *Node
	Cached bool // the partitions are the blocks of the only stage, made by this Run
}

// Split is what a task computes one partition of a node from.
type Split struct {
	Partition int
	Data      []byte // the node's own
	Reads     []int  // positions in the task's Inputs
	Parents   []Split
}

// Draft gathers one task's inputs.
type Draft struct {
	Reads  []dag.Read
	Inputs []fmt.Stringer // for error messages
}

// Read adds reads to the task, and returns their positions.
func (d *Draft) Read(reads ...dag.Read) []int {
	positions := make([]int, len(reads))
	for i := range reads {
		positions[i] = len(d.Reads) + i
	}
	d.Reads = append(d.Reads, reads...)
	return positions
}

// Narrow returns a layout whose partitions are those of parent, Splits and all.
func Narrow(parent *Layout) *Layout {
	return &Layout{Partitions: parent.Partitions, Split: parent.Split, Bytes: parent.Bytes, Elastic: parent.Elastic, Parents: []*Layout{parent}}
}

// Driver is one Run, as its nodes and values see it. It is safe for concurrent use.
type Driver interface {
	Context() context.Context
	// Cores is the most that the application can have.
	Cores() int
	// TaskBytes is how much of an input of that size each task should read.
	TaskBytes(total int64) int64
	// Files holds the inputs and outputs of the Run.
	Files() *files.Run

	// Layout settles a node, once, after its parents.
	Layout(n *Node) (*Layout, error)
	// Collect computes partitions (nil is all) and yields their records in order,
	// each with how many there are in all. No two yields of a Run overlap, so
	// they may call the user's functions.
	Collect(l *Layout, partitions []int, yield func(payload []byte, total int) error) error
	// Accums returns what each partition of each stage gave to an accumulator.
	Accums(index int) []wire.Accum

	// Shuffle brings together each key's records from all the parents of n. The
	// Split has one of its own for each parent: with Reads if that parent was
	// shuffled, and with its Split as the only parent if there was no need.
	Shuffle(n *Node, want Partitioning, parents []*Layout) (*Layout, error)
	// Join is like Shuffle for two parents, but may bring a key's records
	// together piecemeal. The Split's Data is a JoinSide.
	Join(n *Node, want Partitioning, parents []*Layout, keep [2]bool) (*Layout, error)

	// Cache returns a layout that reads l's partitions as blocks, which are
	// computed when first needed.
	Cache(l *Layout) (*Layout, error)
	// Count computes the blocks of a layout from Cache, and returns their lengths.
	Count(cached *Layout) ([]int64, error)
	// Keep computes l's blocks and holds them, under the name that it returns,
	// for later Runs.
	Keep(l *Layout, cutLineage bool) (string, error)
	// Kept returns a layout that reads the blocks held under a name.
	Kept(name string) (*Layout, error)
}

// JoinSide tells a join's task which parent to build its table from.
type JoinSide byte

// The bits of a JoinSide.
const (
	BuildRight JoinSide = 1 << iota
	// BuildOnce says that every task builds the same table, which is small.
	BuildOnce
)
