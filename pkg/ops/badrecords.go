package ops

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/wire"
)

// badRecords is what has been skipped of one source, by the source's partition,
// so that one which several stages read counts once.
type badRecords struct {
	mu      sync.Mutex
	skipped map[int]files.Skipped
}

// add keeps the reading that went furthest.
func (b *badRecords) add(partition int, s files.Skipped) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.Count > b.skipped[partition].Count {
		b.skipped[partition] = s
	}
}

// totalSkipped adds up what the tasks reported.
func totalSkipped(parts []wire.Accum) (total files.Skipped, err error) {
	all := badRecords{skipped: map[int]files.Skipped{}}
	for _, part := range parts {
		skipped, err := codec.Unmarshal[map[int]files.Skipped](part.Value)
		if err != nil {
			return total, err
		}
		for partition, s := range skipped {
			all.add(partition, s)
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(all.skipped)) {
		s := all.skipped[partition]
		total.Count += s.Count
		total.Samples = append(total.Samples, s.Samples[:min(len(s.Samples), files.MaxSamples-len(total.Samples))]...)
	}
	return total, nil
}

// countBadRecords holds the whole job to the limit, of which a task sees only its share.
func countBadRecords(at plan.Place, how Reading) *badRecords {
	b, g := &badRecords{skipped: map[int]files.Skipped{}}, at.Graph
	index := len(g.Accums)
	g.Accums = append(g.Accums, &plan.Accum{
		Name: "bad records in " + how.Path,
		Flush: func() ([]byte, error) {
			if len(b.skipped) == 0 {
				return nil, nil
			}
			return codec.Marshal(b.skipped)
		},
		Total: func(parts []wire.Accum) int64 {
			total, _ := totalSkipped(parts) // the audit reports the error
			return total.Count
		},
	})
	g.Audits = append(g.Audits, func(d plan.Driver) (warnings []string, err error) {
		total, err := totalSkipped(d.Accums(index))
		if err != nil {
			return nil, err
		}
		if total.Count > how.MaxBad {
			return nil, fmt.Errorf("%v: %d bad records are more than the %d that may be skipped, among them %s", at, total.Count, how.MaxBad, total.Samples[0])
		}
		for _, sample := range total.Samples {
			warnings = append(warnings, fmt.Sprintf("%v skipped %d bad records, among them %s", at, total.Count, sample))
		}
		return warnings, nil
	})
	return b
}
