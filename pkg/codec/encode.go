package codec

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// The format of a record is its fields in order:
//
//	bool                      0 or 1
//	integer of 32 or 64 bits  varint, zigzag if signed
//	other number              its little-endian bytes
//	string                    length, bytes
//	pointer                   0 for nil, or 1 and the value
//	slice, map                0 for nil, or length + 1 and the elements
//	int64 elements, if many   see appendPacked
//
// An element that would take no bytes takes one, so that a length can always be
// checked against the input before anything is allocated.

func (t *trail) encode(dst []byte, pl *plan, base unsafe.Pointer, depth int) []byte {
	for i := range pl.steps {
		s := &pl.steps[i]
		p := unsafe.Add(base, s.off)
		switch s.kind {
		case kindRaw:
			if s.size == 8 {
				dst = binary.LittleEndian.AppendUint64(dst, binary.LittleEndian.Uint64((*[8]byte)(p)[:]))
			} else {
				dst = append(dst, bytesAt(p, s.size)...)
			}
		case kindInt64:
			dst = binary.AppendUvarint(dst, zigzag(*(*int64)(p)))
		case kindUint64:
			dst = binary.AppendUvarint(dst, *(*uint64)(p))
		case kindInt32:
			dst = binary.AppendUvarint(dst, zigzag(int64(*(*int32)(p))))
		case kindUint32:
			dst = binary.AppendUvarint(dst, uint64(*(*uint32)(p)))
		case kindBool:
			dst = append(dst, *(*byte)(p))
		case kindString:
			dst = appendString(dst, *(*string)(p))
		case kindSkip:
		default:
			dst = t.encodeComposite(dst, s, p, depth)
		}
	}
	return dst
}

// encodeComposite is apart from encode to keep that loop's frame small.
func (t *trail) encodeComposite(dst []byte, s *step, p unsafe.Pointer, depth int) []byte {
	switch s.kind {
	case kindArray:
		return t.encodeEach(dst, s.elem, p, int(s.size/s.elem.size), depth)
	case kindSlice:
		if h := (*header)(p); h.data != nil {
			dst = binary.AppendUvarint(dst, uint64(h.len)+1)
			if s.elem.least == 0 {
				return append(dst, make([]byte, h.len)...)
			}
			return t.encodeEach(dst, s.elem, h.data, h.len, t.enter(s, h.data, h.len, depth))
		}
	case kindPointer:
		if to := *(*unsafe.Pointer)(p); to != nil {
			return t.encode(append(dst, 1), s.elem, to, t.enter(s, to, 1, depth))
		}
	case kindMap:
		if m := s.value(p); !m.IsNil() {
			return t.encodeMap(dst, s, m, t.enter(s, m.UnsafePointer(), 1, depth))
		}
	case kindTime:
		return appendTime(dst, *(*time.Time)(p))
	case kindLocation:
		if loc := *(**time.Location)(p); loc != nil {
			return appendTime(append(dst, 1), time.Unix(0, 0).In(loc))
		}
	case kindAddr:
		var buf [16]byte
		b, _ := (*netip.Addr)(p).AppendBinary(buf[:0]) // It never fails.
		return appendString(dst, String(b))
	default:
	}
	return append(dst, 0)
}

func (t *trail) encodeEach(dst []byte, pl *plan, p unsafe.Pointer, n, depth int) []byte {
	switch {
	case pl.raw():
		return append(dst, bytesAt(p, uintptr(n)*pl.size)...)
	case pl.int64() && n > 1:
		return appendPacked(dst, unsafe.Slice((*int64)(p), n))
	default:
		for i := range n {
			dst = t.encode(dst, pl, pl.at(p, i), depth)
		}
	}
	return dst
}

// encodeMap writes the entries in the order of their bytes.
func (t *trail) encodeMap(dst []byte, s *step, m reflect.Value, depth int) []byte {
	dst = binary.AppendUvarint(dst, uint64(m.Len())+1)
	if s.key.least+s.elem.least == 0 {
		return append(dst, make([]byte, m.Len())...)
	}
	type span struct{ from, to int }
	start, entries := len(dst), make([]span, 0, m.Len())
	k, kp := s.key.variable()
	v, vp := s.elem.variable()
	for it := m.MapRange(); it.Next(); {
		k.SetIterKey(it)
		v.SetIterValue(it)
		from := len(dst)
		dst = t.encode(t.encode(dst, s.key, kp, depth), s.elem, vp, depth)
		entries = append(entries, span{from - start, len(dst) - start})
	}
	if len(entries) < 2 {
		return dst
	}
	unsorted := bytes.Clone(dst[start:])
	slices.SortFunc(entries, func(a, b span) int {
		return bytes.Compare(unsorted[a.from:a.to], unsorted[b.from:b.to])
	})
	dst = dst[:start]
	for _, e := range entries {
		dst = append(dst, unsorted[e.from:e.to]...)
	}
	return dst
}

func appendString(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func zigzag(v int64) uint64   { return uint64(v<<1) ^ uint64(v>>63) }
func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }
