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
