package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Input is a piece that a task has open. Each read is of the version that the
// driver listed, and fails the job if the file has changed. Its errors name the
// file. Range and ReadAt are safe for concurrent use.
type Input struct {
	Piece
	// Filled names the columns that the file's folders carry, and so the file
	// need not have. Their fields are set after each record is decoded.
	Filled []string

	ctx    context.Context
	reader *Reader
	data   []byte // the whole file, if it was fetched ahead
}

// Context is the task's.
func (in *Input) Context() context.Context { return in.ctx }

// MaxRecord is the size in bytes past which a record must be refused.
func (in *Input) MaxRecord() int {
	if in.reader.MaxRecord > 0 {
		return in.reader.MaxRecord
	}
	return defaultMaxRecord
}

// TooLong is the error for a record at offset that is larger than MaxRecord.
func (in *Input) TooLong(offset int64) error {
	return wire.Fatalf("%s: the record at byte %d is longer than the limit of %d bytes; check the file's format and delimiter, or raise MaxRecordSize",
		in.Path, offset, in.MaxRecord())
}

// networked reports whether each read is a request, and so slow to start.
func (in *Input) networked() bool { return in.data == nil && (in.Copy != "" || !isLocal(in.Path)) }

// Range reads stored bytes, with no decompression, in one request. It is
// clipped to the file.
func (in *Input) Range(offset, length int64) (io.ReadCloser, error) {
	if offset < 0 {
		return nil, wire.Fatalf("%s: cannot read at byte %d", in.Path, offset)
	}
	length = min(length, in.Size-offset)
	if length <= 0 {
		return io.NopCloser(bytes.NewReader(nil)), nil
	}
	if in.data != nil {
		return io.NopCloser(bytes.NewReader(in.data[offset : offset+length])), nil
	}
	body, err := in.get(offset, length)
	if err != nil {
		return nil, in.readError(err)
	}
	return &rangeBody{body, in, length}, nil
}

func (in *Input) get(offset, length int64) (io.ReadCloser, error) {
	fs := in.reader.FS
	if in.Copy != "" {
		return fs.App.Get(in.ctx, in.Copy, store.Range{Offset: in.CopyOffset + offset, Length: length})
	}
	s, key, err := fs.locate(in.ctx, in.Path)
	if err != nil {
		return nil, err
	}
	return s.Get(in.ctx, key, store.Range{Offset: offset, Length: length, ETag: in.ETag})
}

// ReadAt reads stored bytes in one request.
func (in *Input) ReadAt(p []byte, offset int64) (int, error) {
	body, err := in.Range(offset, int64(len(p)))
	if err != nil {
		return 0, err
	}
	defer body.Close()
	n, err := fill(body, p)
	if n == len(p) && errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// Stream reads from offset to the end of the file, decompressed according to
// its name, in which case offset must be zero. It fetches ahead as far as the
// piece's End, and beyond that only on demand.
func (in *Input) Stream(offset int64) (io.ReadCloser, error) {
	raw := in.stream(offset)
	if in.Compression() == Uncompressed || in.Size == 0 {
		return raw, nil
	}
	d := &decompressed{raw: raw}
	var err error
	if d.plain, err = decompress(in.Compression(), bufio.NewReaderSize(raw, int(min(in.Size, 64<<10)))); err != nil {
		raw.Close()
		return nil, d.blame(err)
	}
	return d, nil
}

// Bytes reads the whole file, decompressed, as one record.
func (in *Input) Bytes() ([]byte, error) {
	if in.Compression() == Uncompressed {
		if in.Size > int64(in.MaxRecord()) {
			return nil, in.TooLong(0)
		}
		if in.data == nil {
			if err := in.fetch(); err != nil {
				return nil, err
			}
		}
		return in.data, nil
	}
	body, err := in.Stream(0)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, int64(in.MaxRecord())+1))
	if len(data) > in.MaxRecord() {
		return nil, in.TooLong(0)
	}
	return data, err
}

func (in *Input) readError(err error) error {
	switch {
	case errors.Is(err, store.ErrConflict):
		return wire.Fatalf("%s changed while the job was reading it", in.Path)
	case errors.Is(err, store.ErrNotFound):
		return wire.Fatalf("%s was removed while the job was reading it", in.Path)
	case errors.Is(err, store.ErrDenied):
		return wire.Fatalf("read %s: %v", in.Path, err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		// A connection that ended must not pass for the end of the file.
		return fmt.Errorf("read %s: %s", in.Path, err.Error())
	}
	return fmt.Errorf("read %s: %w", in.Path, err)
}

// fill reads until p is full or r fails. Unlike io.ReadFull it passes errors
// on unchanged, so a truncated stream never looks like a short one.
func fill(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var m int
		m, err = r.Read(p[n:])
		n += m
	}
	return n, err
}

// rangeBody counts the bytes of a range, and insists on all of them.
type rangeBody struct {
	io.ReadCloser
	in   *Input
	left int64
}

func (b *rangeBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.left -= int64(n)
	b.in.reader.bytes.Add(int64(n))
	switch ended := err == io.EOF; { //nolint:errorlint // a wrapped EOF is a failure
	case ended && b.left > 0:
		err = b.in.readError(store.ErrConflict)
	case err != nil && !ended:
		err = b.in.readError(err)
	}
	return n, err
}
