package csv

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// maxChunk keeps a chunk in the L2 cache from its read to its last record.
	maxChunk = 128 << 10
	// quotedLimit is the longest quoted value, unless MaxRecordSize is raised to
	// more than eight times that. A piece of a file with no quotes reads this
	// much before its start, so it is kept small.
	quotedLimit = 4 << 20
)

// Options are what a user may say about a file. The zero Options reads usual
// files, and writes RFC 4180 with \n for line breaks.
type Options struct {
	Delimiter   rune // zero takes it from the header, and writes commas
	NoHeader    bool
	KeepSpaces  bool     // around a value that is not quoted
	Backslash   bool     // \" and \\ are escapes inside quotes
	Nulls       []string // unquoted spellings of no value, besides the empty one
	Spreadsheet bool     // write for people, not for programs
}

func (o *Options) check() error {
	if d := o.Delimiter; d < 0 || d >= utf8.RuneSelf || strings.ContainsRune("\"\r\n", d) {
		return fmt.Errorf("the delimiter %q is not an ASCII character other than a quote or a line break", d)
	}
	return nil
}

// Reader returns the format that reads CSV into slots of slot's type.
func Reader(slot any, o Options, n formats.Notation) (files.ReadFormat, error) {
	fields, err := columnsOf(slot, nil)
	for i := 0; i < len(fields) && err == nil; i++ {
		_, err = newColumn(fields[i], n)
	}
	read := func(in *files.Input, slot any, next func()) error {
		r := &reader{Options: o, notation: n, in: in, next: next}
		return r.read(slot)
	}
	return files.ReadFormat{Tag: tag, Splittable: true, Sampleable: true, Read: read}, errors.Join(err, o.check())
}

// column sets one field from one cell of each record.
type column struct {
	index int
	text  *string // the field, if it takes the text as it is
	parse func(string) error
	null  func() // nil if the field needs a value
	// keepsEmpty says that "" is a value, which only quotes can spell.
	keepsEmpty bool
}

func newColumn(f formats.Field, n formats.Notation) (c column, err error) {
	if c.parse, err = n.Parser(f.Value); err != nil {
		return c, fmt.Errorf("the field %s cannot be a CSV column: %w", f.GoName, err)
	}
	t := f.Value.Type()
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.String || f.Optional() {
		c.null = f.Value.SetZero
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	c.keepsEmpty = t.Kind() == reflect.String || formats.UnmarshalsText(t)
	c.text, _ = f.Value.Addr().Interface().(*string)
	return c, nil
}

// reader reads one piece.
type reader struct {
	Options
	table
	notation formats.Notation
	in       *files.Input
	next     func()
	columns  []column
	nullable bool // a row without values is a record

	source io.Reader
	eof    bool
	// chunk is text that has been read, of which rest is yet to be scanned. Its
	// memory is never written again, so records may keep parts of it.
	chunk, rest string
	offset      int64 // of rest
	line        int64 // on which chunk starts; zero if the piece cannot know
	valid       bool  // the chunk's whole lines are known to be UTF-8
}

func (r *reader) read(slot any) error {
	fields, err := columnsOf(slot, r.in.Filled)
	if err != nil {
		return err
	}
	head := *r.in
	if head.Start > 0 {
		head.Start, head.End = 0, 1
	}
	text, err := head.Text(0)
	if err != nil {
		return err
	}
	defer text.Close()
	end := r.in.End
	if text.End == math.MaxInt64 { // the file all belongs to its first piece
		if end = text.End; r.in.Start > 0 {
			return nil
		}
	}
	r.source, r.offset, r.line = text, text.Offset, 1
	if err := r.readHeader(fields); err != nil || r.names == nil {
		return err
	}
	if r.in.Start > r.offset {
		from, err := r.recordBefore(r.in, r.offset)
		if err != nil {
			return err
		}
		body, err := r.in.Stream(from)
		if err != nil {
			return err
		}
		defer body.Close()
		r.source, r.eof, r.chunk, r.rest, r.offset, r.line = body, false, "", "", from, 0
	}
	return r.readRecords(end)
}

func (r *reader) readHeader(fields []formats.Field) (err error) {
	limit := r.in.MaxRecord()
	x := syntax{backslash: r.Backslash, maxQuoted: max(min(limit, quotedLimit), limit/8)}
	for _, size := range []int{r.chunkSize(), maxHead} {
		if err := r.fill(size); err != nil {
			return err
		}
		if r.table, err = r.findTable(r.rest, r.eof, x, fields); err == nil || r.eof {
			break
		}
	}
	if err != nil {
		return wire.Fatalf("%s: %v", r.in.Path, err)
	}
	r.rest, r.offset = r.rest[r.first:], r.offset+int64(r.first)
	// Where semicolons delimit, points usually group thousands.
	r.notation.DoubtPoint = r.comma == ';'
	r.nullable = allNullable(fields)
	for i, index := range r.index {
		if index < 0 {
			fields[i].Value.SetZero()
			continue
		}
		c, err := newColumn(fields[i], r.notation)
		if err != nil {
			return err
		}
		c.index = index
		r.columns = append(r.columns, c)
	}
	return nil
}

// chunkSize is less for a small file, whose text decoding may triple.
func (r *reader) chunkSize() int {
	if r.in.Compression() != files.Uncompressed {
		return maxChunk
	}
	return int(min(3*r.in.Size+1, maxChunk))
}

// fill starts a new chunk of the given size with what is left of the last.
func (r *reader) fill(size int) error {
	r.line = r.currentLine()
	buf := make([]byte, size)
	n, err := copy(buf, r.rest), r.in.Context().Err()
	for n < len(buf) && err == nil {
		var m int
		m, err = r.source.Read(buf[n:])
		n += m
	}
	if r.eof = errors.Is(err, io.EOF); err != nil && !r.eof {
		return err
	}
	r.chunk = codec.String(buf[:n])
	r.rest = r.chunk
	if !r.eof {
		n = strings.LastIndexAny(r.chunk, "\r\n") + 1
	}
	r.valid = utf8.Valid(buf[:n])
	return nil
}

func (r *reader) currentLine() int64 {
	if r.line == 0 {
		return 0
	}
	return r.line + formats.Lines(r.chunk[:len(r.chunk)-len(r.rest)])
}

func (r *reader) readRecords(end int64) error {
	limit := r.in.MaxRecord()
	var cells []cell
	for r.offset < end && (r.rest != "" || !r.eof) {
		var n int
		var err error
		switch cells, n, err = r.scan(cells[:0], r.rest, r.eof); {
		case err == nil && (n <= limit || len(strings.TrimRight(r.rest[:n], "\r\n")) <= limit):
			if r.offset >= r.in.Start {
				err = r.decode(r.rest[:n], cells)
			}
			r.rest, r.offset = r.rest[n:], r.offset+int64(n)
		case errors.Is(err, errUnclosed):
			err = fmt.Errorf("%w by the end of the file or within %d bytes; if the value is that long, raise MaxRecordSize to eight times its size", err, r.maxQuoted)
			err = r.in.Refuse(r.bad("", r.rest, err))
		case errors.Is(err, errTooWide):
			err = r.in.Refuse(r.bad("", r.rest, err))
		case err == nil || len(r.rest) > limit+1:
			err = r.in.TooLong(r.offset)
		default:
			err = r.fill(max(r.chunkSize(), min(2*len(r.rest), limit+2)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errStray = errors.New(`text follows the closing quote; if the file writes a quote inside quotes as \", use BackslashEscapes`)

// decode passes on one record, or reports it.
func (r *reader) decode(record string, cells []cell) error {
	fits := len(cells) >= r.narrowest && len(cells) <= r.widest
	if blank(record, cells) && (!r.nullable || !fits) {
		return nil
	}
	for i := range cells {
		if c := &cells[i]; c.stray {
			return r.in.Bad(r.bad(r.names[min(i, len(r.names)-1)], record[c.start:c.end], errStray))
		}
	}
	if !fits || len(cells) > len(r.names) && !blank(record, cells[len(r.names):]) {
		err := fmt.Errorf("%d values in a table of %d columns", len(cells), len(r.names))
		return r.in.Bad(r.bad("", strings.TrimRight(record, "\r\n"), err))
	}
	for i := range r.columns {
		c := &r.columns[i]
		cell := cells[c.index]
		value := r.value(record, cell, !r.KeepSpaces)
		var err error
		switch {
		case !r.valid && !utf8.ValidString(value):
			err = formats.ErrEncoding
		case c.text != nil && r.Nulls == nil:
			*c.text = value
		case value != "" && (cell.quoted || !slices.Contains(r.Nulls, value)), cell.quoted && c.keepsEmpty:
			err = c.parse(value)
		case c.null != nil:
			c.null()
		default:
			err = formats.ErrMissing
		}
		if err != nil {
			return r.in.Bad(r.bad(r.names[c.index], value, err))
		}
	}
	r.next()
	return nil
}

func (r *reader) bad(column, value string, err error) files.BadRecord {
	return files.BadRecord{Offset: r.offset, Line: r.currentLine(), Column: column, Value: value, Err: err}
}
