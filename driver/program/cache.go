package program

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// The cache keeps the keptBuilds programs used last, and any used within keptFor.
const (
	keptBuilds = 16
	keptFor    = time.Hour
)

// cached returns the path of a file made from this source, calling create if it
// is not there. Files appear whole, so commands may run side by side.
func (p *Program) cached(ctx context.Context, name string, create func(path string) error) (string, error) {
	if err := p.openCache(); err != nil {
		return "", fmt.Errorf("open the build cache: %w", err)
	}
	path := filepath.Join(p.cache, name)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	scratch, err := os.MkdirTemp(p.cache, "scratch-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	made := filepath.Join(scratch, filepath.Base(name))
	if err := create(made); err != nil {
		return "", err
	}
	// Go read the source afresh, and what it made must not pass for something else.
	now, err := load(ctx, p.dir, p.main.ImportPath)
	if err != nil {
		return "", err
	}
	if now[0].identity != p.identity {
		return "", errors.New("the source changed during the build: try again")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.Rename(made, path)
}

func (p *Program) openCache() error {
	if p.cache != "" {
		return nil
	}
	root, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	root = filepath.Join(root, "mayfly", "builds")
	p.cache = filepath.Join(root, p.identity)
	if err := os.Chtimes(p.cache, time.Now(), time.Now()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	prune(root, time.Now())
	return os.MkdirAll(p.cache, 0o700)
}

// prune ignores errors: another command may be pruning too, and Windows does not
// remove a running program.
func prune(root string, now time.Time) {
	entries, _ := os.ReadDir(root)
	var builds []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			builds = append(builds, info)
		}
	}
	slices.SortFunc(builds, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, b := range builds {
		if i >= keptBuilds && now.Sub(b.ModTime()) > keptFor {
			_ = os.RemoveAll(filepath.Join(root, b.Name()))
		}
	}
}
