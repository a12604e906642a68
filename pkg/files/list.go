package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/mayfly/mayfly/pkg/store"
)

// maxListings bounds how often a listing starts again because of a commit.
const maxListings = 10

// Listing is what a path stood for at one moment.
type Listing struct {
	Path  string // as the user gave it
	Files []File // by path

	pattern pattern // zero for a single file
}

// List finds the files of a path: a file, a folder with all that is under it,
// or, if nothing has that very name, a glob. It is an error if there are none,
// unless the path is an output that was saved empty.
func (fs *FS) List(ctx context.Context, path string) (*Listing, error) {
	abs, err := absolute(path)
	if err != nil {
		return nil, err
	}
	l := &Listing{Path: path}
	// S3 denies a key that the caller may not read, even if it is only a prefix.
	file, statErr := fs.stat(ctx, abs)
	switch {
	case statErr == nil && !strings.HasSuffix(abs, "/"):
		l.Files = []File{file}
		return l, nil
	case statErr != nil && !errors.Is(statErr, store.ErrNotFound) && !errors.Is(statErr, store.ErrDenied):
		return nil, fmt.Errorf("read %s: %w", path, statErr)
	}

	l.pattern = pattern{folder: asFolder(abs)}
	found, err := fs.listCommitted(ctx, l)
	if !found && (err == nil || errors.Is(err, store.ErrDenied)) && strings.ContainsAny(path, globCharacters) {
		if l.pattern, err = parseGlob(path); err != nil {
			return nil, err
		}
		found, err = fs.listCommitted(ctx, l)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", path, err)
	case found:
		return l, nil
	case l.pattern.glob != "":
		return nil, fmt.Errorf("input %s matches no files", path)
	case errors.Is(statErr, store.ErrDenied):
		return nil, fmt.Errorf("read %s: %w", path, statErr)
	case !isLocal(abs):
		return nil, fmt.Errorf("input %s does not exist, or holds no files", path)
	}
	switch info, err := os.Stat(abs); {
	case err != nil:
		return nil, fmt.Errorf("input %s does not exist", path)
	case info.IsDir():
		return nil, fmt.Errorf("input %s holds no files (names that start with . or _ are hidden)", path)
	}
	return nil, fmt.Errorf("input %s is a pipe or a device, which tasks cannot read again: save it to a file first", path)
}

// listCommitted fills in l.Files, without those that a manifest hides. A
// listing is no snapshot, so it counts only if the manifests are the same after
// it as before.
func (fs *FS) listCommitted(ctx context.Context, l *Listing) (found bool, err error) {
	var above []string
	for dir := l.pattern.folder; dir != ""; dir = parent(dir) {
		above = append(above, dir)
	}
	before, err := fs.manifests(ctx, above)
	if err != nil {
		return false, err
	}
	for range maxListings {
		all, err := fs.walk(ctx, l.pattern)
		if err != nil {
			return false, err
		}
		folders := slices.Clone(above)
		l.Files, found = nil, false
		for _, f := range all {
			name := f.Path[len(l.pattern.folder):]
			switch {
			case strings.HasSuffix("/"+name, "/"+ManifestName):
				folders = append(folders, parent(f.Path))
			case l.pattern.selects(name):
				l.Files = append(l.Files, f)
			case name == successName && l.pattern.glob == "":
				found = true
			}
		}
		after, err := fs.manifests(ctx, folders)
		if err != nil {
			return false, err
		}
		if maps.EqualFunc(before, after, func(a, b *manifest) bool { return a.etag == b.etag }) {
			hidden := map[string]bool{}
			for folder, m := range after {
				for _, name := range m.hidden() {
					hidden[folder+string(name)] = true
				}
			}
			l.Files = slices.DeleteFunc(l.Files, func(f File) bool { return hidden[f.Path] })
			return found || len(l.Files) > 0, nil
		}
		before = after
	}
	return false, errors.New("other jobs keep saving to it")
}

// manifests reads those of the folders' manifests that exist and may be read.
func (fs *FS) manifests(ctx context.Context, folders []string) (map[string]*manifest, error) {
	slices.Sort(folders)
	folders = slices.Compact(folders)
	read := make([]*manifest, len(folders))
	err := inParallel(ctx, len(folders), parallelRequests, func(ctx context.Context, i int) error {
		out, err := fs.output(ctx, folders[i])
		if err == nil {
			read[i], err = out.read(ctx)
		}
		if errors.Is(err, store.ErrDenied) {
			return nil
		}
		return err
	})
	found := map[string]*manifest{}
	for i, m := range read {
		if m != nil && m.etag != "" {
			found[folders[i]] = m
		}
	}
	return found, err
}

// walk gives, by path, at least the files that p selects and the manifests
// among them.
func (fs *FS) walk(ctx context.Context, p pattern) (files []File, err error) {
	if isLocal(p.folder) {
		files, err = fs.walkDisk(ctx, p, "", nil)
		slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
		return files, err
	}
	s, key, err := fs.locate(ctx, p.folder)
	if err != nil {
		return nil, err
	}
	for o, err := range s.List(ctx, key+p.prefix()) {
		if err != nil {
			return nil, err
		}
		files = append(files, File{Path: p.folder + o.Key[len(key):], Size: o.Size, ETag: o.ETag})
	}
	return files, nil
}

// walkDisk follows links, and stays out of folders that cannot matter: a glob
// in a home folder must not visit all that is under it.
func (fs *FS) walkDisk(ctx context.Context, p pattern, dir string, parents []os.FileInfo) ([]File, error) {
	info, err := os.Stat(p.folder + dir)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if !info.IsDir() || slices.ContainsFunc(parents, func(p os.FileInfo) bool { return os.SameFile(p, info) }) {
		return nil, nil
	}
	entries, err := os.ReadDir(p.folder + dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var files []File
	for _, e := range entries {
		name := dir + e.Name()
		if !e.IsDir() && (e.Name() == ManifestName || name == successName || p.selects(name)) {
			f, err := fs.stat(ctx, p.folder+name)
			if err == nil {
				files = append(files, f)
				continue
			} else if !errors.Is(err, store.ErrNotFound) {
				return nil, err
			}
		}
		if !e.Type().IsRegular() && p.enters(name) {
			below, err := fs.walkDisk(ctx, p, name+"/", append(parents, info))
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		}
	}
	return files, nil
}
