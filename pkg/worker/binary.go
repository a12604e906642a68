package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
)

// cachedBinaries bounds the cache, which shares /tmp with spills.
const cachedBinaries = 3

var errWrongBytes = errors.New("the stored binary does not have its SHA-256")

// fetch returns the path of the binary with a hash. An earlier executor could
// have changed the cached copy, so that is hashed again every time.
func (w *Worker) fetch(ctx context.Context, hash string) (string, error) {
	if raw, err := hex.DecodeString(hash); err != nil || len(raw) != sha256.Size {
		return "", fmt.Errorf("%q is not a SHA-256", hash)
	}
	path := filepath.Join(w.cacheDir(), hash)
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if intact(path, hash) {
		return path, nil
	}
	if err := errors.Join(os.RemoveAll(path), w.makeRoom()); err != nil {
		return "", err
	}
	body, err := w.Store.Get(ctx, stack.BinaryKey(hash), store.Range{})
	if err != nil {
		return "", err
	}
	defer body.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return "", err
	}
	return path, errors.Join(verify(io.TeeReader(body, file), hash), file.Close())
}

func intact(path, hash string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return verify(file, hash) == nil && os.Chmod(path, 0o500) == nil
}

func verify(r io.Reader, hash string) error {
	h := sha256.New()
	if _, err := io.Copy(h, r); err != nil {
		return err
	}
	if hex.EncodeToString(h.Sum(nil)) != hash {
		return errWrongBytes
	}
	return nil
}

// makeRoom empties the cache if it is full. A binary that is running outlives
// its name.
func (w *Worker) makeRoom() error {
	if entries, err := os.ReadDir(w.cacheDir()); err == nil && len(entries) >= cachedBinaries {
		_ = os.RemoveAll(w.cacheDir()) // Windows keeps those that are running.
	}
	return os.MkdirAll(w.cacheDir(), 0o700)
}
