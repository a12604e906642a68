package backend

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	statusWait = 20 * time.Second
	// One receiver takes a few hundred reports a second from SQS at best, and all
	// executors tend to finish together.
	executorsPerReceiver = 16
	maxReceivers         = 64
)

// listen starts as many receivers as the executors need.
func (b *Backend) listen() {
	want := 1
	if b.services.Remote {
		want = min(2+b.executors/executorsPerReceiver, maxReceivers)
	}
	for ; b.receivers < want; b.receivers++ {
		b.helpers.Go(func() {
			if err := b.receive(); b.ctx.Err() == nil {
				b.Abort(fmt.Errorf("the driver cannot hear its executors: %w", err))
			}
		})
	}
}

// receive hands reports to the loop until the status queue fails for good.
func (b *Backend) receive() error {
	for b.ctx.Err() == nil {
		var messages []queue.Message
		if err := queue.Persist(b.ctx, outage, func() (err error) {
			messages, err = b.services.Status.Receive(b.ctx, queue.MaxReceive, statusWait)
			b.deaf.Store(err != nil)
			return err
		}); err != nil {
			return err
		}
		var receipts []string
		for _, m := range messages {
			if b.read(m.Body) {
				receipts = append(receipts, m.Receipt)
			}
		}
		if len(receipts) > 0 {
			// A report that comes again changes nothing.
			b.helpers.Go(func() { _ = b.services.Status.Delete(b.ctx, receipts...) })
		}
	}
	return nil
}

// read passes on a report, and returns false if that is worth trying again. A
// task whose report is never read counts as lost in time.
func (b *Backend) read(body []byte) bool {
	r, parcel, err := wire.Unseal[wire.Report](b.ctx, b.services.Store, body)
	if err != nil {
		return parcel == "" || errors.Is(err, store.ErrNotFound)
	}
	r.Executor = strings.Clone(r.Executor)
	for i := range r.Ended {
		vet(r.Executor, &r.Ended[i])
	}
	b.post(func() {
		if parcel != "" {
			b.garbage = append(b.garbage, parcel)
		}
		b.onReport(&r)
	})
	return true
}

// vet turns an ending into a failure unless its output is the execution's own,
// since the driver will have that object read and deleted.
func vet(executor string, e *wire.Ending) {
	if e.Failure != nil {
		e.Output = nil
		return
	}
	key := wire.Key(executor, e.Execution)
	if e.Output == nil || e.Output.Key != key {
		e.Output, e.Failure = nil, &wire.Failure{Kind: wire.Fatal, Message: "executor " + executor + " reported an output that is not its own"}
		return
	}
	// Decoded strings are views, which would keep the whole message alive.
	e.Output.Key = key
	for i := range e.Output.Accums {
		e.Output.Accums[i].Name = strings.Clone(e.Output.Accums[i].Name)
	}
}

func (b *Backend) onReport(r *wire.Report) {
	b.tasks.Heartbeat(r)
	b.requests.Store(new(b.tasks.Requests()))
	b.apply()
	for _, note := range r.Notes {
		if s := b.stages[b.tasks.StageOf(note.Task)]; s != nil && s.OnNote != nil {
			s.OnNote(note.Data)
		}
	}
	for _, e := range r.Ended {
		if e.Failure != nil && e.Failure.Kind == wire.BlobMissing {
			b.restore(e.Task, e.Failure)
		}
		delete(b.unreported, e.Task)
		b.tasks.Ended(r.Executor, e)
		b.apply()
	}
}

// restore has a blob uploaded before the task's next attempt, or makes the
// failure final if the driver no longer has it.
func (b *Backend) restore(task int64, f *wire.Failure) {
	number, blob := b.tasks.StageOf(task), b.blobs[f.Blob]
	switch {
	case number == 0:
	case blob == nil:
		f.Kind, f.Message = wire.Fatal, "it needs a broadcast that has been released, or that belongs to another application"
	default:
		b.need(b.stages[number], blob.Blob)
		b.renew(blob, task)
	}
}
