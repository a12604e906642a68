package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mayfly/mayfly/pkg/store"
)

// watched calls a function before each request, which may fail it.
type watched struct {
	store.Store
	before func() error
}

func watch[T any](s watched, request func() (T, error)) (zero T, err error) {
	if err := s.before(); err != nil {
		return zero, err
	}
	return request()
}

func watchSeq[T any](s watched, seq iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := s.before(); err != nil {
			yield(*new(T), err)
			return
		}
		seq(yield)
	}
}

func (s watched) do(request func() error) error {
	if err := s.before(); err != nil {
		return err
	}
	return request()
}

func (s watched) Get(ctx context.Context, key string, r store.Range) (io.ReadCloser, error) {
	return watch(s, func() (io.ReadCloser, error) { return s.Store.Get(ctx, key, r) })
}

func (s watched) Stat(ctx context.Context, key string) (store.Object, error) {
	return watch(s, func() (store.Object, error) { return s.Store.Stat(ctx, key) })
}

func (s watched) Put(ctx context.Context, key string, data []byte, c store.Condition) (string, error) {
	return watch(s, func() (string, error) { return s.Store.Put(ctx, key, data, c) })
}

func (s watched) Create(ctx context.Context, key string) (store.Upload, error) {
	return watch(s, func() (store.Upload, error) { return s.Store.Create(ctx, key) })
}

func (s watched) Complete(ctx context.Context, u store.Staged) error {
	return s.do(func() error { return s.Store.Complete(ctx, u) })
}

func (s watched) Abort(ctx context.Context, u store.Staged) error {
	return s.do(func() error { return s.Store.Abort(ctx, u) })
}

func (s watched) Delete(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		if err := s.do(func() error { return s.Store.Delete(ctx, key) }); err != nil {
			return err
		}
	}
	return nil
}

func (s watched) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return watchSeq(s, s.Store.List(ctx, prefix))
}

func (s watched) Uploads(ctx context.Context, prefix string) iter.Seq2[store.Staged, error] {
	return watchSeq(s, s.Store.Uploads(ctx, prefix))
}

// atRequest returns a view of fs that calls f just before request n, and fails
// that and all later requests if f does. It also tells whether n was reached.
func atRequest(fs *FS, n int, f func() error) (view *FS, reached *bool) {
	var mu sync.Mutex
	var err error
	reached = new(bool)
	before := func() error {
		mu.Lock()
		defer mu.Unlock()
		if n--; n == -1 {
			*reached, err = true, f()
		}
		return err
	}
	bucket, _ := fs.Buckets(context.Background(), "b")
	view = newFS(watched{bucket, before})
	view.Disk, view.App = watched{fs.Disk, before}, fs.App
	return view, reached
}

var errCrash = errors.New("crash")

// Each mode starts from the lines a0 and b0, but for the first, and saves b1 and c1.
var modes = []struct {
	mode          Mode
	before, after []string
}{
	{FailIfExists, nil, []string{"b1", "c1"}},
	{Replace, []string{"a0", "b0"}, []string{"b1", "c1"}},
	{ReplacePartitions, []string{"a0", "b0"}, []string{"a0", "b1", "c1"}},
	{Append, []string{"a0", "b0"}, []string{"a0", "b0", "b1", "c1"}},
}

// inEachModeAtEachStep repeats a test with n = 0, 1, ... while it returns true.
func inEachModeAtEachStep(t *testing.T, test func(t *testing.T, fs *FS, out string, n int, saveNew func(*FS) error, before, after []string) bool) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		for _, m := range modes {
			for n, more := 0, true; more; n++ {
				out := fmt.Sprintf("%s%d-%d", root, m.mode, n)
				if m.before != nil {
					must(t, save(fs, out, FailIfExists, byInitial(), m.before))
				}
				fs.App = store.NewMemory()
				saveNew := func(fs *FS) error { return save(fs, out, m.mode, byInitial(), []string{"b1"}, []string{"c1"}) }
				if more = test(t, fs, out, n, saveNew, m.before, m.after); !more && n < 3 {
					t.Fatalf("only %d requests were seen", n)
				}
			}
		}
	})
}

func visible(t *testing.T, fs *FS, out string) []string {
	t.Helper()
	lines, err := readLines(&Reader{FS: fs}, out, "", 0)
	if err != nil {
		wantError(t, err, "input "+out)
	}
	return slices.Sorted(slices.Values(lines))
}

// wantClean checks that a folder holds the lines, one a file, and nothing stale.
func wantClean(t *testing.T, fs *FS, out string, lines []string) {
	t.Helper()
	wantEqual(t, visible(t, fs, out), lines...)
	names := slices.DeleteFunc(stored(t, fs, out), func(name string) bool { return name == ManifestName })
	if len(names) != len(lines)+min(len(lines), 1) || slices.Contains(names, successName) != (len(lines) > 0) {
		t.Fatalf("%s holds %q for the lines %q", out, names, lines)
	}
}

func TestCrashAfterEveryRequest(t *testing.T) {
	for name, byNextSave := range map[string]bool{"sweeper": false, "next save": true} {
		t.Run(name, func(t *testing.T) {
			inEachModeAtEachStep(t, func(t *testing.T, fs *FS, out string, n int, saveNew func(*FS) error, before, after []string) bool {
				dying, crashed := atRequest(fs, n, func() error { return errCrash })
				err := saveNew(dying)
				seen := visible(t, fs, out)
				if !slices.Equal(seen, after) && (err == nil || !slices.Equal(seen, before)) {
					t.Fatalf("%s shows %q after %v", out, seen, err)
				}
				if some := visible(t, fs, out+"/k=c"); (len(some) > 0) != slices.Equal(seen, after) {
					t.Fatalf("%s shows %q, and its last folder %q", out, seen, some)
				}
				o, err := fs.output(t.Context(), out+"/")
				must(t, err)
				m, err := o.read(t.Context())
				must(t, err)
				if m.unfinished() {
					seen = after
				}
				if byNextSave {
					must(t, save(fs, out, Append, byInitial(), []string{"z"}))
					seen = append(slices.Clone(seen), "z")
					wantEqual(t, visible(t, fs, out), seen...)
				}
				must(t, fs.Recover(t.Context()))
				wantClean(t, fs, out, seen)
				return *crashed
			})
		})
	}
}

func TestSweeperRacesALiveDriver(t *testing.T) {
	inEachModeAtEachStep(t, func(t *testing.T, fs *FS, out string, n int, saveNew func(*FS) error, before, after []string) bool {
		slow, paused := atRequest(fs, n, func() error { return fs.Recover(t.Context()) })
		if err := saveNew(slow); err != nil {
			wantError(t, err, "removed before it could commit")
			after = before
		}
		wantClean(t, fs, out, after)
		return *paused
	})
}

func TestTwoDrivers(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		for _, mode := range []Mode{FailIfExists, Replace, Append} {
			for n := 0; ; n++ {
				out := fmt.Sprintf("%s%d-%d", root, mode, n)
				var second error
				slow, paused := atRequest(fs, n, func() error {
					second = save(fs, out, mode, textSink(), []string{"b1"}, []string{"b2"})
					return nil
				})
				first := save(slow, out, mode, textSink(), []string{"a1"}, []string{"a2"})
				if !*paused {
					break
				}
				must(t, fs.Recover(t.Context()))
				fs.App = store.NewMemory()
				want := []string{"a1", "a2"}
				switch {
				case mode == Append:
					must(t, errors.Join(first, second))
					want = append(want, "b1", "b2")
				case mode == Replace:
					must(t, second)
					if first != nil || visible(t, fs, out)[0] == "b1" {
						want = []string{"b1", "b2"}
					}
				case first == nil:
					wantError(t, second, "already exists")
				default:
					wantError(t, first, "already exists")
					must(t, second)
					want = []string{"b1", "b2"}
				}
				wantClean(t, fs, out, want)
			}
		}
	})
}

func TestListingRacesACommit(t *testing.T) {
	inEachModeAtEachStep(t, func(t *testing.T, fs *FS, out string, n int, saveNew func(*FS) error, before, after []string) bool {
		slow, paused := atRequest(fs, n, func() error { return saveNew(fs) })
		if l, err := slow.List(t.Context(), out); err == nil && len(l.Files) != len(before) && len(l.Files) != len(after) {
			t.Fatalf("listed %v", l.Files)
		} else if err != nil && before != nil {
			t.Fatal(err)
		}
		return *paused
	})
}

func TestAbortAndFenceLeaveNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		s, parts, err := stage(fs, root+"out", FailIfExists, byInitial(), []string{"a", "b"})
		must(t, err)
		wantError(t, s.commit(t.Context(), parts, func(context.Context) error { return errCrash }), "crash")
		must(t, s.abort(t.Context()))
		wantEqual(t, stored(t, fs, root))
		wantEqual(t, notes(t, fs))
		if _, err := os.Stat(root + "out"); err == nil {
			t.Fatal("the folder is left")
		}
	})
}

func TestOnlyTheWinningExecutionIsSaved(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		s, _, err := stage(fs, root+"out", FailIfExists, textSink(), []string{"loser"})
		must(t, err)
		parts, err := runTask(fs, s.Target, textSink(), 0, []string{"winner"})
		must(t, err)
		must(t, s.commit(t.Context(), parts, nil))
		wantClean(t, fs, root+"out", []string{"winner"})
		wantEqual(t, notes(t, fs))

		_, err = runTask(fs, s.Target, textSink(), 0, []string{"late"})
		must(t, err)
		must(t, fs.Recover(t.Context()))
		wantClean(t, fs, root+"out", []string{"winner"})
	})
}

func TestReportedNameMustBeTheJobs(t *testing.T) {
	fs := newFS(store.NewMemory())
	s, parts, err := stage(fs, "s3://b/out", FailIfExists, textSink(), []string{"a"})
	must(t, err)
	for _, name := range []string{"../" + parts[0].Name, "other.txt"} {
		wantError(t, s.commit(t.Context(), []Part{{Name: name}}, nil), "not this job's")
	}
}

func TestLocalOutputOfARemoteMaster(t *testing.T) {
	fs, out := newFS(nil), t.TempDir()+"/out"
	fs.Remote = true
	s, _, err := stage[string](fs, out, FailIfExists, byInitial())
	must(t, err)
	parts, err := runTask(&FS{App: fs.App, Remote: true}, s.Target, byInitial(), 0, []string{"a", "b"})
	must(t, err)
	must(t, s.commit(t.Context(), parts, nil))
	wantClean(t, fs, out, []string{"a", "b"})
	wantEqual(t, stored(t, newFS(fs.App), "s3://app"))
}

func TestFilesOfOtherPrograms(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		put(t, fs, root+"out/sub/old%41\xff", "old")
		put(t, fs, root+"out2/keep", "keep")
		wantError(t, save(fs, root+"out", FailIfExists, textSink(), []string{"a"}), "already exists")
		wantError(t, save(fs, root+"out2/keep", Replace, textSink(), []string{"a"}), "is a file")
		must(t, save(fs, root+"out", Replace, textSink(), []string{"a"}))
		put(t, fs, root+"out/z", "added")
		wantEqual(t, linesOf(t, fs, root), "a", "added", "keep")
	})
}

func TestReplaceStaysInItsFolder(t *testing.T) {
	fs, root := newFS(nil), t.TempDir()
	put(t, fs, root+"/precious/f", "precious")
	put(t, fs, root+"/out/old", "old")
	must(t, os.Symlink("../precious", root+"/out/link"))
	must(t, save(fs, root+"/out", Replace, textSink(), []string{"new"}))
	wantEqual(t, linesOf(t, fs, root), "new", "precious")

	wantError(t, save(newFS(store.NewMemory()), "s3://b", Replace, textSink(), []string{"new"}), "refusing to replace")
	t.Chdir(root + "/precious")
	wantError(t, save(fs, "..", Replace, textSink(), []string{"new"}), "refusing to replace")
}

func TestUnusableManifest(t *testing.T) {
	fs, out := newFS(nil), t.TempDir()+"/out"
	for content, want := range map[string]string{
		`{"version":2,"state":7}`: "format version 2",
		`{"version":1,"job":"j","state":"committed","remove":["../x"]}`: "outside its folder",
		`{`: ManifestName,
	} {
		put(t, fs, out+"/"+ManifestName, content)
		_, err := fs.List(t.Context(), out)
		wantError(t, err, want)
		wantError(t, save(fs, out, Append, textSink(), []string{"a"}), want)
	}
}

func TestOverlap(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		put(t, fs, root+"data/in/a.txt", "a")
		cases := map[string]bool{
			"data/in data/in": true, "data/in data": true, "data/in data/in/out": true, "data/in/a.txt data/in": true,
			"data/*/a.txt data/in": true, "data/* data/out": true,
			"data/in data/in2": false, "data/in/*.txt data/in/out": false, "data/in/a.txt data/in/out": false, "data/in data/in/_out": false,
		}
		if isLocal(root) {
			must(t, os.Symlink("data", root+"link"))
			cases["link/in/a.txt data"], cases["data/in link/in/new/out"] = true, true
		}
		for paths, want := range cases {
			in, out, _ := strings.Cut(paths, " ")
			l, err := fs.List(t.Context(), root+in)
			must(t, err)
			s, err := fs.newSave(root+out, Replace)
			must(t, err)
			if err := s.checkInput(l); (err != nil) != want {
				t.Errorf("reading %s and saving to %s: %v", in, out, err)
			}
		}
	})
}
