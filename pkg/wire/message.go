package wire

import (
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/pkg/cost"
)

// Offer is a message on the task queue. A queue cannot route, so an Offer that
// names executors is sent once for each of them: whichever copy an executor
// receives, it finds its own shares there.
type Offer struct {
	ID     int64 // equal in all copies
	Shares []Share
	Needs  Needs
}

// Needs rule out some executors, which pass the Offer on.
type Needs struct {
	Cores  int
	Memory int64 // if not zero, the executor must have more than this for each core
	Avoid  []string
}

// Admit reports whether an executor, with that memory for each core, will do.
func (n Needs) Admit(executor string, cores int, memory int64) bool {
	return cores >= n.Cores && (n.Memory == 0 || memory > n.Memory) && !slices.Contains(n.Avoid, executor)
}

// Share is one executor's part of an Offer.
type Share struct {
	Executor string // empty for whichever receives it
	Batch    []byte // a sealed Batch
}

// Batch holds tasks of one stage.
type Batch struct {
	Blobs []Blob // the tasks' own are left out
	Tasks []Task
	Terms Terms
	// NoInline says that the driver holds enough inlined bytes, so every output
	// must go to the store.
	NoInline bool
}

// Terms say how a task that has had trouble must be run.
type Terms struct {
	// Confirm has the start reported before the task runs, so that a crash is
	// traced to it.
	Confirm bool
	// Alone gives it the whole executor.
	Alone bool
	// Fresh asks for an executor with nearly all of its time left.
	Fresh bool
}

// Report is a message on the status queue: an executor's state, and what has
// ended since its last Report. One with no news is a heartbeat.
type Report struct {
	Executor string
	Seq      int64 // rises with each Report
	Cores    int
	Memory   int64 // bytes for each core
	Idle     int   // the cores that are waiting for a task
	Retiring bool  // it takes no more tasks
	Running  []int64
	Notes    []Note
	Ended    []Ending
	Requests cost.Requests // since the executor started
}

// Note is news from a running task. It may come twice, late or never.
type Note struct {
	Task int64
	Data []byte
}

// Ending is the outcome of one execution: an Output or a Failure.
type Ending struct {
	Task      int64
	Execution int64 // unique in the executor
	Output    *Output
	Failure   *Failure
	Metrics   Metrics
}

// ControlKey names the object that holds the driver's sealed Control. A busy
// executor does not poll the task queue, so it looks here.
const ControlKey = "control"

// Control is what the driver wants stopped.
type Control struct {
	// Stop maps a task to the one executor that may go on with it, or to "".
	Stop map[int64]string
	// Dismissed executors must take no more tasks.
	Dismissed []string
}

// Stops reports whether the executor must drop the task.
func (c *Control) Stops(executor string, task int64) bool {
	except, listed := c.Stop[task]
	return listed && except != executor
}

// Dismisses reports whether the executor must retire.
func (c *Control) Dismisses(executor string) bool { return slices.Contains(c.Dismissed, executor) }

// Key names the nth object of an owner. It is a hash, because S3 spreads load
// by the start of a key. The driver derives the key of every output in this
// way, so a report cannot make it read or delete anything else.
func Key(owner string, n int64) string {
	var buffer [64]byte
	h := HashOf(strconv.AppendInt(append(append(buffer[:0], owner...), '/'), n, 10))
	return hex.EncodeToString(h[:10])
}

// Key names the object that holds a large blob.
func (b Blob) Key() string { return b.Hash.String() + ".blob" }
