package plan

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRangerAgreesWithCountingBounds(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		prefix := bytes.Repeat([]byte{1}, r.IntN(12))
		key := func() []byte {
			k := slices.Clone(prefix[:len(prefix)-r.IntN(8)/7*len(prefix)/2])
			for range r.IntN(12) {
				k = append(k, []byte{0, 1, 0xFF, 0xFF}[r.IntN(4)])
			}
			return k
		}
		routing := Routing{Scheme: ByRange}
		for range r.IntN(40) {
			routing.Bounds = append(routing.Bounds, key())
		}
		slices.SortFunc(routing.Bounds, bytes.Compare)
		bucket := routing.Ranger()
		for range 100 {
			k, want := key(), 0
			for want < len(routing.Bounds) && bytes.Compare(routing.Bounds[want], k) <= 0 {
				want++
			}
			if got := bucket(k); got != want {
				t.Fatalf("key %x is in bucket %d of bounds %x, want %d", k, got, routing.Bounds, want)
			}
		}
	}
}

func TestTheCutIsPartOfAPartitioner(t *testing.T) {
	hash := Routing{Scheme: ByHash, Buckets: 8}
	p := &Partitioner{Routing: hash, Cut: []int{3, 8}}
	if !p.Equal(&Partitioner{Routing: hash, Cut: []int{3, 8}}) || p.Equal(&Partitioner{Routing: hash, Cut: []int{4, 8}}) {
		t.Error("partitioners must be equal exactly when their cuts are")
	}
}
