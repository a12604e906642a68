package codec

import (
	"errors"
	"math"
	"slices"
	"testing"
)

func TestPackedNumbersOfEveryWidth(t *testing.T) {
	for shift := range 64 {
		want := []int64{0, math.MaxInt64 >> shift, -1, math.MinInt64 >> shift, 0, 0, 0, 0, 0}
		data, err := Marshal(want)
		if got, decodeErr := Unmarshal[[]int64](data); err != nil || decodeErr != nil || !slices.Equal(got, want) {
			t.Fatalf("%v came back as %v: %v, %v", want, got, err, decodeErr)
		}
		for n := range data {
			if _, err := Unmarshal[[]int64](data[:n]); !errors.Is(err, ErrCorrupt) {
				t.Errorf("%d of the %d bytes of %v: %v", n, len(data), want, err)
			}
		}
	}
}
