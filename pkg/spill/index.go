package spill

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// Index numbers distinct keys 0, 1, 2… in the order that it first sees them.
// The zero Index is empty. Once filled, it may be searched by many goroutines.
type Index struct {
	table  []cell // open addressing; a power of two, at most half full
	shift  uint
	count  int
	hashed int    // of count, those in the table
	dense  dense  // has every key in its range
	long   []byte // the keys that do not fit in a cell, each after its length
}

// A cell holds a short key itself, so most lookups touch one cache line.
type cell struct {
	// A short key: its first 8 bytes. A long one: 24 bits of its hash, above
	// its offset in Index.long.
	head uint64
	// A short key: its other bytes, below its length. A long one: 24 more bits
	// of its hash, below longTag.
	tail   uint32
	number uint32 // plus one; zero marks an empty cell
}

const (
	shortKey   = 11
	longTag    = 0xFF << 24
	offsetMask = 1<<40 - 1
	cellBytes  = 16
)

func cellOf(key []byte) cell {
	n := len(key)
	c := cell{tail: uint32(n) << 24}
	switch {
	case n > shortKey:
		h := xxh3.Hash(key)
		return cell{head: h &^ offsetMask, tail: uint32(h) | longTag}
	case n >= 8:
		c.head = binary.LittleEndian.Uint64(key)
		c.tail |= binary.LittleEndian.Uint32(key[n-4:]) >> (8 * uint(12-n))
	case n >= 4:
		c.head = uint64(binary.LittleEndian.Uint32(key)) | uint64(binary.LittleEndian.Uint32(key[n-4:]))<<(8*uint(n-4))
	case n > 0:
		c.head = uint64(key[0]) | uint64(key[n>>1])<<(8*uint(n>>1)) | uint64(key[n-1])<<(8*uint(n-1))
	}
	return c
}

// home is where the search for c starts. A long key's offset must be zero.
func (x *Index) home(c cell) uint64 {
	hi, lo := bits.Mul64(c.head^0x9E3779B97F4A7C15, uint64(c.tail)<<8^0xD6E8FEB86659FD93)
	return (hi ^ lo) * 0x9E3779B97F4A7C15 >> (x.shift & 63)
}

// search returns the cell that holds the key, or the empty one where it belongs.
func (x *Index) search(c cell, key []byte, i uint64) *cell {
	for mask := uint64(len(x.table) - 1); ; i++ {
		at := &x.table[i&mask]
		if at.number == 0 {
			return at
		}
		if at.tail != c.tail {
			continue
		}
		if c.tail < longTag {
			if at.head == c.head {
				return at
			}
		} else if at.head&^offsetMask == c.head && bytes.Equal(x.longKey(*at), key) {
			return at
		}
	}
}

// skip moves a search on to the first cell at which it may end.
func (x *Index) skip(c cell, i uint64) uint64 {
	for x.table[i].tail != c.tail && x.table[i].number != 0 {
		i = (i + 1) & uint64(len(x.table)-1)
	}
	return i
}

func (x *Index) longKey(c cell) []byte {
	stored := x.long[c.head&offsetMask:]
	return stored[4 : 4+binary.LittleEndian.Uint32(stored)]
}

func (x *Index) insert(c cell, key []byte, home uint64) int32 {
	at := x.search(c, key, home)
	if at.number == 0 {
		if c.tail >= longTag {
			c.head |= uint64(len(x.long))
			x.long = append(binary.LittleEndian.AppendUint32(x.long, uint32(len(key))), key...)
		}
		x.count++
		x.hashed++
		c.number = uint32(x.count)
		*at = c
	}
	return int32(at.number - 1)
}

// reserve makes room for n more keys.
func (x *Index) reserve(n int) {
	if 2*(x.hashed+n) > len(x.table) {
		x.grow(n)
	}
}

// grow lays the keys out afresh.
func (x *Index) grow(n int) {
	cells, room := x.takeCells(), x.count
	if x.dense, x.hashed = denseFor(cells), x.count; x.dense.numbers != nil {
		room, x.hashed = x.count/8, 0 // or strays would have it laid out too often
	}
	size := bits.Len(uint(2*(room+n) - 1))
	x.table, x.shift = make([]cell, 1<<size), uint(64-size)
	mask := uint64(len(x.table) - 1)
	for _, c := range cells {
		if at := x.dense.place(c); at != nil {
			*at = c.number
			continue
		}
		hashed := c
		if c.tail >= longTag {
			hashed.head &^= offsetMask
		}
		i := x.home(hashed)
		for x.table[i&mask].number != 0 {
			i++
		}
		x.table[i&mask] = c
	}
}

// takeCells returns every key, in no useful order, and spoils the table. It has
// no branch on whether a cell is empty, which could not be predicted.
func (x *Index) takeCells() []cell {
	cells, n := x.table, 0
	for _, c := range cells {
		cells[n] = c
		n += int(min(1, c.number))
	}
	cells = slices.Grow(cells[:n], x.count-n+1)[:x.count+1]
	for i, number := range x.dense.numbers {
		cells[n] = cell{bits.ReverseBytes64(x.dense.first + uint64(i)), wordTail, number}
		n += int(min(1, number))
	}
	return cells[:n]
}

// Has reports whether a key has a number.
func (x *Index) Has(key []byte) bool {
	c := cellOf(key)
	if at := x.dense.place(c); at != nil {
		return *at != 0
	}
	return x.hashed > 0 && x.search(c, key, x.home(c)).number != 0
}

// Len is the number of distinct keys.
func (x *Index) Len() int { return x.count }

// Numbers is one more than the highest number.
func (x *Index) Numbers() int { return x.count }

// Bytes is the memory held, with room for the table's next doubling.
func (x *Index) Bytes() int64 {
	return int64(max(len(x.table), 6*x.count))*cellBytes + int64(cap(x.long))
}

// Drain yields the keys by number and leaves the Index empty. The keys' bytes
// are never reused.
func (x *Index) Drain(yield func(number int32, key []byte)) {
	ordered := make([]cell, x.count)
	for _, c := range x.takeCells() {
		ordered[c.number-1] = c
	}
	*x = Index{long: x.long}
	var short []byte
	for i, c := range ordered {
		if c.tail >= longTag {
			yield(int32(i), x.longKey(c))
			continue
		}
		if len(short) < cellBytes {
			short = make([]byte, cellBytes*min(len(ordered)-i, 1024))
		}
		binary.LittleEndian.PutUint64(short, c.head)
		binary.LittleEndian.PutUint32(short[8:], c.tail)
		n := c.tail >> 24
		yield(int32(i), short[:n:n])
		short = short[n:]
	}
	x.long = nil
}
