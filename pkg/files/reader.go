package files

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"golang.org/x/text/encoding"

	"github.com/mayfly/mayfly/pkg/store"
)

// smallFile is the size up to which a file is fetched before its turn.
const smallFile = 512 << 10

// Reader reads the pieces of one task.
type Reader struct {
	FS        *FS
	Encoding  encoding.Encoding // of text without a byte-order mark; nil leaves its bytes alone
	MaxRecord int               // zero is defaultMaxRecord
	MaxBad    int64             // how many bad records may be skipped
	Skipped   Skipped

	bytes atomic.Int64
}

// Bytes is how much has been read from files, before decompression.
func (r *Reader) Bytes() int64 { return r.bytes.Load() }

// Open prepares to read a piece.
func (r *Reader) Open(ctx context.Context, p Piece) *Input {
	return &Input{Piece: p, ctx: ctx, reader: r}
}

// Stored reads all of a file, with no decompression.
func (r *Reader) Stored(ctx context.Context, f File) io.ReadCloser {
	return r.Open(ctx, f.piece()).stream(0)
}

func (f File) piece() Piece { return Piece{f, 0, f.Size} }

// Read stores each record of the split in slot, and calls next.
func (r *Reader) Read(ctx context.Context, split Split, format ReadFormat, slot any, next func()) error {
	ctx, cancel := context.WithCancel(ctx)
	var fetches sync.WaitGroup
	defer fetches.Wait()
	defer cancel()

	type opened struct {
		in      *Input
		fetched chan error // nil if the piece is not fetched ahead
	}
	var window []opened
	for i := range split {
		for len(window) < min(parallelRequests, len(split)-i) {
			o := opened{in: r.Open(ctx, split[i+len(window)])}
			if !format.Lazy && o.in.networked() && o.in.whole() && o.in.Size <= smallFile {
				o.fetched = make(chan error, 1)
				fetches.Go(func() { o.fetched <- o.in.fetch() })
			}
			window = append(window, o)
		}
		o := window[0]
		window[0], window = opened{}, window[1:]
		if o.fetched != nil {
			if err := <-o.fetched; err != nil {
				return err
			}
		}
		if err := o.in.read(format, slot, next); err != nil {
			return err
		}
	}
	return nil
}

func (in *Input) fetch() error {
	data := make([]byte, in.Size)
	if _, err := in.ReadAt(data, 0); err != nil {
		return err
	}
	in.data = data
	return nil
}

func (in *Input) read(format ReadFormat, slot any, next func()) error {
	if err := in.ctx.Err(); err != nil {
		return err
	}
	next, err := in.fillFromFolders(slot, format.Tag, next)
	if err != nil {
		return err
	}
	err = format.Read(in, slot, next)
	// A change is also the likeliest cause of whatever else went wrong.
	if changed := in.checkUnchanged(); changed != nil {
		return changed
	}
	return err
}

// checkUnchanged notices a local file that was written to while it was open.
// An object cannot change under a read.
func (in *Input) checkUnchanged() error {
	if in.Copy != "" || !isLocal(in.Path) {
		return nil
	}
	now, err := in.reader.FS.stat(in.ctx, in.Path)
	if err == nil && now.ETag != in.ETag {
		err = store.ErrConflict
	}
	if err != nil {
		return in.readError(err)
	}
	return nil
}
