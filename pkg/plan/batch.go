package plan

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Limits govern the calls of a user's function. Zero is each one's default.
type Limits struct {
	Concurrency int     // calls at once in a task
	Rate        float64 // calls each second, over all tasks
	MaxTasks    int
	Cores       int // that an operator's task occupies
	Attempts    int
	Timeout     time.Duration // of one attempt
}

const (
	firstBackOff = 100 * time.Millisecond
	maxBackOff   = 30 * time.Second
)

// BackOff waits before the attempt that follows that many failed ones.
func BackOff(ctx context.Context, failed int) error {
	most := min(maxBackOff, firstBackOff<<min(failed-1, 16))
	return wait.For(ctx, most-rand.N(most/2))
}

// ItemError says why a function failed for one input. Only the text of the
// function's own error travels from the executor.
type ItemError struct {
	Message   string
	Stack     string // of a panic, or the last output of a crashed executor
	Attempts  int
	Permanent bool // no retry would help
	TimedOut  bool
	Crashed   bool // its executor died
}

func (e *ItemError) Error() string {
	return (&wire.Failure{Message: e.Message, Stack: e.Stack}).Error()
}

// Is makes a timeout match context.DeadlineExceeded.
func (e *ItemError) Is(target error) bool { return e.TimedOut && target == context.DeadlineExceeded }

// NewItemError describes an error after that many attempts.
func NewItemError(err error, attempts int) *ItemError {
	e := &ItemError{Message: err.Error(), Attempts: attempts, TimedOut: errors.Is(err, context.DeadlineExceeded)}
	if f, ok := errors.AsType[*wire.Failure](err); ok {
		e.Permanent = f.Kind == wire.Fatal
		if f.Stack != "" {
			e.Message, e.Stack = f.Message, f.Stack
		}
	}
	return e
}

// Batch is the Data of a task that calls a function once for each of some items.
type Batch struct {
	Items       string // see AppendItem
	Concurrency int
	Timeout     time.Duration
	Interval    time.Duration // between the starts of calls
	// Tick is how long finished items may wait to be sent in a note.
	Tick time.Duration
	// The task gives back the items that it has not started once it has run for
	// Slice, or has MaxBytes of results.
	Slice     time.Duration
	MaxBytes  int
	MaxResult int64 // bytes, for one item
}

// Item is one input of a Batch.
type Item struct {
	Position int // in the batch as first made; it rises
	Index    int // in the user's list
	Attempt  int
	Arg      []byte
}

// AppendItem encodes an item. A batch has thousands, so they are kept as bytes.
func AppendItem(items []byte, item Item) []byte {
	for _, n := range [...]int{item.Position, item.Index, item.Attempt, len(item.Arg)} {
		items = binary.AppendUvarint(items, uint64(n))
	}
	return append(items, item.Arg...)
}

// NextItem decodes the first of some items, whose message had a checksum.
func NextItem(items []byte) (item Item, rest []byte) {
	var fields [4]int
	for i := range fields {
		n, size := binary.Uvarint(items)
		fields[i], items = int(n), items[size:]
	}
	return Item{fields[0], fields[1], fields[2], items[:fields[3]]}, items[fields[3]:]
}

// Progress is what a Batch's task has done since its last Progress. Each is a
// record of its output, and all but the last are also sent ahead as notes.
type Progress struct {
	Done   []int32 // positions
	Values string  // their results, back to back
	Failed []FailedItem
	// GivesBack says that the items from the position Rest on will not be started.
	GivesBack bool
	Rest      int
	Busy      time.Duration // in the calls of Done and Failed, together
	Owed      time.Duration // until the Interval after the last call is over
}

// FailedItem is a failed attempt at an item.
type FailedItem struct {
	Position int
	Err      *ItemError
}
