package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/tasks"
	"github.com/mayfly/mayfly/pkg/wire"
)

// ErrClosed is the error of jobs that meet the end of their application.
var ErrClosed = errors.New("the application is closed")

// Config is fixed for an application.
type Config struct {
	Mode  string // "FIFO", which is the default, or "FAIR"
	Pools []tasks.Pool
	// MaxFailures is how often a task may fail before its job does. Zero means 4
	// on a remote master, and otherwise 1.
	MaxFailures int
	Speculation bool
	// Listener hears of jobs, stages, tasks and executors. It must not call the
	// Backend, except for Abort and Requests.
	Listener event.Listener
}

const (
	tick = 100 * time.Millisecond
	// closeTimeout bounds the cleaning up in Close.
	closeTimeout = 5 * time.Minute
	// outage is how long a queue may fail before the driver gives up.
	outage = 2 * time.Minute

	localHorizon  = 4 * time.Millisecond
	remoteHorizon = 200 * time.Millisecond
)

// Backend runs an application's jobs. It is safe for concurrent use.
type Backend struct {
	services *Services
	config   Config
	ctx      context.Context // ends the loop and its helpers
	cancel   context.CancelFunc
	helpers  sync.WaitGroup
	calls    chan func()
	stopped  chan struct{} // closed when the loop has ended
	failure  atomic.Pointer[error]
	ids      atomic.Int64 // of DAG jobs
	runs     atomic.Int64
	deaf     atomic.Bool // the status queue is failing

	closeOnce sync.Once
	closeErr  error

	requests atomic.Pointer[cost.Requests]

	// The rest belongs to the loop.
	dag       *dag.Scheduler
	tasks     *tasks.Scheduler
	now       time.Time
	clock     time.Duration
	jobs      map[int]*job
	stages    map[int]*stage // those that are open or have blobs in the store
	blobs     map[wire.Hash]*blob
	outbox    outbox
	offers    int64
	lastTask  int64
	demand    Demand
	executors int
	receivers int
	auditing  map[int]bool // stages whose outputs are being looked for
	// On the local master, unreported has the Run of each task that was sent and
	// has not reported its end.
	unreported map[int64]int
	drains     []drain
	garbage    []string
	sweeping   bool
	ordering   bool // a wire.Control is being written
}

// Open starts the driver's loop. From then on the Backend owns the services,
// and it closes them itself if Open fails.
func Open(s *Services, c Config) (*Backend, error) {
	horizon, maxFailures := localHorizon, 1
	if s.Remote {
		horizon, maxFailures = remoteHorizon, 4
	}
	scheduler, err := tasks.New(tasks.Config{Mode: c.Mode, Pools: c.Pools, Horizon: horizon})
	if err == nil && c.MaxFailures < 0 {
		err = fmt.Errorf("the most failures of a task must be at least 1, not %d", c.MaxFailures)
	}
	if err != nil {
		return nil, errors.Join(err, closeCluster(s, err))
	}
	c.MaxFailures = cmp.Or(c.MaxFailures, maxFailures)
	b := &Backend{
		services: s, config: c,
		calls: make(chan func(), 256), stopped: make(chan struct{}),
		dag: dag.New(), tasks: scheduler, now: time.Now(),
		jobs: map[int]*job{}, stages: map[int]*stage{}, blobs: map[wire.Hash]*blob{}, auditing: map[int]bool{},
		unreported: map[int64]int{},
	}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.requests.Store(&cost.Requests{})
	go b.loop()
	return b, nil
}

// Close fails the jobs that still run, ends the executors and removes the
// application's objects. A non-nil failure is recorded as the reason.
func (b *Backend) Close(failure error) error {
	b.closeOnce.Do(func() {
		b.failure.CompareAndSwap(nil, &ErrClosed)
		b.call(func() { b.failJobs(ErrClosed) })
		b.cancel()
		<-b.stopped
		b.helpers.Wait()
		b.closeErr = closeCluster(b.services, failure)
	})
	return b.closeErr
}

func closeCluster(s *Services, failure error) error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return s.Cluster.Close(ctx, failure)
}

// Abort fails every job with err: those that run, within a tick, and all later
// ones. It does not block.
func (b *Backend) Abort(err error) { b.failure.CompareAndSwap(nil, &err) }

// err is why the application can run no more jobs, or nil.
func (b *Backend) err() error {
	if err := b.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Requests sums the calls to AWS that executors have reported.
func (b *Backend) Requests() cost.Requests {
	return *b.requests.Load()
}

// post has the loop run f, unless it has ended.
func (b *Backend) post(f func()) {
	select {
	case b.calls <- f:
	case <-b.stopped:
	}
}

// call is post that waits, and reports whether f ran.
func (b *Backend) call(f func()) bool {
	done := make(chan struct{})
	b.post(func() {
		defer close(done)
		f()
		b.apply()
	})
	select {
	case <-done:
		return true
	case <-b.stopped:
		select {
		case <-done:
			return true
		default:
			return false
		}
	}
}

// background runs I/O off the loop, which then runs the function that it returns.
func (b *Backend) background(io func() (then func())) {
	b.helpers.Go(func() { b.post(io()) })
}

func (b *Backend) emit(e event.Event) {
	if b.config.Listener != nil {
		e.Time = b.now
		b.config.Listener(e)
	}
}

func (b *Backend) warn(message string) { b.emit(event.Event{Kind: event.Warning, Message: message}) }
