package files

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/pkg/store"
)

func TestListing(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		for _, name := range []string{
			"in/a.txt", "in/_SUCCESS", "in/.hidden", "in/_temporary/x.txt", "in/_k=1/y.log", "in/sub/b.txt", "in/sub/deep/c.txt",
			"in2/d.txt", "odd/[1].txt", "odd/1.txt", "odd/a b+%20é?.txt", "odd/{x}/e.txt",
		} {
			put(t, fs, root+name, name)
		}
		for path, want := range map[string][]string{
			"in":                 {"in/_k=1/y.log", "in/a.txt", "in/sub/b.txt", "in/sub/deep/c.txt"},
			"in/sub/":            {"in/sub/b.txt", "in/sub/deep/c.txt"},
			"in/.hidden":         {"in/.hidden"},
			"in/.h*":             {"in/.hidden"},
			"in/_temporary":      {"in/_temporary/x.txt"},
			"in/*.txt":           {"in/a.txt"},
			"in/s*":              {"in/sub/b.txt", "in/sub/deep/c.txt"},
			"in/**/*.txt":        {"in/a.txt", "in/sub/b.txt", "in/sub/deep/c.txt"},
			"*/?.txt":            {"in/a.txt", "in2/d.txt", "odd/1.txt"},
			"{in/sub,in2}/*.txt": {"in/sub/b.txt", "in2/d.txt"},
			"odd/[1].txt":        {"odd/[1].txt"},
			"odd/[0-1].txt":      {"odd/1.txt"},
			`odd/\[*`:            {"odd/[1].txt"},
			"odd/a b+%20é?.txt":  {"odd/a b+%20é?.txt"},
			"odd/{x}":            {"odd/{x}/e.txt"},
		} {
			t.Run(path, func(t *testing.T) { wantEqual(t, linesOf(t, fs, root+path), want...) })
		}
		for _, path := range []string{"missing", "i", "in/*.csv", "missing/*", "in/[", "in/a.txt/*"} {
			_, err := fs.List(t.Context(), root+path)
			wantError(t, err, root+path)
		}
	})
}

func TestBucketRootAndFolderMarkers(t *testing.T) {
	fs := newFS(store.NewMemory())
	for _, key := range []string{"a", "d/", "d_$folder$", "d/b"} {
		put(t, fs, "s3://b/"+key, key)
	}
	wantEqual(t, linesOf(t, fs, "s3://b"), "a", "d/b")
	wantEqual(t, linesOf(t, fs, "s3a://b/d/"), "d/b")
}

func TestUnusablePaths(t *testing.T) {
	for path, want := range map[string]string{
		"": "empty", "s3://": "no bucket", "gs://b/k": "only local paths and s3://", os.DevNull: "pipe or a device", t.TempDir(): "holds no files",
	} {
		_, err := newFS(nil).List(t.Context(), path)
		wantError(t, err, want)
	}
}

func TestLinksAndAnOddWorkingDirectory(t *testing.T) {
	fs, root := newFS(nil), t.TempDir()+"/[x]/"
	put(t, fs, root+"in/a\xff", "a")
	put(t, fs, root+"other/b", "b")
	must(t, os.Symlink("../other", root+"in/link"))
	must(t, os.Symlink(".", root+"in/loop"))
	must(t, os.Symlink("gone", root+"in/dangling"))
	t.Chdir(root)
	wantEqual(t, linesOf(t, fs, "i*"), "a", "b")
}

func TestCutCoversEachByteOnceInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		files := make([]File, random.IntN(12))
		for i := range files {
			files[i] = File{Path: fmt.Sprint(i, []string{".txt", ".gz"}[random.IntN(2)]), Size: random.Int64N(1 << random.IntN(32))}
		}
		z := Sizing{Splittable: random.IntN(4) > 0, TaskBytes: shareAmong(1 + random.Int64N(50)), Partitions: random.IntN(2) * random.IntN(30), SplitSize: random.Int64N(2) << 24}
		if z.SplitSize > 0 {
			z.Partitions = 0
		}
		splits, err := Cut(files, z)
		must(t, err)
		if len(splits) == 0 || z.Partitions > 0 && len(splits) != z.Partitions {
			t.Fatalf("%+v gave %d splits", z, len(splits))
		}
		var joined []Piece
		for _, p := range slices.Concat(splits...) {
			if !z.splits(p.File) && !p.whole() {
				t.Fatalf("%+v is cut", p)
			}
			if last := len(joined) - 1; last >= 0 && joined[last].File == p.File && joined[last].End == p.Start {
				joined[last].End = p.End
			} else {
				joined = append(joined, p)
			}
		}
		if !slices.EqualFunc(joined, files, func(p Piece, f File) bool { return p == f.piece() }) {
			t.Fatalf("%+v cut %v into %v", z, files, splits)
		}
	}
}

func TestSplitCounts(t *testing.T) {
	one := func(size int64) []File { return []File{{Path: "f", Size: size}} }
	for _, c := range []struct {
		files []File
		z     Sizing
		want  int
	}{
		{one(1e9), Sizing{TaskBytes: shareAmong(6)}, 6},
		{one(1e9), Sizing{SplitSize: 3e8}, 4},
		{[]File{{Path: "f.gz", Size: 1e9}}, Sizing{TaskBytes: shareAmong(6)}, 1},
		{slices.Repeat(one(100), 10_000), Sizing{TaskBytes: shareAmong(4)}, 4},
		{one(20), Sizing{Partitions: 10}, 10},
	} {
		c.z.Splittable = true
		splits, err := Cut(c.files, c.z)
		must(t, err)
		if len(splits) != c.want || slices.ContainsFunc(splits, func(s Split) bool { return s.Size() == 0 }) {
			t.Errorf("%+v gave %d splits, want %d with none empty", c.z, len(splits), c.want)
		}
	}
	_, err := Cut(one(1e9), Sizing{SplitSize: 1})
	wantError(t, err, "the limit is")
}

func TestSampleSpansTheSplit(t *testing.T) {
	fs := newFS(store.NewMemory())
	var text strings.Builder
	for i := range 1_000_000 {
		fmt.Fprintf(&text, "%06d\n", i)
	}
	put(t, fs, "s3://b/f", text.String())
	file, err := fs.Stat(t.Context(), "s3://b/f")
	must(t, err)
	lines, err := readSplits(&Reader{FS: fs}, []Split{Split{file.piece()}.Sample(LineFormat(""), 16)}, "")
	must(t, err)
	tenths := map[byte]bool{}
	for _, line := range lines {
		tenths[line[0]] = true
	}
	if len(tenths) != 10 || len(lines) > 50_000 || !slices.IsSorted(lines) {
		t.Fatalf("the sample has %d lines, from %d tenths of the file", len(lines), len(tenths))
	}
}

func TestLocalInputIsUploadedOnce(t *testing.T) {
	fs, root := newFS(nil), t.TempDir()
	fs.Remote = true
	put(t, fs, root+"/a", "1\n2\n")
	put(t, fs, root+"/b", "")
	put(t, fs, root+"/c.gz", compressed(t, Gzip, "3"))
	var u Uploader
	check := func(objects int, want ...string) {
		t.Helper()
		l, err := fs.List(t.Context(), root)
		must(t, err)
		must(t, u.Upload(t.Context(), fs, l.Files))
		splits, err := Cut(l.Files, Sizing{Splittable: true, SplitSize: 1})
		must(t, err)
		got, err := readSplits(&Reader{FS: &FS{App: fs.App, Remote: true}}, splits, "")
		must(t, err)
		wantEqual(t, got, want...)
		if copies := stored(t, newFS(fs.App), "s3://app/inputs"); len(copies) != objects {
			t.Fatalf("the store holds %q, want %d objects", copies, objects)
		}
	}
	check(1, "1", "2", "3")
	check(1, "1", "2", "3")
	must(t, store.DeleteAll(t.Context(), fs.App, "")) // as a lifecycle rule would
	check(1, "1", "2", "3")
	put(t, fs, root+"/b", "new")
	check(2, "1", "2", "new", "3")
}
