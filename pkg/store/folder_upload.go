package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// UploadPrefix starts the names of the folders that hold a Folder's uploads.
// An upload is a file with its final name, in a hidden folder of its own beside
// its destination. So the rename stays on one file system, and the key can be
// read back from the path however long the name is.
const UploadPrefix = ".mayfly-upload-"

func tempPath(path, id string) string {
	return filepath.Join(filepath.Dir(path), UploadPrefix+filepath.Base(id), filepath.Base(path))
}

type fileUpload struct {
	ctx                 context.Context
	folder              *Folder
	key, id, path, temp string
	file                *os.File
	ended               bool
}

// Create implements Store. Writes are not buffered.
func (f *Folder) Create(ctx context.Context, key string) (Upload, error) {
	u, err := f.create(ctx, key)
	if err != nil {
		return nil, err
	}
	return u, nil
}

func (f *Folder) create(ctx context.Context, key string) (*fileUpload, error) {
	path, err := f.path(ctx, key)
	if err != nil {
		return nil, err
	}
	u := &fileUpload{ctx: ctx, folder: f, key: key, id: rand.Text(), path: path}
	u.temp = tempPath(path, u.id)
	if err = f.mkdir(filepath.Dir(u.temp)); err == nil {
		u.file, err = os.OpenFile(u.temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	if err != nil {
		f.discard(u.temp)
		return nil, fmt.Errorf("create %s: %w", path, fileError(err))
	}
	return u, nil
}

func (u *fileUpload) OnBegin(f func(Staged) error) error { return f(Staged{Key: u.key, ID: u.id}) }

func (u *fileUpload) Write(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.file.Write(p)
}

func (u *fileUpload) finish() (Object, error) {
	u.ended = true
	if err := errors.Join(u.file.Close(), u.ctx.Err(), stamp(u.temp)); err != nil {
		return Object{}, fileError(err)
	}
	return statFile(u.key, u.temp)
}

func (u *fileUpload) Close() error {
	defer u.folder.discard(u.temp)
	if _, err := u.finish(); err != nil {
		return err
	}
	return fileError(os.Rename(u.temp, u.path))
}

func (u *fileUpload) Stage() (Staged, error) {
	object, err := u.finish()
	if err != nil {
		u.folder.discard(u.temp)
		return Staged{}, err
	}
	return Staged{Key: u.key, ID: u.id, Size: object.Size, Parts: []string{object.ETag}}, nil
}

func (u *fileUpload) Abort() {
	if !u.ended {
		u.ended = true
		_ = u.file.Close()
		u.folder.discard(u.temp)
	}
}

// discard removes whatever is left of an upload.
func (f *Folder) discard(temp string) {
	_ = os.Remove(temp)
	f.prune(filepath.Dir(temp), true)
}

// Complete implements Store.
func (f *Folder) Complete(ctx context.Context, s Staged) error {
	path, err := f.path(ctx, s.Key)
	if err != nil {
		return err
	}
	temp := tempPath(path, s.ID)
	if err := os.Rename(temp, path); err != nil {
		// A rename keeps the ETag, which tells a repeat from an aborted upload.
		object, statErr := statFile(s.Key, path)
		if statErr != nil || len(s.Parts) != 1 || object.ETag != s.Parts[0] {
			return fileError(err)
		}
	}
	f.prune(filepath.Dir(temp), true)
	return nil
}

// Abort implements Store.
func (f *Folder) Abort(ctx context.Context, s Staged) error {
	path, err := f.path(ctx, s.Key)
	if err != nil {
		return err
	}
	temp := tempPath(path, s.ID)
	if err := fileError(os.Remove(temp)); err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	f.prune(filepath.Dir(temp), true)
	return nil
}
