package json

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
)

// maxNames bounds the names whose field a decoder remembers.
const maxNames = 4096

// decoder fills a slot from one JSON value at a time.
type decoder struct {
	record   reflect.Value
	notation formats.Notation
	// lenient is options, and also takes 12.0 or "12" for 12. It is slower.
	options, lenient json.Options
	// fields are those of a struct whose members are plainly its fields. Other
	// records are left to package json alone.
	fields  []*field
	byName  map[string]*field // holds nil for a name that matches no field
	isQuick bool
	count   uint64 // of attempts at a record, to tell which fields one has set
	members jsontext.Decoder
}

type field struct {
	formats.Field
	needed  bool // its member must be there
	notNull bool
	setIn   uint64 // the decoder's count when it was last set
	// scan reads a value at i, and gives its end, or -1 to leave the record to decode.
	scan func(s string, i int) int
}

// checkType finds the faults of a type that would spoil every record.
func checkType(t reflect.Type) error {
	if t.Kind() != reflect.Struct || decodesItself(t) {
		return nil
	}
	return json.Unmarshal([]byte("{}"), reflect.New(t).Interface())
}

func decodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return formats.UnmarshalsText(t) || p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[json.UnmarshalerFrom]())
}

func newDecoder(slot any, n formats.Notation, filled []string) *decoder {
	d := &decoder{record: reflect.ValueOf(slot).Elem(), notation: n, byName: map[string]*field{}}
	times := json.UnmarshalFunc(d.unmarshalTime)
	d.options = json.JoinOptions(
		json.MatchCaseInsensitiveNames(true),
		jsontext.AllowDuplicateNames(true), // checkMembers refuses those that would lose a value
		jsonv1.FormatDurationAsNano(true),
		json.WithUnmarshalers(times),
	)
	d.lenient = json.JoinOptions(d.options, json.WithUnmarshalers(json.JoinUnmarshalers(times, json.UnmarshalFromFunc(d.unmarshalNumber))))
	if t := d.record.Type(); !formats.IsGroup(t) || decodesItself(t) || !plainFields(t) {
		return d
	}
	members, err := formats.Members(d.record, tag)
	d.isQuick = err == nil // package json has rules for fields that share a name
	for _, m := range members {
		f := &field{Field: m}
		switch m.Value.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		default:
			f.needed = !m.Optional() && !slices.Contains(filled, m.Name)
			f.notNull = f.needed && m.Value.Kind() != reflect.String && (!decodesItself(m.Value.Type()) || formats.IsTime(m.Value.Type()))
		}
		f.scan = d.scanner(m.Value)
		changesMeaning := func(option string) bool { return option == "string" || strings.Contains(option, ":") }
		if slices.ContainsFunc(m.Options, changesMeaning) || d.match(m.Name) != nil {
			d.isQuick = false
		}
		d.fields = append(d.fields, f)
		d.byName[m.Name] = f
	}
	return d
}

// plainFields reports whether formats.Members finds the members that package json does.
func plainFields(t reflect.Type) bool {
	for f := range t.Fields() {
		options := strings.Split(f.Tag.Get(tag), ",")
		if strings.ContainsAny(f.Tag.Get(tag), `'"\`) || slices.Contains(options[1:], "embed") {
			return false
		}
		if f.Anonymous && (options[0] != "" || !formats.IsGroup(f.Type) || !plainFields(f.Type)) {
			return false
		}
	}
	return true
}

var dropSeparators = strings.NewReplacer("_", "", "-", "")

// match finds a field as json.MatchCaseInsensitiveNames does.
func (d *decoder) match(name string) *field {
	name = dropSeparators.Replace(name)
	for _, f := range d.fields {
		if strings.EqualFold(name, dropSeparators.Replace(f.Name)) {
			return f
		}
	}
	return nil
}

func (d *decoder) lookUp(name string) *field {
	f, known := d.byName[name]
	if !known {
		if f = d.match(name); len(d.byName) < maxNames && len(name) < 256 {
			d.byName[strings.Clone(name)] = f
		}
	}
	return f
}

func (d *decoder) unmarshalTime(value []byte, t *time.Time) error {
	if string(value) == "null" {
		return nil
	}
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return errors.New("a time must be a string")
	}
	*t, err = d.notation.ParseTime(string(text))
	return err
}

func isNumber(v reflect.Value) bool {
	return (v.CanInt() || v.CanUint() || v.CanFloat()) && v.Kind() != reflect.Uintptr && !decodesItself(v.Type())
}

// numberParsers set v from a JSON number, and from the text of a JSON string.
func (d *decoder) numberParsers(v reflect.Value) (bare, quoted func(string) error) {
	bare, _ = formats.Notation{Decimal: '.'}.Parser(v) // every number has a parser
	quoted, _ = d.notation.Parser(v)
	return bare, quoted
}

// unmarshalNumber reads integers as pandas and BigQuery export them.
func (d *decoder) unmarshalNumber(in *jsontext.Decoder, p any) error {
	v, kind := reflect.ValueOf(p).Elem(), in.PeekKind()
	if !isNumber(v) || kind != '0' && kind != '"' {
		return errors.ErrUnsupported
	}
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	bare, quoted := d.numberParsers(v)
	if kind == '0' {
		return bare(token.String())
	}
	return quoted(token.String())
}

// decode defines what a record means, and what is wrong with a bad one.
func (d *decoder) decode(record string) *files.BadRecord {
	unmarshal := func(options json.Options) error {
		d.record.SetZero()
		return json.Unmarshal(codec.Bytes(record), d.record.Addr().Interface(), options)
	}
	err := unmarshal(d.options)
	if err != nil {
		err = unmarshal(d.lenient)
	}
	if err != nil {
		return d.explain(record, err)
	}
	if d.fields == nil {
		return nil
	}
	return d.checkMembers(record)
}

// checkMembers refuses a record that would leave a zero in the place of a value.
func (d *decoder) checkMembers(record string) *files.BadRecord {
	d.count++
	for name, value := range d.membersOf(record) {
		switch f := d.lookUp(name); {
		case f == nil:
		case f.setIn == d.count:
			return &files.BadRecord{Column: name, Value: string(value), Err: fmt.Errorf("a second value for the field %s", f.GoName)}
		case f.notNull && value.Kind() == 'n':
			return &files.BadRecord{Column: name, Value: "null", Err: formats.ErrMissing}
		default:
			f.setIn = d.count
		}
	}
	for _, f := range d.fields {
		if f.needed && f.setIn != d.count {
			return &files.BadRecord{Column: f.Name, Value: record, Err: formats.ErrMissing}
		}
	}
	return nil
}

// membersOf gives the members of an object, up to any error.
func (d *decoder) membersOf(record string) func(yield func(string, jsontext.Value) bool) {
	return func(yield func(string, jsontext.Value) bool) {
		d.members.Reset(bytes.NewBuffer(codec.Bytes(record)), jsontext.AllowDuplicateNames(true))
		if open, err := d.members.ReadToken(); err != nil || open.Kind() != '{' {
			return
		}
		for {
			token, err := d.members.ReadToken()
			if err != nil || token.Kind() != '"' {
				return
			}
			name := token.String()
			if value, err := d.members.ReadValue(); err != nil || !yield(name, value) {
				return
			}
		}
	}
}

func (d *decoder) explain(record string, err error) *files.BadRecord {
	bad := &files.BadRecord{Value: strings.Trim(record, space), Err: err}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if bad.Err = fmt.Errorf("not JSON: %w", syntax.Err); !utf8.ValidString(record) {
			bad.Err = formats.ErrEncoding
		}
	} else if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		if bad.Err = fmt.Errorf("does not fit %s", meaning.GoType); meaning.Err != nil {
			bad.Err = fmt.Errorf("%w: %w", bad.Err, meaning.Err)
		}
		bad.Column = strings.Join(slices.Collect(meaning.JSONPointer.Tokens()), ".")
		for name, value := range d.membersOf(record) {
			if name == bad.Column || strings.HasPrefix(bad.Column, name+".") {
				bad.Value = string(value)
			}
		}
	}
	return bad
}
