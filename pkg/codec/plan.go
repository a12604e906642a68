package codec

import (
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"time"
)

type kind uint8

const (
	kindRaw    kind = iota // bytes copied as they are
	kindInt64              // records only
	kindUint64             // records only
	kindInt32              // records only
	kindUint32             // records only
	kindBool
	kindString
	kindArray
	kindSlice
	kindPointer
	kindMap // records only
	kindTime
	kindLocation
	kindAddr
	kindSkip

	// Keys only.
	kindSigned
	kindUnsigned
	kindFloat
	kindDesc
	kindBigInt
	kindBigFloat
	kindBigRat
)

// A step handles the size bytes at offset off of a value.
type step struct {
	kind      kind
	off, size uintptr
	typ       reflect.Type
	elem, key *plan
}

// A plan lists a type's steps, with nested structs flattened. Its properties
// depend only on the value's own bytes, never on what they point to, which is
// what lets recursive types be compiled one plan at a time.
type plan struct {
	typ   reflect.Type
	size  uintptr
	steps []step

	least     int // the shortest record, in bytes
	flat      bool
	immutable bool
	exact     bool // a key decodes to the value that made it
}

// raw reports whether a value's encoding is its memory.
func (pl *plan) raw() bool {
	return len(pl.steps) == 1 && pl.steps[0].kind == kindRaw && pl.steps[0].size == pl.size
}

// int64 reports whether a value is one signed 64-bit integer.
func (pl *plan) int64() bool {
	return len(pl.steps) == 1 && pl.steps[0].kind == kindInt64 && pl.size == 8
}

var recordPlans, keyPlans sync.Map // reflect.Type to *plan

func planOf(t reflect.Type, key bool) (*plan, error) {
	cache := &recordPlans
	if key {
		cache = &keyPlans
	}
	if pl, ok := cache.Load(t); ok {
		return pl.(*plan), nil
	}
	c := compiler{root: t, key: key, seen: map[reflect.Type]*plan{}}
	root := c.later(t, "")
	for i := 0; i < len(c.queue) && c.err == nil; i++ {
		c.walk(c.queue[i].plan, c.queue[i].plan.typ, 0, c.queue[i].path)
	}
	if c.err != nil {
		return nil, c.err
	}
	cache.Store(t, root)
	return root, nil
}

type compiler struct {
	root  reflect.Type
	key   bool
	seen  map[reflect.Type]*plan
	queue []pending
	err   error
}

type pending struct {
	plan *plan
	path string
}

func newPlan(t reflect.Type) *plan {
	return &plan{typ: t, size: t.Size(), flat: true, immutable: true, exact: true}
}

// later returns the plan of a type reached through a pointer. It may be empty
// until the queue is drained.
func (c *compiler) later(t reflect.Type, path string) *plan {
	if c.seen[t] == nil {
		c.seen[t] = newPlan(t)
		c.queue = append(c.queue, pending{c.seen[t], path})
	}
	return c.seen[t]
}

// now returns the finished plan of a type held by value.
func (c *compiler) now(t reflect.Type, path string) *plan {
	pl := newPlan(t)
	c.walk(pl, t, 0, path)
	return pl
}

func (c *compiler) refuse(path, reason string) {
	if c.err == nil {
		c.err = &Error{Type: c.root, Path: path, Reason: reason}
	}
}

const orSkip = ", or tag the field `codec:\"-\"`"

// walk adds to pl the steps for a value of type t at offset off.
func (c *compiler) walk(pl *plan, t reflect.Type, off uintptr, path string) {
	s := step{off: off, size: t.Size(), typ: t}
	if k, ok := c.special(t); ok {
		s.kind = k
		pl.add(s)
		return
	}
	switch t.Kind() {
	case reflect.Bool:
		s.kind = kindBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		s.kind = c.integer(s.size, kindSigned, kindInt32, kindInt64)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		s.kind = c.integer(s.size, kindUnsigned, kindUint32, kindUint64)
	case reflect.Float32, reflect.Float64:
		if c.key {
			s.kind = kindFloat
		}
	case reflect.Complex64, reflect.Complex128:
		if c.key {
			s.kind, s.size = kindFloat, s.size/2
			pl.add(s)
			s.off += s.size
		}
	case reflect.String:
		s.kind = kindString
	case reflect.Array:
		if t.Len() == 0 {
			return
		}
		if s.elem = c.now(t.Elem(), path+"[]"); !s.elem.raw() {
			s.kind = kindArray
		}
	case reflect.Slice:
		s.kind, s.elem = kindSlice, c.later(t.Elem(), path+"[]")
	case reflect.Pointer:
		s.kind, s.elem = kindPointer, c.later(t.Elem(), path)
	case reflect.Map:
		if c.key {
			c.refuse(path, "is a map, which cannot be part of a key: use a sorted slice"+orSkip)
		}
		s.kind, s.key, s.elem = kindMap, c.later(t.Key(), path+"[key]"), c.later(t.Elem(), path+"[]")
	case reflect.Struct:
		if !c.key || !isInstance(t, reflect.TypeFor[Key]().PkgPath(), "Desc") {
			c.fields(pl, t, off, path)
			return
		}
		s.kind, s.elem = kindDesc, c.now(t.Field(0).Type, path+".Value")
	case reflect.Interface:
		c.refuse(path, "is an interface ("+t.String()+"): use a concrete type, such as a struct with a pointer for each case"+orSkip)
	case reflect.Func:
		c.refuse(path, "is a function: send data that says which function to call"+orSkip)
	default:
		c.refuse(path, "is of type "+t.String()+", which means nothing in another process: remove it"+orSkip)
	}
	if s.size > 0 {
		pl.add(s)
	}
}

func (c *compiler) fields(pl *plan, t reflect.Type, off uintptr, path string) {
	if isInstance(t, "unique", "Handle") {
		c.refuse(path, "is a unique.Handle, which means nothing in another process: use its Value"+orSkip)
	}
	for f := range t.Fields() {
		if f.Name != "_" && f.Tag.Get("codec") != "-" {
			c.walk(pl, f.Type, off+f.Offset, path+"."+f.Name)
		} else if f.Type.Size() > 0 {
			pl.add(step{kind: kindSkip, off: off + f.Offset, size: f.Type.Size(), typ: f.Type})
		}
	}
}

func isInstance(t reflect.Type, pkg, generic string) bool {
	return t.PkgPath() == pkg && strings.HasPrefix(t.Name(), generic+"[")
}

// integer picks an integer's encoding. Those too narrow to gain from a varint
// are copied.
func (c *compiler) integer(size uintptr, key, narrow, wide kind) kind {
	switch {
	case c.key && (key == kindSigned || size > 1):
		return key
	case size == 8:
		return wide
	case size == 4:
		return narrow
	}
	return kindRaw
}

// special recognises the standard types whose fields would give the wrong
// answer, and types defined from them.
func (c *compiler) special(t reflect.Type) (kind, bool) {
	switch {
	case t == reflect.TypeFor[*time.Location]():
		return kindLocation, true
	case t.Kind() != reflect.Struct:
	case t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return kindTime, true
	case t.ConvertibleTo(reflect.TypeFor[netip.Addr]()):
		return kindAddr, true
	case !c.key:
	case t.ConvertibleTo(reflect.TypeFor[big.Int]()):
		return kindBigInt, true
	case t.ConvertibleTo(reflect.TypeFor[big.Float]()):
		return kindBigFloat, true
	case t.ConvertibleTo(reflect.TypeFor[big.Rat]()):
		return kindBigRat, true
	}
	return 0, false
}

// add appends s, joining it to the step before when both copy adjacent bytes.
func (pl *plan) add(s step) {
	least, flat, immutable, exact := 1, true, true, true
	switch s.kind {
	case kindRaw:
		least = int(s.size)
	case kindInt64, kindUint64, kindInt32, kindUint32, kindBool, kindSigned, kindUnsigned:
	case kindString:
		flat = false
	case kindFloat:
		exact = false
	case kindTime, kindLocation, kindAddr:
		flat, exact = false, false
	case kindArray, kindDesc:
		e := s.elem
		least, flat, immutable, exact = e.least*int(s.size/max(e.size, 1)), e.flat, e.immutable, e.exact
	case kindSkip:
		flat = !hasPointers(s.typ)
		least, immutable, exact = 0, flat, false
	default:
		flat, immutable, exact = false, false, false
	}
	pl.least += least
	pl.flat = pl.flat && flat
	pl.immutable = pl.immutable && immutable
	pl.exact = pl.exact && exact

	if n := len(pl.steps); n > 0 && s.kind == kindRaw {
		if last := &pl.steps[n-1]; last.kind == kindRaw && last.off+last.size == s.off {
			last.size += s.size
			return
		}
	}
	pl.steps = append(pl.steps, s)
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 0 && hasPointers(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if hasPointers(f.Type) {
				return true
			}
		}
		return false
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.Map, reflect.Pointer,
		reflect.Slice, reflect.String, reflect.UnsafePointer:
		return true
	default:
		return false
	}
}
