package store

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
)

// List implements Store.
func (f *Folder) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		for e, err := range f.walk(ctx, prefix) {
			if err == nil && e.info.IsDir() {
				continue
			}
			if !yield(describe(e.key, e.path, e.info, err)) {
				return
			}
		}
	}
}

// Uploads implements Store.
func (f *Folder) Uploads(ctx context.Context, prefix string) iter.Seq2[Staged, error] {
	return func(yield func(Staged, error) bool) {
		for e, err := range f.walk(ctx, prefix) {
			if err != nil {
				yield(Staged{}, err)
				return
			}
			if !e.info.IsDir() {
				continue
			}
			files, err := os.ReadDir(e.path)
			if err = fileError(err); err != nil && !errors.Is(err, ErrNotFound) {
				yield(Staged{}, err)
				return
			}
			dir, name := path.Split(strings.TrimSuffix(e.key, "/"))
			for _, file := range files {
				s := Staged{Key: dir + file.Name(), ID: strings.TrimPrefix(name, UploadPrefix)}
				if strings.HasPrefix(s.Key, prefix) && !yield(s, nil) {
					return
				}
			}
		}
	}
}

// entry is a file or a folder. A folder's key ends in a slash, which makes the
// order of a walk the order of keys.
type entry struct {
	key, path string
	info      fs.FileInfo
}

func (e entry) isUpload() bool {
	return e.info.IsDir() && strings.HasPrefix(e.info.Name(), UploadPrefix)
}

// walk gives the regular files under prefix and the folders of uploads that
// may be, and ends at the first error.
func (f *Folder) walk(ctx context.Context, prefix string) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		var visit func(dir, start string, parents []fs.FileInfo) bool
		visit = func(dir, start string, parents []fs.FileInfo) bool {
			entries, err := f.readDir(ctx, dir, start)
			if err != nil {
				yield(entry{}, err)
				return false
			}
			for _, e := range entries {
				switch {
				case !e.info.IsDir() || e.isUpload():
					if !yield(e, nil) {
						return false
					}
				case slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, e.info) }):
					// A link back to a folder that is being listed.
				case !visit(e.key, "", append(parents, e.info)):
					return false
				}
			}
			return true
		}
		dir, start := path.Split(prefix)
		var parents []fs.FileInfo
		if top, err := f.path(ctx, dir); err == nil {
			if info, err := os.Stat(top + "."); err == nil {
				parents = append(parents, info)
			}
		}
		visit(dir, start, parents)
	}
}

// readDir returns, in key order, the uploads in dir and the entries whose names
// begin with start. What vanishes meanwhile is left out.
func (f *Folder) readDir(ctx context.Context, dir, start string) ([]entry, error) {
	base, err := f.path(ctx, dir)
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(base + ".")
	if err = fileError(err); err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	var entries []entry
	for _, file := range files {
		name := file.Name()
		if !strings.HasPrefix(name, start) && (!file.IsDir() || !strings.HasPrefix(name, UploadPrefix)) {
			continue
		}
		info, err := os.Stat(base + name)
		switch err = fileError(err); {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, err
		case info.IsDir():
			entries = append(entries, entry{dir + name + "/", base + name, info})
		case info.Mode().IsRegular():
			entries = append(entries, entry{dir + name, base + name, info})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	return entries, nil
}
