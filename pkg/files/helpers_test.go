package files

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type tb interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

func must(t tb, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t tb, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func wantEqual(t tb, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %.40q, want %.40q", got, want)
	}
}

// newFS gives every bucket's name to the one store.
func newFS(bucket store.Store) *FS {
	return &FS{
		Disk: store.NewFolder(""), App: store.NewMemory(),
		Buckets: func(context.Context, string) (store.Store, error) { return bucket, nil },
	}
}

// everywhere runs a test in an empty folder on disk, and in one in a bucket.
func everywhere(t *testing.T, test func(t *testing.T, fs *FS, root string)) {
	t.Run("disk", func(t *testing.T) { test(t, newFS(nil), filepath.ToSlash(t.TempDir())+"/") })
	t.Run("bucket", func(t *testing.T) { test(t, newFS(store.NewMemory()), "s3://b/root/") })
}

func put(t tb, fs *FS, path, content string) {
	t.Helper()
	s, key, err := fs.locate(context.Background(), path)
	must(t, err)
	_, err = s.Put(context.Background(), key, []byte(content), store.Condition{})
	must(t, err)
}

func compressed(t tb, c Compression, text string) string {
	var buf bytes.Buffer
	w, err := compress(c, &buf)
	must(t, err)
	_, err = io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return buf.String()
}

func readSplits(r *Reader, splits []Split, d Delimiter) (lines []string, err error) {
	var line string
	for _, split := range splits {
		if err := r.Read(context.Background(), split, LineFormat(d), &line, func() { lines = append(lines, line) }); err != nil {
			return nil, err
		}
	}
	return lines, nil
}

func shareAmong(tasks int64) func(int64) int64 {
	return func(total int64) int64 { return ceilDiv(total, tasks) }
}

func readLines(r *Reader, path string, d Delimiter, splitSize int64) ([]string, error) {
	l, err := r.FS.List(context.Background(), path)
	if err != nil {
		return nil, err
	}
	splits, err := Cut(l.Files, Sizing{Splittable: d.splittable(), SplitSize: splitSize, TaskBytes: shareAmong(1)})
	if err != nil {
		return nil, err
	}
	return readSplits(r, splits, d)
}

func linesOf(t tb, fs *FS, path string) []string {
	t.Helper()
	lines, err := readLines(&Reader{FS: fs}, path, "", 0)
	must(t, err)
	return lines
}

// runTask writes one partition, as an executor would.
func runTask[T any](fs *FS, target Target, sink Sink, partition int, records []T) (parts []Part, err error) {
	type failure struct{ error }
	defer func() {
		if r := recover(); r != nil {
			err = r.(failure).error
		}
	}()
	budget := &spill.Budget{Bytes: 64 << 10, Dir: os.TempDir()}
	defer budget.Close()
	fail := func(err error) { panic(failure{err}) }
	return sink.Write(context.Background(), Task{fs, target, partition, budget.Claim(fail), fail}, func(next func()) {
		for _, *sink.Slot.(*T) = range records {
			next()
		}
	}), nil
}

// stage begins a save and runs its tasks.
func stage[T any](fs *FS, path string, mode Mode, sink Sink, partitions ...[]T) (*Save, []Part, error) {
	s, err := fs.newSave(path, mode)
	if err == nil {
		err = s.begin(context.Background())
	}
	var all []Part
	for i := 0; i < len(partitions) && err == nil; i++ {
		var parts []Part
		parts, err = runTask(fs, s.Target, sink, i, partitions[i])
		all = append(all, parts...)
	}
	return s, all, err
}

func save[T any](fs *FS, path string, mode Mode, sink Sink, partitions ...[]T) error {
	s, parts, err := stage(fs, path, mode, sink, partitions...)
	if err != nil {
		return err
	}
	return s.commit(context.Background(), parts, nil)
}

func textSink() Sink { return Sink{Slot: new(string), Format: TextFormat} }

// byInitial puts each line in a folder named for its first letter.
func byInitial() Sink {
	s := textSink()
	s.Columns = []Column{{"k", func(slot any) string { return (*slot.(*string))[:1] }}}
	return s
}

// stored lists what a folder really holds, unfinished uploads included.
func stored(t tb, fs *FS, folder string) (names []string) {
	t.Helper()
	s, prefix, err := fs.locate(context.Background(), asFolder(folder))
	must(t, err)
	for o, err := range s.List(context.Background(), prefix) {
		must(t, err)
		names = append(names, o.Key[len(prefix):])
	}
	for u, err := range s.Uploads(context.Background(), prefix) {
		must(t, err)
		names = append(names, "upload:"+u.Key[len(prefix):])
	}
	return names
}
