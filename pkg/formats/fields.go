// Package formats holds what the readers and writers of CSV, JSON and Parquet
// share: which fields of a record are columns, and how values are spelled.
//
// A reader or writer is compiled against a slot, the one variable through which
// all of a task's records pass. It takes typed pointers to the slot's fields
// once, so no record pays for reflection.
package formats

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/mayfly/mayfly/pkg/wire"
)

// Field is a field of a record, and the column that it stands for.
type Field struct {
	Name    string        // of the column, and unique in its struct
	GoName  string        // of the field, for messages: embedded structs may repeat it
	Value   reflect.Value // addressable, inside the slot
	Options []string      // what follows the name in the tag
}

// Optional reports whether the field's tag lets a missing column, or a missing
// value, read as zero.
func (f Field) Optional() bool {
	return slices.ContainsFunc(f.Options, func(option string) bool {
		return option == "optional" || option == "omitempty" || option == "omitzero"
	})
}

// Fields lists the columns of the record in slot, but for those named in
// except. A record that is not a struct has one column, called value.
func Fields(slot any, tag string, except []string) ([]Field, error) {
	v := reflect.ValueOf(slot).Elem()
	if !IsGroup(v.Type()) {
		return []Field{{Name: "value", GoName: "value", Value: v}}, nil
	}
	fields, err := Members(v, tag)
	return slices.DeleteFunc(fields, func(f Field) bool { return slices.Contains(except, f.Name) }), err
}

// Members lists the exported fields of a struct, with those of embedded
// structs in place. The tag renames a field, or leaves it out with "-".
func Members(v reflect.Value, tag string) ([]Field, error) {
	var fields []Field
	for i := range v.NumField() {
		sf := v.Type().Field(i)
		parts := strings.Split(sf.Tag.Get(tag), ",")
		switch name := parts[0]; {
		case name == "-" && len(parts) == 1:
		case name == "" && sf.Anonymous && IsGroup(sf.Type):
			inner, err := Members(v.Field(i), tag)
			if err != nil {
				return nil, err
			}
			fields = append(fields, inner...)
		case sf.IsExported():
			if name == "" {
				name = sf.Name
			}
			fields = append(fields, Field{Name: name, GoName: sf.Name, Value: v.Field(i), Options: parts[1:]})
		}
	}
	if len(fields) == 0 && v.NumField() > 0 {
		return nil, fmt.Errorf("%s has no exported field to be a column", v.Type())
	}
	for i, f := range fields {
		if slices.ContainsFunc(fields[:i], func(g Field) bool { return g.Name == f.Name }) {
			return nil, fmt.Errorf("%s has two fields for the column %q", v.Type(), f.Name)
		}
	}
	return fields, nil
}

// IsGroup reports whether t is a struct of columns rather than one value.
func IsGroup(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !IsTime(t) && !MarshalsText(t) && !UnmarshalsText(t)
}

// MarshalsText reports whether t, not being a time, spells itself.
func MarshalsText(t reflect.Type) bool {
	return !IsTime(t) && reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// UnmarshalsText reports whether t, not being a time, parses itself.
func UnmarshalsText(t reflect.Type) bool {
	return !IsTime(t) && reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// IsTime reports whether t is time.Time, or is defined as it.
func IsTime(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]())
}

// Fold reduces a name to what counts in a match: not letter case, spaces or the
// marks that stand for spaces.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("_-.\ufeff", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}

// Columns finds fields among the columns of a file.
type Columns struct {
	names  []string
	folded map[string][]int
}

// NewColumns indexes the names of a file's columns.
func NewColumns(names []string) Columns {
	c := Columns{names, make(map[string][]int, len(names))}
	for i, name := range names {
		key := Fold(name)
		c.folded[key] = append(c.folded[key], i)
	}
	return c
}

// Has reports whether any column could be the field's.
func (c Columns) Has(f Field) bool { return c.folded[Fold(f.Name)] != nil }

// Find gives the position of the field's column, or -1 if an optional field has
// none. Of several columns that match, the one spelled like the field wins.
func (c Columns) Find(f Field) (int, error) {
	found := c.folded[Fold(f.Name)]
	if len(found) > 1 {
		found = slices.DeleteFunc(slices.Clone(found), func(i int) bool { return c.names[i] != f.Name })
		if len(found) != 1 {
			return 0, fmt.Errorf("more than one column matches the field %s, among %s", f.GoName, c)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case f.Optional():
		return -1, nil
	}
	return 0, fmt.Errorf(`the field %s has no column %q among %s; name its column in its tag, or tag it ",optional" or "-"`, f.GoName, f.Name, c)
}

func (c Columns) String() string {
	const shown = 40
	if len(c.names) > shown {
		return fmt.Sprintf("%.60q and %d more", c.names[:shown], len(c.names)-shown)
	}
	return fmt.Sprintf("%.60q", c.names)
}

// Fatalf makes an error that ends the job, since a retry would only repeat it.
func Fatalf(format string, args ...any) error {
	return &wire.Failure{Kind: wire.Fatal, Message: fmt.Sprintf(format, args...)}
}
