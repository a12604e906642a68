package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/pkg/store"
)

// Mode says what a save does about files that are already there.
type Mode uint8

// ReplacePartitions replaces only the key=value folders that the save writes to.
const (
	FailIfExists Mode = iota
	Replace
	ReplacePartitions
	Append
)

// maxClaims bounds the attempts to claim a folder that other jobs save to.
const maxClaims = 100

// Target is what the driver tells the tasks of one save.
type Target struct {
	Path string // absolute, with a final slash
	Job  string // unique to the save, and part of each file's name
}

// relayed reports whether tasks write to the application's store, and the
// driver brings the files home.
func (t Target) relayed(fs *FS) bool { return fs.Remote && isLocal(t.Path) }

func (t Target) relayPrefix() string { return "outputs/" + t.Job + "/" }

// Save is the driver's side of saving to a folder.
type Save struct {
	Target

	fs   *FS
	out  output
	mode Mode
	// temp holds the note of a relayed save, whose folder no sweeper can reach.
	temp   *Temp
	recent *RecentSaves // or nil
}

// newSave names a save. It touches nothing.
func (fs *FS) newSave(folder string, mode Mode) (*Save, error) {
	abs, err := absolute(folder)
	if err != nil {
		return nil, err
	}
	return &Save{Target: Target{asFolder(abs), strings.ToLower(rand.Text()[:16])}, fs: fs, mode: mode}, nil
}

// begin refuses a folder that the save could not commit to, and registers it
// for Recover. Tasks may start afterwards.
func (s *Save) begin(ctx context.Context) (err error) {
	if s.out, err = s.fs.output(ctx, s.Path); err != nil {
		return err
	}
	if _, err := s.fs.stat(ctx, strings.TrimSuffix(s.Path, "/")); err == nil {
		return fmt.Errorf("output %s already exists and is a file; a save makes a folder", strings.TrimSuffix(s.Path, "/"))
	}
	if s.mode == Replace {
		if err := s.checkReplaceable(); err != nil {
			return err
		}
	}
	if _, err := s.lastCommit(ctx); err != nil {
		return fmt.Errorf("save to %s: %w", s.Path, err)
	}
	if s.mode == FailIfExists {
		if names, err := s.out.existing(ctx, 1); err != nil {
			return fmt.Errorf("save to %s: %w", s.Path, err)
		} else if len(names) > 0 {
			return s.errExists()
		}
	}
	notes := s.fs.App
	if s.relayed(s.fs) {
		if s.temp, err = NewTemp(ctx); err != nil {
			return fmt.Errorf("save to %s: %w", s.Path, err)
		}
		notes = s.temp.Store
	}
	return note{Path: name(s.Path), Job: s.Job}.write(ctx, notes, NotesPrefix+s.Job)
}

func (s *Save) errExists() error {
	return fmt.Errorf("output %s already exists: remove it, or save with the option Replace, ReplacePartitions or Append", strings.TrimSuffix(s.Path, "/"))
}

// lastCommit returns the folder's manifest, once its commit is finished.
func (s *Save) lastCommit(ctx context.Context) (*manifest, error) {
	for range maxClaims {
		m, err := s.out.read(ctx)
		if err != nil || !m.unfinished() || m.Job == s.Job {
			return m, err
		}
		if _, err := s.out.finish(ctx, m); err != nil {
			return nil, fmt.Errorf("finish an earlier job's commit: %w", err)
		}
	}
	return nil, errors.New("other jobs keep saving to it")
}

// existing names up to limit files in the folder, the manifest apart. A link
// counts as a file: what lies behind it is not the output's to delete.
func (o output) existing(ctx context.Context, limit int) (names []name, err error) {
	add := func(n string) (more bool) {
		if n != "" && n != ManifestName {
			names = append(names, name(n))
		}
		return len(names) != limit
	}
	if !isLocal(o.path) {
		for object, err := range o.store.List(ctx, o.prefix) {
			if err != nil || !add(object.Key[len(o.prefix):]) {
				return names, err
			}
		}
		return names, nil
	}
	err = filepath.WalkDir(o.path, func(file string, e fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case e.IsDir() && strings.HasPrefix(e.Name(), store.UploadPrefix):
			return filepath.SkipDir
		case !e.IsDir() && !add(filepath.ToSlash(file)[len(o.path):]):
			return filepath.SkipAll
		}
		return nil
	})
	return names, err
}

// checkReplaceable keeps a slip such as "." or "/" from emptying a disk or a bucket.
func (s *Save) checkReplaceable() error {
	if parent(s.Path) == "" {
		return fmt.Errorf("refusing to replace all of %s: save to a folder in it", s.Path)
	}
	for _, find := range []func() (string, error){os.Getwd, os.UserHomeDir} {
		if dir, err := find(); err == nil && strings.HasPrefix(realFolder(filepath.ToSlash(dir)), realFolder(s.Path)) {
			return fmt.Errorf("refusing to replace %s, which would delete all of %s", s.Path, dir)
		}
	}
	return nil
}

// commit makes the files of the winning tasks the folder's content. It calls
// fence, if not nil, just before the step that cannot be taken back.
func (s *Save) commit(ctx context.Context, parts []Part, fence func(context.Context) error) error {
	add := make([]added, len(parts))
	err := inParallel(ctx, len(parts), parallelUploads, func(ctx context.Context, i int) (err error) {
		add[i], err = s.receive(ctx, parts[i])
		return err
	})
	var m *manifest
	if err == nil {
		m, err = s.claim(ctx, add, fence)
	}
	if err != nil {
		return err
	}

	ctx = context.WithoutCancel(ctx)
	saved, err := s.finish(ctx, m)
	if err != nil {
		return fmt.Errorf("save to %s: the commit was interrupted, and will be finished by the clean-up or the next save to this folder: %w", s.Path, err)
	}
	if !saved {
		return fmt.Errorf("save to %s: the job's files were removed before it could commit them", s.Path)
	}
	// What is left belongs to tasks that lost. The output is saved whether or
	// not this works, and Recover tries again and reports.
	_ = s.end(ctx, s.out.abortUploads)
	return nil
}

// finish ends the job's own commit. Other engines do not read the manifest, so
// _SUCCESS is away while the folder changes.
func (s *Save) finish(ctx context.Context, m *manifest) (saved bool, err error) {
	if m.State != claimed || !m.HadSuccess {
		return s.out.finish(ctx, m)
	}
	if err := s.out.delete(ctx, []name{successName}); err != nil {
		return false, err
	}
	if saved, err = s.out.finish(ctx, m); err != nil {
		return false, err
	}
	// Another process may have finished the commit before that deletion.
	if m, err = s.out.read(ctx); err == nil && !m.unfinished() {
		err = s.out.markSuccess(ctx)
	}
	return saved, err
}

// receive checks what a task reported, and stages a relayed file on this machine.
func (s *Save) receive(ctx context.Context, p Part) (added, error) {
	if name(p.Name).escapes() || !writtenBy(p.Name, s.Job) {
		return added{}, fmt.Errorf("save to %s: a task reported the file %q, which is not this job's", s.Path, p.Name)
	}
	if s.relayed(s.fs) {
		var err error
		if p.Upload, err = s.bringHome(ctx, p); err != nil {
			return added{}, fmt.Errorf("download %s: %w", s.Path+p.Name, err)
		}
	}
	return added{name(p.Name), p.Upload.Size, p.Upload.ID, p.Upload.Parts}, nil
}

func (s *Save) bringHome(ctx context.Context, p Part) (store.Staged, error) {
	body, err := s.fs.App.Get(ctx, s.relayPrefix()+path.Base(p.Upload.ID), store.Range{})
	if err != nil {
		return store.Staged{}, err
	}
	defer body.Close()
	upload, err := s.out.store.Create(ctx, s.out.prefix+p.Name)
	if err != nil {
		return store.Staged{}, err
	}
	defer upload.Abort()
	if _, err := io.Copy(upload, body); err != nil {
		return store.Staged{}, err
	}
	return upload.Stage()
}

// claim writes the manifest that commits the job to its files. The write is
// conditional on the manifest that was there before the listing, so no other
// commit can have come between.
func (s *Save) claim(ctx context.Context, add []added, fence func(context.Context) error) (*manifest, error) {
	for range maxClaims {
		last, err := s.lastCommit(ctx)
		if err != nil {
			return nil, fmt.Errorf("save to %s: %w", s.Path, err)
		}
		if last.Job == s.Job { // a retried write conflicted with its own first attempt
			return last, nil
		}
		existing, err := s.out.existing(ctx, -1)
		switch {
		case err != nil:
			return nil, fmt.Errorf("save to %s: %w", s.Path, err)
		case slices.ContainsFunc(existing, func(n name) bool { return writtenBy(string(n), s.Job) }):
			return &manifest{State: done}, nil // likewise, and another job finished it
		case s.mode == FailIfExists && len(existing) > 0:
			return nil, s.errExists()
		}
		m := &manifest{Job: s.Job, State: claimed, Add: add, HadSuccess: slices.Contains(existing, successName), etag: last.etag}
		m.Remove = s.replaced(existing, add)
		if fence != nil {
			if err := fence(ctx); err != nil {
				return nil, err
			}
		}
		if err := s.out.write(ctx, m); err == nil {
			return m, nil
		} else if !errors.Is(err, store.ErrConflict) {
			return nil, fmt.Errorf("save to %s: %w", s.Path, err)
		}
	}
	return nil, fmt.Errorf("save to %s: other jobs keep saving to it", s.Path)
}

// replaced picks the existing files that the mode removes.
func (s *Save) replaced(existing []name, add []added) []name {
	folders := map[string]bool{"": s.mode == Replace}
	if s.mode == ReplacePartitions {
		for _, a := range add {
			folders[parent(string(a.Name))] = true
		}
	}
	return slices.DeleteFunc(existing, func(n name) bool {
		dir := parent(string(n))
		for dir != "" && !folders[dir] {
			dir = parent(dir)
		}
		return !folders[dir] || n == successName
	})
}

// abort removes what the save's tasks wrote. If its commit was already claimed,
// it finishes that instead.
func (s *Save) abort(ctx context.Context) error { return s.end(ctx, s.out.settle) }

// end cleans the folder, and passes on or removes the save's note.
func (s *Save) end(ctx context.Context, clean func(ctx context.Context, job string) error) error {
	if s.relayed(s.fs) {
		err := clean(ctx, s.Job)
		if err == nil {
			err = s.temp.Remove()
		}
		return errors.Join(err, store.DeleteAll(ctx, s.fs.App, s.relayPrefix()))
	}
	if s.recent == nil {
		return s.retire(ctx, clean)
	}
	if oldest := s.recent.push(s); oldest != nil {
		_ = oldest.retire(ctx, oldest.out.settle) // if this fails, its note stays for Recover
	}
	return clean(ctx, s.Job)
}

// retire cleans the folder for the last time, and removes the save's note if that worked.
func (s *Save) retire(ctx context.Context, clean func(ctx context.Context, job string) error) error {
	key := NotesPrefix + s.Job
	marked := note{Path: name(s.Path), Job: s.Job, Ending: true}.write(ctx, s.fs.App, key)
	if err := errors.Join(marked, clean(ctx, s.Job)); err != nil {
		return err
	}
	return s.fs.App.Delete(ctx, key)
}
