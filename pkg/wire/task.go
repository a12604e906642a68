// Package wire defines what passes between a driver and its executors. Both
// are built from one source, so these types carry no version.
package wire

import (
	"encoding/hex"
	"time"

	"github.com/zeebo/xxh3"
)

// Hash identifies bytes by their content.
type Hash [16]byte

// HashOf hashes data.
func HashOf(data []byte) Hash { return xxh3.Hash128(data).Bytes() }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// Blob is a value that many tasks share: an argument, a fact, a broadcast. In
// a message, a large Blob has no Data and is fetched from the store.
type Blob struct {
	Hash Hash
	Data []byte
}

// NewBlob wraps data, which must not change afterwards.
func NewBlob(data []byte) Blob { return Blob{HashOf(data), data} }

// Task is one attempt at one partition of a stage.
type Task struct {
	ID        int64 // unique in the application; a redelivery repeats it
	Stage     int   // the stage's number in the application
	Partition int
	Attempt   int // from 0
	Cores     int
	Blobs     []Blob    // the stage's; only the runner knows what they hold
	Split     []byte    // the partition's own; likewise
	Inputs    [][]Block // one list for each of the partition's reads, in map order
}

// Block is a run of neighbouring buckets in one winning Output. Empty runs are
// left out of a task's inputs.
type Block struct {
	Key    string // the Output's, so it names the exact execution
	Offset int64
	Length int64
	Inline []byte // the bytes themselves, when the Output has no object
}

// Output is what a finished task wrote: one object that holds its buckets back
// to back. Shuffles, cached partitions and results all take this form.
type Output struct {
	Key     string  // unique to the execution, even when Inline
	Inline  []byte  // set instead of an object when the output is tiny
	Stored  bool    // whether an object exists under Key
	Ends    []int64 // where each bucket ends
	Records int64
	Bytes   int64  // before compression
	Digest  uint64 // equal for executions that wrote the same records in the same order
	Accums  []Accum
}

// Block returns buckets [lo, hi).
func (o *Output) Block(lo, hi int) Block {
	b := Block{Key: o.Key}
	if lo > 0 {
		b.Offset = o.Ends[lo-1]
	}
	b.Length = o.Ends[hi-1] - b.Offset
	if !o.Stored {
		b.Inline = o.Inline[b.Offset : b.Offset+b.Length]
	}
	return b
}

// Accum is what one task added to an accumulator.
type Accum struct {
	Index int    // among the plan's accumulators
	Name  string // set for a counter, whose total is Count
	Count int64
	Value []byte // set for an accumulator of the user's own type
}

// Metrics measure one execution. The event log stores them, so their JSON names
// must not change.
type Metrics struct {
	Duration     time.Duration `json:"nanos,omitzero"`
	InputBytes   int64         `json:"input,omitzero"`  // read from users' files
	OutputBytes  int64         `json:"output,omitzero"` // written to users' files
	ShuffleRead  int64         `json:"shuffleRead,omitzero"`
	ShuffleWrite int64         `json:"shuffleWrite,omitzero"`
	SpillBytes   int64         `json:"spill,omitzero"`
	CacheHits    int64         `json:"cacheHits,omitzero"` // cached blocks found in the executor's memory
	CacheMisses  int64         `json:"cacheMisses,omitzero"`
}

// Add sums another execution's metrics into m.
func (m *Metrics) Add(o Metrics) {
	m.Duration += o.Duration
	m.InputBytes += o.InputBytes
	m.OutputBytes += o.OutputBytes
	m.ShuffleRead += o.ShuffleRead
	m.ShuffleWrite += o.ShuffleWrite
	m.SpillBytes += o.SpillBytes
	m.CacheHits += o.CacheHits
	m.CacheMisses += o.CacheMisses
}
