package files

import (
	"context"
	"errors"
	"io"

	"github.com/mayfly/mayfly/pkg/wire"
)

// stream reads a file as a series of ranges. The first covers the piece; the
// others, each twice the last, finish a record that runs past it.
type stream struct {
	in     *Input
	offset int64 // of the next range
	length int64
	body   io.ReadCloser
	err    error // what went wrong in the store
}

func (in *Input) stream(offset int64) *stream {
	return &stream{in: in, offset: offset, length: max(in.End-offset, 0) + chunkSize}
}

func (s *stream) Read(p []byte) (n int, err error) {
	for n == 0 && s.err == nil && len(p) > 0 {
		if s.body == nil {
			if s.offset >= s.in.Size {
				return 0, io.EOF
			}
			s.err = s.open()
			continue
		}
		if n, s.err = s.body.Read(p); errors.Is(s.err, io.EOF) {
			s.err = s.Close()
		}
	}
	return n, s.err
}

func (s *stream) open() (err error) {
	length := min(s.length, s.in.Size-s.offset)
	if s.in.networked() && length > aheadSize {
		s.body = readAhead(s.in, s.offset, length)
	} else if s.body, err = s.in.Range(s.offset, length); err != nil {
		return err
	}
	s.offset += length
	s.length = max(s.offset-s.in.End, chunkSize)
	return nil
}

func (s *stream) Close() error {
	body := s.body
	if s.body = nil; body == nil {
		return nil
	}
	return body.Close()
}

// Read-ahead holds up to aheadBuffers of aheadSize bytes for each open stream.
const (
	aheadSize    = 512 << 10
	aheadBuffers = 16
)

// ahead downloads a range in the background, so that the network stays busy
// while the task computes.
type ahead struct {
	full, free chan []byte
	err        error // set before full is closed
	cancel     context.CancelFunc
	buf, rest  []byte
}

func readAhead(in *Input, offset, length int64) *ahead {
	a := &ahead{full: make(chan []byte, aheadBuffers), free: make(chan []byte, aheadBuffers)}
	own := *in
	own.ctx, a.cancel = context.WithCancel(in.ctx)
	go func() {
		defer close(a.full)
		a.err = a.download(&own, offset, length)
	}()
	return a
}

func (a *ahead) download(in *Input, offset, length int64) error {
	body, err := in.Range(offset, length)
	if err != nil {
		return err
	}
	defer body.Close()
	for made := 0; err == nil; {
		var buf []byte
		if len(a.free) == 0 && made < aheadBuffers {
			buf = make([]byte, aheadSize)
			made++
		} else {
			select {
			case buf = <-a.free:
			case <-in.ctx.Done():
				return in.ctx.Err()
			}
		}
		var n int
		n, err = fill(body, buf[:aheadSize])
		a.full <- buf[:n]
	}
	return err
}

func (a *ahead) Read(p []byte) (int, error) {
	for len(a.rest) == 0 {
		if a.buf != nil {
			a.free <- a.buf
		}
		var ok bool
		if a.buf, ok = <-a.full; !ok {
			return 0, a.err
		}
		a.rest = a.buf
	}
	n := copy(p, a.rest)
	a.rest = a.rest[n:]
	return n, nil
}

func (a *ahead) Close() error {
	a.cancel()
	for range a.full { // waits for the download to stop
	}
	return nil
}

// decompressed tells a damaged file, which fails the job, from a failed
// download, which is worth another attempt.
type decompressed struct {
	raw   *stream
	plain io.ReadCloser
}

func (d *decompressed) Read(p []byte) (int, error) {
	n, err := d.plain.Read(p)
	if err != nil && (!errors.Is(err, io.EOF) || d.raw.err != nil) {
		err = d.blame(err)
	}
	return n, err
}

func (d *decompressed) blame(err error) error {
	if d.raw.err != nil {
		return d.raw.err
	}
	return wire.Fatalf("%s is not a complete %s file: %v", d.raw.in.Path, d.raw.in.Compression(), err)
}

func (d *decompressed) Close() error {
	d.plain.Close() // its only errors are those that Read gave
	return d.raw.Close()
}
