package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// ParallelReads is the most blocks that are fetched at once across a network.
	ParallelReads = 16
	// openBytes is what a function's network carries in the time of a slow answer.
	openBytes = 24 << 20
	// slowRead is how long a request may go unanswered before it is repeated.
	slowRead = 250 * time.Millisecond
	// readBytes is how much is read at a time where frames are small.
	readBytes = 128 << 10
)

// Window is how many of the blocks to have open while reading the first. Large
// ones need few to hide latency, and a thousand tasks that each start with many
// pass the bucket's rate.
func Window(blocks []wire.Block) int {
	n, waiting := 1, int64(0)
	for ; n < min(len(blocks), ParallelReads) && waiting < openBytes; n++ {
		waiting += blocks[n].Length
	}
	return n
}

// Reader fetches blocks.
type Reader struct {
	Store store.Store
	// Ahead is how many bytes may be fetched before they are wanted. With
	// zero, blocks are read in turn on the caller's goroutine.
	Ahead int64
}

// Read yields the intact frames of the blocks, in order. Their memory is never
// reused. A block that is missing or corrupt gives a *wire.Failure of the kind
// FetchFailed.
func (r Reader) Read(ctx context.Context, blocks []wire.Block, yield func(Frame) error) error {
	if r.Ahead == 0 {
		for _, b := range blocks {
			if err := r.readBlock(ctx, b, yield); err != nil {
				return err
			}
		}
		return nil
	}

	ctx, cancel := context.WithCancel(ctx)
	var fetching sync.WaitGroup
	defer fetching.Wait()
	defer cancel()
	type fetch struct {
		frames chan Frame
		err    error // set before frames is closed
	}
	depth := 1 + r.Ahead/int64(min(ParallelReads, max(1, len(blocks))))>>maxFrameBits
	var window []*fetch
	for ; len(blocks) > 0; blocks = blocks[1:] {
		for _, b := range blocks[len(window):Window(blocks)] {
			f := &fetch{frames: make(chan Frame, min(depth, 1+b.Length/headerBytes))}
			window = append(window, f)
			fetching.Go(func() {
				defer close(f.frames)
				f.err = r.readBlock(ctx, b, func(frame Frame) error {
					select {
					case f.frames <- frame:
						return nil
					case <-ctx.Done():
						return context.Cause(ctx)
					}
				})
			})
		}
		for frame := range window[0].frames {
			if err := yield(frame); err != nil {
				return err
			}
		}
		if err := window[0].err; err != nil {
			return err
		}
		window = window[1:]
	}
	return nil
}

func (r Reader) readBlock(ctx context.Context, b wire.Block, yield func(Frame) error) error {
	lost := func(err error) error {
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, errCorrupt) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			return &wire.Failure{Kind: wire.FetchFailed, Key: b.Key, Message: fmt.Sprintf("block %s is lost: %v", b.Key, err)}
		}
		return fmt.Errorf("reading block %s: %w", b.Key, err)
	}
	in := frameReader{buffered: b.Inline, unread: b.Length - int64(len(b.Inline))}
	if in.unread > 0 {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		body, err := r.get(ctx, b)
		if err != nil {
			return lost(err)
		}
		defer body.Close()
		in.body = body
	}
	for len(in.buffered) > 0 || in.unread > 0 {
		f, err := in.next()
		if err != nil {
			return lost(err)
		}
		if err := yield(f); err != nil {
			return err
		}
	}
	return nil
}

// get opens a block. Across a network, it repeats a slow request once and takes
// the first answer; the other ends with ctx.
func (r Reader) get(ctx context.Context, b wire.Block) (io.ReadCloser, error) {
	span := store.Range{Offset: b.Offset, Length: b.Length}
	if r.Ahead == 0 {
		return r.Store.Get(ctx, b.Key, span)
	}
	type answer struct {
		body io.ReadCloser
		err  error
	}
	answers, taken := make(chan answer), make(chan struct{})
	defer close(taken)
	ask := func() {
		body, err := r.Store.Get(ctx, b.Key, span)
		select {
		case answers <- answer{body, err}:
		case <-taken:
			if err == nil {
				_ = body.Close() // unread
			}
		}
	}
	go ask()
	defer time.AfterFunc(slowRead, ask).Stop()
	first := <-answers
	return first.body, first.err
}

// frameReader cuts a block into frames, reading each into fresh memory.
type frameReader struct {
	body     io.Reader
	buffered []byte
	unread   int64
}

func (r *frameReader) next() (Frame, error) {
	if err := r.fill(headerBytes); err != nil {
		return nil, err
	}
	size := Frame(r.buffered).size()
	if err := r.fill(size); err != nil {
		return nil, err
	}
	f := Frame(r.buffered[:size:size])
	r.buffered = r.buffered[size:]
	if !f.intact() {
		return nil, errCorrupt
	}
	return f, nil
}

// fill buffers n bytes. After a large frame it takes only the next header, so
// that large frames are never copied.
func (r *frameReader) fill(n int) error {
	have := len(r.buffered)
	if have >= n {
		return nil
	}
	if int64(n-have) > r.unread {
		return errCorrupt
	}
	want := n + headerBytes
	if n > headerBytes && n < readBytes/8 || r.unread <= readBytes {
		want = max(want, have+readBytes)
	}
	fresh := make([]byte, min(int64(want), int64(have)+r.unread))
	copy(fresh, r.buffered)
	read, err := io.ReadFull(r.body, fresh[have:])
	r.buffered, r.unread = fresh, r.unread-int64(read)
	return err
}
