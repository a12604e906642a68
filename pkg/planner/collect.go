package planner

import (
	"context"
	"errors"
	"fmt"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/shuffle"
	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/wire"
)

// maxFetches is how often the driver tries to read results that are lost.
const maxFetches = 4

// Collect implements plan.Driver.
func (r *run) Collect(l *plan.Layout, partitions []int, yield func(payload []byte, total int) error) error {
	s, err := r.stage(l, plan.Spec{Sink: plan.ToDriver, MaxResult: r.MaxResult})
	if err != nil {
		return err
	}
	width := l.Node.Value.Size()
	if l.Node.Key != nil {
		width += l.Node.Key.Size()
	}
	records, err := r.fetch(r.ctx, r.backend, backend.Request{Stage: s, Partitions: partitions, Limit: r.resultLimit(s, width)})
	if err != nil {
		return err
	}
	total := 0
	_ = eachRecord(records, func(_, _ []byte) error { total++; return nil })
	r.user.Lock()
	defer r.user.Unlock()
	return eachRecord(records, func(_, payload []byte) error { return yield(payload, total) })
}

// resultLimit holds a stage's records to MaxResult, both encoded and as elements
// of that width in a slice, which may be many times larger.
func (p *Planner) resultLimit(s *dag.Stage, width uintptr) func(records, bytes int64) error {
	return func(records, bytes int64) error {
		if max(bytes, records*int64(width)) > p.MaxResult {
			return fmt.Errorf("%s: %w", s.Name, plan.ResultTooLarge(p.MaxResult))
		}
		return nil
	}
}

// fetch computes outputs and reads them, computing again any that are lost.
func (p *Planner) fetch(ctx context.Context, b *backend.Run, request backend.Request) ([][]byte, error) {
	reader := shuffle.Reader{Store: p.Services.Store}
	if p.Services.Remote {
		reader.Ahead = 64 << 20
	}
	for attempt := 1; ; attempt++ {
		outputs, err := b.Compute(ctx, request)
		if err != nil {
			return nil, err
		}
		var blocks []wire.Block
		for _, o := range outputs {
			blocks = append(blocks, o.Block(0, 1))
		}
		var records [][]byte
		err = reader.Read(ctx, blocks, func(f shuffle.Frame) error {
			body, err := f.Records()
			records = append(records, body)
			return err
		})
		var lost *wire.Failure
		if !errors.As(err, &lost) || lost.Kind != wire.FetchFailed || attempt == maxFetches {
			return records, err
		}
		b.Lost(lost.Key)
	}
}

func eachRecord(frames [][]byte, yield func(key, payload []byte) error) error {
	for _, records := range frames {
		for len(records) > 0 {
			var key, payload []byte
			key, payload, records = spill.NextRecord(records)
			if err := yield(key, payload); err != nil {
				return err
			}
		}
	}
	return nil
}
