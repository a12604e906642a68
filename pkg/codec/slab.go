package codec

import (
	"reflect"
	"unsafe"
)

const (
	maxCarved = 64   // words: larger values get an allocation of their own
	maxSlab   = 2048 // words

	// Keeping one value of a typed slab keeps the strings of the others, and the
	// chunks that those are views of. So these slabs are short, and for short input.
	maxTypedSlab  = 16 // values
	maxTypedInput = 1 << 10
)

// slabs lets small decoded values share allocations. They start small, since
// many slots decode only one record.
type slabs struct {
	words []uint64 // for values without pointers
	used  int
	typed []typedSlab
}

// A typedSlab is for an immutable type. Those never point into another slab, so
// one that is kept cannot keep a chain of them.
type typedSlab struct {
	plan       *plan
	slice      reflect.Type
	values     unsafe.Pointer
	used, size int
}

// carve returns zeroed room for n values that are decoded from src, or nil if
// they do not belong in a slab.
func (s *slabs) carve(pl *plan, n int, src []byte) unsafe.Pointer {
	words := (n*int(pl.size) + 7) / 8
	switch {
	case words == 0 || words > maxCarved:
	case pl.flat:
		if words > len(s.words)-s.used {
			s.words, s.used = make([]uint64, min(max(2*len(s.words), words), maxSlab)), 0
		}
		s.used += words
		return unsafe.Pointer(&s.words[s.used-words])
	case pl.immutable && n <= maxTypedSlab/2 && len(src) <= maxTypedInput:
		return s.slabFor(pl).carve(n)
	}
	return nil
}

func (s *slabs) slabFor(pl *plan) *typedSlab {
	for i := range s.typed {
		if s.typed[i].plan == pl {
			return &s.typed[i]
		}
	}
	s.typed = append(s.typed, typedSlab{plan: pl, slice: reflect.SliceOf(pl.typ)})
	return &s.typed[len(s.typed)-1]
}

func (t *typedSlab) carve(n int) unsafe.Pointer {
	if n > t.size-t.used {
		t.size, t.used = min(max(2*t.size, n), maxTypedSlab), 0
		t.values = reflect.MakeSlice(t.slice, t.size, t.size).UnsafePointer()
	}
	t.used += n
	return t.plan.at(t.values, t.used-n)
}
