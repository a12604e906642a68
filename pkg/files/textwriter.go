package files

import (
	"encoding"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
)

const textBuffer = 128 << 10

// TextFormat writes each record on a line. Strings and bytes go as they are,
// a value with a method String, Error or MarshalText as that gives it, and a
// struct as its fields with tabs between them.
var TextFormat = WriteFormat{
	Extension: ".txt",
	NewWriter: func(out Output, slot any) (RecordWriter, error) {
		w := &textWriter{out: out.Writer, record: reflect.ValueOf(slot).Elem()}
		if w.line, _ = slot.(*string); w.line == nil {
			w.text = recordText(w.record.Type(), 0)
		}
		return w, nil
	},
}

type textWriter struct {
	out    io.Writer
	buf    []byte
	line   *string // the slot, if records are strings
	record reflect.Value
	text   appendValue
}

func (w *textWriter) Write() (err error) {
	if w.line != nil {
		w.buf = append(w.buf, *w.line...)
	} else if w.buf, err = w.text(w.buf, w.record); err != nil {
		return err
	}
	if w.buf = append(w.buf, '\n'); len(w.buf) >= textBuffer {
		return w.Close()
	}
	return nil
}

func (w *textWriter) Close() error {
	_, err := w.out.Write(w.buf)
	w.buf = w.buf[:0]
	return err
}

// appendValue appends the text of an addressable value.
type appendValue func(dst []byte, v reflect.Value) ([]byte, error)

// maxTextDepth stops the descent into a type that refers to itself.
const maxTextDepth = 8

func recordText(t reflect.Type, depth int) appendValue {
	is := reflect.PointerTo(t).Implements
	switch {
	case is(reflect.TypeFor[encoding.TextMarshaler]()):
		return scalarText(t)
	case is(reflect.TypeFor[fmt.Stringer]()), is(reflect.TypeFor[error]()):
		return func(dst []byte, v reflect.Value) ([]byte, error) { return fmt.Append(dst, v.Addr().Interface()), nil }
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return func(dst []byte, v reflect.Value) ([]byte, error) { return append(dst, v.Bytes()...), nil }
	case t.Kind() == reflect.Pointer && depth < maxTextDepth:
		return throughPointer(recordText(t.Elem(), depth+1))
	case t.Kind() == reflect.Struct:
		return structText(t, depth)
	}
	if text := scalarText(t); text != nil {
		return text
	}
	return appendPrinted
}

func appendPrinted(dst []byte, v reflect.Value) ([]byte, error) { return fmt.Append(dst, v), nil }

func structText(t reflect.Type, depth int) appendValue {
	fields := make([]appendValue, t.NumField())
	for i := range fields {
		fields[i] = appendPrinted // the methods of an unexported field are out of reach
		if f := t.Field(i); f.IsExported() {
			fields[i] = recordText(f.Type, depth+1)
		}
	}
	return func(dst []byte, v reflect.Value) (_ []byte, err error) {
		for i := 0; i < len(fields) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, '\t')
			}
			dst, err = fields[i](dst, v.Field(i))
		}
		return dst, err
	}
}

// throughPointer gives nil no text.
func throughPointer(elem appendValue) appendValue {
	if elem == nil {
		return nil
	}
	return func(dst []byte, v reflect.Value) ([]byte, error) {
		if v.IsNil() {
			return dst, nil
		}
		return elem(dst, v.Elem())
	}
}

// scalarText is nil for a type that is not one piece of text.
func scalarText(t reflect.Type) appendValue {
	switch zero := reflect.Zero(t); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return func(dst []byte, v reflect.Value) ([]byte, error) {
			text, err := v.Addr().Interface().(encoding.TextMarshaler).MarshalText()
			return append(dst, text...), err
		}
	case t.Kind() == reflect.String:
		return func(dst []byte, v reflect.Value) ([]byte, error) { return append(dst, v.String()...), nil }
	case t.Kind() == reflect.Bool:
		return func(dst []byte, v reflect.Value) ([]byte, error) { return strconv.AppendBool(dst, v.Bool()), nil }
	case zero.CanInt():
		return func(dst []byte, v reflect.Value) ([]byte, error) { return strconv.AppendInt(dst, v.Int(), 10), nil }
	case zero.CanUint():
		return func(dst []byte, v reflect.Value) ([]byte, error) { return strconv.AppendUint(dst, v.Uint(), 10), nil }
	case zero.CanFloat():
		bits := t.Bits()
		return func(dst []byte, v reflect.Value) ([]byte, error) {
			form := byte('f')
			if size := math.Abs(v.Float()); size != 0 && (size < 1e-6 || size >= 1e21) {
				form = 'e'
			}
			return strconv.AppendFloat(dst, v.Float(), form, -1, bits), nil
		}
	}
	return nil
}
