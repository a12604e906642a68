package json

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math/bits"
	"reflect"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/formats"
)

// quick decodes a usual record, in UTF-8, without copying its strings or going
// through it twice. Whenever it reports success, decode would have given the same
// record. It reports failure at the first doubt, and decode has the last word.
func (d *decoder) quick(s string) bool {
	i := skipSpace(s, 0)
	if !d.isQuick || at(s, i) != '{' {
		return false
	}
	d.count++
	set := 0
	for more := true; more; more = at(s, i) == ',' {
		// Members mostly come in the order of the fields.
		var f *field
		if i = skipSpace(s, i+1); set < len(d.fields) && isName(s, i, d.fields[set].Name) {
			f = d.fields[set]
			i += len(f.Name) + 2
		} else {
			var name string
			if name, i = scanString(s, i); i < 0 {
				return false
			}
			f = d.lookUp(name)
		}
		if i = skipSpace(s, i); at(s, i) != ':' {
			return false
		}
		switch i = skipSpace(s, i+1); {
		case f == nil:
			i = skipValue(s, i)
		case f.setIn == d.count, f.notNull && at(s, i) == 'n':
			return false
		default:
			f.setIn = d.count
			set++
			i = f.scan(s, i)
		}
		if i < 0 {
			return false
		}
		i = skipSpace(s, i)
	}
	if at(s, i) != '}' || skipSpace(s, i+1) != len(s) {
		return false
	}
	return set == len(d.fields) || d.zeroUnset()
}

func (d *decoder) zeroUnset() bool {
	for _, f := range d.fields {
		if f.setIn != d.count {
			if f.needed {
				return false
			}
			f.Value.SetZero()
		}
	}
	return true
}

// scanner compiles a function that sets v from the value at i.
func (d *decoder) scanner(v reflect.Value) func(s string, i int) int {
	scan := d.scalarScanner(v)
	if scan == nil {
		p := v.Addr().Interface()
		return func(s string, i int) int {
			v.SetZero()
			end := valueEnd(s, i)
			if end < 0 || json.Unmarshal(codec.Bytes(s[i:end]), p, d.options) != nil {
				return -1
			}
			return end
		}
	}
	return func(s string, i int) int {
		if strings.HasPrefix(s[i:], "null") {
			v.SetZero()
			return i + len("null")
		}
		return scan(s, i)
	}
}

// scalarScanner is nil for the types that are left to package json.
func (d *decoder) scalarScanner(v reflect.Value) func(s string, i int) int {
	if p, ok := v.Addr().Interface().(*time.Time); ok {
		return func(s string, i int) int {
			text, end := scanString(s, i)
			var err error
			if *p, err = d.notation.ParseTime(text); err != nil {
				return -1
			}
			return end
		}
	}
	if decodesItself(v.Type()) {
		return nil
	}
	if isNumber(v) {
		return d.numberScanner(v)
	}
	switch v.Kind() {
	case reflect.String:
		p := formats.Pointer[string](v)
		return func(s string, i int) (end int) {
			*p, end = scanString(s, i)
			return end
		}
	case reflect.Bool:
		p := formats.Pointer[bool](v)
		return func(s string, i int) int {
			if *p = at(s, i) == 't'; *p {
				return wordEnd(s, i, "true")
			}
			return wordEnd(s, i, "false")
		}
	case reflect.Pointer:
		field := formats.NewNullable(v)
		if scan := d.scalarScanner(field.Target); scan != nil {
			return func(s string, i int) int {
				end := scan(s, i)
				field.Store()
				return end
			}
		}
	}
	return nil
}

func (d *decoder) numberScanner(v reflect.Value) func(s string, i int) int {
	parseBare, parseQuoted := d.numberParsers(v)
	return func(s string, i int) int {
		if end := numberEnd(s, i); end >= 0 && parseBare(s[i:end]) == nil {
			return end
		}
		if text, end := scanString(s, i); end >= 0 && parseQuoted(text) == nil {
			return end
		}
		return -1
	}
}

// at is zero past the end, which no rule of the grammar accepts.
func at(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

func skipSpace(s string, i int) int {
	for i < len(s) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\n' || s[i] == '\r' || s[i] == '\t') {
		i++
	}
	return i
}

func isName(s string, i int, name string) bool {
	end := i + 1 + len(name)
	return end < len(s) && s[i] == '"' && s[end] == '"' && s[i+1:end] == name
}

func wordEnd(s string, i int, word string) int {
	if strings.HasPrefix(s[i:], word) {
		return i + len(word)
	}
	return -1
}

// stringEnd finds the end of the string at i, without checking its escapes.
func stringEnd(s string, i int) (end int, escaped bool) {
	if at(s, i) != '"' {
		return -1, false
	}
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i++; i < len(s); i++ {
		// Eight bytes at a time, to a quote, a backslash or a control character.
		for ; i+8 < len(s); i += 8 {
			word := binary.LittleEndian.Uint64(codec.Bytes(s[i : i+8]))
			quotes, slashes := word^'"'*ones, word^'\\'*ones
			if hits := ((quotes-ones)&^quotes | (slashes-ones)&^slashes | (word-' '*ones)&^word) & highs; hits != 0 {
				i += bits.TrailingZeros64(hits) / 8
				break
			}
		}
		switch c := s[i]; {
		case c == '"':
			return i + 1, escaped
		case c == '\\':
			i, escaped = i+1, true
		case c < ' ':
			return -1, false
		}
	}
	return -1, false
}

func scanString(s string, i int) (value string, end int) {
	end, escaped := stringEnd(s, i)
	if end < 0 {
		return "", -1
	}
	if !escaped {
		return s[i+1 : end-1], end
	}
	text, err := jsontext.AppendUnquote(make([]byte, 0, end-i), s[i:end])
	if err != nil {
		return "", -1
	}
	return codec.String(text), end
}

// numberEnd follows the grammar of a JSON number.
func numberEnd(s string, i int) int {
	if at(s, i) == '-' {
		i++
	}
	if at(s, i) == '0' {
		i++
	} else {
		i = digitsEnd(s, i)
	}
	if at(s, i) == '.' {
		i = digitsEnd(s, i+1)
	}
	if at(s, i)|0x20 == 'e' {
		if c := at(s, i+1); c == '+' || c == '-' {
			i++
		}
		i = digitsEnd(s, i+1)
	}
	return i
}

func digitsEnd(s string, i int) int {
	start := i
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return -1
	}
	return i
}

// valueEnd finds where the value at i ends, if it is valid.
func valueEnd(s string, i int) int {
	switch at(s, i) {
	case '"':
		end, _ := stringEnd(s, i)
		return end
	case 't':
		return wordEnd(s, i, "true")
	case 'f':
		return wordEnd(s, i, "false")
	case 'n':
		return wordEnd(s, i, "null")
	case '{', '[':
	default:
		return numberEnd(s, i)
	}
	for depth := 0; i >= 0 && i < len(s); {
		switch s[i] {
		case '"':
			i, _ = stringEnd(s, i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
		i++
	}
	return -1
}

// skipValue passes over a value that no field wants, which must still be JSON.
func skipValue(s string, i int) int {
	c := at(s, i)
	if c == '"' {
		_, end := scanString(s, i)
		return end
	}
	end := valueEnd(s, i)
	if end >= 0 && (c == '{' || c == '[') && !jsontext.Value(codec.Bytes(s[i:end])).IsValid() {
		return -1
	}
	return end
}
