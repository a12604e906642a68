package planner

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/plan"
)

const (
	samplesPerBucket = 64
	// A task samples its input in at most maxWindows places, and in fewer if the
	// stage would make more than sampleReads reads.
	maxWindows, sampleReads = 16, 16_000
	maxSamples              = 1 << 20
)

// chooseBounds samples the parents' keys, and picks bounds that fill the
// buckets evenly. Any bounds give the right answer.
func (x *exchange) chooseBounds() error {
	type sample struct {
		key    []byte
		weight float64
	}
	var samples []sample
	var total float64
	x.by.Bounds = [][]byte{}
	for _, parent := range x.parents {
		if x.by.Buckets == 1 || parent.Partitions == 0 {
			continue
		}
		perTask := ceilDiv(min(maxSamples, samplesPerBucket*x.by.Buckets), parent.Partitions)
		s, err := x.stage(parent, plan.Spec{Sink: plan.ToSample, Samples: perTask, Reader: x.node.ID})
		if err != nil {
			return err
		}
		records, err := x.fetch(x.ctx, x.backend, backend.Request{Stage: s, Advisory: true})
		if err != nil {
			return err
		}
		_ = eachRecord(records, func(key, payload []byte) error {
			weight := math.Float64frombits(binary.LittleEndian.Uint64(payload))
			samples, total = append(samples, sample{key, weight}), total+weight
			return nil
		})
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return bytes.Compare(a.key, b.key) })
	// A key that fills several buckets uses up one; the rest share what is left.
	var held float64
	for i, s := range samples {
		if open := x.by.Buckets - len(x.by.Bounds); i > 0 && open > 1 && held >= total/float64(open) && !bytes.Equal(s.key, samples[i-1].key) {
			x.by.Bounds, total, held = append(x.by.Bounds, bytes.Clone(s.key)), total-held, 0
		}
		held += s.weight
	}
	return nil
}
