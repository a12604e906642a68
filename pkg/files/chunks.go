package files

import (
	"bytes"
	"errors"
	"io"
)

const (
	// defaultMaxRecord is the longest record, in bytes, unless a job says otherwise.
	defaultMaxRecord = 32 << 20

	// chunkSize keeps a chunk in the L2 cache from its read to its last record.
	chunkSize = 128 << 10
)

// Delimiter ends records. The empty one stands for any of \n, \r\n and \r.
type Delimiter string

// splittable reports whether a reader that starts in the middle of a file can
// recognise the delimiter. It cannot if two occurrences may overlap, as those
// of "aa" do in "aaa".
func (d Delimiter) splittable() bool {
	for n := 1; n < len(d); n++ {
		if d[:n] == d[len(d)-n:] {
			return false
		}
	}
	return true
}

// first returns the bounds of the first delimiter in buf, or -1, -1. A final
// \r counts only if nothing can follow it.
func (d Delimiter) first(buf []byte, final bool) (start, end int) {
	if d != "" {
		if i := bytes.Index(buf, []byte(d)); i >= 0 {
			return i, i + len(d)
		}
		return -1, -1
	}
	switch i := bytes.IndexAny(buf, "\r\n"); {
	case i < 0, buf[i] == '\r' && i+1 == len(buf) && !final:
		return -1, -1
	case bytes.HasPrefix(buf[i:], []byte("\r\n")):
		return i, i + 2
	default:
		return i, i + 1
	}
}

// shortest returns the least length that buf's first record can turn out to have.
func (d Delimiter) shortest(buf []byte, eof bool) int {
	if length, _ := d.first(buf, true); length >= 0 {
		return length
	}
	if eof || d == "" {
		return len(buf)
	}
	return len(buf) - len(d) + 1
}

// whole returns the length of the complete records that buf starts with.
func (d Delimiter) whole(buf []byte) (n int) {
	if d == "" {
		n = bytes.LastIndexByte(buf, '\n') + 1
	} else if i := bytes.LastIndex(buf, []byte(d)); i >= 0 && d.splittable() {
		return i + len(d)
	}
	for {
		_, end := d.first(buf[n:], false)
		if end < 0 {
			return n
		}
		n += end
	}
}

// Chunks passes the piece's text to yield as runs of whole records, with their
// delimiters, and with the position of each run. Only the file's last record
// may lack a delimiter. A chunk's memory is never written again, so strings may
// be views of it. An error from yield ends the reading and is returned.
func (in *Input) Chunks(d Delimiter, yield func(offset int64, chunk []byte) error) error {
	// A record starts at a position if a delimiter ends there, which shows in
	// the bytes just before it.
	back := max(len(d), 1)
	t, err := in.Text(max(in.Start-int64(back), 0))
	if err != nil {
		return err
	}
	defer t.Close()

	limit := in.MaxRecord()
	size := chunkSize
	if in.Compression() == Uncompressed {
		size = int(min(chunkSize, in.End-in.Start+1024))
	}
	offset, skipping := t.Offset, in.Start > 0
	var rest []byte // read, and not yet passed on; it starts at offset
	for eof := false; !eof && offset < t.End; {
		if err := in.ctx.Err(); err != nil {
			return err
		}
		buf := make([]byte, min(max(size, 2*len(rest)), limit+max(len(d), 2)))
		kept := copy(buf, rest)
		n, err := fill(t, buf[kept:])
		if eof = errors.Is(err, io.EOF); err != nil && !eof {
			return err
		}
		buf, size = buf[:kept+n], chunkSize

		if skipping {
			_, start := d.first(buf, eof)
			if skipping = start < 0; skipping {
				start = max(len(buf)-back, 0)
			}
			rest, offset = buf[start:], offset+int64(start)
			if skipping || offset >= t.End {
				continue
			}
			buf = rest
		}
		// Only the first record of a buffer has room to pass the limit.
		if len(buf) > limit && d.shortest(buf, eof) > limit {
			return in.TooLong(offset)
		}
		n = len(buf)
		if !eof {
			n = d.whole(buf)
		}
		if owned := t.End - offset; owned < int64(n) {
			from := max(int(owned)-back, 0)
			if _, end := d.first(buf[from:n], true); end >= 0 {
				n = from + end
			}
		}
		if n > 0 {
			if err := yield(offset, buf[:n:n]); err != nil {
				return err
			}
		}
		rest, offset = buf[n:], offset+int64(n)
	}
	return nil
}
