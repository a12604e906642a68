package sim

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/mayfly/mayfly/internal/simulate"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

var (
	keepInPlace = mayfly.Define("keep-in-place", func(p *mayfly.Plan, s shape) mayfly.Value[mayfly.Dataset[row]] {
		return s.rows(p).Keep()
	})
	// A retry avoids the executor that it prefers, which is the winner's.
	readElsewhere = mayfly.Define("read-elsewhere", func(p *mayfly.Plan, d mayfly.Dataset[row]) mayfly.Value[[]int64] {
		return d.RDD(p).MapPartitions(func(task *mayfly.Task, in iter.Seq[row], emit func(int64)) error {
			if task.Attempt() == 0 {
				return errors.New("not here")
			}
			for r := range in {
				emit(r.N)
			}
			return nil
		}).Collect()
	})
)

// Both executors compute a partition, each in its own order, and cache it.
func TestALosersCachedBlockIsNeverRead(t *testing.T) {
	for seed := range uint64(8) {
		faults := simulate.Faults{Latency: time.Millisecond, Duplicate: 1}
		onStack(t, simulate.Config{Seed: seed, Executors: 2, Cores: 1, Faults: faults}, nil, func(a application) {
			dataset := must(keepInPlace.Run(a.Context(), a.App, shape{Rows: 200, Partitions: 2, Random: true, Takes: 100 * time.Millisecond, Slow: -1}))
			cached := must(readElsewhere.Run(a.Context(), a.App, dataset))
			time.Sleep(time.Minute) // the executors leave, with their caches
			if stored := must(readKept.Run(a.Context(), a.App, dataset)); !slices.Equal(cached, stored) {
				t.Errorf("seed %d: read %v from memory, and %v from the store", seed, cached, stored)
			}
		})
	}
}

func TestADriverWhoseLeaseHasEndedCommitsNothing(t *testing.T) {
	onStack(t, simulate.Config{Executors: 2, Cores: 1}, nil, func(a application) {
		ended := errors.New("the lease has ended")
		a.cluster.Services.Fence = func(context.Context) error { return ended }
		_, err := save.Run(a.Context(), a.App, shape{Rows: 100, Partitions: 2, Slow: -1})
		if numbers, success := a.output(); !errors.Is(err, ended) || success || len(numbers) > 0 {
			t.Errorf("_SUCCESS is %v, %d numbers are saved, and the error is %v", success, len(numbers), err)
		}
	})
}
