package files

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"sync"
)

const (
	// Small files are uploaded together, in objects of about bundleSize.
	bundleSize      = 8 << 20
	parallelUploads = 8
)

// Uploader copies the driver's files to where remote executors can read them,
// each version once in the application's life. The zero Uploader is ready.
type Uploader struct {
	mu     sync.Mutex // held throughout, so that two jobs share one copy
	copies map[version]File
}

type version struct{ path, etag string }

// Upload sets Copy in those of the files that executors cannot reach.
func (u *Uploader) Upload(ctx context.Context, fs *FS, files []File) error {
	if !fs.Remote || len(files) == 0 || !isLocal(files[0].Path) {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.copies == nil {
		u.copies = map[version]File{}
	}

	var bundles [][]File
	var size int64
	for _, f := range files {
		if _, done := u.copies[version{f.Path, f.ETag}]; done {
			continue
		}
		if len(bundles) == 0 || size+f.Size > bundleSize {
			bundles, size = append(bundles, nil), 0
		}
		bundles[len(bundles)-1] = append(bundles[len(bundles)-1], f)
		size += f.Size
	}
	uploaded := make([]bool, len(bundles))
	err := inParallel(ctx, len(bundles), parallelUploads, func(ctx context.Context, i int) error {
		err := uploadBundle(ctx, fs, bundles[i])
		uploaded[i] = err == nil
		return err
	})
	for i, bundle := range bundles {
		for _, f := range bundle {
			if uploaded[i] {
				u.copies[version{f.Path, f.ETag}] = f
			}
		}
	}
	if err != nil {
		return fmt.Errorf("upload local input: %w", err)
	}
	for i, f := range files {
		files[i] = u.copies[version{f.Path, f.ETag}]
	}
	return nil
}

func uploadBundle(ctx context.Context, fs *FS, bundle []File) error {
	key := "inputs/" + rand.Text()
	upload, err := fs.App.Create(ctx, key)
	if err != nil {
		return err
	}
	defer upload.Abort()
	reader, buf := Reader{FS: fs}, make([]byte, chunkSize)
	var offset int64
	for i, f := range bundle {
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
		bundle[i].Copy, bundle[i].CopyOffset = key, offset
		offset += f.Size
	}
	return upload.Close()
}
