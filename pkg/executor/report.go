package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/wire"
)

func (e *executor) reportWithin(d time.Duration) { e.reportBy(time.Now().Add(d)) }

func (e *executor) reportBy(at time.Time) {
	if at.Before(e.dueAt) {
		e.dueAt = at
		e.due.Reset(time.Until(at))
	}
}

// reportUntil sends a report whenever one is due, and a last one on leaving.
// What ends while it is sending goes into the next, so busier means fewer.
func (e *executor) reportUntil(ctx context.Context, leaving <-chan struct{}) error {
	for {
		select {
		case <-e.due.C:
			if err := e.report(ctx); err != nil {
				return err
			}
		case <-leaving:
			return e.report(ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

func (e *executor) report(ctx context.Context) error {
	r := e.snapshot()
	if e.Requests != nil {
		r.Requests = e.Requests()
	}
	parts := seal(r)
	err := queue.Persist(ctx, outage, func() (err error) {
		bodies := make([][]byte, len(parts))
		for i, part := range parts {
			if bodies[i], _, err = wire.Fit(ctx, e.Resources.Store, part, queue.MaxBody); err != nil {
				return err
			}
		}
		return e.Status.Send(ctx, bodies...)
	})
	if err != nil {
		return fmt.Errorf("reporting to the driver: %w", err)
	}
	return nil
}

func (e *executor) snapshot() wire.Report {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.seq++
	r := wire.Report{
		Executor: e.ID, Seq: e.seq, Cores: e.Resources.Cores, Memory: e.Resources.Memory,
		Idle: e.idleCores(), Retiring: e.retiring, Notes: e.notes, Ended: e.ended,
	}
	for _, t := range e.running {
		if !t.abandoned {
			r.Running = append(r.Running, t.ID)
		}
	}
	e.notes, e.ended = nil, nil
	e.dueAt = time.Now().Add(heartbeat)
	e.due.Reset(heartbeat)
	return r
}

// seal encodes a report, in several parts if its endings are too many for one
// message. Only a single ending can still be too large.
func seal(r wire.Report) [][]byte {
	sealed := wire.Seal(r)
	if len(sealed) <= queue.MaxBody || len(r.Ended) < 2 {
		return [][]byte{sealed}
	}
	var parts [][]byte
	for r.Ended = range slices.Chunk(r.Ended, max(1, len(r.Ended)*queue.MaxBody/len(sealed)/2)) {
		parts = append(parts, seal(r)...)
		r.Notes = nil
	}
	return parts
}
