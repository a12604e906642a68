package codec

import (
	"fmt"
	"math/bits"
	"reflect"
	"strings"
	"unsafe"
)

// header is the layout of a slice.
type header struct {
	data     unsafe.Pointer
	len, cap int
}

// nothing is where empty slices and values of no size point.
var nothing uint64

func bytesAt(p unsafe.Pointer, n uintptr) []byte { return unsafe.Slice((*byte)(p), n) }

// value returns the step's field, at p, as a settable value even if unexported.
func (s *step) value(p unsafe.Pointer) reflect.Value { return reflect.NewAt(s.typ, p).Elem() }

// at returns the address of the i-th of the values that start at p.
func (pl *plan) at(p unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(p, uintptr(i)*pl.size)
}

// variable allocates a value of the plan's type.
func (pl *plan) variable() (reflect.Value, unsafe.Pointer) {
	v := reflect.New(pl.typ)
	return v.Elem(), v.UnsafePointer()
}

// makeSlice points the step's slice, at p, to n new zero elements.
func (s *step) makeSlice(p unsafe.Pointer, n int) {
	h := (*header)(p)
	switch size := uintptr(n) * s.elem.size; {
	case size == 0:
		h.data = unsafe.Pointer(&nothing)
	case s.elem.flat:
		h.data = unsafe.Pointer(&make([]uint64, (size+7)/8)[0])
	case s.elem.typ.Kind() == reflect.String:
		h.data = unsafe.Pointer(&make([]string, n)[0])
	default:
		*h = header{}
		s.value(p).Grow(n)
	}
	h.len, h.cap = n, n
}

// A trail finds cycles in a walk over a value, by Brent's method: it remembers
// the ancestor at each depth that is a power of two, and compares those below
// with it. A cycle is found within a few turns, with no set of visited pointers.
type trail [18]mark

type mark struct {
	addr uintptr
	len  int
	step *step
}

// enter notes that the walk follows a reference to n values at p, and returns
// the new depth.
func (t *trail) enter(s *step, p unsafe.Pointer, n, depth int) int {
	depth++
	here, seen := mark{uintptr(p), n, s}, &t[bits.Len(uint(depth))]
	switch {
	case depth&(depth-1) == 0:
		*seen = here
	case *seen == here:
		panic(&Error{Type: s.typ, Reason: "contains itself: break the cycle, with indexes in place of pointers" + orSkip})
	case depth > MaxDepth:
		panic(&Error{Type: s.typ, Reason: fmt.Sprintf("nests more than %d levels deep: hold the elements in a slice", MaxDepth)})
	}
	return depth
}

func (t *trail) detach(pl *plan, base unsafe.Pointer, depth int) {
	for i := range pl.steps {
		s := &pl.steps[i]
		p := unsafe.Add(base, s.off)
		switch s.kind {
		case kindString:
			*(*string)(p) = strings.Clone(*(*string)(p))
		case kindArray:
			t.detachEach(s.elem, p, int(s.size/s.elem.size), depth)
		case kindSlice:
			if old := *(*header)(p); old.data != nil {
				t.detachSlice(s, p, old, t.enter(s, old.data, old.len, depth))
			}
		case kindPointer:
			if old := *(*unsafe.Pointer)(p); old != nil {
				v, fresh := s.elem.variable()
				v.Set(reflect.NewAt(s.elem.typ, old).Elem())
				t.detach(s.elem, fresh, t.enter(s, old, 1, depth))
				*(*unsafe.Pointer)(p) = fresh
			}
		case kindMap:
			if m := s.value(p); !m.IsNil() {
				t.detachMap(s, m, t.enter(s, m.UnsafePointer(), 1, depth))
			}
		case kindSkip:
			s.value(p).SetZero()
		default:
		}
	}
}

func (t *trail) detachEach(pl *plan, p unsafe.Pointer, n, depth int) {
	if pl.flat {
		return
	}
	for i := range n {
		t.detach(pl, pl.at(p, i), depth)
	}
}

func (t *trail) detachSlice(s *step, p unsafe.Pointer, old header, depth int) {
	s.makeSlice(p, old.len)
	fresh := (*header)(p).data
	if s.elem.flat {
		size := uintptr(old.len) * s.elem.size
		copy(bytesAt(fresh, size), bytesAt(old.data, size))
		return
	}
	reflect.Copy(s.value(p), reflect.SliceAt(s.elem.typ, old.data, old.len))
	t.detachEach(s.elem, fresh, old.len, depth)
}

func (t *trail) detachMap(s *step, m reflect.Value, depth int) {
	fresh := reflect.MakeMapWithSize(s.typ, m.Len())
	k, kp := s.key.variable()
	v, vp := s.elem.variable()
	for it := m.MapRange(); it.Next(); {
		k.SetIterKey(it)
		v.SetIterValue(it)
		t.detach(s.key, kp, depth)
		t.detach(s.elem, vp, depth)
		fresh.SetMapIndex(k, v)
	}
	m.Set(fresh)
}

func (t *trail) footprint(pl *plan, base unsafe.Pointer, depth int) (total int) {
	for i := range pl.steps {
		s := &pl.steps[i]
		p := unsafe.Add(base, s.off)
		switch s.kind {
		case kindString:
			total += (len(*(*string)(p)) + 7) &^ 7
		case kindArray:
			total += t.footprintEach(s.elem, p, int(s.size/s.elem.size), depth)
		case kindSlice:
			if h := (*header)(p); h.data != nil {
				total += h.cap*int(s.elem.size) + t.footprintEach(s.elem, h.data, h.len, t.enter(s, h.data, h.len, depth))
			}
		case kindPointer:
			if to := *(*unsafe.Pointer)(p); to != nil {
				total += int(s.elem.size) + t.footprint(s.elem, to, t.enter(s, to, 1, depth))
			}
		case kindMap:
			if m := s.value(p); !m.IsNil() {
				total += t.footprintMap(s, m, t.enter(s, m.UnsafePointer(), 1, depth))
			}
		default:
		}
	}
	return total
}

func (t *trail) footprintEach(pl *plan, p unsafe.Pointer, n, depth int) (total int) {
	if pl.flat {
		return 0
	}
	for i := range n {
		total += t.footprint(pl, pl.at(p, i), depth)
	}
	return total
}

func (t *trail) footprintMap(s *step, m reflect.Value, depth int) int {
	// A map has a header and at least eight slots, each with a control byte,
	// and is on average two thirds full.
	total := 48 + max(8, m.Len()*3/2)*int(s.key.size+s.elem.size+1)
	if s.key.flat && s.elem.flat {
		return total
	}
	k, kp := s.key.variable()
	v, vp := s.elem.variable()
	for it := m.MapRange(); it.Next(); {
		k.SetIterKey(it)
		v.SetIterValue(it)
		total += t.footprint(s.key, kp, depth) + t.footprint(s.elem, vp, depth)
	}
	return total
}

// Copier returns a function that does *dst = *src. It panics unless both are
// pointers of one type.
func Copier(dst, src any) func() {
	to, from := reflect.ValueOf(dst), reflect.ValueOf(src)
	if to.Type() != from.Type() {
		panic(fmt.Sprintf("codec: cannot copy %T to %T", src, dst))
	}
	d, s, t := to.UnsafePointer(), from.UnsafePointer(), to.Type().Elem()
	switch size, flat := t.Size(), !hasPointers(t); {
	case t.Kind() == reflect.String:
		return copier[string](d, s)
	case t.Kind() == reflect.Slice:
		return copier[header](d, s)
	case flat && size == 4:
		return copier[[4]byte](d, s)
	case flat && size == 8:
		return copier[[8]byte](d, s)
	case flat && size == 16:
		return copier[[16]byte](d, s)
	case flat:
		into, bytes := bytesAt(d, size), bytesAt(s, size)
		return func() { copy(into, bytes) }
	}
	to, from = to.Elem(), from.Elem()
	return func() { to.Set(from) }
}

func copier[T any](dst, src unsafe.Pointer) func() {
	d, s := (*T)(dst), (*T)(src)
	return func() { *d = *s }
}
