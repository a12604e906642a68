package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// pollWait is short because a poll is never cancelled: on SQS, a cancelled
	// one can still swallow a message.
	pollWait = 2 * time.Second
	// staleAfter is when an Offer that others have not taken is deleted. By then
	// the driver has sent its tasks elsewhere.
	staleAfter = 2 * time.Second
	// maxYield is the longest pause that lets others take an Offer.
	maxYield = 50 * time.Millisecond
)

// poller takes Offers from the task queue.
type poller struct {
	*executor
	// seen has the time at which each Offer that is also for others first came.
	seen  map[int64]time.Time
	swept time.Time
}

// poll receives tasks whenever a core has none, until the executor should leave.
func (e *executor) poll(ctx context.Context, helpers *sync.WaitGroup) error {
	p := poller{executor: e, seen: map[int64]time.Time{}}
	for {
		free, leave := e.appetite()
		if leave || ctx.Err() != nil {
			return nil
		}
		if free == 0 {
			select {
			case <-e.hungry:
			case <-ctx.Done():
			}
			continue
		}
		var messages []queue.Message
		if err := queue.Persist(ctx, outage, func() (err error) {
			messages, err = e.Tasks.Receive(ctx, min(free, queue.MaxReceive), pollWait)
			return err
		}); err != nil {
			return fmt.Errorf("receiving tasks: %w", err)
		}
		var receipts []string
		var others [][]byte
		var yield time.Duration
		for _, m := range messages {
			receipts = append(receipts, m.Receipt)
			if keep, age := p.take(ctx, m.Body); !keep {
				others = append(others, m.Body)
				yield = min(2*time.Millisecond+age/2, maxYield)
			}
		}
		// The driver makes up for a message that is lost or repeated here. Others'
		// are sent again rather than made visible, since only sending is sure to
		// end a poll that is waiting.
		if len(receipts) > 0 {
			helpers.Go(func() { _ = e.Tasks.Delete(ctx, receipts...) })
		}
		if len(others) > 0 {
			_ = e.Tasks.Send(ctx, others...)
			time.Sleep(yield)
		}
	}
}

// appetite returns the cores that want a task, and whether it is time to leave.
func (e *executor) appetite() (free int, leave bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	idle := e.Idle > 0 && len(e.held) == 0 && time.Since(e.lastBusy) >= e.Idle
	return e.idleCores(), e.retiring || idle
}

func (e *executor) idleCores() int {
	if len(e.backlog) > 0 || e.retiring {
		return 0
	}
	return e.free
}

// take accepts the executor's shares of an Offer. It returns false if the
// message is for others, with the time since it first came.
func (p *poller) take(ctx context.Context, body []byte) (keep bool, age time.Duration) {
	offer, ok := unseal[wire.Offer](ctx, p.Resources.Store, body)
	if !ok {
		return true, 0
	}
	now := time.Now()
	if first, again := p.seen[offer.ID]; again {
		return now.Sub(first) > staleAfter, now.Sub(first)
	}
	if !offer.Needs.Admit(p.ID, p.Resources.Cores, p.Resources.Memory) {
		p.seen[offer.ID] = now
		return false, 0
	}
	for _, share := range offer.Shares {
		if share.Executor != "" {
			p.seen[offer.ID] = now
		}
		if share.Executor == "" || share.Executor == p.ID {
			keep = true
			if batch, ok := unseal[wire.Batch](ctx, p.Resources.Store, share.Batch); ok {
				p.accept(&batch)
			}
		}
	}
	if now.Sub(p.swept) > queue.Visibility {
		p.swept = now
		maps.DeleteFunc(p.seen, func(_ int64, first time.Time) bool { return now.Sub(first) > 2*queue.Visibility })
	}
	return keep, 0
}

// unseal returns false for what cannot be read. Dropping that is safe: the
// driver sends a task again until it starts, and fails it if it never does.
func unseal[T wire.Offer | wire.Batch](ctx context.Context, s store.Store, body []byte) (T, bool) {
	v, key, err := wire.Unseal[T](ctx, s, body)
	if err != nil && key != "" && !errors.Is(err, store.ErrNotFound) {
		v, _, err = wire.Unseal[T](ctx, s, body)
	}
	return v, err == nil
}

// watch obeys the driver's wire.Control. A local executor looks only while it has
// tasks, since it looks often and may be idle for as long as its program runs.
func (e *executor) watch(ctx context.Context) {
	for {
		if !e.Resources.Remote {
			select {
			case <-e.working:
			case <-ctx.Done():
				return
			}
		}
		select {
		case <-time.After(e.control):
			e.look(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (e *executor) look(ctx context.Context) {
	// Mostly there is no such object. After any other error, the next look comes
	// soon enough.
	body, err := store.Read(ctx, e.Resources.Store, wire.ControlKey, store.Range{})
	var orders wire.Control
	if err == nil {
		orders, _, err = wire.Unseal[wire.Control](ctx, e.Resources.Store, body)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil {
		e.orders = orders
	}
	e.obey()
}

func (e *executor) obey() {
	if e.orders.Dismisses(e.ID) {
		e.retireLocked()
	}
	for _, t := range e.running {
		switch {
		case t.stopped.IsZero() && e.orders.Stops(e.ID, t.ID):
			t.stopped = time.Now()
			t.cancel()
		case e.Resources.Remote && !t.stopped.IsZero() && time.Since(t.stopped) > stuckAfter:
			// Only the end of the process stops it, and until then it is billed.
			e.retireLocked()
			e.abandon(t, stopped())
		}
	}
	if len(e.held) > 0 {
		signal(e.working)
	}
}
