package formats

import (
	"encoding"
	"math"
	"reflect"
	"strconv"
	"time"
)

// Printer compiles a function that appends v as the text which Parser reads
// back exactly. It appends nothing for a nil pointer, and says so.
func Printer(v reflect.Value) (func(dst []byte) (out []byte, null bool, err error), error) {
	if IsTime(v.Type()) {
		p := Pointer[time.Time](v)
		return func(dst []byte) ([]byte, bool, error) {
			t := *p
			if _, offset := t.Zone(); offset%60 != 0 {
				t = t.UTC() // RFC 3339 would drop the offset's seconds, and so move the instant
			}
			dst, err := t.AppendText(dst)
			return dst, false, err
		}, nil
	}
	if m, ok := v.Addr().Interface().(encoding.TextMarshaler); ok {
		return func(dst []byte) ([]byte, bool, error) {
			text, err := m.MarshalText()
			return append(dst, text...), false, err
		}, nil
	}
	if field, ok := NewInteger(v); ok {
		if field.Unsigned {
			return func(dst []byte) ([]byte, bool, error) {
				return strconv.AppendUint(dst, uint64(field.Get()), 10), false, nil
			}, nil
		}
		return func(dst []byte) ([]byte, bool, error) { return strconv.AppendInt(dst, field.Get(), 10), false, nil }, nil
	}
	switch v.Kind() {
	case reflect.String:
		p := Pointer[string](v)
		return func(dst []byte) ([]byte, bool, error) { return append(dst, *p...), false, nil }, nil
	case reflect.Float64:
		p := Pointer[float64](v)
		return func(dst []byte) ([]byte, bool, error) { return appendFloat(dst, *p, 64), false, nil }, nil
	case reflect.Float32:
		p := Pointer[float32](v)
		return func(dst []byte) ([]byte, bool, error) { return appendFloat(dst, float64(*p), 32), false, nil }, nil
	case reflect.Bool:
		p := Pointer[bool](v)
		return func(dst []byte) ([]byte, bool, error) { return strconv.AppendBool(dst, *p), false, nil }, nil
	case reflect.Pointer:
		field := NewNullable(v)
		printTarget, err := Printer(field.Target)
		return func(dst []byte) ([]byte, bool, error) {
			if !field.Load() {
				return dst, true, nil
			}
			return printTarget(dst)
		}, err
	}
	return nil, errNotText(v.Type(), "MarshalText")
}

// appendFloat spells infinity as both Spark and DuckDB read it.
func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Inf"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}
