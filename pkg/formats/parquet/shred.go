package parquet

import (
	"cmp"
	"encoding"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mayfly/mayfly/pkg/formats"
)

// A shredder adds one variable's entries to the chunks under it. The first entry
// in each has the repetition level rep.
type shredder func(rep uint8)

// addNode extends the schema, which is listed depth first.
func (w *writer) addNode(parent *node, name string, repetition format.FieldRepetitionType) *node {
	n := &node{SchemaElement: &format.SchemaElement{Name: name, RepetitionType: thrift.New(repetition)}}
	n.placeUnder(parent)
	parent.NumChildren.Set(parent.NumChildren.V + 1)
	parent.children = append(parent.children, n)
	w.schema = append(w.schema, n.SchemaElement)
	return n
}

func (n *node) annotate(logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
	n.LogicalType.Value = logical
	n.ConvertedType.Set(converted)
}

func (w *writer) shredGroup(n *node, fields []formats.Field, outer []reflect.Type) (shredder, error) {
	if len(fields) == 0 {
		return nil, fmt.Errorf("%s leaves no column", outer[len(outer)-1])
	}
	steps := make([]shredder, len(fields))
	for i, f := range fields {
		var err error
		if steps[i], err = w.shredField(n, f, outer); err != nil {
			return nil, err
		}
	}
	return func(rep uint8) {
		for _, step := range steps {
			step(rep)
		}
	}, nil
}

// shredField adds a field's node, which is optional if the field can be nil.
// outer holds the types that the field is inside.
func (w *writer) shredField(parent *node, f formats.Field, outer []reflect.Type) (shredder, error) {
	v := f.Value
	if slices.Contains(outer, v.Type()) || 2*len(outer) > maxDepth {
		return nil, fmt.Errorf("the field %s nests without end, or more than %d deep", f.GoName, maxDepth/2)
	}
	outer = append(outer, v.Type())
	var load func() bool
	switch v.Kind() {
	case reflect.Pointer:
		field := formats.NewNullable(v)
		f.Value, load = field.Target, field.Load
	case reflect.Slice, reflect.Map:
		load = func() bool { return !v.IsNil() }
	default:
		return w.shredValue(w.addNode(parent, f.Name, format.Required), f, outer)
	}
	first := len(w.chunks)
	present, err := w.shredValue(w.addNode(parent, f.Name, format.Optional), f, outer)
	under := w.chunks[first:]
	return func(rep uint8) {
		if load() {
			present(rep)
		} else {
			addAbsent(under, rep, parent.def)
		}
	}, err
}

func addAbsent(chunks []*chunk, rep, def uint8) {
	for _, c := range chunks {
		c.addLevels(rep, def)
	}
}

func (w *writer) shredValue(n *node, f formats.Field, outer []reflect.Type) (shredder, error) {
	t := f.Value.Type()
	if add := w.encoder(n, f); add != nil {
		c := &chunk{node: n}
		w.chunks = append(w.chunks, c)
		return func(rep uint8) {
			c.addLevels(rep, n.def)
			c.plain = add(c.plain)
		}, nil
	}
	switch {
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return w.shredList(n, f, outer)
	case t.Kind() == reflect.Map && keyOrder(t.Key()) != nil:
		return w.shredMap(n, f, outer)
	case formats.IsGroup(t):
		fields, err := formats.Members(f.Value, tag)
		if err != nil {
			return nil, err
		}
		return w.shredGroup(n, fields, outer)
	}
	return nil, fmt.Errorf("the field %s cannot be a Parquet column: %s is not supported", f.GoName, t)
}

func (w *writer) shredPart(entries *node, name string, f formats.Field, t reflect.Type, outer []reflect.Type) (reflect.Value, shredder, error) {
	f = part(f, t)
	f.Name = name
	shred, err := w.shredField(entries, f, outer)
	return f.Value, shred, err
}

func (w *writer) shredList(n *node, f formats.Field, outer []reflect.Type) (shredder, error) {
	n.annotate(&format.ListType{}, deprecated.List)
	entries, first := w.addNode(n, "list", format.Repeated), len(w.chunks)
	item, shredItem, err := w.shredPart(entries, "element", f, f.Value.Type().Elem(), outer)
	under := w.chunks[first:]
	return func(rep uint8) {
		if f.Value.Len() == 0 {
			addAbsent(under, rep, n.def)
		}
		for i := range f.Value.Len() {
			item.Set(f.Value.Index(i))
			shredItem(rep)
			rep = entries.rep
		}
	}, err
}

func (w *writer) shredMap(n *node, f formats.Field, outer []reflect.Type) (shredder, error) {
	t := f.Value.Type()
	n.annotate(&format.MapType{}, deprecated.Map)
	entries, first := w.addNode(n, "key_value", format.Repeated), len(w.chunks)
	key, shredKey, err := w.shredPart(entries, "key", f, t.Key(), outer)
	if err != nil {
		return nil, err
	}
	value, shredValue, err := w.shredPart(entries, "value", f, t.Elem(), outer)
	under, order := w.chunks[first:], keyOrder(t.Key())
	return func(rep uint8) {
		keys := f.Value.MapKeys()
		if len(keys) == 0 {
			addAbsent(under, rep, n.def)
		}
		slices.SortFunc(keys, order) // so that every attempt writes the same bytes
		for _, k := range keys {
			key.Set(k)
			value.Set(f.Value.MapIndex(k))
			shredKey(rep)
			shredValue(rep)
			rep = entries.rep
		}
	}, err
}

// keyOrder is nil for keys other than strings and integers.
func keyOrder(t reflect.Type) func(a, b reflect.Value) int {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }
	case zero.CanInt():
		return func(a, b reflect.Value) int { return cmp.Compare(a.Int(), b.Int()) }
	case zero.CanUint():
		return func(a, b reflect.Value) int { return cmp.Compare(a.Uint(), b.Uint()) }
	}
	return nil
}

// encoder gives n the type that suits a scalar field, and compiles a function
// that appends the field's plain encoding. It is nil for any other field.
func (w *writer) encoder(n *node, f formats.Field) func([]byte) []byte {
	v, le := f.Value, binary.LittleEndian
	appendText := func(dst []byte, s string) []byte {
		if !utf8.ValidString(s) {
			w.reject(f, formats.NotUTF8(s))
		}
		return append(le.AppendUint32(dst, uint32(len(s))), s...)
	}
	if formats.IsTime(v.Type()) {
		return w.timeEncoder(n, f)
	}
	if m, ok := v.Addr().Interface().(encoding.TextMarshaler); ok {
		n.Type.Set(format.ByteArray)
		n.annotate(&format.StringType{}, deprecated.UTF8)
		return func(dst []byte) []byte {
			text, err := m.MarshalText()
			w.reject(f, err)
			return appendText(dst, string(text))
		}
	}
	if integer, ok := formats.NewInteger(v); ok {
		return integerEncoder(n, integer, v.Type().Bits())
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		n.Type.Set(format.ByteArray)
		n.annotate(&format.StringType{}, deprecated.UTF8)
		p := formats.Pointer[string](v)
		return func(dst []byte) []byte { return appendText(dst, *p) }
	case kind == reflect.Float64:
		n.Type.Set(format.Double)
		p := formats.Pointer[float64](v)
		return func(dst []byte) []byte { return le.AppendUint64(dst, math.Float64bits(*p)) }
	case kind == reflect.Float32:
		n.Type.Set(format.Float)
		p := formats.Pointer[float32](v)
		return func(dst []byte) []byte { return le.AppendUint32(dst, math.Float32bits(*p)) }
	case kind == reflect.Bool:
		n.Type.Set(format.Boolean)
		p := formats.Pointer[bool](v)
		return func(dst []byte) []byte {
			if *p {
				return append(dst, 1)
			}
			return append(dst, 0)
		}
	case kind == reflect.Slice && isBytes(v.Type()):
		n.Type.Set(format.ByteArray)
		return func(dst []byte) []byte { return append(le.AppendUint32(dst, uint32(v.Len())), v.Bytes()...) }
	case isBytes(v.Type()) && v.Len() > 0:
		n.Type.Set(format.FixedLenByteArray)
		n.TypeLength.Set(int32(v.Len()))
		array := v.Bytes()
		return func(dst []byte) []byte { return append(dst, array...) }
	}
	return nil
}

func integerEncoder(n *node, integer formats.Integer, size int) func([]byte) []byte {
	narrowest := deprecated.Int8
	if integer.Unsigned {
		narrowest = deprecated.Uint8
	}
	if integer.Unsigned || size < 32 {
		n.annotate(&format.IntType{BitWidth: int8(size), IsSigned: !integer.Unsigned},
			narrowest+deprecated.ConvertedType(bits.TrailingZeros(uint(size/8))))
	}
	if size == 64 {
		n.Type.Set(format.Int64)
		return func(dst []byte) []byte { return binary.LittleEndian.AppendUint64(dst, uint64(integer.Get())) }
	}
	n.Type.Set(format.Int32)
	return func(dst []byte) []byte { return binary.LittleEndian.AppendUint32(dst, uint32(integer.Get())) }
}

// timeEncoder writes microseconds unless the tag says otherwise: Spark refuses
// a file with a finer unit.
func (w *writer) timeEncoder(n *node, f formats.Field) func([]byte) []byte {
	p := formats.Pointer[time.Time](f.Value)
	checkRange := func(limit int64) {
		if s := p.Unix(); s <= -limit || s >= limit {
			w.reject(f, fmt.Errorf("%s is out of the range of %s", p, n.describe()))
		}
	}
	n.Type.Set(format.Int64)
	switch {
	case slices.Contains(f.Options, "date"):
		n.Type.Set(format.Int32)
		n.annotate(&format.DateType{}, deprecated.Date)
		return func(dst []byte) []byte {
			checkRange((math.MaxInt32 - 1) * secondsPerDay)
			year, month, day := p.Date()
			return binary.LittleEndian.AppendUint32(dst, uint32(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()/secondsPerDay))
		}
	case slices.Contains(f.Options, "timestamp(nanosecond)"):
		n.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.NanoSeconds{}}}
		return func(dst []byte) []byte {
			checkRange(math.MaxInt64 / int64(time.Second))
			return binary.LittleEndian.AppendUint64(dst, uint64(p.UnixNano()))
		}
	}
	n.annotate(&format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}, deprecated.TimestampMicros)
	return func(dst []byte) []byte {
		checkRange(math.MaxInt64 / int64(time.Second/time.Microsecond))
		return binary.LittleEndian.AppendUint64(dst, uint64(p.UnixMicro()))
	}
}
