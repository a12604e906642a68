package formats

import (
	"reflect"
	"time"
)

// Pointer returns the address of v, whose type must be T or be defined as T.
func Pointer[T any](v reflect.Value) *T {
	return v.Addr().Convert(reflect.TypeFor[*T]()).Interface().(*T)
}

// Nullable reaches the target of a pointer field through a variable of its own,
// against which a reader or writer can be compiled.
type Nullable struct {
	Target reflect.Value
	// Store points the field to a new copy of Target.
	Store func()
	// Clear sets the field to nil.
	Clear func()
	// Load copies what the field points to into Target, unless it is nil.
	Load func() bool
}

// NewNullable binds the pointer field v.
func NewNullable(v reflect.Value) Nullable {
	switch p := v.Addr().Interface().(type) {
	case **string:
		return nullable(p)
	case **int64:
		return nullable(p)
	case **int:
		return nullable(p)
	case **int32:
		return nullable(p)
	case **float64:
		return nullable(p)
	case **bool:
		return nullable(p)
	case **time.Time:
		return nullable(p)
	}
	target := reflect.New(v.Type().Elem()).Elem()
	return Nullable{
		Target: target,
		Store: func() {
			v.Set(reflect.New(target.Type()))
			v.Elem().Set(target)
		},
		Clear: v.SetZero,
		Load: func() bool {
			if v.IsNil() {
				return false
			}
			target.Set(v.Elem())
			return true
		},
	}
}

func nullable[T any](p **T) Nullable {
	target := new(T)
	return Nullable{
		Target: reflect.ValueOf(target).Elem(),
		Store:  func() { *p = new(*target) },
		Clear:  func() { *p = nil },
		Load: func() bool {
			if *p == nil {
				return false
			}
			*target = **p
			return true
		},
	}
}

// Integer reaches an integer field of any size. The bits of an unsigned one
// travel in an int64 as well.
type Integer struct {
	Get func() int64
	// Set reports whether the field holds the value.
	Set      func(int64) bool
	Unsigned bool
}

// NewInteger binds v, and reports whether it is an integer.
func NewInteger(v reflect.Value) (Integer, bool) {
	var bind func(reflect.Value) Integer
	switch v.Kind() {
	case reflect.Int:
		bind = integer[int]
	case reflect.Int8:
		bind = integer[int8]
	case reflect.Int16:
		bind = integer[int16]
	case reflect.Int32:
		bind = integer[int32]
	case reflect.Int64:
		bind = integer[int64]
	case reflect.Uint:
		bind = integer[uint]
	case reflect.Uint8:
		bind = integer[uint8]
	case reflect.Uint16:
		bind = integer[uint16]
	case reflect.Uint32:
		bind = integer[uint32]
	case reflect.Uint64:
		bind = integer[uint64]
	default:
		return Integer{}, false
	}
	return bind(v), true
}

func integer[T int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64](v reflect.Value) Integer {
	p := Pointer[T](v)
	return Integer{
		Get:      func() int64 { return int64(*p) },
		Set:      func(n int64) bool { *p = T(n); return int64(*p) == n },
		Unsigned: v.CanUint(),
	}
}
