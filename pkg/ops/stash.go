package ops

import (
	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/spill"
)

// Stash moves records from one slot to another, a batch at a time.
type Stash interface {
	Put(i int) // holds what is in the first slot as the ith
	Get(i int) // puts the ith in the second slot
}

// NewStash returns a Stash between two *T.
func NewStash[T any](from, to any) Stash { return &stash[T]{from: from.(*T), to: to.(*T)} }

type stash[T any] struct {
	from, to *T
	held     [spill.BatchSize]T
}

func (s *stash[T]) Put(i int) { s.held[i] = *s.from }
func (s *stash[T]) Get(i int) { *s.to = s.held[i] }

// batchSize is how many of a stream's records may wait together: just one,
// unless they stay as they are after the next has come.
func batchSize(s plan.Stream) int {
	if s.Fresh || immutable(s.Key) && immutable(s.Value) {
		return spill.BatchSize
	}
	return 1
}

// immutable is false for a type that cannot be encoded, as a combine's input may be.
func immutable(slot any) bool {
	bound, err := codec.Bind(slot)
	return slot == nil || err == nil && bound.Immutable()
}
