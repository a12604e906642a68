package spill

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

type record struct{ key, payload string }

// randomRecords has keys that repeat, extend one another with zeros, and share long prefixes.
func randomRecords(r *rand.Rand, n int) (records []record) {
	prefix, width := strings.Repeat("p", []int{0, 0, 5, 200}[r.IntN(4)]), []int{-1, -1, 2, 8, 9}[r.IntN(5)]
	for i := range n {
		key := make([]byte, max(width, 0))
		if width < 0 {
			key = make([]byte, r.IntN(20))
		}
		for j := range key {
			key[j] = []byte{0, 0, 0, 1, 0xFF}[r.IntN(5)]
		}
		records = append(records, record{prefix + string(key), fmt.Sprint(i)})
	}
	return records
}

func newShare(t testing.TB, bytes int64) (*Budget, *Share) {
	b := &Budget{Bytes: bytes, Dir: t.TempDir()}
	t.Cleanup(b.Close)
	return b, b.Claim(func(err error) { t.Fatal(err) })
}

func checkSorter(t *testing.T, records []record, limit int64) (spilled bool) {
	budget, share := newShare(t, limit)
	s := NewSorter(share)
	for chunk := range slices.Chunk(records, 7) {
		frame := AppendRecord(nil, []byte(chunk[0].key), []byte(chunk[0].payload))
		s.Adopt(frame)
		for _, r := range chunk[1:] {
			s.Add([]byte(r.key), []byte(r.payload))
		}
	}
	slices.SortStableFunc(records, func(a, b record) int { return strings.Compare(a.key, b.key) })
	var scanned, grouped []record
	s.Scan(func(key, payload []byte) { scanned = append(scanned, record{string(key), string(payload)}) })
	for g := s.Groups(); g.Next(); {
		if len(grouped) > 0 && grouped[len(grouped)-1].key == string(g.Key) {
			t.Fatalf("the key %q has two groups", g.Key)
		}
		g.Payloads(func([]byte) bool { return false })
		g.Payloads(func(payload []byte) bool {
			grouped = append(grouped, record{string(g.Key), string(payload)})
			return true
		})
	}
	if !slices.Equal(scanned, records) || !slices.Equal(grouped, records) {
		t.Fatalf("%d records in %d bytes are not stably sorted", len(records), limit)
	}
	s.Reset()
	if left, _ := os.ReadDir(budget.Dir); len(left) > 0 {
		t.Errorf("%d files are left", len(left))
	}
	return budget.Spilled > 0
}

func TestSorterIsStableInAnyMemory(t *testing.T) {
	spills := 0
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		if checkSorter(t, randomRecords(r, []int{0, 1, 30, 8000}[r.IntN(4)]), []int64{0, 100 << 10, 1 << 30}[r.IntN(3)]) {
			spills++
		}
	}
	if spills == 0 {
		t.Error("no case spilled")
	}
}

func TestGroupsThatSpanManyBlocks(t *testing.T) {
	for seed := range uint64(8) {
		r := rand.New(rand.NewPCG(seed, 0))
		var records []record
		for i := range 3000 {
			key := []string{"", "", "", "a", "b", "b", "b", fmt.Sprint("c", i)}[r.IntN(8)]
			records = append(records, record{key, fmt.Sprint(i, strings.Repeat(".", r.IntN(4000)))})
		}
		if !checkSorter(t, records, []int64{256 << 10, 2 << 20}[seed%2]) {
			t.Errorf("seed %d did not spill", seed)
		}
	}
}

func TestPrefixPadsWithZeros(t *testing.T) {
	key := []byte("\xFFbcdefghi")
	for n := range len(key) + 1 {
		var padded [8]byte
		copy(padded[:], key[:n])
		if got, want := Prefix(key[:n]), binary.BigEndian.Uint64(padded[:]); got != want {
			t.Errorf("%d bytes: got %x, want %x", n, got, want)
		}
	}
}

func FuzzSorter(f *testing.F) {
	f.Add([]byte("b,a,a\x00,,a,abcdefghi,abcdefgh"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var records []record
		for i, key := range bytes.Split(data, []byte(",")) {
			records = append(records, record{string(key), fmt.Sprint(i)})
		}
		checkSorter(t, records, 0)
	})
}

func TestIndexNumbersKeysInOrderOfArrival(t *testing.T) {
	for seed := range uint64(20) {
		var x Table
		var b Batch
		var keys, drained []string
		numbers := map[string]int32{}
		for batch := range slices.Chunk(randomRecords(rand.New(rand.NewPCG(seed, 0)), 5000), BatchSize) {
			var want []int32
			for _, r := range batch {
				if _, known := numbers[r.key]; !known {
					numbers[r.key], keys = int32(len(keys)), append(keys, r.key)
				}
				want = append(want, numbers[r.key])
				b.Add([]byte(r.key))
				x.Add([]byte(r.key), nil)
			}
			x.Flush()
			if got := x.InsertAll(&b); !slices.Equal(got, want) {
				t.Fatalf("seed %d: got numbers %v, want %v", seed, got, want)
			}
		}
		for key, number := range numbers {
			b.Add([]byte(key))
			b.Add([]byte(key + "?"))
			if !slices.Equal(x.FindAll(&b), []int32{number, -1}) {
				t.Fatalf("seed %d: %q is not under %d alone", seed, key, number)
			}
		}
		x.Drain(func(_ int32, key []byte) { drained = append(drained, string(key)) })
		if !slices.Equal(drained, keys) || x.Len() != 0 {
			t.Fatalf("seed %d: the drained keys differ", seed)
		}
	}
}

func TestIndexKeepsApartKeysWhoseHashesCollide(t *testing.T) {
	var x Index
	x.reserve(3)
	first, second := []byte("a key too long for a cell"), []byte("another, forced to collide")
	hash := cellOf(first)
	var got []int32
	for _, key := range [][]byte{first, second, first, second} {
		got = append(got, x.insert(hash, key, x.home(hash)))
	}
	if !slices.Equal(got, []int32{0, 1, 0, 1}) {
		t.Errorf("got numbers %v", got)
	}
}

func TestAFullDiskSaysWhatToDo(t *testing.T) {
	var got error
	share := (&Budget{Dir: "/scratch"}).Claim(func(err error) { got = err })
	share.check(&os.PathError{Op: "write", Path: "/scratch/spill-1", Err: syscall.ENOSPC})
	if !errors.Is(got, syscall.ENOSPC) || !strings.Contains(got.Error(), "free space in /scratch") {
		t.Errorf("got %v", got)
	}
}
