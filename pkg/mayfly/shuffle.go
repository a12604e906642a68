package mayfly

import (
	"reflect"

	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// ShuffleOption says how an operation partitions its result. Without one, the
// engine chooses from the measured size of the data, and does not shuffle
// records that are already together.
type ShuffleOption interface {
	applyShuffle(at plan.Place, how *ops.Shuffling)
}

func shuffling(at plan.Place, opts []ShuffleOption) (how ops.Shuffling) {
	for _, o := range opts {
		o.applyShuffle(at, &how)
	}
	return how
}

// PartitionsOption is both a [ShuffleOption] and a [ReadOption].
type PartitionsOption struct{ n int }

// Partitions asks for exactly n partitions.
func Partitions(n int) PartitionsOption { return PartitionsOption{n} }

func (o PartitionsOption) applyShuffle(at plan.Place, how *ops.Shuffling) {
	ops.CheckPartitions(at, o.n)
	how.Partitions = o.n
}

type shuffleOption func(at plan.Place, how *ops.Shuffling)

func (f shuffleOption) applyShuffle(at plan.Place, how *ops.Shuffling) { f(at, how) }

// ByRange gives each partition a range of keys, in order, instead of keys with
// the same hash. The bounds come from a sample.
func ByRange() ShuffleOption {
	return shuffleOption(func(_ plan.Place, how *ops.Shuffling) { how.Scheme, how.Own = plan.ByRange, nil })
}

// ByFunc puts each key in the partition that f returns, from 0 to n-1. Datasets
// of one job that are given the same option are co-partitioned.
func ByFunc[K any](n int, f func(K) int) ShuffleOption {
	own := &ops.PartitionFunc{Key: reflect.TypeFor[K](), Call: func(key any) int { return f(*key.(*K)) }}
	return shuffleOption(func(at plan.Place, how *ops.Shuffling) {
		Partitions(n).applyShuffle(at, how)
		how.Scheme, how.Own = plan.ByFunc, own
	})
}

// shuffled applies an operation that needs only a node and the options.
func shuffled(op string, n *plan.Node, opts []ShuffleOption, f func(plan.Place, *plan.Node, ops.Shuffling) *plan.Node) *plan.Node {
	at := at(n, op)
	return f(at, n, shuffling(at, opts))
}

// shuffledWith is like shuffled, for two nodes.
func shuffledWith(op string, n, other *plan.Node, opts []ShuffleOption, f func(plan.Place, *plan.Node, *plan.Node, ops.Shuffling) *plan.Node) *plan.Node {
	at := at(n, op)
	return f(at, n, assigned(other), shuffling(at, opts))
}
