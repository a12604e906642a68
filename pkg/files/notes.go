package files

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"sync"

	"github.com/mayfly/mayfly/pkg/store"
)

const (
	// NotesPrefix is where in an application's store its notes lie.
	NotesPrefix = "destinations/"
	// UploadNotesPrefix holds the notes that executors write and remove.
	UploadNotesPrefix = NotesPrefix + "uploads/"
)

// note tells Recover of a save, or of one upload. No upload stores a byte
// outside the application's store unless a note covers it.
type note struct {
	Version int    `json:"version"`
	Path    name   `json:"path"` // the save's folder, or the upload's file
	Job     string `json:"job,omitempty"`
	Upload  string `json:"upload,omitempty"`
	// Ending says that the driver is aborting the save's remaining uploads, and
	// will then remove the note. So it does not cover one that begins now.
	Ending bool `json:"ending,omitzero"`
}

func (n note) write(ctx context.Context, notes store.Store, key string) error {
	n.Version = formatVersion
	data, err := json.Marshal(n)
	if err == nil {
		_, err = notes.Put(ctx, key, data, store.Condition{})
	}
	return err
}

func readNote(ctx context.Context, notes store.Store, key string) (n note, err error) {
	data, err := store.Read(ctx, notes, key, store.Range{})
	if err == nil {
		err = decodeVersioned(data, &n)
	}
	return n, err
}

// RecentSaves are the last saves that an application has ended, which keep their
// notes. A task that lost its race may yet begin an upload, and die before it can
// write a note of its own. The zero value is empty.
type RecentSaves struct {
	mu    sync.Mutex
	saves [16]*Save
	next  int
}

// push returns the save that s displaces, if any.
func (r *RecentSaves) push(s *Save) (oldest *Save) {
	r.mu.Lock()
	defer r.mu.Unlock()
	oldest, r.saves[r.next] = r.saves[r.next], s
	r.next = (r.next + 1) % len(r.saves)
	return oldest
}

// notedUpload is an upload that Recover can find if its process dies.
type notedUpload struct {
	store.Upload

	ctx          context.Context
	store, notes store.Store
	path         string
	save         Target
	begun        store.Staged
	key          string // of its own note, if it has one
}

// createNoted starts an upload for a save, or for none if that is zero.
func (fs *FS) createNoted(ctx context.Context, path string, save Target) (store.Upload, error) {
	s, key, err := fs.locate(ctx, path)
	if err != nil {
		return nil, err
	}
	u := &notedUpload{ctx: context.WithoutCancel(ctx), store: s, notes: fs.App, path: path, save: save}
	if u.Upload, err = s.Create(ctx, key); err != nil {
		return nil, cmp.Or(err, u.cover(store.Staged{Key: key}))
	}
	if err := u.OnBegin(u.cover); err != nil {
		u.Abort()
		return nil, err
	}
	return u, nil
}

// cover gives an upload a note of its own unless the save's covers it, which for
// a task that lost its race and ran on past the commit it does not. Such a task
// is being cancelled, so that must not stop this.
func (u *notedUpload) cover(begun store.Staged) error {
	ctx, cancel := context.WithTimeout(u.ctx, abortTimeout)
	defer cancel()
	if u.save.Job != "" {
		if save, err := readNote(ctx, u.notes, NotesPrefix+u.save.Job); err == nil && !save.Ending {
			return nil
		}
	}
	n, key := note{Path: name(u.path), Upload: begun.ID}, UploadNotesPrefix+rand.Text()
	switch {
	case begun.ID != "":
		u.begun, u.key = begun, key
	case u.save.Job != "": // the upload, if there is one, can be found only by its name
		n = note{Path: name(u.save.Path), Job: u.save.Job}
	default: // nothing tells it from another program's, and it is empty
		return nil
	}
	if err := n.write(ctx, u.notes, key); err != nil {
		return fmt.Errorf("register %s for clean-up: %w", u.path, err)
	}
	return nil
}

func (u *notedUpload) Close() error {
	err := u.Upload.Close()
	u.dropNote(err == nil)
	return err
}

func (u *notedUpload) Stage() (store.Staged, error) {
	staged, err := u.Upload.Stage()
	u.key = "" // the upload stays unfinished, so its note stays too
	return staged, err
}

func (u *notedUpload) Abort() {
	u.Upload.Abort()
	u.dropNote(false)
}

// dropNote removes the note once the upload is known to be gone.
func (u *notedUpload) dropNote(completed bool) {
	if u.key == "" {
		return
	}
	ctx, cancel := context.WithTimeout(u.ctx, abortTimeout)
	defer cancel()
	if completed || u.store.Abort(ctx, u.begun) == nil {
		_ = u.notes.Delete(ctx, u.key) // a stale note is harmless, and ends with the application
	}
	u.key = ""
}
