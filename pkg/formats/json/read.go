// Package json reads JSON Lines, arrays and runs of indented values, and writes
// JSON Lines. Values mean what encoding/json/v2 says they mean.
package json

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
)

const (
	tag   = "json"
	space = " \t\r\n"
	// headSize is how much of a file's start shows its layout.
	headSize = 16 << 10
)

// Reader returns the format that reads JSON into slots of slot's type.
func Reader(slot any, n formats.Notation) (files.ReadFormat, error) {
	read := func(in *files.Input, slot any, next func()) error {
		r := reader{in, newDecoder(slot, n, in.Filled), next}
		return r.read()
	}
	return files.ReadFormat{Tag: tag, Splittable: true, Sampleable: true, Read: read}, checkType(reflect.TypeOf(slot).Elem())
}

// layout is how a file sets its records apart.
type layout int

const (
	lines    layout = iota
	array           // the elements of one array
	indented        // values that span lines
)

type reader struct {
	in *files.Input
	*decoder
	next func()
}

func (r reader) read() error {
	first := *r.in
	first.Start, first.End = 0, min(headSize, first.Size)
	text, err := first.Text(0)
	if err != nil {
		return err
	}
	head, err := io.ReadAll(io.LimitReader(text, headSize))
	text.Close()
	if err != nil {
		return err
	}
	switch l := layoutOf(head, r.record.Type()); {
	case l == lines:
		return r.readLines()
	case r.in.Start == 0:
		return r.readValues(l)
	}
	return nil // only lines can be entered in the middle; the first piece reads the rest
}

func layoutOf(head []byte, t reflect.Type) layout {
	head = bytes.TrimLeft(head, space)
	// Records that are themselves arrays account for some opening brackets.
	brackets := bytes.Count(head[:len(head)-len(bytes.TrimLeft(head, "["+space))], []byte("["))
	for ; brackets > 0 && (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() != reflect.Uint8; t = t.Elem() {
		brackets--
	}
	if brackets > 0 {
		return array
	}
	line, _ := cutLine(codec.String(head), true)
	if line = strings.TrimRight(line, space); line == "{" || line == "[" {
		return indented
	}
	if value, err := jsontext.NewDecoder(bytes.NewBuffer(head)).ReadValue(); err == nil && len(value) > len(line) {
		return indented
	}
	return lines
}

// cutLine gives the first line of s, and its length with its line break.
func cutLine(s string, hasReturns bool) (line string, n int) {
	line, _, _ = strings.Cut(s, "\n")
	n = min(len(line)+1, len(s))
	if hasReturns {
		if i := strings.IndexByte(line, '\r'); i >= 0 && i+1 < len(line) {
			return line[:i], i + 1
		}
	}
	return line, n
}

func (r reader) readLines() error {
	firstLine := int64(1) // of the chunk; only the file's first piece can know it
	return r.in.Chunks("", func(offset int64, chunk []byte) error {
		text := codec.String(chunk)
		valid, hasReturns := utf8.Valid(chunk), strings.Contains(text, "\r")
		for at := 0; at < len(text); {
			line, n := cutLine(text[at:], hasReturns)
			if valid && r.quick(line) {
				r.next()
			} else if strings.Trim(line, space) != "" {
				place := func(bad *files.BadRecord) {
					if bad.Offset = offset + int64(at); r.in.Start == 0 {
						bad.Line = firstLine + formats.Lines(text[:at])
					}
				}
				if err := r.emit(line, place); err != nil {
					return err
				}
			}
			at += n
		}
		if r.in.Start == 0 {
			firstLine += formats.Lines(text)
		}
		return nil
	})
}

// emit passes on a record, or reports it at the position that place gives it.
func (r reader) emit(record string, place func(*files.BadRecord)) error {
	bad := r.decode(record)
	if bad == nil {
		r.next()
		return nil
	}
	place(bad)
	return r.in.Bad(*bad)
}

// readValues reads a whole file whose records are not lines. A syntax error
// leaves no place to resume from, so it cannot be skipped.
func (r reader) readValues(l layout) error {
	whole := *r.in
	whole.End = whole.Size
	text, err := whole.Text(0)
	if err != nil {
		return err
	}
	defer text.Close()
	source := &meter{in: r.in, text: bufio.NewReaderSize(text, 64<<10)}
	values := jsontext.NewDecoder(source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	place := func(bad *files.BadRecord, value []byte) {
		bad.Offset = text.Offset + values.InputOffset() - int64(len(value))
		bad.Line = 1 + source.lines - newlines(values.UnreadBuffer()) - newlines(value)
	}
	if l == array {
		_, err = values.ReadToken()
	}
	for err == nil && (l != array || values.PeekKind() != ']') {
		var value jsontext.Value
		source.start = values.InputOffset()
		if value, err = values.ReadValue(); err != nil {
			break
		}
		if len(value) > r.in.MaxRecord() {
			return r.in.TooLong(source.start)
		}
		if record := string(value); utf8.Valid(value) && r.quick(record) {
			r.next()
		} else if err := r.emit(record, func(bad *files.BadRecord) { place(bad, value) }); err != nil {
			return err
		}
	}
	if err == nil {
		if _, err = values.ReadToken(); err == nil && values.PeekKind() != 0 {
			err = errors.New("more follows the array")
		} else if err == nil {
			_, err = values.ReadToken()
		}
	}
	switch {
	case source.err != nil:
		return source.err
	case errors.Is(err, io.EOF):
		return nil
	}
	unread := values.UnreadBuffer()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		unread, err = unread[min(max(syntax.ByteOffset-values.InputOffset(), 0), int64(len(unread))):], syntax.Err
	}
	near, _ := cutLine(string(bytes.TrimLeft(unread, space)), true)
	return r.in.Refuse(files.BadRecord{Line: 1 + source.lines - newlines(bytes.TrimLeft(unread, space)), Value: near, Err: fmt.Errorf("not JSON: %w", err)})
}

func newlines(text []byte) int64 { return int64(bytes.Count(text, []byte("\n"))) }

// meter counts the lines that a decoder has taken, and stops it from buffering
// a record that is over the limit.
type meter struct {
	in                 *files.Input
	text               io.Reader
	start, read, lines int64 // start is that of the current record
	err                error
}

func (m *meter) Read(p []byte) (n int, err error) {
	// Commas and indentation come before a record, and are not part of it.
	room := int64(m.in.MaxRecord()) + headSize - (m.read - m.start)
	if room <= 0 {
		err = m.in.TooLong(m.start)
	} else if err = m.in.Context().Err(); err == nil {
		n, err = m.text.Read(p[:min(int64(len(p)), room)])
	}
	m.read += int64(n)
	m.lines += newlines(p[:n])
	if err != nil && !errors.Is(err, io.EOF) {
		m.err = err
	}
	return n, err
}
