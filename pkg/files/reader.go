package files

import (
	"context"
	"sync/atomic"

	"golang.org/x/text/encoding"
)

// Reader reads the pieces of one task.
type Reader struct {
	FS        *FS
	Encoding  encoding.Encoding // of text without a byte-order mark; nil leaves its bytes alone
	MaxRecord int               // zero is DefaultMaxRecord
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
