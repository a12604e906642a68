package codec

import (
	"encoding/binary"
	"math/bits"
)

// appendPacked writes a width in bytes, and each number in zigzag form in that
// width. Unlike varints, these can be read without waiting for the one before.
func appendPacked(dst []byte, numbers []int64) []byte {
	all := uint64(1)
	for _, v := range numbers {
		all |= zigzag(v)
	}
	width := (bits.Len64(all) + 7) / 8
	dst = append(dst, byte(width))
	for _, v := range numbers {
		dst = binary.LittleEndian.AppendUint64(dst, zigzag(v))[:len(dst)+width]
	}
	return dst
}

func decodePacked(src []byte, at int, numbers []int64) int {
	if at >= len(src) || src[at] < 1 || src[at] > 8 {
		return -1
	}
	width, rest := int(src[at]), src[at+1:]
	if width*len(numbers) > len(rest) {
		return -1
	}
	mask := ^uint64(0) >> (64 - 8*width)
	for i := range numbers {
		var u uint64
		if len(rest) >= 8 {
			u = binary.LittleEndian.Uint64(rest) & mask
		} else {
			for j, b := range rest[:width] {
				u |= uint64(b) << (8 * j)
			}
		}
		numbers[i], rest = unzigzag(u), rest[width:]
	}
	return len(src) - len(rest)
}
