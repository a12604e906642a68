package backend_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/internal/simulate"
	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
)

// toy is a tiny engine whose records are numbers, so that tests can shape
// stages and tasks freely.
type toy struct {
	ops sync.Map // stage name to *op
}

// op is a stage of the toy engine. With no parent, partition p has the numbers
// [p*rows, (p+1)*rows). Every task counts its records in an accumulator.
type op struct {
	name       string
	kind       dag.Kind
	partitions int
	rows       int
	parent     *dag.Stage
	buckets    int           // of a ShuffleMap stage; records are dealt in turn
	random     bool          // each execution orders its records differently
	inline     bool          // outputs ride in reports
	takes      time.Duration // for each task
	blob       []byte
	before     func(ctx context.Context, e *executor.Execution, r *executor.Resources) error
}

const recordSize = 8 // a number and its complement

func (t *toy) stage(o op) *dag.Stage {
	t.ops.Store(o.name, &o)
	s := &dag.Stage{
		ID: wire.HashOf([]byte(o.name)), Kind: o.kind, Name: o.name, Partitions: o.partitions, Cores: 1,
		Blobs: []wire.Blob{wire.NewBlob([]byte(o.name))},
		Input: func(p int) string { return fmt.Sprintf("piece %d", p) },
	}
	if o.blob != nil {
		s.Blobs = append(s.Blobs, wire.NewBlob(o.blob))
	}
	if o.parent != nil {
		s.Parents = []*dag.Stage{o.parent}
		s.Reads = func(p int) []dag.Read {
			if o.parent.Kind == dag.Cached {
				return []dag.Read{{Stage: o.parent, Maps: dag.Span{Lo: p, Hi: p + 1}, Buckets: dag.Span{Hi: 1}}}
			}
			return []dag.Read{{Stage: o.parent, Maps: dag.Span{Hi: o.parent.Partitions}, Buckets: dag.Span{Lo: p, Hi: p + 1}}}
		}
	}
	return s
}

func (t *toy) newRunner(r *executor.Resources) (executor.Runner, func()) {
	var cache sync.Map // the keys of the outputs that this executor has had in hand
	return func(ctx context.Context, e *executor.Execution) (*wire.Output, error) {
		found, _ := t.ops.Load(string(e.Task.Blobs[0].Data))
		o := found.(*op)
		if o.blob != nil {
			if data, err := r.Blob(ctx, e.Task.Blobs[1]); err != nil || !slices.Equal(data, o.blob) {
				return nil, fmt.Errorf("fetching the blob: %w", err)
			}
		}
		if o.before != nil {
			if err := o.before(ctx, e, r); err != nil {
				return nil, err
			}
		}
		var records []int
		for i := range o.rows {
			records = append(records, e.Task.Partition*o.rows+i)
		}
		for _, block := range slices.Concat(e.Task.Inputs...) {
			more, err := readBlock(ctx, r.Store, block)
			if err != nil {
				return nil, err
			}
			records = append(records, more...)
			if _, hit := cache.LoadOrStore(block.Key, true); o.parent.Kind == dag.Cached && hit {
				e.Metrics.CacheHits++
			} else if o.parent.Kind == dag.Cached {
				e.Metrics.CacheMisses++
			}
		}
		if err := wait.For(ctx, o.takes); err != nil {
			return nil, err
		}
		if o.kind == dag.Cached {
			cache.Store(e.Key, true)
		}
		return o.write(ctx, r.Store, e.Key, records)
	}, func() {}
}

func (o *op) write(ctx context.Context, s store.Store, key string, records []int) (*wire.Output, error) {
	if o.random {
		rand.New(rand.NewPCG(xxh3.HashString(key), 0)).Shuffle(len(records), func(i, j int) {
			records[i], records[j] = records[j], records[i]
		})
	}
	out := &wire.Output{Key: key, Records: int64(len(records)), Accums: []wire.Accum{{Name: o.name, Count: int64(len(records))}}}
	var data []byte
	buckets := max(o.buckets, 1)
	for bucket := range buckets {
		for i := bucket; i < len(records); i += buckets {
			data = binary.LittleEndian.AppendUint32(data, uint32(records[i]))
			data = binary.LittleEndian.AppendUint32(data, ^uint32(records[i]))
		}
		out.Ends = append(out.Ends, int64(len(data)))
	}
	out.Digest, out.Bytes = xxh3.Hash(data), int64(len(data))
	if o.inline {
		out.Inline = data
		return out, nil
	}
	out.Stored = true
	_, err := s.Put(ctx, key, data, store.Condition{})
	return out, err
}

func readBlock(ctx context.Context, s store.Store, b wire.Block) (records []int, err error) {
	lost := &wire.Failure{Kind: wire.FetchFailed, Key: b.Key, Message: b.Key + " is missing or corrupt"}
	data := b.Inline
	if data == nil && b.Length > 0 {
		data, err = store.Read(ctx, s, b.Key, store.Range{Offset: b.Offset, Length: b.Length})
	}
	if errors.Is(err, store.ErrNotFound) || err == nil && int64(len(data)) != b.Length {
		return nil, lost
	}
	if err != nil {
		return nil, err
	}
	for record := range slices.Chunk(data, recordSize) {
		n := binary.LittleEndian.Uint32(record)
		if n != ^binary.LittleEndian.Uint32(record[4:]) {
			return nil, lost
		}
		records = append(records, int(n))
	}
	return records, nil
}

// collect returns a Result stage's records, sorted. Like the real driver, it
// reports an output that it cannot read and asks for it again.
func collect(ctx context.Context, run *backend.Run, s store.Store, stage *dag.Stage) ([]int, error) {
	outputs, err := run.Compute(ctx, backend.Request{Stage: stage})
	var all []int
	for p := 0; err == nil && p < len(outputs); {
		var records []int
		records, err = readBlock(ctx, s, outputs[p].Block(0, 1))
		if f, lost := errors.AsType[*wire.Failure](err); lost {
			run.Lost(f.Key)
			var again []*wire.Output
			again, err = run.Compute(ctx, backend.Request{Stage: stage, Partitions: []int{p}})
			copy(outputs[p:], again)
			continue
		}
		if errors.Is(err, simulate.ErrInjected) {
			err = nil
			continue
		}
		all = append(all, records...)
		p++
	}
	slices.Sort(all)
	return all, err
}

func counters(run *backend.Run) map[string]int64 {
	totals := map[string]int64{}
	for _, stage := range run.Accums() {
		for _, a := range stage.Accums {
			totals[a.Name] += a.Count
		}
	}
	return totals
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
