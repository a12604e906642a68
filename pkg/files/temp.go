package files

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/mayfly/mayfly/pkg/store"
)

const tempPrefix = "mayfly-app-"

// Temp is a temporary folder that is locked for as long as this process lives.
type Temp struct {
	Store   store.Store // an application's objects
	Scratch string      // a folder for other files

	path string
	lock io.Closer // nil where nothing can be locked, and so nothing is taken for dead
}

func tempAt(path string) *Temp {
	return &Temp{Store: store.NewFolder(filepath.Join(path, "objects")), Scratch: filepath.Join(path, "scratch"), path: path}
}

// NewTemp makes a Temp, after cleaning up for the processes that died with one.
func NewTemp(ctx context.Context) (*Temp, error) {
	old, _ := filepath.Glob(filepath.Join(os.TempDir(), tempPrefix+"*"))
	for _, path := range old {
		tempAt(path).removeIfDead(ctx)
	}
	path, err := os.MkdirTemp("", tempPrefix)
	if err != nil {
		return nil, err
	}
	t := tempAt(path)
	t.lock, _ = lockFolder(path)
	if err := os.Mkdir(t.Scratch, 0o700); err != nil {
		return nil, errors.Join(err, t.Remove())
	}
	return t, nil
}

// removeIfDead settles only local outputs: this process may have other
// credentials, or another S3, than the dead one had.
func (t *Temp) removeIfDead(ctx context.Context) {
	// The scratch folder is made after the lock is taken.
	_, err := os.Lstat(t.Scratch)
	if err == nil {
		t.lock, err = lockFolder(t.path)
	}
	if err == nil {
		// Another's failure is no reason to fail this application.
		_ = NewFS(t.Store, nil, false).recoverWhere(context.WithoutCancel(ctx), isLocal)
		_ = t.Remove()
	}
}

// Remove deletes the folder.
func (t *Temp) Remove() error {
	err := os.RemoveAll(t.path)
	if t.lock != nil {
		err = errors.Join(err, t.lock.Close())
	}
	return err
}
