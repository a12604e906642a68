package files

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mayfly/mayfly/pkg/wire"
)

const utf8Mark = "\xef\xbb\xbf"

// notText holds first bytes that no text has, but that would read as lines.
var notText = map[string]string{
	"\x1f\x8b\x08":     "compressed with gzip: name it .gz",
	"\x28\xb5\x2f\xfd": "compressed with zstd: name it .zst",
	"\xfd7zX":          "compressed with xz, which is not supported",
	"\x04\x22\x4d\x18": "compressed with LZ4, which is not supported",
	"PK\x03\x04":       "a zip archive or a workbook, which is not supported",
	"\xff\xfe\x00\x00": "in UTF-32, which is not supported",
	"\x00\x00\xfe\xff": "in UTF-32, which is not supported",
}

// Text is an open stream of a piece's text, in UTF-8 with no byte-order mark.
// Positions count bytes of the file, or of the text if the file is compressed
// or in another encoding.
type Text struct {
	io.Reader
	io.Closer
	// Offset is the position of the stream's first byte.
	Offset int64
	// End is the position before which the piece's records start.
	End int64
}

// Text opens the file as text at offset, or just after a byte-order mark if
// that is later. A file in UTF-16 or under Reader.Encoding cannot be entered in
// the middle: it all belongs to its first piece, and others find it empty.
func (in *Input) Text(offset int64) (*Text, error) {
	body, err := in.Stream(offset)
	if err != nil {
		return nil, err
	}
	t := &Text{Reader: body, Closer: body, Offset: offset, End: in.End}
	head := make([]byte, 4)
	var n int
	if offset == 0 {
		n, err = fill(body, head)
		t.Reader = io.MultiReader(bytes.NewReader(head[:n]), body)
	} else {
		n, err = in.ReadAt(head, 0)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		body.Close()
		return nil, err
	}
	if in.whole() {
		t.End = math.MaxInt64
	}
	mark := string(head[:n])
	for magic, what := range notText {
		if strings.HasPrefix(mark, magic) {
			body.Close()
			return nil, wire.Fatalf("%s is %s", in.Path, what)
		}
	}
	switch {
	case strings.HasPrefix(mark, utf8Mark):
		t.Offset = max(offset, int64(len(utf8Mark)))
		if in.Start == 0 {
			t.End = max(t.End, t.Offset+1)
		}
		if _, err := fill(t, head[:t.Offset-offset]); err != nil && !errors.Is(err, io.EOF) {
			body.Close()
			return nil, err
		}
	case in.reader.Encoding != nil:
		t.decode(in, in.reader.Encoding.NewDecoder())
	case n >= 2 && (mark[:2] == "\xff\xfe" || mark[:2] == "\xfe\xff"):
		t.decode(in, transform.Nop)
	}
	return t, nil
}

func (t *Text) decode(in *Input, unmarked transform.Transformer) {
	if in.Start > 0 {
		t.Reader, t.End = bytes.NewReader(nil), 0
		return
	}
	t.Reader, t.End = transform.NewReader(t.Reader, unicode.BOMOverride(unmarked)), math.MaxInt64
}
