package files

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// nullFolder is Hive's name for a missing value.
	nullFolder = "__HIVE_DEFAULT_PARTITION__"
	// unsafeInFolders is what Hive escapes, and what Windows forbids.
	unsafeInFolders = "\"#%'*/:=?\\{[]^<>|"

	folderTime = "2006-01-02 15:04:05.999999999"
)

// folders gives the key=value folders above the file, unescaped, from the
// innermost outwards: of two with one key, the inner one counts. A null is empty.
func (f File) folders(yield func(key, value string) bool) {
	for _, part := range slices.Backward(strings.Split(parent(f.Path), "/")) {
		key, value, found := strings.Cut(part, "=")
		if value == nullFolder {
			value = ""
		}
		if found && key != "" && !yield(unescape(key), unescape(value)) {
			return
		}
	}
}

func (f File) folder(key string) (value string, found bool) {
	for k, value := range f.folders {
		if k == key {
			return value, true
		}
	}
	return "", false
}

// FolderFilter prunes files by one of their key=value folders.
type FolderFilter struct {
	Key  string
	Keep func(value string) bool
}

func (filter FolderFilter) apply(files []File) (kept []File, err error) {
	for _, f := range files {
		value, found := f.folder(filter.Key)
		if !found {
			return nil, fmt.Errorf("cannot select by the folder %s=: %s is under none", filter.Key, f.Path)
		}
		if filter.Keep(value) {
			kept = append(kept, f)
		}
	}
	return kept, nil
}

// appendEscaped writes as %XX the bytes in unsafe, control characters, and
// bytes that are not UTF-8.
func appendEscaped(dst, s []byte, unsafe string) []byte {
	for len(s) > 0 {
		r, n := utf8.DecodeRune(s)
		if n == 1 && (r < ' ' || r > '~' || strings.IndexByte(unsafe, s[0]) >= 0) {
			const hex = "0123456789ABCDEF"
			dst = append(dst, '%', hex[s[0]>>4], hex[s[0]&15])
		} else {
			dst = append(dst, s[:n]...)
		}
		s = s[n:]
	}
	return dst
}

// appendFolderValue escapes a value so that it stays one folder's name, and is
// not taken for a null by Hive, Spark or DuckDB unless it is empty.
func appendFolderValue(dst, value []byte) []byte {
	switch {
	case len(value) == 0:
		return append(dst, nullFolder...)
	case string(value) == nullFolder || len(value) == len("null") && strings.EqualFold(string(value), "null"):
		return append(fmt.Appendf(dst, "%%%02X", value[0]), value[1:]...)
	}
	return appendEscaped(dst, value, unsafeInFolders)
}

// unescape leaves a % alone unless two hexadecimal digits follow, as Hive does.
func unescape(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	plain := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '%' && i+2 < len(s) {
			if code, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}

// findField finds the field of the record in slot that a folder's key names,
// as a file's header would. Only a struct has such fields.
func findField(slot any, tag, key string) (field formats.Field, found bool, err error) {
	record := reflect.ValueOf(slot).Elem()
	if tag == "" || !formats.IsGroup(record.Type()) {
		return field, false, nil
	}
	fields, err := formats.Members(record, tag)
	for _, f := range fields {
		if f.Name == key || !found && formats.Fold(f.Name) == formats.Fold(key) {
			field, found = f, true
		}
	}
	return field, found, err
}

// fillFromFolders returns a next that first sets the fields which the file's
// folders name.
func (in *Input) fillFromFolders(slot any, tag string, next func()) (func(), error) {
	for key, text := range in.folders {
		column, found, err := findField(slot, tag, key)
		if err != nil {
			return nil, wire.Fatalf("%v", err)
		} else if !found || slices.Contains(in.Filled, column.Name) {
			continue
		}
		field, value := column.Value, reflect.New(column.Value.Type()).Elem()
		if text != "" || !column.Optional() {
			if err := parseValue(text, value); err != nil {
				return nil, wire.Fatalf("%s: the folder %s=%s does not fit the field %s: %v", in.Path, key, text, column.GoName, err)
			}
		}
		in.Filled = append(in.Filled, column.Name)
		rest := next
		next = func() {
			field.Set(value)
			if value.Kind() == reflect.Pointer && !value.IsNil() { // records must not share it
				field.Set(reflect.New(value.Type().Elem()))
				field.Elem().Set(value.Elem())
			}
			rest()
		}
	}
	return next, nil
}

func parseValue(text string, v reflect.Value) (err error) {
	switch {
	case text == "" && (v.Kind() == reflect.Pointer || v.Kind() == reflect.String):
		return nil
	case text == "":
		return errors.New("it is null; make the field a pointer")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return parseValue(text, v.Elem())
	}
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		for _, layout := range []string{time.DateOnly, folderTime, time.RFC3339} {
			if *p, err = time.Parse(layout, text); err == nil {
				break
			}
		}
		return err
	case encoding.TextUnmarshaler:
		return p.UnmarshalText([]byte(text))
	}
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		var b bool
		b, err = strconv.ParseBool(text)
		v.SetBool(b)
	case v.CanInt():
		var n int64
		n, err = strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
	case v.CanUint():
		var n uint64
		n, err = strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
	case v.CanFloat():
		var x float64
		x, err = strconv.ParseFloat(text, v.Type().Bits())
		v.SetFloat(x)
	default:
		err = fmt.Errorf("a folder cannot hold a %s", v.Type())
	}
	return err
}

// folderValue returns a function that appends the text that parseValue reads
// back, given a value of type t. It is nil if there is none.
func folderValue(t reflect.Type) appendValue {
	switch {
	case t.Kind() == reflect.Pointer:
		return throughPointer(folderValue(t.Elem()))
	case t == reflect.TypeFor[time.Time]():
		return func(dst []byte, v reflect.Value) ([]byte, error) {
			at := v.Addr().Interface().(*time.Time).UTC()
			if at.Truncate(24 * time.Hour).Equal(at) {
				return at.AppendFormat(dst, time.DateOnly), nil
			}
			return at.AppendFormat(dst, folderTime), nil
		}
	}
	return scalarText(t)
}
