package shuffle

import (
	"bytes"
	"testing"

	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/store"
)

// The same records in another order would get other indexes and samples downstream.
func TestDigestTellsOrdersApart(t *testing.T) {
	digest := func(buckets, size int, order string) uint64 {
		budget := &spill.Budget{Bytes: 1 << 30, Dir: t.TempDir()}
		defer budget.Close()
		target := Target{Store: store.NewMemory(), Key: "k", Buckets: buckets, Stride: 1}
		w := NewWriter(t.Context(), target, budget.Claim(func(err error) { t.Fatal(err) }))
		defer w.Abort()
		for i, letter := range []byte(order) {
			if err := w.Add(i%buckets, nil, bytes.Repeat([]byte{letter}, size)); err != nil {
				t.Fatal(err)
			}
		}
		out, err := w.Close()
		if err != nil {
			t.Fatal(err)
		}
		return out.Digest
	}
	for _, buckets := range []int{1, 2} {
		for _, size := range []int{1, 2 << 20} { // in one frame, and in one each
			if digest(buckets, size, "ab") == digest(buckets, size, "ba") {
				t.Errorf("in %d buckets, the digest misses a swap of two records of %d bytes", buckets, size)
			}
		}
	}
}
