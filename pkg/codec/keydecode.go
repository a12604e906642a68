package codec

import (
	"bytes"
	"encoding/binary"
	"unsafe"
)

// Decode overwrites the variable with the value that made key. The type must be
// Exact. Strings may be views into key, which must not change while they live.
func (k *Key) Decode(key []byte) error {
	switch {
	case !k.plan.exact:
		return &Error{Type: k.plan.typ, Reason: "cannot be rebuilt from its key"}
	case k.str != nil:
		*k.str = view(key, 0, len(key))
	case k.word != nil && len(key) == 8:
		*k.word = binary.BigEndian.Uint64(key) ^ k.flip
	case decodeKey(key, 0, k.plan, k.ptr, true, 0) != len(key):
		return ErrCorrupt
	}
	return nil
}

// decodeKey returns the position after the value, or a negative one if the key
// is corrupt. Inside a Desc, mask is 0xff.
func decodeKey(key []byte, at int, pl *plan, base unsafe.Pointer, last bool, mask byte) int {
	for i := 0; i < len(pl.steps) && at >= 0; i++ {
		s := &pl.steps[i]
		p := unsafe.Add(base, s.off)
		switch {
		case s.kind == kindString && last && i == len(pl.steps)-1:
			*(*string)(p), at = view(key, at, len(key)-at), len(key)
		case s.kind == kindString:
			*(*string)(p), at = readTerminated(key, at, mask)
		case s.kind == kindDesc:
			at = decodeKey(key, at, s.elem, p, false, ^mask)
		case s.kind == kindArray:
			for j := range int(s.size / s.elem.size) {
				at = decodeKey(key, at, s.elem, s.elem.at(p, j), false, mask)
			}
		case int(s.size) > len(key)-at, s.kind == kindBool && key[at]^mask > 1:
			return -1
		case s.kind == kindRaw:
			out := bytesAt(p, s.size)
			if at += copy(out, key[at:]); mask != 0 {
				invert(out)
			}
		default:
			out := bytesAt(p, s.size)
			for j, b := range key[at : at+len(out)] {
				out[len(out)-1-j] = b ^ mask
			}
			if at += len(out); s.kind == kindSigned {
				out[len(out)-1] ^= 0x80
			}
		}
	}
	return at
}

func readTerminated(key []byte, at int, mask byte) (string, int) {
	n := bytes.IndexByte(key[at:], mask)
	if n < 0 {
		return "", -1
	}
	body := key[at : at+n]
	if mask == 0 && bytes.IndexByte(body, 1) < 0 {
		return view(key, at, n), at + n + 1
	}
	out := make([]byte, 0, n)
	for i := 0; i < n; i++ {
		b := body[i] ^ mask
		if b == 1 {
			if i++; i == n || body[i]^mask > 2 {
				return "", -1
			}
			b = body[i] ^ mask - 1
		}
		out = append(out, b)
	}
	return String(out), at + n + 1
}
