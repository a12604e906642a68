package formats

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Notation settles how a file spells numbers and dates. The zero Notation reads
// every spelling that has only one meaning.
type Notation struct {
	// Decimal is the decimal mark, '.' or ','. Zero takes it from each number.
	Decimal byte
	// DoubtPoint makes 1.234 as ambiguous as 1,234 is while Decimal is zero.
	DoubtPoint bool
	Order      DateOrder
	Layouts    []string       // for time.Parse; tried first
	Zone       *time.Location // of times that give none; nil is UTC
}

// Parser compiles a function that sets v from text. A string field keeps the
// text itself, which must therefore not change.
func (n Notation) Parser(v reflect.Value) (func(string) error, error) {
	if IsTime(v.Type()) {
		p := Pointer[time.Time](v)
		return func(s string) (err error) {
			*p, err = n.ParseTime(s)
			return err
		}, nil
	}
	if u, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return func(s string) error {
			v.SetZero() // or the method might reuse the last record's memory
			return u.UnmarshalText([]byte(s))
		}, nil
	}
	if field, ok := NewInteger(v); ok {
		return n.integerParser(field, v.Type()), nil
	}
	switch v.Kind() {
	case reflect.String:
		p := Pointer[string](v)
		return func(s string) error { *p = s; return nil }, nil
	case reflect.Float64:
		return floatParser(n, Pointer[float64](v), 64), nil
	case reflect.Float32:
		return floatParser(n, Pointer[float32](v), 32), nil
	case reflect.Bool:
		p := Pointer[bool](v)
		return func(s string) (err error) {
			*p, err = parseBool(s)
			return err
		}, nil
	case reflect.Pointer:
		field := NewNullable(v)
		parse, err := n.Parser(field.Target)
		return func(s string) error {
			err := parse(s)
			field.Store()
			return err
		}, err
	}
	return nil, errNotText(v.Type(), "UnmarshalText")
}

func errNotText(t reflect.Type, method string) error {
	return fmt.Errorf("%s is not a string, number, bool or time, and has no %s method", t, method)
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(s)) {
	case "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0":
		return false, nil
	}
	return false, errors.New("not true or false")
}

func (n Notation) integerParser(field Integer, t reflect.Type) func(string) error {
	errRange := fmt.Errorf("out of the range of %s", t)
	return func(s string) error {
		i, ok := shortInteger(s)
		if !ok || i < 0 && field.Unsigned {
			digits, err := n.wholeNumber(s)
			if err != nil {
				return err
			}
			if field.Unsigned {
				var u uint64
				u, err = strconv.ParseUint(digits, 10, 64)
				i = int64(u)
			} else {
				i, err = strconv.ParseInt(digits, 10, 64)
			}
			if err != nil {
				return errRange
			}
		}
		if !field.Set(i) {
			return errRange
		}
		return nil
	}
}

func floatParser[T float32 | float64](n Notation, p *T, bits int) func(string) error {
	plain := n.Decimal == '.' || n.Decimal == 0 && !n.DoubtPoint
	return func(s string) error {
		if plain && bits == 64 {
			if f, ok := shortFloat(s); ok {
				*p = T(f)
				return nil
			}
		}
		s, err := n.plainNumber(s)
		if err != nil {
			return err
		}
		f, err := strconv.ParseFloat(s, bits)
		if err != nil {
			return fmt.Errorf("out of the range of float%d", bits)
		}
		*p = T(f)
		return nil
	}
}
