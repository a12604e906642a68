package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/mayfly/mayfly/pkg/store"
)

func notes(t *testing.T, fs *FS) []string {
	t.Helper()
	return stored(t, newFS(fs.App), "s3://app/"+NotesPrefix)
}

func create(t *testing.T, fs *FS, path string) store.Upload {
	t.Helper()
	upload, err := fs.Create(t.Context(), path)
	must(t, err)
	_, err = io.WriteString(upload, "line")
	must(t, err)
	return upload
}

func TestRecoverAbortsOnlyItsOwnCreatedFiles(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		must(t, create(t, fs, root+"closed").Close())
		create(t, fs, root+"aborted").Abort()
		wantEqual(t, notes(t, fs))

		other := *fs
		other.App = store.NewMemory()
		dead, live := create(t, fs, root+"file"), create(t, &other, root+"file")
		defer dead.Abort()
		must(t, fs.Recover(t.Context()))
		must(t, live.Close())
		wantEqual(t, stored(t, fs, root), "closed", "file")
	})
}

// A task that lost its race begins a file before each of the commit's requests in turn.
func TestALateTaskLeavesNoUpload(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		for n, more := 0, true; more; n++ {
			s, parts, err := stage(fs, root+"out", Replace, textSink(), []string{"winner"})
			must(t, err)
			requests, plain := n, *fs
			before := func() (err error) {
				if requests--; requests == -1 {
					_, err = runTask(&plain, s.Target, textSink(), 0, []string{"late"})
				}
				return err
			}
			s.fs, s.out.store = &FS{App: watched{fs.App, before}}, watched{s.out.store, before}
			must(t, s.commit(t.Context(), parts, nil))
			must(t, fs.Recover(t.Context()))
			wantClean(t, fs, root+"out", []string{"winner"})
			more = requests < 0
		}
	})
}

func TestTheNextProcessCleansUpAfterAKilledDriver(t *testing.T) {
	root, temps := t.TempDir()+"/", t.TempDir()
	t.Setenv("TMPDIR", temps)
	temp, err := NewTemp(t.Context())
	must(t, err)
	fs := newFS(store.NewMemory())
	fs.App = temp.Store
	for _, out := range []string{root + "saved", "s3://b/out"} {
		_, _, err = stage(fs, out, FailIfExists, byInitial(), []string{"a", "b"})
		must(t, err)
	}
	defer create(t, fs, root+"created").Abort()

	remote := newFS(nil)
	remote.Remote = true
	relayed, parts, err := stage(remote, root+"relayed", FailIfExists, textSink(), []string{"a"})
	must(t, err)
	_, err = relayed.receive(t.Context(), parts[0])
	must(t, err)

	next := func(uploads int) {
		t.Helper()
		temp, err := NewTemp(t.Context())
		must(t, err)
		must(t, temp.Remove())
		if left := stored(t, fs, root); len(left) != uploads {
			t.Fatalf("the folder holds %q, want %d uploads", left, uploads)
		}
	}
	next(4)
	must(t, temp.lock.Close()) // as death does
	must(t, relayed.temp.lock.Close())
	next(0)
	if left, err := os.ReadDir(temps); err != nil || len(left) > 0 {
		t.Fatal(left, err)
	}
}

func TestRecentSavesCoverATaskThatDiesAsItBegins(t *testing.T) {
	bucket := store.NewMemory()
	run := &Run{FS: newFS(bucket), Recent: &RecentSaves{}}
	run.FS.Remote = true
	const saves = 20
	for i := range saves {
		s, err := run.Begin(t.Context(), fmt.Sprint("s3://b/out", i), FailIfExists)
		must(t, err)
		must(t, run.Commit(t.Context(), s, nil))
		_, err = bucket.Create(t.Context(), fmt.Sprintf("out%d/part-000000-%s.txt", i, s.Job))
		must(t, err)
	}
	if kept := len(notes(t, run.FS)); kept != len(run.Recent.saves) {
		t.Errorf("%d notes are kept of %d saves", kept, saves)
	}
	must(t, run.FS.Recover(t.Context()))
	for upload, err := range bucket.Uploads(t.Context(), "") {
		t.Errorf("the upload of %s is left: %v", upload.Key, err)
	}
}

// unanswered makes uploads, and says that it did not.
type unanswered struct{ store.Store }

func (s unanswered) Create(ctx context.Context, key string) (store.Upload, error) {
	_, err := s.Store.Create(ctx, key)
	return nil, errors.Join(err, io.ErrUnexpectedEOF)
}

func TestALateTaskCoversAnUploadWhoseIDItNeverLearns(t *testing.T) {
	bucket := store.NewMemory()
	fs := newFS(bucket)
	s, parts, err := stage(fs, "s3://b/out", Replace, textSink(), []string{"winner"})
	must(t, err)
	must(t, s.commit(t.Context(), parts, nil))
	late := newFS(unanswered{bucket})
	late.App = fs.App
	_, err = runTask(late, s.Target, textSink(), 0, []string{"late"})
	wantError(t, err, "unexpected EOF")
	must(t, fs.Recover(t.Context()))
	wantClean(t, fs, "s3://b/out", []string{"winner"})
}
