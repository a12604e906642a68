package formats

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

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
