package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mayfly/mayfly/pkg/store"
)

const (
	// Small files are uploaded together, in objects of about bundleSize.
	bundleSize      = 8 << 20
	parallelUploads = 8
)

// Uploader copies the driver's files to where remote executors can read them,
// each version once in the application's life. The zero Uploader is ready.
type Uploader struct {
	mu      sync.Mutex
	bundles map[version]*bundle
}

type version struct{ path, etag string }

// bundle is files that share one object. Whichever job needs it first uploads
// it, and any job uploads it again if that failed or the object has expired.
type bundle struct {
	key     string
	files   []File
	offsets map[string]int64 // by path
	size    int64

	turn     chan struct{} // holds a token while a job looks after the bundle
	uploaded atomic.Bool
}

// Upload sets Copy in those of the files that executors cannot reach.
func (u *Uploader) Upload(ctx context.Context, fs *FS, files []File) error {
	if !fs.Remote || len(files) == 0 || !isLocal(files[0].Path) {
		return nil
	}
	bundles := u.assign(files)
	err := inParallel(ctx, len(bundles), parallelUploads, func(ctx context.Context, i int) error {
		return bundles[i].ensure(ctx, fs)
	})
	if err != nil {
		u.forget(bundles)
		return fmt.Errorf("upload local input: %w", err)
	}
	return nil
}

// assign gives each file its place in a bundle, and returns those bundles.
func (u *Uploader) assign(files []File) []*bundle {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.bundles == nil {
		u.bundles = map[version]*bundle{}
	}
	needed := map[*bundle]bool{}
	var filling *bundle
	for i, f := range files {
		b := u.bundles[version{f.Path, f.ETag}]
		if b == nil {
			if filling == nil || filling.size+f.Size > bundleSize {
				filling = &bundle{key: "inputs/" + rand.Text(), offsets: map[string]int64{}, turn: make(chan struct{}, 1)}
			}
			b = filling
			b.files, b.offsets[f.Path] = append(b.files, f), b.size
			b.size += f.Size
			u.bundles[version{f.Path, f.ETag}] = b
		}
		files[i].Copy, files[i].CopyOffset = b.key, b.offsets[f.Path]
		needed[b] = true
	}
	return slices.Collect(maps.Keys(needed))
}

// forget drops the bundles that are not stored, since a file in one may have
// changed, which would fail every later job that reads its neighbours.
func (u *Uploader) forget(bundles []*bundle) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, b := range bundles {
		for _, f := range b.files {
			if v := (version{f.Path, f.ETag}); u.bundles[v] == b && !b.uploaded.Load() {
				delete(u.bundles, v)
			}
		}
	}
}

func (b *bundle) ensure(ctx context.Context, fs *FS) error {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if b.uploaded.Load() {
		if _, err := fs.App.Stat(ctx, b.key); !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	err := b.upload(ctx, fs)
	b.uploaded.Store(err == nil)
	return err
}

func (b *bundle) upload(ctx context.Context, fs *FS) error {
	upload, err := fs.App.Create(ctx, b.key)
	if err != nil {
		return err
	}
	defer upload.Abort()
	reader, buf := Reader{FS: fs}, make([]byte, chunkSize)
	for _, f := range b.files {
		in := reader.Open(ctx, f.piece())
		body, err := in.Range(0, f.Size)
		if err != nil {
			return err
		}
		_, err = io.CopyBuffer(upload, body, buf)
		body.Close()
		if err == nil {
			err = in.checkUnchanged()
		}
		if err != nil {
			return err
		}
	}
	return upload.Close()
}
