package spill

import (
	"encoding/binary"
	"math/bits"
)

// Direct takes over from an Index whose keys lie in a dense range. There a key's
// number is its place, so that what is kept by number costs the only cache miss.
// Keys out of range are numbered after it, as by an Index.
type Direct struct {
	first   uint64
	places  int
	seen    []uint64 // a bit for each place
	count   int      // of those bits
	rest    Index
	numbers [BatchSize]int32
}

// maxPlaces leaves half of the numbers for keys out of range.
const maxPlaces = 1 << 30

// Places is the size of the dense range if a Direct can take over, and otherwise zero.
func (x *Index) Places() int {
	if x.hashed > 0 || len(x.dense.numbers) > maxPlaces {
		return 0
	}
	return len(x.dense.numbers)
}

// Direct empties an Index that has Places, and says what becomes of each number.
func (x *Index) Direct(move func(from, to int32)) *Direct {
	d := &Direct{first: x.dense.first, places: x.Places(), count: x.count}
	d.seen = make([]uint64, (d.places+63)/64)
	for place, number := range x.dense.numbers {
		if number != 0 {
			d.seen[place/64] |= 1 << (place % 64)
			move(int32(number-1), int32(place))
		}
	}
	*x = Index{}
	return d
}

// InsertAll is as for an Index, but gives a new key in range as ^place.
func (d *Direct) InsertAll(b *Batch) []int32 {
	numbers := d.numbers[:b.count]
	var strays [BatchSize]uint8
	b.count = 0
	for i := range numbers {
		place := bits.ReverseBytes64(b.cells[i].head) - d.first
		if place >= uint64(d.places) {
			b.cells[b.count], strays[b.count] = b.cells[i], uint8(i)
			b.count++
			continue
		}
		word := &d.seen[place/64]
		isNew := int32(^*word >> (place % 64) & 1)
		*word |= 1 << (place % 64)
		d.count += int(isNew)
		numbers[i] = int32(place) ^ -isNew
	}
	if b.count > 0 {
		for i, number := range d.rest.InsertAll(b) {
			numbers[strays[i]] = int32(d.places) + number
		}
	}
	return numbers
}

// Len is the number of distinct keys.
func (d *Direct) Len() int { return d.count + d.rest.Len() }

// Numbers is one more than the highest number.
func (d *Direct) Numbers() int { return d.places + d.rest.Len() }

// Bytes is the memory held.
func (d *Direct) Bytes() int64 { return int64(8*len(d.seen)) + d.rest.Bytes() }

// Drain yields the keys by number. Their bytes are valid only during the call.
func (d *Direct) Drain(yield func(number int32, key []byte)) {
	key := make([]byte, 8)
	for i, word := range d.seen {
		for ; word != 0; word &= word - 1 {
			place := 64*i + bits.TrailingZeros64(word)
			binary.BigEndian.PutUint64(key, d.first+uint64(place))
			yield(int32(place), key)
		}
	}
	d.rest.Drain(func(number int32, key []byte) { yield(int32(d.places)+number, key) })
}
