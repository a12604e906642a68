package mayfly

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/store"
)

// Open reads the stored bytes of a file or an s3:// object. If there is none,
// the error is [fs.ErrNotExist]. On a remote master the path must be in S3.
func (t *Task) Open(path string) (io.ReadCloser, error) {
	f, err := t.call.Task.FS().Stat(t.Context(), path)
	if err != nil {
		return nil, err
	}
	return t.open(f), nil
}

// OpenFile reads the stored bytes of a file from [Plan.Files]. Reading fails if
// the file has changed since it was listed.
func (t *Task) OpenFile(f File) io.ReadCloser { return t.open(f.listed) }

func (t *Task) open(f files.File) io.ReadCloser {
	reader := &files.Reader{FS: t.call.Task.FS()}
	body := reader.Stored(t.Context(), f)
	t.call.Defer(func() {
		body.Close()
		t.call.Task.CountBytes(reader.Bytes(), 0)
	})
	return body
}

// Create writes a file or an s3:// object, which appears whole when Close
// succeeds, and never if the caller returns first. It takes no part in a save's
// commit. On a remote master the path must be in S3.
func (t *Task) Create(path string) (io.WriteCloser, error) {
	upload, err := t.call.Task.FS().Create(t.Context(), path)
	if err != nil {
		return nil, err
	}
	f := &createdFile{upload: upload}
	t.call.Defer(func() {
		if f.upload != nil {
			f.upload.Abort()
		}
		t.call.Task.CountBytes(0, f.size)
	})
	return f, nil
}

type createdFile struct {
	upload store.Upload // nil once closed
	size   int64
	err    error // of a Write
}

func (f *createdFile) Write(p []byte) (n int, err error) {
	if f.upload == nil {
		return 0, fs.ErrClosed
	}
	if f.err == nil {
		n, f.err = f.upload.Write(p)
		f.size += int64(n)
	}
	return n, f.err
}

func (f *createdFile) Close() error {
	upload := f.upload
	if f.upload = nil; upload == nil {
		return fs.ErrClosed
	}
	if f.err != nil {
		upload.Abort()
		return fmt.Errorf("the file was not created: %w", f.err)
	}
	return upload.Close()
}
