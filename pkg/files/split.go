package files

import (
	"fmt"
	"math"
)

const (
	// fileCost is what opening a file counts for, in bytes, and expansion is
	// what a compressed byte counts for.
	fileCost  = 64 << 10
	expansion = 4

	// maxSplits is the most tasks that one input may have.
	maxSplits = 1_000_000
)

// Split is what one task reads.
type Split []Piece

// Size is the number of stored bytes in the split.
func (s Split) Size() (size int64) {
	for _, p := range s {
		size += p.End - p.Start
	}
	return size
}

func (s Split) String() string {
	switch {
	case len(s) == 0:
		return "no files"
	case len(s) > 1:
		return fmt.Sprintf("%d files from %s to %s", len(s), s[0].Path, s[len(s)-1].Path)
	case s[0].whole():
		return s[0].Path
	}
	return fmt.Sprintf("%s, bytes %d to %d", s[0].Path, s[0].Start, s[0].End)
}

// Sizing says how to cut files into splits.
type Sizing struct {
	Splittable bool // whether the format is

	// At most one of Partitions and SplitSize is set, by the user.
	Partitions int
	SplitSize  int64

	// TaskBytes otherwise says how much of an input of that size a task reads.
	TaskBytes func(total int64) int64
}

func (z Sizing) splits(f File) bool {
	return z.Splittable && f.Size > 0 && f.Compression() == Uncompressed
}

// weight estimates the work in a file, in bytes of plain input.
func (z Sizing) weight(f File) int64 {
	if z.SplitSize > 0 {
		return f.Size
	}
	return f.PlainSize() + fileCost
}

// PlainSize estimates the file's size once it is decompressed.
func (f File) PlainSize() int64 {
	if f.Compression() != Uncompressed {
		return f.Size * expansion
	}
	return f.Size
}

func (z Sizing) count(total int64) int64 {
	switch {
	case z.Partitions > 0:
		return int64(z.Partitions)
	case z.SplitSize > 0:
		return ceilDiv(total, z.SplitSize)
	}
	return ceilDiv(total, z.TaskBytes(total))
}

func ceilDiv(a, b int64) int64 { return (max(a, 1)-1)/b + 1 }

// Cut lays the files end to end and cuts them into splits of equal weight, so
// that records keep their order. There is at least one split, and there are
// empty ones only to make up Partitions.
func Cut(files []File, z Sizing) ([]Split, error) {
	var total int64
	for _, f := range files {
		total += z.weight(f)
	}
	n := z.count(total)
	if n > maxSplits {
		return nil, fmt.Errorf("the input would have %d partitions, and the limit is %d: raise SplitSize or lower Partitions", n, maxSplits)
	}
	size := float64(max(total, 1)) / float64(n)
	if z.SplitSize > 0 {
		size = float64(z.SplitSize)
	}
	index := func(position float64) int64 { return min(int64(position/size), n-1) }

	splits := make([]Split, n)
	var position float64
	for _, f := range files {
		weight := float64(z.weight(f))
		first, last := index(position), index(position+weight)
		// The engine does not cut a small file unasked: it would cost a second request.
		if !z.splits(f) || z.Partitions == 0 && z.SplitSize == 0 && weight < size/4 {
			first = index(position + weight/2)
			last = first
		}
		var start int64
		for i := first; i <= last; i++ {
			end := f.Size
			if i < last {
				end = min(int64(math.Round((float64(i+1)*size-position)/weight*float64(f.Size))), f.Size)
			}
			if end > start || f.Size == 0 {
				splits[i] = append(splits[i], Piece{f, start, end})
				start = end
			}
		}
		position += weight
	}
	if z.Partitions > 0 {
		return splits, nil
	}
	filled := splits[:0]
	for _, s := range splits {
		if len(s) > 0 {
			filled = append(filled, s)
		}
	}
	return splits[:max(len(filled), 1)], nil
}

// sampleWindow is the bytes in each piece of a sample.
const sampleWindow = 16 << 10

// Sample returns about that many small pieces, spread evenly. A file that cannot
// be cut is taken whole, if a window falls in it. The ratio of the two splits'
// sizes tells how many records each sampled one stands for.
func (s Split) Sample(f ReadFormat, windows int) Split {
	z := Sizing{Splittable: f.Splittable && f.Sampleable}
	stride := s.Size() / int64(windows)
	if stride < 2*sampleWindow {
		return s
	}
	var sample Split
	next := stride / 2 // from the start of the piece at hand
	for _, p := range s {
		size := p.End - p.Start
		if next < size && !z.splits(p.File) {
			sample = append(sample, p)
		}
		for ; next < size; next += stride {
			if z.splits(p.File) {
				start := p.Start + max(min(next, size-sampleWindow), 0)
				sample = append(sample, Piece{p.File, start, min(start+sampleWindow, p.End)})
			}
		}
		next -= size
	}
	return sample
}
