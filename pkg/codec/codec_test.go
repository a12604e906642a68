package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"net/url"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/quick"
	"time"
	"unique"
	"unsafe"
	"weak"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func roundTrip[T any](v T) T { return must(Unmarshal[T](must(Marshal(v)))) }

type tree struct {
	name     string
	children []tree
	pair     *[2]tree
	index    map[string]*tree
}

type list struct{ next *list }

// everything has a field for each kind of step that testing/quick can fill.
type everything struct {
	B   bool
	I   int
	I8  int8
	I16 int16
	I32 int32
	U   uint
	U8  uint8
	U32 uint32
	F32 float32
	F   float64
	C   complex128
	S   string
	Raw []byte
	Fs  []float64
	Is  []int64
	Ss  []string
	A   [3]struct {
		X int8
		Y int32
	}
	As [2]string
	P  *int
	PP **string
	M  map[string][]int32
	N  [][]*struct{ S string }
	Z  []struct{}
	MZ map[struct{}]struct{}
}

func random[T any](r *rand.Rand) T {
	v, _ := quick.Value(reflect.TypeFor[T](), r)
	return v.Interface().(T)
}

func TestRecordsAreUnchanged(t *testing.T) {
	type stamp time.Time
	type hidden struct {
		n     *int
		empty []int
		none  []int
		m     map[int]int
		text  string
		zero  *struct{}
	}
	values := []any{
		&hidden{n: new(0), empty: []int{}, none: nil, m: map[int]int{}, text: "\xff\x00", zero: &struct{}{}},
		&hidden{},
		&tree{name: "a", children: []tree{{name: "b"}}, pair: &[2]tree{{}, {name: "c"}}, index: map[string]*tree{"": nil, "d": {}}},
		&struct{}{}, &[0]int{}, &[4]struct{}{}, new(int64(math.MinInt64)), new(uint64(math.MaxUint64)), new(int32(math.MinInt32)),
		&time.Time{}, new(stamp(time.Unix(1, 2).UTC())),
		new(big.Int).Lsh(big.NewInt(-3), 200), big.NewRat(1, 3), big.NewFloat(1.5),
		&netip.Addr{}, new(netip.MustParseAddr("fe80::1%eth0")), new(netip.MustParsePrefix("10.0.0.0/8")),
		must(url.Parse("https://u:p@example.com/a?b")),
	}
	r := rand.New(rand.NewSource(1))
	for range 20 {
		values = append(values, new(random[everything](r)))
	}
	for _, want := range values {
		b := must(marshal(want))
		got := reflect.New(reflect.TypeOf(want).Elem()).Interface()
		if err := unmarshal(b, got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%T: got %+v, %v; want %+v", want, got, err, want)
		}
		if again := must(marshal(got)); !bytes.Equal(again, b) {
			t.Errorf("%T: equal values have different encodings", want)
		}
		for n := 0; n < len(b); n += 1 + n/8 {
			if err := unmarshal(b[:n], got); !errors.Is(err, ErrCorrupt) {
				t.Errorf("%T cut to %d of %d bytes: %v", want, n, len(b), err)
			}
		}
	}
}

func TestIntegersOfEveryLength(t *testing.T) {
	var want []uint64
	for shift := range 64 {
		want = append(want, 1<<shift, 1<<shift-1, 0xa5c3_96f0_5a3c_690f>>shift)
	}
	if got := roundTrip(want); !reflect.DeepEqual(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestFloatsKeepTheirBits(t *testing.T) {
	for _, bits := range []uint64{1 << 63, 0x7ff8000000000123, 0xfff0000000000001} {
		if got := math.Float64bits(roundTrip(math.Float64frombits(bits))); got != bits {
			t.Errorf("got %x, want %x", got, bits)
		}
	}
}

func TestFormat(t *testing.T) {
	v := struct {
		a int8
		b int
		c float32
		d string
		e []uint32
		f *bool
		g map[string]int
	}{-1, -2, 1, "hi", []uint32{300}, new(true), map[string]int{"b": 1, "a": 2}}
	(*[8]byte)(unsafe.Pointer(&v))[3] = 0xee // padding
	want := "ff" + "03" + "0000803f" + "026869" + "02ac02" + "0101" + "03" + "016104" + "016202"
	if got := hex.EncodeToString(must(marshal(&v))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTimesKeepInstantAndZone(t *testing.T) {
	berlin := must(time.LoadLocation("Europe/Berlin"))
	for _, loc := range []*time.Location{time.UTC, time.Local, berlin, time.FixedZone("CET", 3600), time.FixedZone("", -9000)} {
		want := time.Date(2024, 1, 2, 3, 4, 5, 999_999_999, loc)
		got := roundTrip(want)
		if got.String() != want.String() || got.AddDate(0, 6, 0).String() != want.AddDate(0, 6, 0).String() {
			t.Errorf("got %v, want %v", got, want)
		}
		if got := roundTrip(loc); got.String() != loc.String() {
			t.Errorf("got location %v, want %v", got, loc)
		}
	}
}

func TestLocalTimeOfAnotherMachine(t *testing.T) {
	b := appendTime(nil, time.Unix(0, 0).In(time.FixedZone("XYZ", 1260)))
	b[1] = zoneLocal
	if got := must(Unmarshal[time.Time](b)).Format("15:04 MST"); got != "00:21 XYZ" {
		t.Errorf("got %s, want the writer's clock reading", got)
	}
}

func TestDecodeSharesNothing(t *testing.T) {
	type record struct {
		Fs   []float64
		P    *int
		M    map[int]int
		Skip func() `codec:"-"`
	}
	var v record
	s := must(Bind(&v))
	var b []byte
	for i := range 1000 {
		v = record{Fs: []float64{float64(i)}, P: new(i), M: map[int]int{i: i}}
		b = s.Append(b)
	}
	var kept []record
	for len(b) > 0 {
		v.Skip = func() {}
		b = must(s.Decode(b))
		kept = append(kept, v)
	}
	runtime.GC()
	for i, v := range kept {
		_ = append(v.Fs, -1)
		if v.Fs[0] != float64(i) || *v.P != i || len(v.M) != 1 || v.Skip != nil {
			t.Fatalf("record %d became %+v", i, v)
		}
	}
}

func TestAKeptRecordHoldsFewOthers(t *testing.T) {
	type record struct {
		Name *string
		Tags []string
	}
	var v record
	s := must(Bind(&v))
	for _, c := range []struct{ size, most int }{{20, 2 * maxTypedSlab}, {maxTypedInput, 1}} {
		var kept record
		var inputs []weak.Pointer[byte]
		text := func(i int) string { return fmt.Sprintf("%0*d", c.size, i) }
		for i := range 200 {
			input := must(Marshal(record{new(text(i)), []string{"a", text(i)}}))
			if must(s.Decode(input)); i == 100 {
				kept = v
			}
			_ = append(v.Tags, "spoilt")
			inputs = append(inputs, weak.Make(&input[0]))
		}
		runtime.GC()
		held := slices.DeleteFunc(inputs[:150], func(p weak.Pointer[byte]) bool { return p.Value() == nil })
		if len(held) > c.most || *kept.Name != text(100) || !slices.Equal(kept.Tags, []string{"a", text(100)}) {
			t.Errorf("a record with strings of %d bytes holds %d inputs, and is %q, %q", c.size, len(held), *kept.Name, kept.Tags)
		}
	}
}

func TestSmallRecordsDoNotAllocate(t *testing.T) {
	v := struct {
		Name string
		At   time.Time
		Fs   []float64
	}{"name", time.Unix(5, 0).UTC(), []float64{1, 2, 3}}
	s := must(Bind(&v))
	b := s.Append(nil)
	out := make([]byte, 0, len(b))
	if n := testing.AllocsPerRun(1000, func() { must(s.Decode(b)); s.Append(out) }); n > 0 {
		t.Errorf("%v allocations for each record", n)
	}
}

func TestDetach(t *testing.T) {
	r := rand.New(rand.NewSource(2))
	for range 10 {
		want := random[everything](r)
		b := must(Marshal(want))
		v := must(Unmarshal[everything](b))
		before := v
		must(Bind(&v)).Detach()
		clear(b)
		clear(before.Fs)
		clear(before.Ss)
		clear(before.M)
		if before.P != nil {
			*before.P++
		}
		if !reflect.DeepEqual(v, want) {
			t.Fatalf("got %+v, want %+v", v, want)
		}
	}
}

func TestFootprint(t *testing.T) {
	v := struct {
		s string
		f []float64
		p *[]string
		m map[int64]int64
	}{strings.Repeat("x", 800), make([]float64, 1, 100), &[]string{strings.Repeat("y", 80)}, nil}
	s := must(Bind(&v))
	const want = 800 + 800 + 24 + 16 + 80
	if got := s.Footprint(); got != want {
		t.Errorf("got %d, want %d", got, want)
	}
	v.m = map[int64]int64{}
	for i := range int64(1000) {
		v.m[i] = i
	}
	if got := s.Footprint() - want; got < 16_000 || got > 40_000 {
		t.Errorf("got %d bytes for a map of 16,000 bytes of entries", got)
	}
}

func TestProperties(t *testing.T) {
	for _, c := range []struct {
		ptr             any
		flat, immutable bool
	}{
		{new([2]struct{ a, b float64 }), true, true},
		{new([2]string), false, true},
		{new(time.Time), false, true},
		{new([]int), false, false},
		{new(struct {
			p *int `codec:"-"`
		}), false, false},
	} {
		if s := must(Bind(c.ptr)); s.Flat() != c.flat || s.Immutable() != c.immutable {
			t.Errorf("%T: flat %v, immutable %v", c.ptr, s.Flat(), s.Immutable())
		}
	}
}

func TestCopier(t *testing.T) {
	for _, src := range []any{new("a"), &[]int{1}, new(int32(1)), new(1.5), &[2]int{1, 2}, &[3]byte{1, 2, 3}, &tree{name: "a"}, &struct{}{}} {
		dst := reflect.New(reflect.TypeOf(src).Elem()).Interface()
		if Copier(dst, src)(); !reflect.DeepEqual(dst, src) {
			t.Errorf("got %v, want %v", dst, src)
		}
	}
}

func TestCheckNamesTheField(t *testing.T) {
	type item struct{ OnDone func() }
	for want, err := range map[string]error{
		"field .Items[].OnDone is a function": Check(reflect.TypeFor[struct{ Items []*item }]()),
		"field [] is an interface (error)":    Check(reflect.TypeFor[map[int]error]()),
		"it is of type chan int":              Check(reflect.TypeFor[chan int]()),
		"is of type unsafe.Pointer":           Check(reflect.TypeFor[unsafe.Pointer]()),
		"is a unique.Handle":                  Check(reflect.TypeFor[unique.Handle[string]]()),
		"field .index is a map":               CheckKey(reflect.TypeFor[tree]()),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCyclesAndDepth(t *testing.T) {
	ring := &list{&list{&list{}}}
	ring.next.next.next = ring
	slice := tree{children: make([]tree, 1)}
	slice.children[0] = slice
	table := &tree{index: map[string]*tree{}}
	table.index["self"] = table
	for _, ptr := range []any{ring, &slice, table} {
		if _, err := marshal(ptr); err == nil || !strings.Contains(err.Error(), "contains itself") {
			t.Errorf("%T: %v", ptr, err)
		}
	}

	shared := &tree{children: []tree{{children: []tree{{}}}}}
	roundTrip([]*tree{shared, shared, shared})

	var chain list
	for range MaxDepth {
		chain = list{new(chain)}
	}
	b := must(Marshal(chain))
	must(Unmarshal[list](b))
	if _, err := Marshal(list{&chain}); err == nil || !strings.Contains(err.Error(), "levels deep") {
		t.Errorf("encoding past the limit: %v", err)
	}
	if _, err := Unmarshal[list](append([]byte{1}, b...)); !errors.Is(err, ErrCorrupt) {
		t.Errorf("decoding past the limit: %v", err)
	}
}

func TestCorruptLengthsAllocateLittle(t *testing.T) {
	type nest []nest
	var nested []byte
	for range 5000 {
		nested = binary.AppendUvarint(nested, 5000)
	}
	huge := binary.AppendUvarint(nil, 1<<40)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, err := range []error{
		unmarshal(nested, new(nest)), unmarshal(huge, new([]float64)), unmarshal(huge, new(map[int]int)),
		unmarshal(huge, new([]struct{ _ int })), unmarshal([]byte{1}, new(*[1 << 30]byte)),
	} {
		if !errors.Is(err, ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func FuzzDecode(f *testing.F) {
	type record struct {
		All  everything
		Tree tree
		At   time.Time
		Addr netip.Addr
	}
	f.Add(must(Marshal(record{})))
	f.Add(must(Marshal(record{
		everything{S: "s", Fs: []float64{1}, Is: []int64{-300}, P: new(1), M: map[string][]int32{"a": {1}}},
		tree{pair: &[2]tree{}}, time.Unix(1, 1).In(time.FixedZone("X", 60)), netip.IPv6Loopback(),
	})))
	f.Fuzz(func(t *testing.T, b []byte) {
		v, err := Unmarshal[record](b)
		if err != nil {
			return
		}
		first := must(Marshal(v))
		must(Bind(&v)).Detach()
		if second := must(Marshal(roundTrip(v))); !bytes.Equal(first, second) {
			t.Errorf("%x became %x", first, second)
		}
	})
}
