package spill

import (
	"math"
	"math/bits"
)

// dense numbers the keys of eight bytes in a range, such as serial IDs, by their
// place in it. That has no collisions, and touches far less memory than hashing.
type dense struct {
	first   uint64
	numbers []uint32 // plus one, as in a cell
}

const (
	wordTail = 8 << 24
	// maxSpread keeps a dense range within the memory of a table for its keys.
	maxSpread = 8
)

// denseFor returns an empty range with room for all of the keys, or none if they are too far apart.
func denseFor(cells []cell) dense {
	least, most := uint64(math.MaxUint64), uint64(0)
	for _, c := range cells {
		word := bits.ReverseBytes64(c.head)
		if least, most = min(least, word), max(most, word); c.tail != wordTail || most-least >= maxSpread*uint64(len(cells)) {
			return dense{}
		}
	}
	if len(cells) == 0 {
		return dense{}
	}
	margin := (most - least) / 8
	return dense{least - margin, make([]uint32, most-least+1+2*margin)}
}

// place returns where a key's number belongs, or nil if it is out of range.
func (d *dense) place(c cell) *uint32 {
	if i := bits.ReverseBytes64(c.head) - d.first; i < uint64(len(d.numbers)) && c.tail == wordTail {
		return &d.numbers[i]
	}
	return nil
}

// lookUp empties a batch, and finds what it can of it in the dense range. The rest get -1.
func (b *Batch) lookUp(d *dense) []int32 {
	numbers := b.numbers[:b.count]
	for i := range numbers {
		numbers[i] = -1
		if at := d.place(b.cells[i]); at != nil {
			numbers[i] = int32(*at) - 1
		}
	}
	b.count, b.copies = 0, b.copies[:0]
	return numbers
}

func (x *Index) insertDense(b *Batch) []int32 {
	numbers := b.lookUp(&x.dense)
	for i, number := range numbers {
		if number >= 0 {
			continue
		}
		c := b.cells[i]
		at := x.dense.place(c)
		if at == nil {
			numbers[i] = x.insert(c, b.long[i], x.home(c))
			continue
		}
		if *at == 0 {
			x.count++
			*at = uint32(x.count)
		}
		numbers[i] = int32(*at - 1)
	}
	return numbers
}
