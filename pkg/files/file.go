// Package files reads and writes users' files, on the driver's disk and in S3.
// The driver lists files, cuts them into splits and commits outputs. Tasks read
// the pieces that they are given, and stage files for the commit.
package files

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

const s3Scheme = "s3://"

// File is one version of a file, as the driver listed it.
type File struct {
	Path string // absolute, or s3://bucket/key
	Size int64
	ETag string
	// Copy is the object in the application's store that holds a local file's
	// bytes, from CopyOffset on, for executors that cannot reach the original.
	Copy       string
	CopyOffset int64
	// Folders are the key=value folders above the file, outermost first.
	Folders []Folder
}

// Folder is a folder named key=value, unescaped.
type Folder struct {
	Key, Value string
	Null       bool
}

// Piece is the bytes [Start, End) of a file. It owns the records that start
// there, so reading it may go past End.
type Piece struct {
	File
	Start, End int64
}

// Whole reports whether the piece is all of its file.
func (p Piece) Whole() bool { return p.Start == 0 && p.End == p.Size }

// FS reaches files from a driver or an executor.
type FS struct {
	Disk    store.Store // this machine's files: keys are absolute paths without the first slash
	Buckets store.Buckets
	App     store.Store // the application's own objects
	Remote  bool        // executors cannot reach the driver's disk
}

func isLocal(path string) bool { return !strings.HasPrefix(path, s3Scheme) }

// locate finds the store and the key of an absolute path.
func (fs *FS) locate(ctx context.Context, path string) (store.Store, string, error) {
	if isLocal(path) {
		return fs.Disk, strings.TrimPrefix(filepath.ToSlash(path), "/"), nil
	}
	bucket, key, _ := strings.Cut(path[len(s3Scheme):], "/")
	s, err := fs.Buckets(ctx, bucket)
	return s, key, err
}

// fatalf makes an error that another attempt would only repeat.
func fatalf(format string, args ...any) error {
	return &wire.Failure{Kind: wire.Fatal, Message: fmt.Sprintf(format, args...)}
}
