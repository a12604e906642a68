package spill

import "math/bits"

// BatchSize is how many keys a Batch holds.
const BatchSize = 128

// Batch is keys to look up together. A table of any size misses the processor's
// cache at nearly every step, and Go has no prefetch. So each step is first
// tried for the whole batch, with loads that depend on nothing and so overlap.
type Batch struct {
	count   int
	cells   [BatchSize]cell
	homes   [BatchSize]uint64
	numbers [BatchSize]int32
	long    [BatchSize][]byte // where the cell does not hold the key
	copies  []byte
	touched uint32 // keeps the compiler from dropping the early loads
}

// Add copies a key, and returns how many the batch has. It must have room.
func (b *Batch) Add(key []byte) int {
	i := b.count
	b.cells[i] = cellOf(key)
	if len(key) > shortKey {
		start := len(b.copies)
		b.copies = append(b.copies, key...)
		b.long[i] = b.copies[start:]
	}
	b.count++
	return b.count
}

// AddWord is Add for a key of eight bytes, given as a big-endian number.
func (b *Batch) AddWord(key uint64) int {
	b.cells[b.count] = cell{head: bits.ReverseBytes64(key), tail: wordTail}
	b.count++
	return b.count
}

// start empties the batch, and loads what a search for its cells will read.
func (b *Batch) start(x *Index) []cell {
	cells, table := b.cells[:b.count], x.table
	var touched uint32
	for i, c := range cells {
		b.homes[i] = x.home(c)
	}
	for _, home := range b.homes[:len(cells)] {
		touched += table[home].number
	}
	if len(b.copies) > 0 {
		for i, c := range cells {
			b.homes[i] = x.skip(c, b.homes[i])
		}
		for i, home := range b.homes[:len(cells)] {
			if c := table[home]; c.tail >= longTag {
				key := x.long[c.head&offsetMask:]
				touched += uint32(key[0]) + uint32(key[min(len(key)-1, 3+len(b.long[i]))])
			}
		}
	}
	b.touched, b.count, b.copies = touched, 0, b.copies[:0]
	return cells
}

// InsertAll returns the number of each key of a batch, which it empties. The
// numbers are valid until the batch is used again.
func (x *Index) InsertAll(b *Batch) []int32 {
	if x.reserve(b.count); x.dense.numbers != nil {
		return x.insertDense(b)
	}
	cells := b.start(x)
	for i, c := range cells {
		if at := &x.table[b.homes[i]]; at.head == c.head && at.tail == c.tail && at.number != 0 && c.tail < longTag {
			b.numbers[i] = int32(at.number - 1)
		} else {
			b.numbers[i] = x.insert(c, b.long[i], b.homes[i])
		}
	}
	return b.numbers[:len(cells)]
}

// FindAll is like InsertAll, but gives -1 for a key that the table lacks.
func (t *Table) FindAll(b *Batch) []int32 {
	numbers := b.numbers[:b.count]
	switch {
	case t.count == 0:
		return b.lookUp(&t.dense)
	case t.dense.numbers != nil:
		for i, number := range b.lookUp(&t.dense) {
			if c := b.cells[i]; number < 0 && t.hashed > 0 {
				numbers[i] = int32(t.search(c, b.long[i], t.home(c)).number) - 1
			}
		}
	default:
		for i, c := range b.start(&t.Index) {
			numbers[i] = int32(t.search(c, b.long[i], b.homes[i]).number) - 1
		}
	}
	var refs [BatchSize]ref
	for i, number := range numbers {
		refs[i] = t.firsts[max(0, number)].ref
	}
	b.touched += t.payloads.touch(refs[:len(numbers)])
	return numbers
}

// touch loads the first lines of records, and returns a sum that must be kept.
func (a *arena) touch(refs []ref) (touched uint32) {
	for _, r := range refs {
		record := a.chunks[r.chunk][r.offset:]
		touched += uint32(record[0]) + uint32(record[min(len(record)-1, 63)])
	}
	return touched
}
