package spill

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// Ranges fill, move, wrap round zero and gain strays, so the Index goes from
// hashing to a dense range and back.
func TestDenseKeysAreNumberedLikeAnyOthers(t *testing.T) {
	var hadStrays, wentBack bool
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		first, span := []uint64{0, 1 << 63, math.MaxUint64 - 500}[seed%3], uint64(1)<<r.IntN(13)
		randomKey := func(round uint64) []byte {
			word := first + seed%4*round*span/16 + r.Uint64N(span)
			key := binary.BigEndian.AppendUint64(nil, word)
			if round > 40 && r.Uint64N(20) < seed%5 {
				return [][]byte{key[1:], append(key, "and a long tail"...), binary.LittleEndian.AppendUint64(nil, word)}[r.IntN(3)]
			}
			return key
		}
		var table Table
		var keys, drained []string
		numbers := map[string]int32{} // plus one
		for round := range uint64(80) {
			wasDense := table.dense.numbers != nil
			for range r.IntN(2 * BatchSize) {
				key := randomKey(round)
				if table.Add(key, nil); numbers[string(key)] == 0 {
					keys = append(keys, string(key))
					numbers[string(key)] = int32(len(keys))
				}
			}
			table.Flush()
			hadStrays = hadStrays || table.dense.numbers != nil && table.hashed > 0
			wentBack = wentBack || wasDense && table.dense.numbers == nil

			var b Batch
			var want []int32
			for range BatchSize {
				key := randomKey(round)
				if want = append(want, numbers[string(key)]-1); len(key) == 8 {
					b.AddWord(binary.BigEndian.Uint64(key))
				} else {
					b.Add(key)
				}
			}
			if got := table.FindAll(&b); !slices.Equal(got, want) {
				t.Fatalf("seed %d, round %d: got numbers %v, want %v", seed, round, got, want)
			}
		}
		table.Drain(func(_ int32, key []byte) { drained = append(drained, string(key)) })
		if !slices.Equal(drained, keys) {
			t.Fatalf("seed %d: the drained keys differ", seed)
		}
	}
	if !hadStrays || !wentBack {
		t.Errorf("strays beside a range: %v; a range given up: %v", hadStrays, wentBack)
	}
}
