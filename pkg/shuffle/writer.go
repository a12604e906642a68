package shuffle

import (
	"context"
	"math/bits"
	"sync"

	"github.com/minio/minlz"

	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// MaxRecord is the largest encoded record, key included.
	MaxRecord = 256 << 20
	// maxInline is the largest output that rides in a task's report.
	maxInline = 16 << 10

	minFrameBits, maxFrameBits = 10, 16
	// restFrames is how many frames go uncompressed after one that did not shrink.
	restFrames = 15
	copyBytes  = 128 << 10
)

// frames recycles full-size frames by the logarithm of their capacity. No
// reader ever sees a writer's frames, so reuse is safe.
var frames [maxFrameBits + 1]sync.Pool

// Target says where and how a Writer writes.
type Target struct {
	Store    store.Store
	Key      string
	Compress bool
	First    int // the number of the first bucket
	Buckets  int
	Stride   int // the Output gives the end of every Stride buckets, and of the last
}

// Writer builds one Output. The first bucket streams to the store; the others
// wait in memory, then on disk. It is for one goroutine.
type Writer struct {
	// Tee, if set, sees each frame's records, and must copy what it keeps.
	Tee func(records []byte)

	ctx       context.Context
	target    Target
	share     *spill.Share
	frameBits int
	open      [][]byte // by bucket: the frame being filled
	buckets   []bucket
	held      int64
	file      *spill.File
	upload    store.Upload
	out       wire.Output
	resting   int
	buffer    []byte // see scratch
}

type bucket struct {
	spilled []spill.Extent // older than sealed
	sealed  []Frame
	size    int64
	digest  uint64
}

// NewWriter returns a Writer, on which the caller defers Abort.
func NewWriter(ctx context.Context, target Target, share *spill.Share) *Writer {
	// Frames still being filled take at most half of the share.
	frameBits := bits.Len64(uint64(share.Limit())/uint64(2*target.Buckets)) - 1
	return &Writer{
		ctx: ctx, target: target, share: share, out: wire.Output{Key: target.Key},
		frameBits: min(maxFrameBits, max(minFrameBits, frameBits)),
		open:      make([][]byte, target.Buckets),
		buckets:   make([]bucket, target.Buckets),
	}
}

// Add copies a record into a bucket, counted from the Target's first.
func (w *Writer) Add(bucket int, key, payload []byte) error {
	w.out.Records++
	open := &w.open[bucket]
	if size := spill.RecordSize(key, payload); cap(*open)-len(*open) < size {
		if err := w.makeRoom(bucket, size); err != nil {
			return err
		}
	}
	*open = spill.AppendRecord(*open, key, payload)
	return nil
}

// Bytes is the size, before compression, of the frames sealed so far.
func (w *Writer) Bytes() int64 { return w.out.Bytes }

// makeRoom grows a bucket's first frame, so that small outputs stay small, and
// otherwise starts a new one.
func (w *Writer) makeRoom(b, size int) error {
	if size > MaxRecord {
		return wire.Fatalf(
			"a record takes %d MiB and the limit is %d MiB: emit its parts as records of their own, or use GroupByKey, whose groups may be of any size",
			size>>20, MaxRecord>>20)
	}
	full, open := 1<<w.frameBits, w.open[b]
	if len(open) > 0 && len(open)+size > full {
		if err := w.seal(b); err != nil {
			return err
		}
		open = nil
	}
	if open == nil {
		open = make([]byte, headerBytes)
	}
	var grown []byte
	switch need := len(open) + size; {
	case need > full:
		grown = make([]byte, 0, need)
	case w.buckets[b].size == 0 && 16*need < full:
		grown = make([]byte, 0, 4*need)
	default:
		if recycled, ok := frames[w.frameBits].Get().(*[]byte); ok {
			grown = *recycled
		} else {
			grown = make([]byte, 0, full)
		}
	}
	w.open[b] = append(grown, open...)
	return nil
}

// scratch has room for a compressed frame, or for a piece of a spill file.
func (w *Writer) scratch() []byte {
	if w.buffer == nil {
		w.buffer = make([]byte, copyBytes)
	}
	return w.buffer
}

func (w *Writer) recycle(f []byte) {
	if cap(f) == 1<<w.frameBits {
		empty := f[:0]
		frames[w.frameBits].Put(&empty)
	}
}

func (w *Writer) seal(b int) error {
	f, flags := Frame(w.open[b]), uint32(0)
	w.open[b] = nil
	records := f[headerBytes:]
	w.out.Bytes += int64(len(records))
	if w.Tee != nil {
		w.Tee(records)
	}
	if w.resting > 0 {
		w.resting--
	} else if w.target.Compress && len(records) > 256 {
		if small := minlz.TryEncode(w.scratch(), records, minlz.LevelFastest); small != nil && len(small) < len(records)-len(records)/8 {
			w.recycle(f)
			f, flags = append(make([]byte, headerBytes, headerBytes+len(small)), small...), compressed
		} else {
			w.resting = restFrames
		}
	}
	f.seal(w.target.First+b, flags)
	return w.hold(b, f)
}

// AddFrame copies a frame from another Output into the bucket that it names.
func (w *Writer) AddFrame(f Frame) error {
	n, err := f.recordBytes()
	if err != nil {
		return err
	}
	w.out.Bytes += int64(n)
	return w.hold(f.bucket()-w.target.First, append(make(Frame, 0, len(f)), f...))
}

func (w *Writer) hold(b int, f Frame) error {
	at := &w.buckets[b]
	at.size += int64(len(f))
	at.digest = mix(at.digest, f.checksum())
	if b == 0 {
		defer w.recycle(f)
		return w.write(f)
	}
	at.sealed = append(at.sealed, f)
	if w.held += int64(cap(f)); w.held > w.share.Limit()-int64(len(w.buckets))<<w.frameBits {
		w.spill()
	}
	return nil
}

func mix(digest, next uint64) uint64 {
	return bits.RotateLeft64(digest, 29)*0x9E3779B97F4A7C15 + next
}

func (w *Writer) spill() {
	if w.file == nil {
		w.file = w.share.NewFile()
	}
	for b := range w.buckets {
		at := &w.buckets[b]
		for _, f := range at.sealed {
			e := w.file.Append(f)
			if n := len(at.spilled) - 1; n >= 0 && at.spilled[n].Offset+at.spilled[n].Length == e.Offset {
				at.spilled[n].Length += e.Length
			} else {
				at.spilled = append(at.spilled, e)
			}
			w.recycle(f)
		}
		at.sealed = nil
	}
	w.held = 0
}

// write appends to the output, which becomes an object once it is too large to inline.
func (w *Writer) write(data []byte) (err error) {
	if w.upload == nil {
		if len(w.out.Inline)+len(data) <= maxInline {
			w.out.Inline = append(w.out.Inline, data...)
			return nil
		}
		if w.upload, err = w.target.Store.Create(w.ctx, w.target.Key); err != nil {
			return err
		}
		if _, err = w.upload.Write(w.out.Inline); err != nil {
			return err
		}
		w.out.Inline, w.out.Stored = nil, true
	}
	_, err = w.upload.Write(data)
	return err
}

// Close stores what is left and describes the whole.
func (w *Writer) Close() (*wire.Output, error) {
	var end int64
	for b := range w.buckets {
		if len(w.open[b]) > 0 {
			if err := w.seal(b); err != nil {
				return nil, err
			}
		}
		at := &w.buckets[b]
		if err := w.writeBucket(at); err != nil {
			return nil, err
		}
		end += at.size
		w.out.Digest = mix(w.out.Digest, at.digest)
		if (b+1)%w.target.Stride == 0 || b == len(w.buckets)-1 {
			w.out.Ends = append(w.out.Ends, end)
		}
	}
	if w.upload != nil {
		if err := w.upload.Close(); err != nil {
			return nil, err
		}
	}
	out := w.out // a pointer into the Writer would keep its buffers alive
	return &out, nil
}

func (w *Writer) writeBucket(at *bucket) error {
	for _, e := range at.spilled {
		for done := int64(0); done < e.Length; done += copyBytes {
			piece := w.scratch()[:min(copyBytes, e.Length-done)]
			w.file.ReadAt(piece, e.Offset+done)
			if err := w.write(piece); err != nil {
				return err
			}
		}
	}
	for _, f := range at.sealed {
		if err := w.write(f); err != nil {
			return err
		}
		w.held -= int64(cap(f))
		w.recycle(f)
	}
	at.sealed = nil
	return nil
}

// Abort discards an output that was not closed.
func (w *Writer) Abort() {
	if w.upload != nil {
		w.upload.Abort()
	}
}
