package plan

import (
	"context"
	"sync/atomic"

	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Stream is one partition of a node. Its types are erased once, not for each
// record: Run stores each record in the slots, which are pointers to variables
// of the node's types, and calls next. Only a stream's maker writes its slots
// while it runs. Run is called at most once.
type Stream struct {
	Key, Value any
	Run        func(next func())
	// Fresh says that no later record reuses what this one points to. The
	// user's code may, so its records can be held only if they are immutable.
	Fresh bool
}

// While runs the stream until more returns false.
func (s Stream) While(more func() bool) {
	stopped := new(bool)
	defer func() {
		if !*stopped {
			return
		}
		if r := recover(); r != nil && r != any(stopped) {
			panic(r)
		}
	}()
	s.Run(func() {
		if *stopped || !more() {
			*stopped = true
			panic(stopped)
		}
	})
}

// Task is what the streams of one execution share.
type Task struct {
	Cleanups
	Context   context.Context
	Execution *executor.Execution
	Resources *executor.Resources
	Host      Host
	Budget    spill.Budget
	Facts     map[int][]byte // by node: see Layout.Fact

	// SampleWindows, if not zero, lets a source read only that many parts of its
	// split, spread over the whole. One that does sets SampledFraction.
	SampleWindows   int
	SampledFraction float64

	err atomic.Pointer[error]

	read, written atomic.Int64 // see CountBytes
}

// Host is what the executor does for its tasks.
type Host interface {
	// Read yields the records of one of a task's inputs, many at a time, in the
	// form of spill.NextRecord and in memory that is never reused. Cached
	// blocks stay in the executor's memory if there is room.
	Read(t *Task, input int, cached bool, yield func(records []byte)) error
	// Share returns a read-only value that the executor's tasks have in common,
	// and calls load if it is missing.
	Share(key wire.Hash, load func() (value any, size int64, err error)) (any, error)
	// Resource returns a value that is opened once, and closed when the executor ends.
	Resource(key any, open func() (value any, closeValue func(), err error)) (any, error)
}

// abort unwinds a task through the user's code.
type abort struct{ err error }

// Stop makes the task fail at its next Check. Any goroutine may call it, and
// the first cause stands, even if the user's code recovers from the panic.
func (t *Task) Stop(cause error) { t.err.CompareAndSwap(nil, &cause) }

// Err is why the task stopped, or nil.
func (t *Task) Err() error {
	if err := t.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Check unwinds a task that has been stopped. Whatever produces records calls
// it for each one.
func (t *Task) Check() {
	if err := t.err.Load(); err != nil {
		panic(abort{*err})
	}
}

// Must unwinds the task if err is not nil, naming the operator.
func (t *Task) Must(n *Node, err error) {
	if err != nil {
		t.fail(n, err)
	}
}

// fail is apart so that Must is inlined.
func (t *Task) fail(n *Node, err error) {
	t.Stop(n.Blame(err))
	t.Check()
}

// Claim gives an operator its share of the task's memory.
func (t *Task) Claim(n *Node) *spill.Share {
	return t.Budget.Claim(func(err error) { t.Must(n, err) })
}

// Read yields the records that a Split's Reads name. See Host.Read.
func (t *Task) Read(n *Node, s *Split, cached bool, yield func(records []byte)) {
	for _, input := range s.Reads {
		t.Must(n, t.Host.Read(t, input, cached, yield))
	}
}

// End calls what was deferred, and completes the metrics.
func (t *Task) End() {
	t.Cleanups.End()
	t.Execution.Metrics.InputBytes += t.read.Load()
	t.Execution.Metrics.OutputBytes += t.written.Load()
}

// CountBytes adds to the task's input and output. Any goroutine may call it.
func (t *Task) CountBytes(read, written int64) {
	t.read.Add(read)
	t.written.Add(written)
}

// FS reaches the user's files.
func (t *Task) FS() *files.FS {
	return files.NewFS(t.Resources.Store, t.Resources.Buckets, t.Resources.Remote)
}

// Reader returns a reader of the user's files, whose bytes count as the task's input.
func (t *Task) Reader() *files.Reader {
	r := &files.Reader{FS: t.FS()}
	t.Defer(func() { t.Execution.Metrics.InputBytes += r.Bytes() })
	return r
}
