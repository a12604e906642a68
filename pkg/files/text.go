package files

import (
	"bytes"
	"io"
	"math"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const utf8Mark = "\xef\xbb\xbf"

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
	head := make([]byte, len(utf8Mark))
	var n int
	if offset == 0 {
		n, err = fill(body, head)
		t.Reader = io.MultiReader(bytes.NewReader(head[:n]), body)
	} else {
		n, err = in.ReadAt(head, 0)
	}
	if err != nil && err != io.EOF {
		body.Close()
		return nil, err
	}
	if in.Whole() {
		t.End = math.MaxInt64
	}
	switch mark := string(head[:n]); {
	case mark == utf8Mark:
		t.Offset = max(offset, int64(n))
		if in.Start == 0 {
			t.End = max(t.End, t.Offset+1)
		}
		if _, err := fill(t, head[:t.Offset-offset]); err != nil && err != io.EOF {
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
