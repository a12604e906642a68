package ops

import (
	"math"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Sketch estimates how many distinct values it was given, from the smallest of
// their hashes. It is exact up to sketchSize, and beyond has a standard error of 1.6%.
type Sketch []uint64

const sketchSize = 4096

// Add may change the sketch in place.
func (s Sketch) Add(hash uint64) Sketch {
	if len(s) == sketchSize && hash >= s[sketchSize-1] {
		return s
	}
	i, found := slices.BinarySearch(s, hash)
	if found {
		return s
	}
	return slices.Insert(s[:min(len(s), sketchSize-1)], i, hash)
}

// Merge may change the sketch in place.
func (s Sketch) Merge(other Sketch) Sketch {
	for _, hash := range other {
		s = s.Add(hash)
	}
	return s
}

// Count is the estimate.
func (s Sketch) Count() int64 {
	if len(s) < sketchSize {
		return int64(len(s))
	}
	return int64((sketchSize - 1) * (math.MaxUint64 / float64(s[sketchSize-1])))
}

// HashValues adds a node that replaces each value by its hash as a key.
func HashValues(at plan.Place, parent *plan.Node) *plan.Node {
	at.Reject(codec.CheckKey(parent.Value))
	return MapValues(at, parent, reflect.TypeFor[uint64](), func(l *Link) func() {
		value, hash := plan.BindKey(l.In.Value), l.Out.Value.(*uint64)
		return func() { *hash = xxh3.Hash(value.Bytes()); l.Next() }
	})
}
