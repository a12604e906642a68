package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// maxOpenFiles is how many folders a task writes to directly. Records for
	// further folders are sorted, and then written one folder at a time.
	maxOpenFiles = 4
	// maxFolders stops a task that partitions by something like an ID before it
	// pays for three requests a record.
	maxFolders = 10_000
)

// Part is a file that a task has staged.
type Part struct {
	Name    string // relative to the output folder
	Records int64
	// Upload is unfinished. For a relayed file it holds only the size, and an
	// ID that names the object in the application's store.
	Upload store.Staged
}

// Sink describes how the records in a slot become files.
type Sink struct {
	Slot        any
	Format      WriteFormat
	Compression Compression
	Columns     []Column // of the key=value folders, outermost first
}

// Check reports what is wrong with the sink, if anything.
func (s Sink) Check() error {
	if _, err := s.extension(); err != nil {
		return err
	}
	folders, err := s.folders()
	if err != nil {
		return err
	}
	if len(s.Columns) > 0 {
		if _, err := codec.Bind(s.Slot); err != nil {
			return err
		}
	}
	_, err = s.Format.NewWriter(Output{io.Discard, s.Compression, folders.omit, 1 << 20}, s.Slot)
	return err
}

// Streams reports whether the sink holds back no more than a buffer. Only a
// columnar format, which compresses itself, and sorting into folders need more.
func (s Sink) Streams() bool { return len(s.Columns) == 0 && !s.Format.CompressesItself }

func (s Sink) extension() (string, error) {
	if s.Format.CompressesItself {
		return s.Format.Extension, nil
	}
	suffix, err := s.Compression.extension()
	return s.Format.Extension + suffix, err
}

// Task is the execution that a Sink writes for.
type Task struct {
	FS        *FS
	Target    Target
	Partition int
	Share     *spill.Share
	// Fail ends the task with an error, and does not return.
	Fail func(error)
}

// Write stages the files of one partition. It calls records, which stores each
// record in the slot and calls next. If it fails or panics, nothing is left.
func (s Sink) Write(ctx context.Context, t Task, records func(next func())) []Part {
	w := &writer{Sink: s, Task: t, ctx: ctx}
	w.staging.SetLimit(parallelUploads)
	defer w.abort()
	extension, err := s.extension()
	w.check(err)
	w.name = fmt.Sprintf("part-%06d-%s%s", t.Partition, t.Target.Job, extension)
	if len(s.Columns) == 0 {
		w.writePlain(records)
	} else {
		w.writeFolders(records)
	}
	w.check(w.staging.Wait())

	parts := make([]Part, len(w.files))
	for i, f := range w.files {
		parts[i] = f.Part
	}
	w.files = nil
	return parts
}

type writer struct {
	Sink
	Task

	ctx     context.Context
	name    string // of the task's file, in whichever folder
	omit    []string
	files   []*outFile
	staging errgroup.Group // the last requests of one file overlap the next file
}

type outFile struct {
	Part

	upload     store.Upload
	compressor io.WriteCloser // or nil
	records    RecordWriter
}

func (w *writer) check(err error) {
	switch {
	case errors.Is(err, store.ErrDenied):
		w.Fail(wire.Fatalf("save to %s: %v", w.Target.Path, err))
	case err != nil:
		w.Fail(fmt.Errorf("save to %s: %w", w.Target.Path, err))
	}
}

func (w *writer) writePlain(records func(next func())) {
	var f *outFile
	// Other engines want one file, for its columns, even if there are no records.
	if w.Partition == 0 {
		f = w.open("", 1)
	}
	records(func() {
		if f == nil {
			f = w.open("", 1)
		}
		f.Records++
		if err := f.records.Write(); err != nil {
			w.check(err)
		}
	})
	w.close(f)
}

func (w *writer) writeFolders(records func(next func())) {
	folders, err := w.folders()
	w.check(err)
	w.omit = folders.omit
	slot, err := codec.Bind(w.Slot)
	w.check(err)
	seen := map[string]*outFile{} // nil for a folder whose records go to the sorter
	sorter := spill.NewSorter(w.Share)
	defer sorter.Reset()

	var folder, record []byte
	records(func() {
		folder, err = folders.append(folder[:0])
		w.check(err)
		f, known := seen[string(folder)]
		if !known {
			if len(seen) == maxFolders {
				w.check(wire.Fatalf("one task would write to more than %d partition folders, such as %s: partition by something coarser, or sort by it first", maxFolders, folder))
			}
			if len(seen) < maxOpenFiles {
				f = w.open(string(folder), 2*maxOpenFiles)
			}
			seen[string(folder)] = f
		}
		if f == nil {
			record = slot.Append(record[:0])
			sorter.Add(folder, record)
			return
		}
		f.Records++
		w.check(f.records.Write())
	})
	for _, f := range w.files {
		w.close(f)
	}

	for groups := sorter.Groups(); groups.Next(); {
		f := w.open(string(groups.Key), 2)
		for record := range groups.Payloads {
			_, err := slot.Decode(record)
			w.check(err)
			f.Records++
			w.check(f.records.Write())
		}
		w.close(f)
	}
}

// open starts the task's file in a folder, with one part in n of the memory.
func (w *writer) open(folder string, n int64) *outFile {
	f := &outFile{Name: folder + w.name}
	var err error
	if w.Target.relayed(w.FS) {
		f.Upload.ID = rand.Text()
		f.upload, err = w.FS.App.Create(w.ctx, w.Target.relayPrefix()+f.Upload.ID)
	} else {
		f.upload, err = w.FS.createNoted(w.ctx, w.Target.Path+f.Name, w.Target)
	}
	w.check(err)
	w.files = append(w.files, f)

	out := Output{f, w.Compression, w.omit, w.Share.Limit() / n}
	if !w.Format.CompressesItself && (w.Compression == Gzip || w.Compression == Zstd) {
		f.compressor, err = compress(w.Compression, f)
		w.check(err)
		out.Writer = f.compressor
	}
	f.records, err = w.Format.NewWriter(out, w.Slot)
	w.check(err)
	return f
}

func (f *outFile) Write(p []byte) (int, error) {
	f.Upload.Size += int64(len(p))
	return f.upload.Write(p)
}

func (w *writer) close(f *outFile) {
	if f == nil {
		return
	}
	w.check(f.records.Close())
	if f.compressor != nil {
		w.check(f.compressor.Close())
	}
	upload := f.upload
	f.upload, f.compressor, f.records = nil, nil, nil
	w.staging.Go(func() (err error) {
		if w.Target.relayed(w.FS) {
			return upload.Close()
		}
		f.Upload, err = upload.Stage()
		return err
	})
}

// abort spares the driver's clean-up some work, and leaves to it what fails.
func (w *writer) abort() {
	_ = w.staging.Wait()
	for _, f := range w.files {
		if f.upload != nil {
			f.upload.Abort()
		} else if f.Upload.Key != "" {
			ctx := context.WithoutCancel(w.ctx)
			if s, _, err := w.FS.locate(ctx, w.Target.Path); err == nil {
				_ = s.Abort(ctx, f.Upload)
			}
		}
	}
}
