package codec

import (
	"encoding/binary"
	"math"
	"math/big"
	"net/netip"
	"time"
	"unsafe"
)

// Desc reverses the order of a key, or of one field of a key.
type Desc[T any] struct{ Value T }

// A Key is the key encoding bound to one variable. It is for one goroutine.
//
// Numbers sort by value with NaN last, false before true, strings by bytes,
// times by instant, structs, arrays and slices element by element, and pointers
// by what they point to with nil first. All NaNs are one key, as are 0.0 and
// -0.0, one instant in two zones, and a nil and an empty slice.
type Key struct {
	str  *string // the variable, if it is a string
	word *uint64 // the variable, if it is a 64-bit integer
	flip uint64  // what makes *word sort as unsigned
	num  [8]byte

	ptr  unsafe.Pointer
	plan *plan
	head *plan // its first step, if it has more
	buf  []byte
	path trail
}

// BindKey returns a Key for the variable that ptr, a *T, points to.
func BindKey(ptr any) (*Key, error) {
	p, pl, err := bind(ptr, true)
	if err != nil {
		return nil, err
	}
	k := &Key{ptr: p, plan: pl}
	if len(pl.steps) > 1 {
		k.head = &plan{steps: pl.steps[:1]}
	} else if len(pl.steps) == 1 {
		switch s := &pl.steps[0]; {
		case s.kind == kindString:
			k.str = (*string)(p)
		case s.size == 8 && (s.kind == kindSigned || s.kind == kindUnsigned):
			k.word, k.flip = (*uint64)(p), s.signBit()
		}
	}
	return k, nil
}

// Bytes returns the variable's encoding, which orders under bytes.Compare as the
// values do and is equal only for equal keys. It is read-only and valid until
// the next call. It does not delimit itself: a string that ends the key is its
// own bytes. Bytes panics as Slot.Append does.
func (k *Key) Bytes() []byte {
	if k.str != nil {
		return Bytes(*k.str)
	}
	return k.bytes()
}

func (k *Key) bytes() []byte {
	if k.word != nil {
		binary.BigEndian.PutUint64(k.num[:], *k.word^k.flip)
		return k.num[:]
	}
	k.buf = k.path.encodeKey(k.buf[:0], k.plan, k.ptr, true, 0)
	return k.buf
}

// Head returns the start of Bytes, which for a struct is its first field alone.
func (k *Key) Head() []byte {
	if k.head == nil {
		return k.Bytes()
	}
	k.buf = k.path.encodeKey(k.buf[:0], k.head, k.ptr, false, 0)
	return k.buf
}

// Word returns Bytes as a big-endian number, if the variable is a 64-bit integer.
func (k *Key) Word() (word uint64, ok bool) {
	if k.word == nil {
		return 0, false
	}
	return *k.word ^ k.flip, true
}

// Exact reports whether Decode can give back the very value that made a key.
// That holds for integers, booleans and strings, and arrays and structs of them.
func (k *Key) Exact() bool { return k.plan.exact }

// encodeKey appends a key. Unless last is set, no key that it writes is a prefix
// of another, so more may follow it and inverting its bytes reverses the order.
func (t *trail) encodeKey(dst []byte, pl *plan, base unsafe.Pointer, last bool, depth int) []byte {
	for i := range pl.steps {
		s := &pl.steps[i]
		p := unsafe.Add(base, s.off)
		switch s.kind {
		case kindRaw, kindBool:
			dst = append(dst, bytesAt(p, s.size)...)
		case kindSigned, kindUnsigned:
			dst = appendBigEndian(dst, load(p, s.size)^s.signBit(), s.size)
		case kindFloat:
			if s.size == 4 {
				dst = appendFloat(dst, float64(*(*float32)(p)))
			} else {
				dst = appendFloat(dst, *(*float64)(p))
			}
		case kindString:
			if last && i == len(pl.steps)-1 {
				dst = append(dst, *(*string)(p)...)
			} else {
				dst = appendTerminated(dst, *(*string)(p))
			}
		case kindSkip:
		default:
			dst = t.encodeCompositeKey(dst, s, p, depth)
		}
	}
	return dst
}

func (t *trail) encodeCompositeKey(dst []byte, s *step, p unsafe.Pointer, depth int) []byte {
	switch s.kind {
	case kindDesc:
		start := len(dst)
		dst = t.encodeKey(dst, s.elem, p, false, depth)
		invert(dst[start:])
		return dst
	case kindArray:
		for i := range int(s.size / s.elem.size) {
			dst = t.encodeKey(dst, s.elem, s.elem.at(p, i), false, depth)
		}
		return dst
	case kindSlice:
		h := (*header)(p)
		if s.elem.raw() {
			return appendTerminated(dst, String(bytesAt(h.data, uintptr(h.len)*s.elem.size)))
		}
		if h.len > 0 {
			depth = t.enter(s, h.data, h.len, depth)
		}
		for i := range h.len {
			dst = t.encodeKey(append(dst, 1), s.elem, s.elem.at(h.data, i), false, depth)
		}
	case kindPointer:
		if to := *(*unsafe.Pointer)(p); to != nil {
			return t.encodeKey(append(dst, 1), s.elem, to, false, t.enter(s, to, 1, depth))
		}
	case kindTime:
		v := (*time.Time)(p)
		return binary.BigEndian.AppendUint32(appendInt64(dst, v.Unix()), uint32(v.Nanosecond()))
	case kindLocation:
		return appendTerminated(dst, (*(**time.Location)(p)).String())
	case kindAddr:
		v := (*netip.Addr)(p)
		ip := v.As16()
		return appendTerminated(append(append(dst, byte(v.BitLen())), ip[:]...), v.Zone())
	case kindBigInt:
		return appendBigInt(dst, (*big.Int)(p))
	case kindBigFloat:
		return appendBigFloat(dst, (*big.Float)(p))
	case kindBigRat:
		return appendBigRat(dst, (*big.Rat)(p))
	default:
	}
	return append(dst, 0)
}

func (s *step) signBit() uint64 {
	if s.kind == kindSigned {
		return 1 << (8*s.size - 1)
	}
	return 0
}

func load(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(p)
	case 4:
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	}
	return uint64(*(*uint8)(p))
}

func appendBigEndian(dst []byte, u uint64, size uintptr) []byte {
	return binary.BigEndian.AppendUint64(dst, u<<(64-8*size))[:len(dst)+int(size)]
}

func appendInt64(dst []byte, v int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(v)^1<<63)
}

func appendFloat(dst []byte, f float64) []byte {
	u := math.Float64bits(f)
	switch {
	case math.IsNaN(f):
		u = math.MaxUint64
	case f < 0:
		u = ^u
	default:
		u |= 1 << 63 // which also makes 0.0 of -0.0
	}
	return binary.BigEndian.AppendUint64(dst, u)
}

// appendTerminated writes s and a 0. Within s, 0 becomes 1 1 and 1 becomes 1 2.
func appendTerminated(dst []byte, s string) []byte {
	from, i := 0, 0
	// Eight bytes at a time, until one of them is below 2.
	for ; i+8 <= len(s); i += 8 {
		if u := binary.LittleEndian.Uint64(Bytes(s[i:])); (u-0x0202020202020202)&^u&0x8080808080808080 != 0 {
			break
		}
	}
	for ; i < len(s); i++ {
		if s[i] <= 1 {
			dst = append(append(dst, s[from:i]...), 1, s[i]+1)
			from = i + 1
		}
	}
	return append(append(dst, s[from:]...), 0)
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}
