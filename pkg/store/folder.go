package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Folder is a Store whose objects are files. Nothing is synced to disk: an
// object survives the death of its writer, but perhaps not of the machine.
//
// Symbolic links are followed, and only regular files are objects. Unlike in
// S3, a key cannot also be a folder of other keys. On Windows and NFS, a
// Condition on an ETag excludes only the writers in this process.
type Folder struct {
	root string   // ends in a separator, or is empty
	made sync.Map // the folders that this store created outside any root
}

// NewFolder returns a store whose keys are paths under root, which is created
// on the first write. With the root "" or "/", keys are absolute paths.
func NewFolder(root string) *Folder {
	if root == "" {
		return &Folder{}
	}
	return &Folder{root: strings.TrimSuffix(filepath.Clean(root), separator) + separator}
}

const separator = string(filepath.Separator)

// confined reports whether the store owns everything under its root.
func (f *Folder) confined() bool { return f.root != "" && f.root != separator }

func (f *Folder) path(ctx context.Context, key string) (string, error) {
	name := filepath.FromSlash(key)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case !f.confined() && filepath.IsAbs(name):
		return name, nil
	case f.confined() && key != "" && !filepath.IsLocal(name):
		return "", fmt.Errorf("key %q leads out of %s", key, f.root)
	}
	return f.root + name, nil
}

// Get implements Store.
func (f *Folder) Get(ctx context.Context, key string, r Range) (io.ReadCloser, error) {
	path, err := f.path(ctx, key)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError(err)
	}
	info, err := file.Stat()
	object, err := describe(key, path, info, err)
	if err == nil && r.ETag != "" && r.ETag != object.ETag {
		err = fmt.Errorf("%s: %w", path, ErrConflict)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	offset, length := r.clip(object.Size)
	return &fileRange{file: file, offset: offset, left: length}, nil
}

type fileRange struct {
	file         *os.File
	offset, left int64
}

func (r *fileRange) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.file.ReadAt(p[:min(int64(len(p)), r.left)], r.offset)
	r.offset += int64(n)
	r.left -= int64(n)
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s was cut short: %w", r.file.Name(), ErrConflict)
	}
	return n, err
}

func (r *fileRange) Remaining() int64 { return r.left }
func (r *fileRange) Close() error     { return r.file.Close() }

// Stat implements Store.
func (f *Folder) Stat(ctx context.Context, key string) (Object, error) {
	path, err := f.path(ctx, key)
	if err != nil {
		return Object{}, err
	}
	return statFile(key, path)
}

func statFile(key, path string) (Object, error) {
	info, err := os.Stat(path)
	return describe(key, path, info, err)
}

func describe(key, path string, info fs.FileInfo, err error) (Object, error) {
	if err != nil {
		return Object{}, fileError(err)
	}
	if !info.Mode().IsRegular() {
		return Object{}, fmt.Errorf("%s is not a regular file: %w", path, ErrNotFound)
	}
	etag := fmt.Sprintf("%x-%x-%x", info.Size(), info.ModTime().UnixNano(), inode(info))
	return Object{Key: key, Size: info.Size(), ETag: etag, Modified: info.ModTime()}, nil
}

// conditionalPuts makes the check and the rename of a guarded Put one step,
// also between two stores over the same files.
var conditionalPuts sync.Mutex

// Put implements Store.
func (f *Folder) Put(ctx context.Context, key string, data []byte, c Condition) (string, error) {
	u, err := f.create(ctx, key)
	if err != nil {
		return "", err
	}
	defer f.discard(u.temp)
	if _, err := u.Write(data); err != nil {
		u.Abort()
		return "", err
	}
	object, err := u.finish()
	if err != nil {
		return "", err
	}
	if c.Absent {
		// A link fails if the name is taken, whichever process took it. Some
		// file systems have no links, and there the check below must do.
		if os.Link(u.temp, u.path) == nil {
			return object.ETag, nil
		}
	}
	if c != (Condition{}) {
		conditionalPuts.Lock()
		defer conditionalPuts.Unlock()
		defer lockFolder(filepath.Dir(u.path))()
		current, err := statFile(key, u.path)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return "", err
		}
		if !c.holds(current.ETag) {
			return "", fmt.Errorf("%s: %w", u.path, ErrConflict)
		}
	}
	return object.ETag, fileError(os.Rename(u.temp, u.path))
}

// Delete implements Store. It also removes the folders that it leaves empty.
func (f *Folder) Delete(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		path, err := f.path(ctx, key)
		if err != nil {
			return err
		}
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			continue
		}
		if err := fileError(os.Remove(path)); errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		f.prune(filepath.Dir(path), true)
	}
	return nil
}

// prune removes dir and its parents while they are empty, up to the root.
// Among a user's files it keeps the folders that it did not make, except the
// one that a Delete has emptied.
func (f *Folder) prune(dir string, emptied bool) {
	for ; filepath.Clean(f.root) != dir; dir, emptied = filepath.Dir(dir), false {
		_, made := f.made.Load(dir)
		if !f.confined() && !made && !emptied || syscall.Rmdir(dir) != nil {
			return
		}
		f.made.Delete(dir)
	}
}

// mkdir creates dir and its parents. A Delete may prune a parent at any
// moment, so it tries again when one vanishes.
func (f *Folder) mkdir(dir string) error {
	const attempts = 100
	err := os.Mkdir(dir, 0o777)
	for i := 0; errors.Is(err, fs.ErrNotExist) && i < attempts && filepath.Dir(dir) != dir; i++ {
		if err := f.mkdir(filepath.Dir(dir)); err != nil {
			return err
		}
		err = os.Mkdir(dir, 0o777)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err == nil && !f.confined() {
		f.made.Store(dir, true)
	}
	return err
}

// stamp gives a file a precise time. The kernel's clock for files is coarse and
// inodes are reused, so two quick writes could otherwise share an ETag.
func stamp(path string) error { return os.Chtimes(path, time.Time{}, time.Now()) }

func fileError(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return &kindError{err, ErrNotFound}
	case errors.Is(err, fs.ErrPermission):
		return &kindError{err, ErrDenied}
	}
	return err
}

// kindError reads as its cause, and also matches one of the contract's errors.
type kindError struct{ cause, kind error }

func (e *kindError) Error() string   { return e.cause.Error() }
func (e *kindError) Unwrap() []error { return []error{e.cause, e.kind} }
