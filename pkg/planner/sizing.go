package planner

import (
	"math"

	"github.com/mayfly/mayfly/pkg/backend"
)

// Sizing holds the figures from which the driver chooses task sizes, partition
// counts and join strategies. None of them can change a job's answer.
type Sizing struct {
	Cores int
	// MinTask and MaxTask bound the bytes of input that a task reads.
	MinTask, MaxTask int64
	// MinPartition and MaxPartition bound the bytes of a shuffle's partition.
	MinPartition, MaxPartition int64
	// ReadBytes is what one core's network carries in the time that the store
	// takes for one more read. Where reads would take longer than their bytes,
	// tasks and partitions grow past the bounds above, up to Largest, and spill.
	ReadBytes, Largest int64
	// MaxBuckets bounds the buckets that a map task fills.
	MaxBuckets int
	// CheapReads is how many ranged reads a shuffle may spend just to occupy more cores.
	CheapReads int
	// MaxReads is the most ranged reads worth making in one level of shuffle.
	MaxReads int
	// MaxBroadcast is the largest side of a join that every executor reads whole.
	MaxBroadcast int64
}

// SizingFor returns the Sizing for an application.
func SizingFor(s *backend.Services, taskCores int) Sizing {
	cores := max(1, s.Cores/taskCores)
	if !s.Remote {
		// Reads cost next to nothing, so partitions are sized for the processor's cache.
		return Sizing{
			Cores: cores, MinTask: 256 << 10, MaxTask: 128 << 20,
			MinPartition: 64 << 10, MaxPartition: min(4<<20, s.Memory/16),
			MaxBuckets: 4096, CheapReads: math.MaxInt, MaxReads: 16 << 20,
			MaxBroadcast: min(128<<20, s.Memory*int64(s.Cores)/32),
		}
	}
	// A new bucket serves about 5,500 reads a second, so tasks are as large as
	// fits in memory, and a second level pays once one would take many seconds.
	return Sizing{
		Cores: cores, MinTask: 16 << 20, MaxTask: max(16<<20, s.Memory/4),
		MinPartition: 4 << 20, MaxPartition: s.Memory / 6,
		ReadBytes: 78_000_000 / 5500, Largest: min(s.Memory, 2<<30),
		MaxBuckets: 1 << 16, CheapReads: 10_000, MaxReads: 100_000,
		MaxBroadcast: min(64<<20, s.Memory/32),
	}
}

func ceilDiv[T int | int64](a, b T) T { return (a + b - 1) / b }

// pieces is how many tasks should share total bytes: one for each core if they
// would not be too small, and otherwise whole waves of tasks that are not too large.
func (z Sizing) pieces(total, smallest, largest int64) int {
	cores := int64(z.Cores)
	if z.ReadBytes > 0 {
		// Each level of a shuffle among n tasks makes about n^1.5 reads.
		affordable := math.Pow(float64(total/cores/z.ReadBytes), 2.0/3)
		largest = max(largest, min(z.Largest, total/max(cores, int64(affordable))))
	}
	if total <= cores*largest {
		return int(max(1, min(cores, total/smallest), ceilDiv(total, largest)))
	}
	return int(ceilDiv(total, cores*largest) * cores)
}

func (z Sizing) taskBytes(total int64) int64 {
	return max(1, ceilDiv(total, int64(z.pieces(total, z.MinTask, z.MaxTask))))
}

// partitions is how many to cut a shuffle into.
func (z Sizing) partitions(total int64, maps int) int {
	n := z.pieces(total, z.MinPartition, z.MaxPartition)
	if needed := ceilDiv(total, z.MaxPartition); needed < int64(z.Cores) {
		n = min(n, max(1, int(needed), z.CheapReads/max(1, maps)))
	}
	return n
}

// buckets is how many the map tasks fill, chosen from an estimate of their
// output. It leaves room for an even cut, and for output that is far larger.
func (z Sizing) buckets(estimate int64, maps int) int {
	const least = 64
	return min(z.MaxBuckets, max(least, min(maps, 2*z.Cores), 2*z.partitions(estimate, maps)))
}

// stride is 1 for a shuffle of one level. Otherwise map tasks report only every
// stride-th offset, and a relay can regroup their buckets, so that reads and
// offsets grow with the square root of the buckets.
func (z Sizing) stride(maps, partitions, buckets int) int {
	if maps*partitions <= z.MaxReads {
		return 1
	}
	return int(math.Ceil(float64(buckets) / math.Sqrt(float64(max(partitions, buckets/2)))))
}

// cut joins neighbouring sizes into at most n runs of about equal size, and
// returns where each ends. A size far above the rest gets a run of its own.
func cut(sizes []int64, n int) []int {
	var left, held int64
	for _, size := range sizes {
		left += size
	}
	var ends []int
	for i, size := range sizes {
		if share := left / int64(n-len(ends)); held > 0 && size > 0 && held+size/2 > share && len(ends) < n-1 {
			ends, left, held = append(ends, i), left-held, 0
		}
		held += size
	}
	return append(ends, len(sizes))
}
