// Package codec turns Go values into bytes and back: records, which cross a
// shuffle unchanged, and keys, whose bytes sort as the values do.
//
// A type is compiled once into a plan of steps over its memory. This is the
// only package that uses unsafe. The bytes carry no type information, so both
// ends must be built from the same source, for a little-endian machine.
//
// Unexported fields are encoded; blank fields and those tagged `codec:"-"` are
// not, and decode as zero. Two pointers to one value decode as two values.
package codec

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"
)

// MaxDepth is how many pointers, slices and maps a value may nest.
const MaxDepth = 100_000

// ErrCorrupt means that the bytes are not an encoding of the type.
var ErrCorrupt = errors.New("codec: corrupt or truncated data")

// Error describes a type or a value that cannot be encoded.
type Error struct {
	Type   reflect.Type
	Path   string // the field at fault, such as ".Items[].OnDone"; empty for the whole
	Reason string
}

func (e *Error) Error() string {
	if e.Path == "" {
		return fmt.Sprintf("cannot encode %v: it %s", e.Type, e.Reason)
	}
	return fmt.Sprintf("cannot encode %v: field %s %s", e.Type, e.Path, e.Reason)
}

// Check returns an *Error unless values of type t can be records.
func Check(t reflect.Type) error {
	_, err := planOf(t, false)
	return err
}

// CheckKey returns an *Error unless values of type t can be keys.
func CheckKey(t reflect.Type) error {
	_, err := planOf(t, true)
	return err
}

// A Slot is a codec bound to one variable. It is for one goroutine.
type Slot struct {
	ptr  unsafe.Pointer
	plan *plan
	path trail
	dec  decoder
}

// Bind returns a Slot for the variable that ptr, a *T, points to.
func Bind(ptr any) (*Slot, error) {
	p, pl, err := bind(ptr, false)
	if err != nil {
		return nil, err
	}
	return &Slot{ptr: p, plan: pl}, nil
}

func bind(ptr any, key bool) (unsafe.Pointer, *plan, error) {
	v := reflect.ValueOf(ptr)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return nil, nil, fmt.Errorf("codec: need a pointer to a variable, got %T", ptr)
	}
	pl, err := planOf(v.Type().Elem(), key)
	return v.UnsafePointer(), pl, err
}

// Append appends the variable's encoding to dst. The encoding delimits itself,
// and is the same whatever the order of a map. Append panics with an *Error if
// the value has a cycle or nests deeper than MaxDepth.
func (s *Slot) Append(dst []byte) []byte {
	return s.path.encode(dst, s.plan, s.ptr, 0)
}

// Decode overwrites the variable with the record at the start of src, and
// returns the bytes after it. Strings are views into src, which must not change
// while they live. Slices, pointers and maps are fresh, though small ones of
// immutable values share an allocation with their neighbours.
//
// Decode allocates no more than a valid record of src's length could need.
func (s *Slot) Decode(src []byte) (rest []byte, err error) {
	s.dec.unclaimed = len(src)
	end := s.dec.decode(src, 0, s.plan, s.ptr, 0)
	if end < 0 {
		return nil, ErrCorrupt
	}
	return src[end:], nil
}

// Detach replaces the variable's value by a deep copy, so that keeping it keeps
// nothing else alive. It panics as Append does.
func (s *Slot) Detach() { s.path.detach(s.plan, s.ptr, 0) }

// Footprint estimates the heap bytes that the variable refers to, its own size
// excluded. It panics as Append does.
func (s *Slot) Footprint() int { return s.path.footprint(s.plan, s.ptr, 0) }

// Flat reports whether the type holds no pointers at all.
func (s *Slot) Flat() bool { return s.plan.flat }

// Immutable reports whether nothing can be changed through a copy of the value:
// its only pointers are inside strings, times and IP addresses.
func (s *Slot) Immutable() bool { return s.plan.immutable }

// Marshal returns the encoding of v.
func Marshal[T any](v T) ([]byte, error) { return marshal(&v) }

func marshal(ptr any) (b []byte, err error) {
	s, err := Bind(ptr)
	if err != nil {
		return nil, err
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			err = r
		default:
			panic(r)
		}
	}()
	return s.Append(nil), nil
}

// Unmarshal decodes the whole of b. Strings in the result are views into b.
func Unmarshal[T any](b []byte) (T, error) {
	var v T
	err := unmarshal(b, &v)
	return v, err
}

func unmarshal(b []byte, ptr any) error {
	s, err := Bind(ptr)
	if err != nil {
		return err
	}
	rest, err := s.Decode(b)
	if len(rest) > 0 {
		return ErrCorrupt
	}
	return err
}

// String returns a view of b, which must not change while the string lives.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns a view of s, which must not be written to.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
