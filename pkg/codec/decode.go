package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"
	"reflect"
	"time"
	"unsafe"
)

// A decoder's methods take a position in src and return the position after
// what they read, or a negative one if the input is corrupt.
type decoder struct {
	// unclaimed is the input that no allocation has yet been justified by.
	// Checking each length against the remaining input alone would let nested
	// slices claim the same bytes over and over.
	unclaimed int

	slabs slabs
	zones map[zone]*time.Location
}

func (d *decoder) decode(src []byte, at int, pl *plan, base unsafe.Pointer, depth int) int {
	for i := range pl.steps {
		s := &pl.steps[i]
		p := unsafe.Add(base, s.off)
		switch s.kind {
		case kindRaw:
			if int(s.size) > len(src)-at {
				return -1
			}
			if s.size == 8 {
				*(*[8]byte)(p) = [8]byte(src[at:])
			} else {
				copy(bytesAt(p, s.size), src[at:])
			}
			at += int(s.size)
			continue
		case kindInt64, kindUint64, kindInt32, kindUint32, kindBool, kindString:
		default:
			if at = d.decodeComposite(src, at, s, p, depth); at < 0 {
				return -1
			}
			continue
		}

		var u uint64
		if uint(at) < uint(len(src)) && src[at] < 0x80 {
			u = uint64(src[at])
			at++
		} else if u, at = uvarint(src, at); at < 0 {
			return -1
		}
		switch {
		case s.kind == kindInt64:
			*(*int64)(p) = unzigzag(u)
		case s.kind == kindString && u <= uint64(len(src)-at):
			*(*string)(p) = view(src, at, int(u))
			at += int(u)
		case s.kind == kindUint64:
			*(*uint64)(p) = u
		case s.kind == kindInt32 && u <= math.MaxUint32:
			*(*int32)(p) = int32(unzigzag(u))
		case s.kind == kindUint32 && u <= math.MaxUint32:
			*(*uint32)(p) = uint32(u)
		case s.kind == kindBool && u <= 1:
			*(*bool)(p) = u == 1
		default:
			return -1
		}
	}
	return at
}

func (d *decoder) decodeComposite(src []byte, at int, s *step, p unsafe.Pointer, depth int) int {
	switch s.kind {
	case kindSkip:
		s.value(p).SetZero()
		return at
	case kindArray:
		return d.decodeEach(src, at, s.elem, p, int(s.size/s.elem.size), depth)
	case kindTime:
		return d.decodeTime(src, at, (*time.Time)(p))
	case kindAddr:
		b, at := readString(src, at)
		if at < 0 || (*netip.Addr)(p).UnmarshalBinary(Bytes(b)) != nil {
			return -1
		}
		return at
	default:
	}

	// What remains are references, which start with 0 if nil.
	var u uint64
	if uint(at) < uint(len(src)) && src[at] < 0x80 {
		u, at = uint64(src[at]), at+1
	} else if u, at = uvarint(src, at); at < 0 {
		return -1
	}
	switch {
	case u == 0 && s.kind == kindSlice:
		*(*header)(p) = header{}
		return at
	case u == 0:
		*(*unsafe.Pointer)(p) = nil
		return at
	case depth >= MaxDepth:
		return -1
	case s.kind == kindSlice:
		return d.decodeSlice(src, at, s, p, u-1, depth+1)
	case s.kind == kindMap:
		return d.decodeMap(src, at, s, p, u-1, depth+1)
	case u != 1:
		return -1
	case s.kind == kindLocation:
		var t time.Time
		at = d.decodeTime(src, at, &t)
		*(**time.Location)(p) = t.Location()
		return at
	case !d.claim(1, s.elem.least):
		return -1
	}
	to := d.slabs.carve(s.elem, 1, src)
	if to == nil {
		_, to = s.elem.variable()
	}
	*(*unsafe.Pointer)(p) = to
	return d.decode(src, at, s.elem, to, depth+1)
}

func (d *decoder) decodeSlice(src []byte, at int, s *step, p unsafe.Pointer, count uint64, depth int) int {
	if !d.claim(count, max(s.elem.least, 1)) {
		return -1
	}
	n, h := int(count), (*header)(p)
	if data := d.slabs.carve(s.elem, n, src); data != nil {
		*h = header{data, n, n}
	} else {
		s.makeSlice(p, n)
	}
	if s.elem.least == 0 {
		return skip(src, at, n)
	}
	return d.decodeEach(src, at, s.elem, h.data, n, depth)
}

func (d *decoder) decodeEach(src []byte, at int, pl *plan, p unsafe.Pointer, n, depth int) int {
	switch {
	case pl.raw():
		size := uintptr(n) * pl.size
		copy(bytesAt(p, size), src[at:])
		return skip(src, at, int(size))
	case pl.int64() && n > 1:
		return decodePacked(src, at, unsafe.Slice((*int64)(p), n))
	default:
		for i := 0; i < n && at >= 0; i++ {
			at = d.decode(src, at, pl, pl.at(p, i), depth)
		}
	}
	return at
}

func (d *decoder) decodeMap(src []byte, at int, s *step, p unsafe.Pointer, count uint64, depth int) int {
	least := s.key.least + s.elem.least
	if !d.claim(count, max(least, 1)) {
		return -1
	}
	m := reflect.MakeMapWithSize(s.typ, int(count))
	*(*unsafe.Pointer)(p) = m.UnsafePointer()
	k, kp := s.key.variable()
	v, vp := s.elem.variable()
	for range count {
		if at = d.decode(src, at, s.key, kp, depth); at < 0 {
			return -1
		}
		if at = d.decode(src, at, s.elem, vp, depth); at < 0 {
			return -1
		}
		m.SetMapIndex(k, v)
	}
	if least == 0 {
		return skip(src, at, int(count))
	}
	return at
}

// claim reports whether the input can still hold n values of least bytes each.
func (d *decoder) claim(n uint64, least int) bool {
	overflow, size := bits.Mul64(n, uint64(least))
	if overflow != 0 || size > uint64(d.unclaimed) {
		return false
	}
	d.unclaimed -= int(size)
	return true
}

func uvarint(src []byte, at int) (uint64, int) {
	if at < 0 {
		return 0, -1
	}
	if len(src)-at >= 8 {
		// Lengths vary from one number to the next, so a loop would mispredict.
		u := binary.LittleEndian.Uint64(src[at:])
		if ends := ^u & 0x8080808080808080; ends != 0 {
			u &= ends ^ (ends - 1)
			u = u&0x007f007f007f007f | u&0x7f007f007f007f00>>1
			u = u&0x00003fff00003fff | u&0x3fff00003fff0000>>2
			return u&0x0fffffff | u>>32<<28, at + bits.TrailingZeros64(ends)/8 + 1
		}
	}
	u, n := binary.Uvarint(src[at:])
	if n <= 0 {
		return 0, -1
	}
	return u, at + n
}

func readString(src []byte, at int) (string, int) {
	n, at := uvarint(src, at)
	if at < 0 || n > uint64(len(src)-at) {
		return "", -1
	}
	return view(src, at, int(n)), at + int(n)
}

// view returns n bytes of src as a string. An empty one does not pin src.
func view(src []byte, at, n int) string {
	if n == 0 {
		return ""
	}
	return unsafe.String(&src[at], n)
}

func skip(src []byte, at, n int) int {
	if n > len(src)-at {
		return -1
	}
	return at + n
}
