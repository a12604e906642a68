package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"
	"uuid"

	"github.com/parquet-go/parquet-go/format"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/formats"
)

const (
	secondsPerDay = 24 * 60 * 60
	julianEpoch   = 2440588 // the Julian day of 1970-01-01
	maxScale      = 1000    // digits after a decimal's point
)

// A setter sets a variable from the value at a place in its column's batch.
type setter func(v int) error

// converter compiles the setter of field, or gives nil if the column's values do
// not mean anything of the field's type.
func (c *column) converter(field reflect.Value) setter {
	t := field.Type()
	switch logical := c.logical().(type) {
	case *format.NullType:
		return func(int) error { return nil } // it has no values
	case *format.DecimalType:
		return c.decimalSetter(field, int(logical.Scale))
	case *format.UUIDType:
		if t.Kind() == reflect.String && c.holdsStrings() && c.width() == 16 {
			return textSetter(formats.Notation{}, field, c.uuid)
		}
	}
	isBytes := c.Type.V == format.ByteArray || c.Type.V == format.FixedLenByteArray
	_, isFloat16 := c.logical().(*format.Float16Type)
	switch {
	case c.Type.V == format.ByteArray && (formats.IsTime(t) || formats.UnmarshalsText(t)):
		return textSetter(c.reader.notation, field, func(v int) string { return c.strings[v] })
	case formats.IsTime(t):
		return c.timeSetter(formats.Pointer[time.Time](field))
	case field.CanFloat():
		return c.floatSetter(field, c.float())
	case isBytes && !isFloat16:
		return c.bytesSetter(field)
	case c.Type.V == format.Boolean && t.Kind() == reflect.Bool:
		p := formats.Pointer[bool](field)
		return func(v int) error { *p = c.numbers[v] != 0; return nil }
	case c.Type.V == format.Int32 || c.Type.V == format.Int64:
		return c.integerSetter(field)
	}
	return nil
}

func textSetter(n formats.Notation, field reflect.Value, text func(v int) string) setter {
	parse, err := n.Parser(field)
	if err != nil {
		return nil
	}
	return func(v int) error { return parse(text(v)) }
}

func (c *column) bytesSetter(field reflect.Value) setter {
	switch t := field.Type(); {
	case t.Kind() == reflect.String:
		p := formats.Pointer[string](field)
		return func(v int) error { *p = c.strings[v]; return nil }
	case !isBytes(t):
		return nil
	case t.Kind() == reflect.Slice:
		return func(v int) error { field.SetBytes([]byte(c.strings[v])); return nil }
	}
	array := field.Bytes()
	return func(v int) error {
		if copy(array, c.strings[v]); len(c.strings[v]) != len(array) {
			return fmt.Errorf("does not fit %s", field.Type())
		}
		return nil
	}
}

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
}

// integerMask undoes the sign extension of an unsigned 32-bit value.
func (c *column) integerMask() int64 {
	if c.unsigned() && c.Type.V == format.Int32 {
		return math.MaxUint32
	}
	return -1
}

func (c *column) integerSetter(field reflect.Value) setter {
	integer, ok := formats.NewInteger(field)
	if !ok {
		return nil
	}
	mask, scale, signsDiffer := c.integerMask(), int64(1), c.unsigned() != integer.Unsigned
	if clock, ok := c.logical().(*format.TimeType); ok && clock.Unit.Value != nil && field.Type() == reflect.TypeFor[time.Duration]() {
		scale = int64(clock.Unit.Value.Duration())
	}
	if field.Kind() == reflect.Int64 && !signsDiffer {
		p := formats.Pointer[int64](field)
		return func(v int) error { *p = c.numbers[v] * scale; return nil }
	}
	return func(v int) error {
		if n := c.numbers[v] & mask; !integer.Set(n) || signsDiffer && n < 0 {
			return fmt.Errorf("out of the range of %s", field.Type())
		}
		return nil
	}
}

// float gives the column's values as floats, or nil if they are not numbers.
func (c *column) float() func(v int) float64 {
	switch c.logical().(type) {
	case *format.Float16Type:
		if c.holdsStrings() && c.width() == 2 {
			return func(v int) float64 { return float16(binary.LittleEndian.Uint16(codec.Bytes(c.strings[v]))) }
		}
	case nil, *format.IntType:
		switch mask := c.integerMask(); {
		case c.Type.V == format.Double:
			return func(v int) float64 { return math.Float64frombits(uint64(c.numbers[v])) }
		case c.Type.V == format.Float:
			return func(v int) float64 { return float64(math.Float32frombits(uint32(c.numbers[v]))) }
		case c.Type.V != format.Int32 && c.Type.V != format.Int64:
		case c.unsigned():
			return func(v int) float64 { return float64(uint64(c.numbers[v] & mask)) }
		default:
			return func(v int) float64 { return float64(c.numbers[v]) }
		}
	}
	return nil
}

func float16(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&0x1f), float64(bits&0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(fraction+0x400, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

func (c *column) floatSetter(field reflect.Value, value func(v int) float64) setter {
	switch {
	case value == nil:
		return nil
	case field.Kind() == reflect.Float64:
		p := formats.Pointer[float64](field)
		return func(v int) error { *p = value(v); return nil }
	}
	p := formats.Pointer[float32](field)
	return func(v int) error {
		f := value(v)
		if *p = float32(f); math.IsInf(float64(*p), 0) && !math.IsInf(f, 0) {
			return fmt.Errorf("out of the range of %s", field.Type())
		}
		return nil
	}
}

// decimalSetter goes through the exact digits, which a string keeps, a decimal
// type of the user's parses, and a number rounds or refuses.
func (c *column) decimalSetter(field reflect.Value, scale int) setter {
	if scale < 0 || scale > maxScale || formats.IsTime(field.Type()) || field.Kind() == reflect.Bool {
		return nil
	}
	exact := textSetter(formats.Notation{Decimal: '.'}, field, func(v int) string { return c.decimal(v, scale) })
	if field.Kind() != reflect.Float64 || formats.UnmarshalsText(field.Type()) || c.holdsStrings() || scale > 22 {
		return exact
	}
	p, divisor := formats.Pointer[float64](field), math.Pow10(scale)
	return func(v int) error {
		n := c.numbers[v]
		if n > 1<<53 || n < -1<<53 {
			return exact(v)
		}
		*p = float64(n) / divisor // both are exact, so this rounds correctly
		return nil
	}
}

func (c *column) decimal(v, scale int) string {
	var n big.Int
	if !c.holdsStrings() {
		n.SetInt64(c.numbers[v])
	} else if s := c.strings[v]; s != "" {
		if n.SetBytes(codec.Bytes(s)); s[0] >= 0x80 { // two's complement
			n.Sub(&n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(s))))
		}
	}
	digits, negative := strings.CutPrefix(n.String(), "-")
	if scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

func (c *column) uuid(v int) string { return uuid.UUID(codec.Bytes(c.strings[v])).String() }

func (c *column) timeSetter(p *time.Time) setter {
	var instant func(v int) time.Time
	isLocal := false // a reading of a clock or a calendar, in no zone
	switch logical := c.logical().(type) {
	case *format.DateType:
		instant, isLocal = func(v int) time.Time { return time.Unix(c.numbers[v]*secondsPerDay, 0) }, true
	case *format.TimestampType:
		isLocal = !logical.IsAdjustedToUTC
		switch logical.Unit.Value.(type) {
		case *format.MilliSeconds:
			instant = func(v int) time.Time { return time.UnixMilli(c.numbers[v]) }
		case *format.MicroSeconds:
			instant = func(v int) time.Time { return time.UnixMicro(c.numbers[v]) }
		case *format.NanoSeconds:
			instant = func(v int) time.Time { return time.Unix(0, c.numbers[v]) }
		}
	}
	if c.Type.V == format.Int96 {
		instant = c.int96
	} else if instant == nil || c.holdsStrings() {
		return nil
	}
	zone := c.reader.notation.Zone
	if !isLocal || zone == nil {
		return func(v int) error { *p = instant(v).UTC(); return nil }
	}
	return func(v int) error {
		t := instant(v).UTC()
		*p = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
		return nil
	}
}

// int96 reads the timestamps of Impala, Hive and Spark. It counts in microseconds
// as Spark does, and so undoes Spark's overflow for the furthest years.
func (c *column) int96(v int) time.Time {
	b := codec.Bytes(c.strings[v])
	day := int64(int32(binary.LittleEndian.Uint32(b[8:])))
	nanos := int64(binary.LittleEndian.Uint64(b))
	return time.UnixMicro((day-julianEpoch)*secondsPerDay*1e6 + nanos/1000).Add(time.Duration(nanos % 1000))
}

// show spells a value for a message.
func (c *column) show(v int) string {
	if d, ok := c.logical().(*format.DecimalType); ok {
		return c.decimal(v, int(d.Scale))
	}
	switch {
	case c.holdsStrings():
		return c.strings[v]
	case c.Type.V == format.Double:
		return fmt.Sprint(math.Float64frombits(uint64(c.numbers[v])))
	case c.unsigned():
		return strconv.FormatUint(uint64(c.numbers[v]&c.integerMask()), 10)
	}
	return strconv.FormatInt(c.numbers[v], 10)
}
