package csv

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mayfly/mayfly/pkg/formats"
)

const (
	tag = "csv"

	// The header lies within this many rows and bytes of the file's start.
	maxTitleRows = 100
	maxHead      = 1 << 20
)

// columnsOf lists the record's fields, with those of a nested struct as
// outer.inner.
func columnsOf(slot any, except []string) ([]formats.Field, error) {
	fields, err := formats.Fields(slot, tag, except)
	for i := 0; i < len(fields) && err == nil; {
		outer := fields[i]
		if !formats.IsGroup(outer.Value.Type()) {
			i++
			continue
		}
		var inner []formats.Field
		inner, err = formats.Members(outer.Value, tag)
		for j := range inner {
			inner[j].Name = outer.Name + "." + inner[j].Name
			inner[j].GoName = outer.GoName + "." + inner[j].GoName
			inner[j].Options = slices.Concat(inner[j].Options, outer.Options)
		}
		fields = slices.Replace(fields, i, i+1, inner...)
	}
	return fields, err
}

// table is what the head of a file settles. It depends on nothing else, so all
// of the file's pieces agree on it.
type table struct {
	syntax
	names []string // of the columns; nil if the file has no rows
	index []int    // each field's column, or -1
	first int      // where in the head the records start
	// A record has a cell for every named column, and may have unnamed ones up
	// to widest.
	narrowest, widest int
}

// candidate is a row that may be the header.
type candidate struct {
	table
	row, matches int
	complete     bool // every field that needs a column has one
}

func (c candidate) beats(other candidate) bool {
	switch {
	case other.names == nil || c.complete != other.complete:
		return other.names == nil || c.complete
	case c.complete && c.row != other.row:
		return c.row < other.row
	case c.matches != other.matches:
		return c.matches > other.matches
	}
	return c.row == other.row && len(c.names) > len(other.names)
}

// findTable looks in head for the first row that names the fields, under each
// delimiter that the file may have. final says that head is all of the file.
func (o *Options) findTable(head string, final bool, x syntax, fields []formats.Field) (table, error) {
	commas, start := ",;\t|", 0
	if line := strings.IndexAny(head, "\r\n"); line == len("sep=;") && strings.EqualFold(head[:4], "sep=") && head[4] != '"' {
		commas, start = head[4:5], line+1 // Excel's hint
		if strings.HasPrefix(head[line:], "\r\n") {
			start++
		}
	}
	if o.Delimiter != 0 {
		commas = string(o.Delimiter)
	}
	var best candidate
	for _, x.comma = range []byte(commas) {
		for at, row := start, 0; at < len(head) && row <= maxTitleRows && (!best.complete || row <= best.row); {
			cells, n, err := x.scan(nil, head[at:], final)
			if err != nil {
				break
			}
			record := head[at : at+n]
			if at += n; blank(record, cells) {
				continue
			}
			c := candidate{syntax: x, first: at, row: row}
			if o.NoHeader {
				c.first = start
				c.byPosition(len(cells), fields)
			} else {
				c.byName(record, cells, fields)
			}
			if c.beats(best) {
				best = c
			}
			if row++; o.NoHeader {
				break
			}
		}
	}
	err := best.bind(fields, o.NoHeader)
	switch {
	case best.names == nil && final && strings.Trim(head[start:], " \t\r\n"+commas) == "":
		return table{}, nil
	case err == nil:
		best.allowTrailingDelimiter(head[best.first:], final)
	case !utf8.ValidString(strings.Join(best.names, "")) || strings.Contains(head, "\x00"):
		err = fmt.Errorf("%w; the file is not UTF-8: if it is text, name its encoding with Encoding", err)
	case len(best.names) == 1 && len(fields) > 1:
		err = fmt.Errorf("%w; if the delimiter is none of %q, name it with Delimiter", err, commas)
	case best.matches == 0 && best.names != nil && !o.NoHeader:
		err = fmt.Errorf("%w; if the file has no header, use NoHeader", err)
	}
	return best.table, err
}

func (c *candidate) byName(record string, cells []cell, fields []formats.Field) {
	for i, cell := range cells {
		name := strings.TrimSpace(c.value(record, cell, false))
		if c.names = append(c.names, name); name != "" {
			c.narrowest = i + 1
		}
	}
	columns := formats.NewColumns(c.names)
	c.complete = true
	for _, f := range fields {
		if columns.Has(f) {
			c.matches++
		} else if !f.Optional() {
			c.complete = false
		}
	}
	c.complete = c.complete && (c.matches > 0 || len(fields) == 0)
}

func (c *candidate) byPosition(width int, fields []formats.Field) {
	for i := range width {
		c.names = append(c.names, fmt.Sprint(i+1))
	}
	if c.narrowest, c.complete = width, width >= len(fields); width == len(fields) {
		c.matches = width
	}
}

// bind gives each field its column.
func (c *candidate) bind(fields []formats.Field, byPosition bool) error {
	if c.names == nil {
		return fmt.Errorf("no whole row in the first %d bytes; a quote may not be closed", maxHead)
	}
	if byPosition && !c.complete {
		return fmt.Errorf("the first row has %d columns for %d fields", len(c.names), len(fields))
	}
	c.widest = len(c.names)
	columns := formats.NewColumns(c.names)
	for i, f := range fields {
		if !byPosition {
			var err error
			if i, err = columns.Find(f); err != nil {
				return err
			}
		}
		c.index = append(c.index, i)
	}
	if !c.complete {
		return errors.New("no field has a column among " + columns.String())
	}
	return nil
}

// allowTrailingDelimiter admits records that end in a delimiter which the header
// lacks, if the first one does. Otherwise an extra cell may mean shifted values.
func (t *table) allowTrailingDelimiter(rest string, final bool) {
	cells, _, err := t.scan(nil, rest, final)
	if err == nil && len(cells) == t.widest+1 && blank(rest, cells[t.widest:]) {
		t.widest++
	}
}

// allNullable reports whether a row without any value is a possible record.
func allNullable(fields []formats.Field) bool {
	return len(fields) > 0 && !slices.ContainsFunc(fields, func(f formats.Field) bool { return f.Value.Kind() != reflect.Pointer })
}
