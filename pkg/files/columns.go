package files

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/wire"
)

// maxFolderName is the limit of common file systems, in bytes.
const maxFolderName = 255

// Column is one level of key=value folders in an output.
type Column struct {
	Key string
	// Value computes the value for the record in the slot. If it is nil, the
	// value is the field that Key names, which the files then leave out.
	Value func(slot any) string
}

// folderNamer gives the folder of the record in a slot.
type folderNamer struct {
	levels []folderLevel
	omit   []string
	text   []byte
}

type folderLevel struct {
	prefix []byte // "key=", escaped
	value  func(dst []byte) ([]byte, error)
}

func (s Sink) folders() (*folderNamer, error) {
	n := &folderNamer{}
	for i, c := range s.Columns {
		switch {
		case c.Key == "" || strings.ContainsAny(c.Key[:1], "._"):
			return nil, fmt.Errorf("cannot partition by %q: readers skip folders whose names start with . or _", c.Key)
		case slices.ContainsFunc(s.Columns[:i], func(d Column) bool { return formats.Fold(d.Key) == formats.Fold(c.Key) }):
			return nil, fmt.Errorf("cannot partition by %q twice", c.Key)
		}
		field, found, err := findField(s.Slot, s.Format.Tag, c.Key)
		if err != nil {
			return nil, err
		}
		level := folderLevel{prefix: append(appendEscaped(nil, []byte(c.Key), unsafeInFolders), '=')}
		switch {
		case c.Value != nil && found:
			return nil, fmt.Errorf("the folders %s= would hide the field %s: choose another key, or use PartitionBy", c.Key, field.GoName)
		case c.Value != nil:
			level.value = func(dst []byte) ([]byte, error) { return append(dst, c.Value(s.Slot)...), nil }
		case !found:
			return nil, fmt.Errorf("cannot partition by %q: a %s has no such column in this format; PartitionByFunc computes a value", c.Key, reflect.TypeOf(s.Slot).Elem())
		default:
			text := folderValue(field.Value.Type())
			if text == nil {
				return nil, fmt.Errorf("cannot partition by %q: a folder's name cannot hold a %s", c.Key, field.Value.Type())
			}
			level.value = func(dst []byte) ([]byte, error) { return text(dst, field.Value) }
			n.omit = append(n.omit, field.Name)
		}
		n.levels = append(n.levels, level)
	}
	return n, nil
}

// append adds the folder, with a final slash.
func (n *folderNamer) append(dst []byte) (_ []byte, err error) {
	for _, l := range n.levels {
		if n.text, err = l.value(n.text[:0]); err != nil {
			return nil, err
		}
		start := len(dst)
		dst = appendFolderValue(append(dst, l.prefix...), n.text)
		if len(dst)-start > maxFolderName {
			return nil, wire.Fatalf("the partition folder %.60q... is longer than the limit of %d bytes", dst[start:], maxFolderName)
		}
		dst = append(dst, '/')
	}
	return dst, nil
}
