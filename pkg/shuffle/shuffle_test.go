package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

// write returns an output of seeded records, and those of each bucket.
func write(t *testing.T, target Target, memory int64, records int) (*wire.Output, [][]string) {
	t.Helper()
	budget := &spill.Budget{Bytes: memory, Dir: t.TempDir()}
	defer budget.Close()
	w := NewWriter(t.Context(), target, budget.Claim(func(err error) { t.Fatal(err) }))
	defer w.Abort()
	r, buckets := rand.New(rand.NewPCG(1, 2)), make([][]string, target.Buckets)
	for i := range records {
		b, payload := r.IntN(target.Buckets), fmt.Sprint(i, strings.Repeat("x", r.IntN(200)+i%997/996*70_000))
		buckets[b] = append(buckets[b], payload)
		if err := w.Add(b, nil, []byte(payload)); err != nil {
			t.Fatal(err)
		}
	}
	out, err := w.Close()
	if err != nil {
		t.Fatal(err)
	}
	return out, buckets
}

func read(ctx context.Context, r Reader, blocks ...wire.Block) (payloads []string, err error) {
	err = r.Read(ctx, blocks, func(f Frame) error {
		records, err := f.Records()
		for len(records) > 0 {
			var payload []byte
			_, payload, records = spill.NextRecord(records)
			payloads = append(payloads, string(payload))
		}
		return err
	})
	return payloads, err
}

func TestBucketsReadBackInOrder(t *testing.T) {
	for _, records := range []int{0, 20, 5000} {
		for _, memory := range []int64{0, 1 << 30} {
			for _, remote := range []bool{false, true} {
				s := store.NewMemory()
				out, buckets := write(t, Target{Store: s, Key: "k", Compress: remote, Buckets: 7, Stride: 2}, memory, records)
				r := Reader{Store: s}
				if remote {
					r.Ahead = 1
				}
				got, err := read(t.Context(), r, slices.Repeat([]wire.Block{out.Block(3, 4), out.Block(0, 2)}, 10)...)
				if want := slices.Repeat(slices.Concat(buckets[6], slices.Concat(buckets[:4]...)), 10); err != nil || !slices.Equal(got, want) {
					t.Errorf("%d records, memory %d, remote %v: got %d, want %d: %v", records, memory, remote, len(got), len(want), err)
				}
				if out.Stored != (records > 20) || out.Records != int64(records) {
					t.Errorf("%d records: stored %v, counted %d", records, out.Stored, out.Records)
				}
			}
		}
	}
}

func TestDigestTellsOutputsApart(t *testing.T) {
	digest := func(records int) uint64 {
		out, _ := write(t, Target{Store: store.NewMemory(), Key: "k", Buckets: 3, Stride: 1}, 1<<20, records)
		return out.Digest
	}
	if first, again, other := digest(900), digest(900), digest(901); first != again || first == other {
		t.Errorf("digests %x, %x and %x: only the first two must be equal", first, again, other)
	}
}

func TestADamagedBlockIsLost(t *testing.T) {
	s := store.NewMemory()
	out, _ := write(t, Target{Store: s, Key: "k", Buckets: 2, Stride: 1}, 0, 300)
	whole, err := store.Read(t.Context(), s, "k", store.Range{})
	if err != nil {
		t.Fatal(err)
	}
	check := func(damage string) {
		var lost *wire.Failure
		if _, err := read(t.Context(), Reader{Store: s}, out.Block(0, 2)); !errors.As(err, &lost) || lost.Kind != wire.FetchFailed || lost.Key != "k" {
			t.Fatalf("%s gave %v", damage, err)
		}
	}
	for at := 0; at < len(whole); at += 1 + at/8 {
		flipped := slices.Clone(whole)
		flipped[at] ^= 0x40
		for _, data := range [][]byte{flipped, whole[:at]} {
			if _, err := s.Put(t.Context(), "k", data, store.Condition{}); err != nil {
				t.Fatal(err)
			}
			check(fmt.Sprint("damage at byte ", at))
		}
	}
	if err := s.Delete(t.Context(), "k"); err != nil {
		t.Fatal(err)
	}
	check("a missing object")
}

func FuzzReader(f *testing.F) {
	valid := Frame(append(make([]byte, headerBytes), "body"...))
	valid.seal(0, 0)
	f.Add([]byte(valid))
	f.Fuzz(func(t *testing.T, data []byte) {
		total := 0
		err := Reader{}.Read(t.Context(), []wire.Block{{Length: int64(len(data)), Inline: data}}, func(f Frame) error {
			total += len(f)
			return nil
		})
		if (err == nil) != (total == len(data)) {
			t.Fatalf("read %d of %d bytes with the error %v", total, len(data), err)
		}
	})
}

// stalling leaves its first request unanswered.
type stalling struct {
	store.Store
	gets atomic.Int64
}

func (s *stalling) Get(ctx context.Context, key string, r store.Range) (io.ReadCloser, error) {
	if s.gets.Add(1) == 1 {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return s.Store.Get(ctx, key, r)
}

func TestASlowReadIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &stalling{Store: store.NewMemory()}
		out, buckets := write(t, Target{Store: s, Key: "k", Buckets: 1, Stride: 1}, 0, 500)
		start := time.Now()
		got, err := read(t.Context(), Reader{Store: s, Ahead: 1 << 20}, out.Block(0, 1))
		if took := time.Since(start); err != nil || !slices.Equal(got, buckets[0]) || took != slowRead {
			t.Errorf("read %d records in %v of virtual time: %v", len(got), took, err)
		}
	})
}

func TestTheWindowNarrowsForLargeBlocksAndNeverClosesOne(t *testing.T) {
	for length, want := range map[int64]int{1 << 10: ParallelReads, openBytes / 2: 3, 1 << 30: 2} {
		if got := Window(slices.Repeat([]wire.Block{{Length: length}}, 100)); got != want {
			t.Errorf("blocks of %d bytes: %d are open, want %d", length, got, want)
		}
	}
	random, blocks := rand.New(rand.NewPCG(1, 0)), make([]wire.Block, 1000)
	for i := range blocks {
		blocks[i].Length = 1 << random.IntN(27)
	}
	for open := 0; len(blocks) > 0; blocks = blocks[1:] {
		if n := Window(blocks); n < open || n > len(blocks) {
			t.Fatalf("a window of %d with %d open and %d left", n, open, len(blocks))
		}
		open = Window(blocks) - 1
	}
}
