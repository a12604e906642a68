package wire

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/pkg/store"
)

var report = Report{Executor: "e1", Seq: 3, Running: []int64{7}, Ended: []Ending{
	{Task: 5, Output: &Output{Key: Key("e1", 1), Inline: []byte("records"), Ends: []int64{7}}},
	{Task: 6, Failure: &Failure{Kind: FetchFailed, Key: Key("e2", 1)}},
}}

func TestAnyDamageIsNoticed(t *testing.T) {
	sealed := Seal(report)
	for i := range sealed {
		flipped := slices.Clone(sealed)
		flipped[i] ^= 1 << (i % 8)
		for _, body := range [][]byte{sealed[:i], flipped} {
			if _, _, err := Unseal[Report](t.Context(), store.NewMemory(), body); !errors.Is(err, ErrCorrupt) {
				t.Fatalf("damage at byte %d gave %v", i, err)
			}
		}
	}
}

func TestOnlyWhatIsTooLargeGoesToTheStore(t *testing.T) {
	sealed, objects := Seal(report), store.NewMemory()
	for _, limit := range []int{len(sealed), len(sealed) - 1} {
		body, key, err := Fit(t.Context(), objects, sealed, limit)
		if err != nil || len(body) > limit || (key != "") != (limit < len(sealed)) {
			t.Fatalf("within %d bytes: got %d, the key %q and %v", limit, len(body), key, err)
		}
		if got, read, err := Unseal[Report](t.Context(), objects, body); err != nil || read != key || !reflect.DeepEqual(got, report) {
			t.Errorf("got %+v from %q, and %v", got, read, err)
		}
	}
}

// FuzzUnseal gives any payload a good checksum, so that it is decoded.
func FuzzUnseal(f *testing.F) {
	sealed := Seal(report)
	f.Add(sealed[:len(sealed)-trailerSize], byte(sealedValue))
	f.Add(make([]byte, len(Hash{})), byte(sealedParcel))
	f.Add([]byte{1}, byte(sealedParcel))
	f.Fuzz(func(t *testing.T, payload []byte, kind byte) {
		got, _, err := Unseal[Report](t.Context(), store.NewMemory(), seal(slices.Clone(payload), kind))
		if err != nil {
			if !errors.Is(err, ErrCorrupt) && !errors.Is(err, store.ErrNotFound) {
				t.Fatal(err)
			}
			return
		}
		if again, _, err := Unseal[Report](t.Context(), nil, Seal(got)); err != nil || !reflect.DeepEqual(again, got) {
			t.Errorf("%+v came back as %+v, with %v", got, again, err)
		}
	})
}
