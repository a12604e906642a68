package files

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestExistingOutputIsRefusedBeforeAnyTask(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		put(t, fs, root+"out/old", "old")
		_, err := (&Run{FS: fs}).Begin(t.Context(), root+"out", FailIfExists)
		wantError(t, err, "already exists")
	})
}

func TestOverlapIsRefusedWhicheverComesFirst(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		put(t, fs, root+"data/a", "a")
		read := func(r *Run) error { _, err := r.Input(t.Context(), root+"data", nil); return err }
		write := func(r *Run) error { _, err := r.Begin(t.Context(), root+"data", Replace); return err }
		for _, steps := range [][2]func(*Run) error{{read, write}, {write, read}} {
			r := &Run{FS: fs, Uploader: &Uploader{}}
			must(t, steps[0](r))
			wantError(t, steps[1](r), "overlaps the input")
			must(t, r.Close(t.Context()))
		}
	})
}

// Other engines go by _SUCCESS, and know nothing of the manifest.
func TestTheMarkComesAfterAllNewFilesAndBeforeAnyDeletion(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		for n, more := 0, true; more; n++ {
			out := root + strings.Repeat("o", n+1)
			must(t, save(fs, out, FailIfExists, byInitial(), []string{"a", "b"}))
			dying, crashed := atRequest(fs, n, func() error { return errCrash })
			err := save(dying, out, Replace, byInitial(), []string{"x", "y"})
			names := stored(t, fs, out)
			count := func(initials string) (files int) {
				for _, initial := range initials {
					if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "k="+string(initial)) }) {
						files++
					}
				}
				return files
			}
			marked, old, fresh := slices.Contains(names, successName), count("ab"), count("xy")
			if marked && fresh == 1 || old < 2 && (!marked || fresh < 2) {
				t.Fatalf("after %d requests and the error %v, the folder holds %q", n, err, names)
			}
			more = *crashed
		}
	})
}

func TestARemoteTaskCannotNameALocalFile(t *testing.T) {
	fs, path := newFS(nil), t.TempDir()+"/file"
	put(t, fs, path, "the driver's")
	fs.Remote = true
	_, err := fs.Stat(t.Context(), path)
	wantError(t, err, "cannot reach the driver's disk")
	_, err = fs.Create(t.Context(), path)
	wantError(t, err, "cannot reach the driver's disk")
}

// A program that writes in place keeps the file's inode.
func TestALocalInputChangesWithItsSizeOrItsTime(t *testing.T) {
	for content, later := range map[string]time.Duration{"b\n": time.Second, "a\nb\n": 0} {
		fs, path := newFS(nil), t.TempDir()+"/f"
		write := func(content string, at time.Time) {
			must(t, errors.Join(os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, at, at)))
		}
		first := time.Unix(1e9, 0)
		write("a\n", first)
		file, err := fs.Stat(t.Context(), path)
		must(t, err)
		write(content, first.Add(later))
		_, err = readSplits(&Reader{FS: fs}, []Split{{file.piece()}}, "")
		wantFatal(t, err, "changed while")
	}
}
