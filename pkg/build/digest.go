package build

import (
	"cmp"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
)

// maxDepth is how far digest follows references. What lies deeper is not compared.
const maxDepth = 10_000

// opaque lists the packages whose values are locks, connections and logs: they
// differ between any two processes, and hold nothing that a result depends on.
var opaque = map[string]bool{
	"context": true, "database/sql": true, "log": true, "log/slog": true, "net/http": true,
	"os": true, "reflect": true, "sync": true, "internal/abi": true, "internal/sync": true,
}

// digest hashes any value by its content, so that equal values in two processes
// agree, whatever their addresses and the order of their maps.
func digest(v reflect.Value) uint64 {
	return (&hasher{seen: map[reference]uint64{}}).value(v, 0)
}

type hasher struct {
	// seen holds the digest of each reference, or 0 while it is being visited.
	seen map[reference]uint64
}

type reference struct {
	addr uintptr
	len  int
	typ  reflect.Type
}

func mix(h, u uint64) uint64 {
	h = (h ^ u ^ 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>31) * 0x94d049bb133111eb
	return h ^ h>>29
}

func (h *hasher) value(v reflect.Value, depth int) uint64 {
	switch kind := v.Kind(); {
	case !v.IsValid() || depth > maxDepth:
		return 0
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return floatBits(v.Float())
	case v.CanComplex():
		return mix(mix(0, floatBits(real(v.Complex()))), floatBits(imag(v.Complex())))
	case kind == reflect.String:
		return xxh3.HashString(v.String())
	case kind == reflect.Array:
		return h.elements(v, depth)
	case kind == reflect.Struct:
		return h.fields(v, depth)
	case v.IsZero():
		return 0
	case kind == reflect.Interface:
		return mix(xxh3.HashString(v.Elem().Type().String()), h.value(v.Elem(), depth+1))
	case kind == reflect.Func:
		f := runtime.FuncForPC(v.Pointer())
		file, line := f.FileLine(f.Entry())
		return mix(xxh3.HashString(file), uint64(line))
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map:
		return h.follow(v, depth+1)
	}
	return 1 // true, a channel or an unsafe pointer
}

func floatBits(f float64) uint64 {
	if math.IsNaN(f) { // whose sign depends on the processor
		f = math.NaN()
	}
	return math.Float64bits(f)
}

func (h *hasher) follow(v reflect.Value, depth int) uint64 {
	ref := reference{addr: v.Pointer(), typ: v.Type()}
	if v.Kind() == reflect.Slice {
		ref.len = v.Len()
	}
	sum, ok := h.seen[ref]
	if ok {
		return sum
	}
	h.seen[ref] = 0
	switch v.Kind() {
	case reflect.Pointer:
		sum = mix(1, h.value(v.Elem(), depth))
	case reflect.Slice:
		sum = h.elements(v, depth)
	default:
		var entries []entry
		for k, e := range v.Seq2() {
			entries = append(entries, entry{h.value(k, depth), e})
		}
		sum = h.entries(entries, depth)
	}
	h.seen[ref] = sum
	return sum
}

func (h *hasher) elements(v reflect.Value, depth int) uint64 {
	if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
		return xxh3.Hash(v.Bytes())
	}
	sum := mix(0, uint64(v.Len()))
	for i := range v.Len() {
		sum = mix(sum, h.value(v.Index(i), depth))
	}
	return sum
}

type entry struct {
	key   uint64
	value reflect.Value
}

// entries visits a map's values in a fixed order, because the digest of a cycle
// depends on where it is entered.
func (h *hasher) entries(entries []entry, depth int) uint64 {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	sum := uint64(1)
	for _, e := range entries {
		sum += mix(mix(0, e.key), h.value(e.value, depth))
	}
	return sum
}

func (h *hasher) fields(v reflect.Value, depth int) (sum uint64) {
	t := v.Type()
	if v.CanAddr() {
		// Using one of these changes its fields, so ask it for its content.
		switch p := reflect.NewAt(t, v.Addr().UnsafePointer()).Interface().(type) {
		case *sync.Map:
			var entries []entry
			for k, e := range p.Range {
				entries = append(entries, entry{h.value(reflect.ValueOf(k), depth+1), reflect.ValueOf(e)})
			}
			return h.entries(entries, depth+1)
		case *time.Location:
			_, offset := time.Unix(0, 0).In(p).Zone()
			return mix(xxh3.HashString(p.String()), uint64(offset))
		case *strings.Replacer:
			p.Replace("") // It builds its tables when first used.
		}
	}
	if t.PkgPath() == "sync/atomic" && strings.HasPrefix(t.Name(), "Pointer[") {
		// Its first field is a [0]*T and its last the pointer. Calling Load by
		// reflection would make the linker keep every method of that name.
		return h.value(reflect.NewAt(t.Field(0).Type.Elem().Elem(), v.Field(v.NumField()-1).UnsafePointer()), depth)
	}
	if opaque[t.PkgPath()] {
		return 0
	}
	for i := range v.NumField() {
		sum = mix(sum, h.value(v.Field(i), depth))
	}
	return sum
}
