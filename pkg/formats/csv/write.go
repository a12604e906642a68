package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Writer returns the format that writes CSV.
func Writer(o Options) (files.WriteFormat, error) {
	return files.WriteFormat{Tag: tag, Extension: ".csv", NewWriter: o.newWriter}, o.check()
}

type writer struct {
	out         io.Writer
	comma       byte
	spreadsheet bool
	lineEnd     string
	columns     []printer
	needsQuotes [256]bool
	buf, value  []byte
}

type printer struct {
	name   string
	print  func([]byte) ([]byte, bool, error)
	isText bool // as opposed to a number, which a spreadsheet should take as one
}

func (o Options) newWriter(out files.Output, slot any) (files.RecordWriter, error) {
	fields, err := columnsOf(slot, out.Omit)
	if err != nil {
		return nil, err
	}
	if len(fields) == 0 {
		return nil, wire.Fatalf("a CSV file needs a column, and %s leaves none", reflect.TypeOf(slot).Elem())
	}
	w := &writer{out: out, comma: byte(cmp.Or(o.Delimiter, ',')), spreadsheet: o.Spreadsheet, lineEnd: "\n"}
	for _, c := range []byte{w.comma, '"', '\r', '\n'} {
		w.needsQuotes[c] = true
	}
	if o.Spreadsheet {
		w.buf, w.lineEnd = []byte("\ufeff"), "\r\n" // without the mark, Excel assumes a legacy encoding
	}
	for _, f := range fields {
		p := printer{name: f.GoName, isText: !isNumber(f.Value.Type())}
		if p.print, err = formats.Printer(f.Value); err != nil {
			return nil, fmt.Errorf("the field %s cannot be a CSV column: %w", f.GoName, err)
		}
		w.columns = append(w.columns, p)
	}
	if !o.NoHeader {
		for _, f := range fields {
			w.appendValue([]byte(f.Name), true)
			w.buf = append(w.buf, w.comma)
		}
		w.endRecord()
	}
	return w, nil
}

func isNumber(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Float64 && !formats.MarshalsText(t)
}

func (w *writer) Write() error {
	for i := range w.columns {
		c := &w.columns[i]
		value, null, err := c.print(w.value[:0])
		if w.value = value; err == nil && c.isText && !utf8.Valid(value) {
			err = formats.NotUTF8(string(value))
		}
		if err != nil {
			return wire.Fatalf("write the field %s as CSV: %v", c.name, err)
		}
		if n := len(value); w.comma == ';' && !c.isText && n > 4 && value[n-4] == '.' && !bytes.ContainsRune(value, 'e') {
			value = append(value, '0') // among semicolons, 1.234 would pass for a thousand and more
		}
		if !null {
			w.appendValue(value, c.isText)
		}
		w.buf = append(w.buf, w.comma)
	}
	if w.endRecord(); len(w.buf) < formats.FlushSize {
		return nil
	}
	return w.Close()
}

// endRecord puts a line break in the place of the last delimiter.
func (w *writer) endRecord() { w.buf = append(w.buf[:len(w.buf)-1], w.lineEnd...) }

func (w *writer) appendValue(value []byte, isText bool) {
	// A spreadsheet may split at another delimiter than ours, so all its text is quoted.
	guard := w.spreadsheet && isText
	if !guard && w.plain(value) {
		w.buf = append(w.buf, value...)
		return
	}
	w.buf = append(w.buf, '"')
	if guard && isFormula(codec.String(value)) {
		w.buf = append(w.buf, '\'')
	}
	for part := range bytes.SplitAfterSeq(value, []byte{'"'}) {
		w.buf = append(append(w.buf, part...), '"')
	}
}

// plain reports whether every reader takes value unchanged without quotes. They
// trim spaces, drop a byte-order mark, skip comments, and take empty for null.
func (w *writer) plain(value []byte) bool {
	if len(value) == 0 || value[0] <= ' ' || value[0] == '#' || value[0] == 0xef || value[len(value)-1] <= ' ' {
		return false
	}
	for _, c := range value {
		if w.needsQuotes[c] {
			return false
		}
	}
	return true
}

func isFormula(text string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsGraphic(r)
	}))
	return strings.ContainsRune("=+-@＝＋－＠", first)
}

func (w *writer) Close() error {
	_, err := w.out.Write(w.buf)
	w.buf = w.buf[:0]
	return err
}
