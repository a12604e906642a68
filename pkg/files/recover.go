package files

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/mayfly/mayfly/pkg/store"
)

// Recover settles the outputs in S3 of an application that has ended or died:
// it finishes the commits that were claimed, and aborts every other upload. It
// may be repeated, and may race with a driver that turns out to be alive.
func Recover(ctx context.Context, app store.Store, buckets store.Buckets) error {
	return (&FS{App: app, Buckets: buckets, Remote: true}).Recover(ctx)
}

// Recover is like the function Recover, and also settles the local outputs of
// a local master.
func (fs *FS) Recover(ctx context.Context) error {
	return fs.recoverWhere(ctx, func(path string) bool { return !fs.Remote || !isLocal(path) })
}

func (fs *FS) recoverWhere(ctx context.Context, reachable func(path string) bool) error {
	var keys []string
	for o, err := range fs.App.List(ctx, NotesPrefix) {
		if err != nil {
			return err
		}
		keys = append(keys, o.Key)
	}
	errs := make([]error, len(keys))
	err := inParallel(ctx, len(keys), parallelRequests, func(ctx context.Context, i int) error {
		errs[i] = fs.recoverNote(ctx, keys[i], reachable)
		return nil
	})
	return errors.Join(append(errs, err)...)
}

func (fs *FS) recoverNote(ctx context.Context, key string, reachable func(path string) bool) error {
	n, err := readNote(ctx, fs.App, key)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case err != nil:
		return fmt.Errorf("cannot use %s: %w", key, err)
	case !reachable(string(n.Path)):
		return nil
	}
	out, err := fs.output(ctx, string(n.Path))
	if err == nil && n.Job == "" {
		err = out.store.Abort(ctx, store.Staged{Key: out.prefix, ID: n.Upload})
	} else if err == nil {
		err = out.settle(ctx, n.Job)
	}
	if err != nil {
		return fmt.Errorf("clean up %s: %w", n.Path, err)
	}
	return nil
}

// settle finishes the job's commit if it was claimed, and aborts the uploads
// that remain.
func (o output) settle(ctx context.Context, job string) error {
	m, err := o.read(ctx)
	if err == nil && m.Job == job {
		_, err = o.finish(ctx, m)
	}
	if err != nil {
		return err
	}
	return o.abortUploads(ctx, job)
}

func (o output) abortUploads(ctx context.Context, job string) error {
	var uploads []store.Staged
	for upload, err := range o.store.Uploads(ctx, o.prefix) {
		if err != nil {
			return err
		}
		if writtenBy(upload.Key, job) {
			uploads = append(uploads, upload)
		}
	}
	return inParallel(ctx, len(uploads), parallelRequests, func(ctx context.Context, i int) error {
		return o.store.Abort(ctx, uploads[i])
	})
}

func writtenBy(file, job string) bool { return strings.Contains(path.Base(file), "-"+job) }

// finish takes a commit to its end from wherever it stands, and reports whether
// its files are known to have become the output. Several processes may do so at
// once: every step can be repeated, and the one that loses a write follows the
// winner.
func (o output) finish(ctx context.Context, m *manifest) (saved bool, err error) {
	saved = m.saved()
	for job := m.Job; m.Job == job && m.unfinished(); {
		next, err := o.step(ctx, *m)
		if err != nil {
			return false, err
		}
		saved = next.saved()
		if err = o.write(ctx, &next); errors.Is(err, store.ErrConflict) {
			if m, err = o.read(ctx); err == nil && m.Job == job {
				saved = m.saved()
			}
		} else {
			m = &next
		}
		if err != nil {
			return false, err
		}
	}
	return saved, nil
}

// step does the work of m's state, and returns the manifest to write next.
func (o output) step(ctx context.Context, m manifest) (manifest, error) {
	if m.State == claimed {
		err := inParallel(ctx, len(m.Add), parallelCompletes, func(ctx context.Context, i int) error {
			a := m.Add[i]
			return o.store.Complete(ctx, store.Staged{Key: o.prefix + string(a.Name), ID: a.Upload, Size: a.Size, Parts: a.Parts})
		})
		if errors.Is(err, store.ErrNotFound) {
			m.State = withdrawn
			return m, nil
		}
		m.State, m.Add = committed, nil
		return m, err
	}

	end := manifest{Job: m.Job, State: done, etag: m.etag}
	if m.State == withdrawn {
		end.State = abandoned
		// With no upload left, a slower process cannot add a file after the deletion.
		if err := o.abortUploads(ctx, m.Job); err != nil {
			return end, err
		}
		if err := o.delete(ctx, m.added()); err != nil || !m.HadSuccess {
			return end, err
		}
	}
	if err := o.markSuccess(ctx); err != nil || m.State == withdrawn {
		return end, err
	}
	return end, o.delete(ctx, m.Remove)
}

func (o output) markSuccess(ctx context.Context) error {
	_, err := o.store.Put(ctx, o.prefix+successName, nil, store.Condition{})
	return err
}

func (o output) delete(ctx context.Context, names []name) error {
	if len(names) == 0 {
		return nil
	}
	keys := make([]string, len(names))
	for i, n := range names {
		keys[i] = o.prefix + string(n)
	}
	return o.store.Delete(ctx, keys...)
}
