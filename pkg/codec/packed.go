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
	width := int(src[at])
	if at++; width*len(numbers) > len(src)-at {
		return -1
	}
	// Each number is the top of the word that ends with it, as src may end there.
	shift := uint(64-8*width) & 63
	for i := range numbers {
		var word uint64
		if at += width; at >= 8 {
			word = binary.LittleEndian.Uint64(src[at-8 : at])
		} else {
			for _, b := range src[:at] {
				word = word>>8 | uint64(b)<<56
			}
		}
		numbers[i] = unzigzag(word >> shift)
	}
	return at
}
