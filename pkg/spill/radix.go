package spill

import (
	"bytes"
	"math/bits"
	"slices"
)

// entry stands for a record while sorting. Its prefix is the eight bytes of the
// key from the depth that the sort has reached.
type entry struct {
	prefix uint64
	ref
}

const (
	entryBytes    = 16
	insertionSort = 24 // entries
	radixBits     = 11
)

// radix is a stable most-significant-digit sort. It reads a key again only
// where prefixes tie.
type radix struct {
	records *arena
	width   int // the length of every key, or -1 if they differ
	scratch []entry
	counts  []uint32 // a stack, with one frame for each level of recursion
	touched uint32
}

func (r *radix) sort(entries []entry, depth int) {
	r.sortPrefixes(entries)
	if depth += 8; r.width >= 0 && r.width <= depth {
		return
	}
	for start, end, loaded := 0, 0, 0; start < len(entries); start = end {
		for end++; end < len(entries) && entries[end].prefix == entries[start].prefix; {
			end++
		}
		if end-start == 1 {
			continue
		}
		if end > loaded && len(entries) > BatchSize {
			loaded = min(len(entries), start+BatchSize)
			r.touchTied(entries[start:loaded])
		}
		r.breakTie(entries[start:end], depth)
	}
}

// touchTied loads the records whose keys are about to be read: see Batch.
func (r *radix) touchTied(entries []entry) {
	var refs [BatchSize]ref
	n := 0
	for i, e := range entries {
		refs[n] = e.ref
		if i > 0 && e.prefix == entries[i-1].prefix || i+1 < len(entries) && e.prefix == entries[i+1].prefix {
			n++
		}
	}
	r.touched += r.records.touch(refs[:n])
}

func (r *radix) sortPrefixes(entries []entry) {
	if len(entries) <= insertionSort {
		sortFew(entries)
		return
	}
	var differ uint64
	for _, e := range entries {
		differ |= e.prefix ^ entries[0].prefix
	}
	if differ == 0 {
		return
	}
	top := bits.Len64(differ)
	width := min(radixBits, top, bits.Len(uint(len(entries)))-1)
	shift, mask := uint(top-width)&63, uint64(1)<<width-1

	frame := len(r.counts)
	r.counts = append(r.counts, make([]uint32, 1<<width)...)
	ends := r.counts[frame:]
	for _, e := range entries {
		ends[e.prefix>>shift&mask]++
	}
	var start uint32
	for digit, count := range ends {
		ends[digit] = start
		start += count
	}
	r.scratch = append(r.scratch[:0], entries...)
	for _, e := range r.scratch {
		at := &ends[e.prefix>>shift&mask]
		entries[*at] = e
		*at++
	}
	start = 0
	for _, end := range ends {
		if end-start > 1 {
			r.sortPrefixes(entries[start:end])
		}
		start = end
	}
	r.counts = r.counts[:frame]
}

func sortFew(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1].prefix > e.prefix; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}

// breakTie orders entries whose padded keys agree on their first depth bytes.
func (r *radix) breakTie(entries []entry, depth int) {
	first, _ := r.records.record(entries[0].ref)
	equal, longest := true, 0
	for i := range entries {
		key, _ := r.records.record(entries[i].ref)
		equal = equal && bytes.Equal(key, first)
		longest = max(longest, len(key))
		entries[i].prefix = Prefix(key[min(depth, len(key)):])
	}
	switch {
	case equal:
	case longest > depth && depth < maxRadixDepth:
		r.sort(entries, depth)
	default:
		slices.SortStableFunc(entries, func(a, b entry) int {
			x, _ := r.records.record(a.ref)
			y, _ := r.records.record(b.ref)
			return bytes.Compare(x, y)
		})
	}
}

// maxRadixDepth is how far into keys the radix sort goes. Past it, comparing
// long common prefixes whole is quicker than eight bytes a pass.
const maxRadixDepth = 128
