package spill

import (
	"encoding/binary"
	"maps"
	"math"
	"math/rand/v2"
	"testing"
)

// The range may wrap round zero, and later keys fall on both sides of it.
func TestDirectKeepsEachKeyApart(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		first, span := []uint64{0, 1 << 63, math.MaxUint64 - 5000}[seed%3], 1000+r.Uint64N(3000)
		var x Index
		var b Batch
		before := map[int32]uint64{}
		for x.Places() == 0 {
			var keys []uint64
			for range BatchSize {
				keys = append(keys, first+r.Uint64N(span))
				b.AddWord(keys[len(keys)-1])
			}
			for i, number := range x.InsertAll(&b) {
				before[number] = keys[i]
			}
		}
		want, numbers := map[int32]uint64{}, map[uint64]int32{}
		places := x.Places()
		d := x.Direct(func(from, to int32) { want[to], numbers[before[from]] = before[from], to })
		if len(want) != len(before) {
			t.Fatalf("seed %d: %d of %d keys moved", seed, len(want), len(before))
		}
		for range 100 {
			keys, next := make([]uint64, r.IntN(BatchSize+1)), int32(d.Numbers())
			for i := range keys {
				keys[i] = first - span + r.Uint64N(3*span)
				b.AddWord(keys[i])
			}
			for i, number := range d.InsertAll(&b) {
				known, seen := numbers[keys[i]]
				switch {
				case seen && number == known:
				case !seen && number < 0:
					number = ^number
				case !seen && number == next:
					next++
				default:
					t.Fatalf("seed %d: key %d got %d; seen: %v, as %d", seed, keys[i], number, seen, known)
				}
				want[number], numbers[keys[i]] = keys[i], number
			}
		}
		if d.Len() != len(numbers) || len(want) != len(numbers) || d.Numbers() == places {
			t.Fatalf("seed %d: %d keys have %d numbers, %d of them out of range, and Len is %d", seed, len(numbers), len(want), d.Numbers()-places, d.Len())
		}
		got := map[int32]uint64{}
		d.Drain(func(number int32, key []byte) { got[number] = binary.BigEndian.Uint64(key) })
		if !maps.Equal(got, want) {
			t.Fatalf("seed %d: the drained keys differ", seed)
		}
	}
}
