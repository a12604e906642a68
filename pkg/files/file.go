// Package files reads and writes users' files, on the driver's disk and in S3.
// The driver lists files, cuts them into splits and commits outputs. Tasks read
// the pieces that they are given, and stage files for the commit.
package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	s3Scheme = "s3://"

	// parallelRequests is how many requests one step has under way at a time.
	parallelRequests = 32
	// parallelCompletes is higher, since idle executors are billed during a commit.
	parallelCompletes = 128
)

// File is one version of a file, as the driver listed it.
type File struct {
	Path string // absolute, or s3://bucket/key
	Size int64
	ETag string
	// Copy is the object in the application's store that holds a local file's
	// bytes, from CopyOffset on, for executors that cannot reach the original.
	Copy       string
	CopyOffset int64
}

// Piece is the bytes [Start, End) of a file. It owns the records that start
// there, so reading it may go past End.
type Piece struct {
	File
	Start, End int64
}

// whole reports whether the piece is all of its file.
func (p Piece) whole() bool { return p.Start == 0 && p.End == p.Size }

// FS reaches files from a driver or an executor.
type FS struct {
	Disk    store.Store // this machine's files: keys are absolute paths
	Buckets store.Buckets
	App     store.Store // the application's own objects
	Remote  bool        // executors cannot reach the driver's disk
}

// disk is shared because it remembers which folders it made, so that the driver
// can remove those of a local task that failed.
var disk = store.NewFolder("")

// NewFS returns an application's FS.
func NewFS(app store.Store, buckets store.Buckets, remote bool) *FS {
	return &FS{Disk: disk, Buckets: buckets, App: app, Remote: remote}
}

func isLocal(path string) bool { return !strings.HasPrefix(path, s3Scheme) }

// absolute checks a user's path and gives it the form of File.Path.
func absolute(path string) (string, error) {
	scheme, rest, found := strings.Cut(path, "://")
	switch {
	case path == "":
		return "", errors.New("the path is empty")
	case !found || strings.Contains(scheme, "/"):
	case scheme == "file":
		path = rest
	case scheme != "s3" && scheme != "s3a":
		return "", fmt.Errorf("%s: only local paths and s3:// are supported", path)
	case rest == "" || rest[0] == '/':
		return "", fmt.Errorf("%s names no bucket", path)
	default:
		return s3Scheme + rest, nil
	}
	abs, err := filepath.Abs(path)
	return filepath.ToSlash(abs), err
}

// asFolder ends a path with a slash.
func asFolder(path string) string { return strings.TrimSuffix(path, "/") + "/" }

// parent returns the folder that holds a file or folder, or "" above the root.
func parent(path string) string {
	dir := path[:strings.LastIndexByte(strings.TrimSuffix(path, "/"), '/')+1]
	if dir == s3Scheme {
		return ""
	}
	return dir
}

// locate finds the store and the key of an absolute path.
func (fs *FS) locate(ctx context.Context, path string) (store.Store, string, error) {
	if isLocal(path) {
		return fs.Disk, path, nil
	}
	bucket, key, _ := strings.Cut(path[len(s3Scheme):], "/")
	s, err := fs.Buckets(ctx, bucket)
	return s, key, err
}

// Create starts a file or object that appears, whole, when it is closed.
func (fs *FS) Create(ctx context.Context, path string) (store.Upload, error) {
	path, err := fs.reachable(path)
	if err != nil {
		return nil, err
	}
	return fs.createNoted(ctx, path, Target{})
}

// Stat describes the file or object that a task names by its path.
func (fs *FS) Stat(ctx context.Context, path string) (File, error) {
	path, err := fs.reachable(path)
	if err != nil {
		return File{}, err
	}
	f, err := fs.stat(ctx, path)
	if errors.Is(err, store.ErrNotFound) {
		err = &os.PathError{Op: "open", Path: path, Err: os.ErrNotExist}
	}
	return f, err
}

func (fs *FS) reachable(path string) (string, error) {
	path, err := absolute(path)
	if err == nil && fs.Remote && isLocal(path) {
		err = wire.Fatalf("%s is a local path, and the executors of a remote master cannot reach the driver's disk: use s3://, or Plan.Files to read local files", path)
	}
	return path, err
}

func (fs *FS) stat(ctx context.Context, path string) (File, error) {
	s, key, err := fs.locate(ctx, path)
	if err != nil {
		return File{}, err
	}
	if key == "" {
		return File{}, fmt.Errorf("%s is a bucket: %w", path, store.ErrNotFound)
	}
	o, err := s.Stat(ctx, key)
	return File{Path: path, Size: o.Size, ETag: o.ETag}, err
}

// inParallel calls f for each index below n, and stops at the first error.
func inParallel(ctx context.Context, n, limit int, f func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return f(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
