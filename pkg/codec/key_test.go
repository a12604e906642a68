package codec

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"testing"
	"time"
)

func keyOf[T any](v T) []byte { return bytes.Clone(must(BindKey(&v)).Bytes()) }

// ascending checks that each group's values are one key, and that the groups are
// in order: alone, before another field and reversed.
func ascending[T any](t *testing.T, groups ...[]T) {
	t.Helper()
	type followed struct {
		v T
		n uint8
	}
	for i, as := range groups {
		for j, bs := range groups {
			for _, a := range as {
				for _, b := range bs {
					want := cmp.Compare(i, j)
					if bytes.Compare(keyOf(a), keyOf(b)) != want ||
						bytes.Compare(keyOf(followed{a, 255}), keyOf(followed{b, 0})) != cmp.Or(want, 1) ||
						bytes.Compare(keyOf(Desc[T]{a}), keyOf(Desc[T]{b})) != -want {
						t.Errorf("%T: %v and %v do not compare as %d", a, a, b, want)
					}
				}
			}
		}
	}
}

func each[T any](values ...T) (groups [][]T) {
	for _, v := range values {
		groups = append(groups, []T{v})
	}
	return groups
}

func TestKeyOrder(t *testing.T) {
	ascending(t, each(false, true)...)
	ascending(t, each(math.MinInt, -256, -1, 0, 1, 256, math.MaxInt)...)
	ascending(t, each[int8](-128, -1, 0, 127)...)
	ascending(t, each[uint16](0, 255, 256, 65535)...)
	ascending(t, each[uint64](0, 1, 1<<63, math.MaxUint64)...)
	ascending(t, each("", "\x00", "\x00\x00", "\x00\x01", "\x01", "\x02", "a", "a\x00", "ab", "\xff", "\xff\xff")...)
	ascending(t, each([2]string{"", "b"}, [2]string{"a", ""}, [2]string{"a", "b"}, [2]string{"ab", ""})...)
	ascending(t, each(complex(-1, 5), complex(0, -1), complex(0, 1))...)
	ascending(t, each[float32](-2, -1, 0, 1, float32(math.NaN()))...)
	ascending(t, []float64{math.Inf(-1)}, []float64{-1}, []float64{0, math.Copysign(0, -1)}, []float64{5e-324},
		[]float64{math.Inf(1)}, []float64{math.NaN(), math.Float64frombits(0xfff0000000000001)})
	ascending(t, [][]int{nil, {}}, [][]int{{-1}}, [][]int{{0}}, [][]int{{0, 0}}, [][]int{{1}})
	ascending(t, [][]byte{nil, {}}, [][]byte{{0}}, [][]byte{{0, 0}}, [][]byte{{1}})
	ascending(t, []*string{nil}, []*string{new(""), new("")}, []*string{new("a")})
	ascending(t, each(list{}, list{&list{}})...)

	now := time.Now()
	ascending(t, []time.Time{{}}, []time.Time{time.Unix(-1, 5)}, []time.Time{now, now.In(time.FixedZone("", 7200))}, []time.Time{now.Add(1)})
	ip := netip.MustParseAddr
	ascending(t, each(netip.Addr{}, ip("9.0.0.0"), ip("10.0.0.0"), ip("::1"), ip("::1%a"), ip("::ffff:9.0.0.0"))...)
}

func TestBigKeysCompareByValue(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	ints := func() *big.Int { return new(big.Int).Lsh(big.NewInt(r.Int63n(9)-4), uint(r.Intn(3)*40)) }
	rats := func() *big.Rat { return big.NewRat(r.Int63n(41)-20, r.Int63n(12)+1) }
	floats := func() *big.Float { return new(big.Float).SetPrec(uint(8 << r.Intn(5))).SetRat(rats()) }
	agree(t, ints, (*big.Int).Cmp)
	agree(t, rats, (*big.Rat).Cmp)
	agree(t, floats, (*big.Float).Cmp)
	ascending(t, each(big.NewFloat(math.Inf(-1)), big.NewFloat(-1e300), new(big.Float), big.NewFloat(1e300), big.NewFloat(math.Inf(1)))...)
}

func agree[T any](t *testing.T, next func() T, compare func(a, b T) int) {
	t.Helper()
	for range 3000 {
		if a, b := next(), next(); bytes.Compare(keyOf(a), keyOf(b)) != compare(a, b) {
			t.Fatalf("%v and %v do not compare as %d", a, b, compare(a, b))
		}
	}
}

func TestSimpleKeys(t *testing.T) {
	s, n := "a\x00b", int64(-2)
	if got := keyOf(s); string(got) != s {
		t.Errorf("string key %q", got)
	}
	if got := keyOf(n); string(got) != "\x7f\xff\xff\xff\xff\xff\xff\xfe" {
		t.Errorf("integer key %x", got)
	}
	if err := must(BindKey(&s)).Decode(keyOf("c")); err != nil || s != "c" {
		t.Errorf("decoded %q, %v", s, err)
	}
	if err := must(BindKey(&n)).Decode(keyOf(-7)); err != nil || n != -7 {
		t.Errorf("decoded %d, %v", n, err)
	}
	for _, ptr := range []any{new(float64), new(time.Time), new([]int), new(Desc[[1]float32])} {
		if k := must(BindKey(ptr)); k.Exact() || k.Decode(k.Bytes()) == nil {
			t.Errorf("%T claims to be exact", ptr)
		}
	}
}

type compound struct {
	s    string
	down Desc[struct {
		s  string
		n  int16
		b  [2]byte
		up Desc[bool]
	}]
	ns   [2]uint32
	last string
}

func FuzzKey(f *testing.F) {
	f.Add("a", "a\x00", "\x01", "", int16(-1), int16(1))
	f.Add("", "", "\xff\xfe", "\xff", int16(0), int16(0))
	f.Add("x", "x", "y", "y", int16(256), int16(255))
	f.Fuzz(func(t *testing.T, s1, s2, d1, d2 string, n1, n2 int16) {
		build := func(s, d string, n int16) (c compound) {
			c.s, c.last, c.ns[1] = s, d, uint32(n)
			down := &c.down.Value
			down.s, down.n, down.b[1], down.up.Value = d, n, byte(n), n > 0
			return c
		}
		a, b := build(s1, d1, n1), build(s2, d2, n2)
		want := cmp.Or(cmp.Compare(s1, s2), cmp.Compare(d2, d1), cmp.Compare(n2, n1))
		if got := bytes.Compare(keyOf(a), keyOf(b)); got != want {
			t.Errorf("%v and %v compare as %d, want %d", a, b, got, want)
		}
		k := must(BindKey(&b))
		if err := k.Decode(keyOf(a)); err != nil || a != b {
			t.Errorf("decoded %v, %v; want %v", b, err, a)
		}
		if err := k.Decode([]byte(s1)); err == nil && string(k.Bytes()) != s1 {
			t.Errorf("accepted %x, which is not the key of %v", s1, b)
		}
	})
}

func TestHeadStartsTheKey(t *testing.T) {
	type named struct {
		Name string
		Size int
	}
	for _, c := range []struct {
		ptr  any
		size int
	}{{new("a\x00b"), 3}, {&named{"a\x00b", 1}, 5}, {&struct{ A, B int32 }{-1, 2}, 4}, {&struct{}{}, 0}} {
		k := must(BindKey(c.ptr))
		if head := bytes.Clone(k.Head()); len(head) != c.size || !bytes.HasPrefix(k.Bytes(), head) {
			t.Errorf("%T: the head is %x, and the key %x", c.ptr, head, k.Bytes())
		}
	}
}
