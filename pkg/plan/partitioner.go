package plan

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/pkg/spill"
)

// MaxPartitions is the most partitions that a user can ask for.
const MaxPartitions = 1 << 20

// Scheme is a way to assign records to buckets.
type Scheme uint8

// The schemes.
const (
	AnyScheme  Scheme = iota // whichever keeps equal keys together
	ByHash                   // of the key's bytes
	ByRange                  // of the key's bytes
	ByFunc                   // the node's Partition
	RoundRobin               // keys play no part
)

// Partitioning is what a shuffle asks for. The driver chooses the rest.
type Partitioning struct {
	Scheme     Scheme
	Partitions int // zero leaves it to the driver
	Func       int // with ByFunc, tells the plan's functions apart
}

// Routing assigns a map task's records to buckets.
type Routing struct {
	Scheme  Scheme
	Buckets int
	Bounds  [][]byte // with ByRange, the least key of each bucket but the first
}

// Bucket returns the bucket of a key, for ByHash and ByRange.
func (r *Routing) Bucket(key []byte) int {
	if r.Scheme == ByHash {
		bucket, _ := bits.Mul64(xxh3.Hash(key), uint64(r.Buckets))
		return int(bucket)
	}
	bucket, _ := slices.BinarySearchFunc(r.Bounds, key, func(bound, key []byte) int {
		if bytes.Compare(bound, key) <= 0 {
			return -1
		}
		return 1
	})
	return bucket
}

// Ranger returns a function equal to Bucket for ByRange, but quicker over many
// keys: it compares eight bytes at once, after what all bounds start with.
func (r *Routing) Ranger() func(key []byte) int {
	if len(r.Bounds) == 0 {
		return r.Bucket
	}
	first, last := r.Bounds[0], r.Bounds[len(r.Bounds)-1]
	common := 0
	for common < min(len(first), len(last)) && first[common] == last[common] {
		common++
	}
	// Padded to a power of two, so that the search has no branch to mispredict.
	prefixes := slices.Repeat([]uint64{math.MaxUint64}, 1<<bits.Len(uint(len(r.Bounds))))
	for i, bound := range r.Bounds {
		prefixes[i] = spill.Prefix(bound[common:])
	}
	return func(key []byte) int {
		if common > 0 && !bytes.HasPrefix(key, first[:common]) {
			return r.Bucket(key)
		}
		prefix, below := spill.Prefix(key[common:]), 0
		for step := len(prefixes) / 2; step > 0; step /= 2 {
			_, less := bits.Sub64(prefixes[below+step-1], prefix, 0)
			below += step & -int(less)
		}
		if prefixes[below] == prefix {
			return r.Bucket(key)
		}
		return below
	}
}

// Partitioner is a Routing with its buckets cut into partitions. It never
// changes. Two datasets are co-partitioned only if all of it is equal: the same
// number of partitions may be cut differently.
type Partitioner struct {
	Routing
	Cut  []int  // the bucket at which each partition ends
	Func string // with ByFunc, the job, argument and function
}

// Equal reports whether p and q, which may be nil, put every key in the same partition.
func (p *Partitioner) Equal(q *Partitioner) bool {
	return p != nil && q != nil && p.Scheme == q.Scheme && p.Buckets == q.Buckets && p.Func == q.Func &&
		slices.Equal(p.Cut, q.Cut) && slices.EqualFunc(p.Bounds, q.Bounds, bytes.Equal)
}

// Partition returns the partition of a key, for ByHash and ByRange.
func (p *Partitioner) Partition(key []byte) int {
	partition, _ := slices.BinarySearch(p.Cut, p.Bucket(key)+1)
	return partition
}
