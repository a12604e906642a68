package executor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

const taskTime = 11 * time.Second

// rig is both queues of one executor, whose tasks take taskTime. It fails the
// test at any poll that could swallow a task.
type rig struct {
	queue.Queue // of tasks
	t           *testing.T
	cores       int

	mu       sync.Mutex
	running  int
	runs     int
	reports  []wire.Report
	deafTill time.Time // reports are refused until then
}

// serve queues a message for each task, and returns once the executor has left.
func (r *rig) serve(tasks int, life time.Duration) {
	ctx, queues := r.t.Context(), queue.NewMemory()
	address, err := queues.Create(ctx, "tasks")
	r.Queue = queues.Open(address)
	for id := range int64(tasks) {
		batch := wire.Seal(wire.Batch{Tasks: []wire.Task{{ID: id, Cores: 1}}})
		err = errors.Join(err, r.Queue.Send(ctx, wire.Seal(wire.Offer{ID: id, Shares: []wire.Share{{Batch: batch}}})))
	}
	config := Config{
		ID: "e", Tasks: r, Status: r, Deadline: time.Now().Add(life),
		Resources: Resources{Store: store.NewMemory(), Remote: true, Cores: r.cores},
	}
	if err := errors.Join(err, Serve(ctx, config, func(*Resources) (Runner, func()) { return r.run, func() {} })); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) run(_ context.Context, e *Execution) (*wire.Output, error) {
	r.mu.Lock()
	r.running, r.runs = r.running+1, r.runs+1
	r.mu.Unlock()
	time.Sleep(taskTime)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running--
	return &wire.Output{Key: e.Key}, nil
}

func (r *rig) Receive(ctx context.Context, limit int, wait time.Duration) ([]queue.Message, error) {
	time.Sleep(time.Millisecond) // for tasks that were accepted to start
	r.mu.Lock()
	free := r.cores - r.running
	r.mu.Unlock()
	if limit > free || wait > 2*time.Second {
		r.t.Errorf("with %d free cores, it waits %v for %d messages", free, wait, limit)
	}
	messages, err := r.Queue.Receive(ctx, limit, wait)
	if ctx.Err() != nil {
		r.t.Error("a poll was cancelled")
	}
	return messages, err
}

func (r *rig) Send(ctx context.Context, bodies ...[]byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.deafTill) {
		return errors.New("no route")
	}
	report, _, err := wire.Unseal[wire.Report](ctx, nil, bodies[0])
	r.reports = append(r.reports, report)
	return err
}

func TestPollsAreShortForFreeCoresAndNeverCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, cores: 3}
		if r.serve(7, 2*time.Minute); r.runs != 7 {
			t.Errorf("%d of 7 tasks ran", r.runs)
		}
	})
}

func TestATasksMessageDoesNotComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, cores: 1}
		if r.serve(1, 10*queue.Visibility); r.runs != 1 {
			t.Errorf("the task ran %d times", r.runs)
		}
	})
}

func TestAStartIsReportedAtOnceAndInEveryHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, cores: 1}
		r.serve(1, time.Minute)
		listed := slices.DeleteFunc(r.reports, func(r wire.Report) bool { return len(r.Running) == 0 })
		if want := 1 + int(taskTime/heartbeat); len(listed) != want {
			t.Errorf("%d reports list the task, want %d", len(listed), want)
		}
	})
}

func TestAnEndingIsSentUntilTheQueueTakesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, cores: 1}
		time.AfterFunc(taskTime, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.deafTill = time.Now().Add(20 * time.Second)
		})
		r.serve(1, 2*time.Minute)
		if !slices.ContainsFunc(r.reports, func(r wire.Report) bool { return len(r.Ended) == 1 && r.Ended[0].Output != nil }) {
			t.Errorf("no report has the ending: %+v", r.reports)
		}
	})
}
