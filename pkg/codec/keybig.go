package codec

import "math/big"

// appendSigned writes a sign, then a magnitude, inverted if the sign is negative.
func appendSigned(dst []byte, sign int, magnitude func([]byte) []byte) []byte {
	dst = append(dst, byte(sign+1))
	if sign == 0 {
		return dst
	}
	start := len(dst)
	if dst = magnitude(dst); sign < 0 {
		invert(dst[start:])
	}
	return dst
}

func appendBigInt(dst []byte, v *big.Int) []byte {
	return appendSigned(dst, v.Sign(), func(dst []byte) []byte {
		digits := v.Bytes()
		return append(appendBigEndian(dst, uint64(len(digits)), 4), digits...)
	})
}

// appendBigFloat writes the exponent, then the mantissa's bytes with no zeros
// after them, so that precision makes no difference.
func appendBigFloat(dst []byte, v *big.Float) []byte {
	return appendSigned(dst, v.Sign(), func(dst []byte) []byte {
		if v.IsInf() {
			return append(dst, 0xff)
		}
		var mantissa big.Float
		exponent := v.MantExp(&mantissa)
		digits, _ := mantissa.SetMantExp(&mantissa, int(v.MinPrec()+7)&^7).Int(nil)
		return appendTerminated(appendInt64(dst, int64(exponent)), String(digits.Bytes()))
	})
}

// appendBigRat writes the continued fraction. A larger term makes the number
// larger at even places and smaller at odd ones; the end is an infinite term.
func appendBigRat(dst []byte, v *big.Rat) []byte {
	num, den := new(big.Int).Set(v.Num()), new(big.Int).Set(v.Denom())
	for odd, done := false, false; !done; odd = !odd {
		start := len(dst)
		if done = den.Sign() == 0; done {
			dst = append(dst, 0xff)
		} else {
			term, rest := new(big.Int).DivMod(num, den, new(big.Int))
			dst, num, den = appendBigInt(dst, term), den, rest
		}
		if odd {
			invert(dst[start:])
		}
	}
	return dst
}
