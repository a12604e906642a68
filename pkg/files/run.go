package files

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// abortTimeout bounds the clean-up after a failed job. Recover does the rest.
const abortTimeout = time.Minute

// Run holds the inputs and outputs of one job on the driver, and keeps them
// apart. It is safe for concurrent use.
type Run struct {
	FS       *FS
	Uploader *Uploader
	Recent   *RecentSaves // nil unless tasks are remote
	// Fence, if not nil, fails once the application may no longer commit.
	Fence func(ctx context.Context) error

	mu      sync.Mutex
	inputs  []*Listing
	outputs []Target
	open    []*Save // begun, and not committed
}

// Input finds the files of a path that pass the filters, and puts them within
// the executors' reach.
func (r *Run) Input(ctx context.Context, path string, filters []FolderFilter) ([]File, error) {
	l, err := r.FS.List(ctx, path)
	if err == nil {
		err = r.admitInput(l)
	}
	if err != nil {
		return nil, err
	}
	files := slices.Clone(l.Files)
	for _, filter := range filters {
		if files, err = filter.apply(files); err != nil {
			return nil, err
		}
	}
	return files, r.Uploader.Upload(ctx, r.FS, files)
}

func (r *Run) admitInput(l *Listing) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inputs = append(r.inputs, l)
	for _, out := range r.outputs {
		if err := out.checkInput(l); err != nil {
			return err
		}
	}
	return nil
}

// Begin starts a save, which Close aborts unless it has been committed.
func (r *Run) Begin(ctx context.Context, folder string, mode Mode) (*Save, error) {
	s, err := r.FS.newSave(folder, mode)
	if err == nil {
		s.recent = r.Recent
		err = r.admitOutput(s.Target)
	}
	if err == nil {
		err = s.begin(ctx)
	}
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = append(r.open, s)
	return s, nil
}

func (r *Run) admitOutput(t Target) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.inputs {
		if err := t.checkInput(l); err != nil {
			return err
		}
	}
	for _, other := range r.outputs {
		if err := t.checkOutput(other); err != nil {
			return err
		}
	}
	r.outputs = append(r.outputs, t)
	return nil
}

// Commit makes the parts, which the winning tasks reported, visible.
func (r *Run) Commit(ctx context.Context, s *Save, parts []Part) error {
	if err := s.commit(ctx, parts, r.Fence); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open = slices.DeleteFunc(r.open, func(open *Save) bool { return open == s })
	return nil
}

// Close aborts the saves that were not committed, even if ctx has ended.
func (r *Run) Close(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.open {
		err = errors.Join(err, s.abort(ctx))
	}
	r.open = nil
	return err
}
