package main

import "strconv"

// A shape makes a key or a record from a number, and gives the number back.
// Wide.scala has the same shapes.
type shape[T any] struct {
	of     func(int64) T
	number func(T) int64
}

type flat struct {
	Group  int32
	ID     int64
	Weight float64
}

type linked struct {
	ID   int64
	Name *string
	Tags []int32
}

var (
	ints = shape[int64]{func(n int64) int64 { return n }, func(n int64) int64 { return n }}

	texts = shape[string]{text, func(s string) (n int64) {
		for _, digit := range []byte(s[len(textPrefix):]) {
			n = 10*n + int64(digit-'0')
		}
		return n
	}}

	structs = shape[flat]{func(n int64) flat { return flat{int32(n % 1000), n, float64(n) / 4} }, func(f flat) int64 { return f.ID }}

	pointers = shape[linked]{
		func(n int64) linked { return linked{n, new(text(n)), []int32{int32(n % 7), int32(n % 1000)}} },
		func(l linked) int64 { return l.ID },
	}
)

const textPrefix = "customer-"

// text allocates once, as Scala's concatenation does.
func text(n int64) string {
	return string(strconv.AppendInt(append(make([]byte, 0, 32), textPrefix...), n, 10))
}

// keyOf gives ten rows to each key on average. If skewed, key 0 has 30% of all.
func (in input) keyOf(row int64) int64 {
	h := uint64(row+1) * 0x9E3779B97F4A7C15
	h = (h ^ h>>32) * 0xD6E8FEB86659FD93 >> 24
	if in.Skewed && h>>30%10 < 3 {
		return 0
	}
	return int64(h) % in.keys()
}

func (in input) keys() int64 { return max(1, in.Rows/10) }
