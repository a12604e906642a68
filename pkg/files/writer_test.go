package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/store"
)

func TestSavedLinesReadBackInOrder(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		partitions := make([][]string, 12)
		for i := range 30_000 {
			partitions[1+i/3000] = append(partitions[1+i/3000], strings.Repeat("x", i%100)+fmt.Sprint(i))
		}
		for _, c := range []Compression{"", Gzip, Zstd} {
			sink, out := textSink(), root+"out"+string(c)
			sink.Compression = c
			must(t, save(fs, out, FailIfExists, sink, partitions...))
			wantEqual(t, linesOf(t, fs, out), slices.Concat(partitions...)...)
		}
		must(t, save(fs, root+"empty", FailIfExists, byInitial(), []string{}))
		wantEqual(t, linesOf(t, fs, root+"empty"))
	})
}

func TestTextOfOtherTypes(t *testing.T) {
	type inner struct{ A, b int }
	type record struct {
		S       string
		B       []byte
		F       float64
		P, Nil  *int
		When    time.Time
		Took    time.Duration
		Inner   inner
		Numbers []int
	}
	fs := newFS(store.NewMemory())
	r := record{"s", []byte("b"), 1234567.5, new(7), nil, time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC), time.Second, inner{1, 2}, []int{3, 4}}
	must(t, save(fs, "s3://b/out", FailIfExists, Sink{Slot: new(record), Format: TextFormat}, []record{r}))
	wantEqual(t, linesOf(t, fs, "s3://b/out"), "s\tb\t1234567.5\t7\t\t2020-01-02T03:04:05Z\t1s\t1\t2\t[3 4]")
}

type visit struct {
	Day     time.Time `test:"the_day"`
	Country string
	Rank    *int
	N       int
}

// visitFormat stores only N, so the other fields must come from folders.
var visitFormat = WriteFormat{Tag: "test", NewWriter: func(out Output, slot any) (RecordWriter, error) {
	if !slices.Equal(out.Omit, []string{"the_day", "Country", "Rank"}) {
		return nil, fmt.Errorf("told to omit %q", out.Omit)
	}
	return TextFormat.NewWriter(out, &slot.(*visit).N)
}}

func readVisits(fs *FS, t *testing.T, path string) (visits []visit, err error) {
	l, err := fs.List(t.Context(), path)
	must(t, err)
	splits, err := Cut(l.Files, Sizing{Partitions: 1})
	must(t, err)
	var v visit
	format := ReadFormat{Tag: "test", Read: func(in *Input, _ any, next func()) error {
		var line string
		return in.Lines("", &line, func() {
			v = visit{}
			_, _ = fmt.Sscan(line, &v.N)
			next()
		})
	}}
	err = (&Reader{FS: fs}).Read(t.Context(), splits[0], format, &v, func() { visits = append(visits, v) })
	return visits, err
}

func TestFoldersCarryAnyValue(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		countries := []string{"NZ", "", "..", "../../x", "a/b", `a\b`, "a=b", "50%", "%41", nullFolder, "NULL", "é 日本", "\x00\n\xff", "*"}
		days := []time.Time{time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC)}
		var want []visit
		for n := range 10_000 {
			want = append(want, visit{days[n%2], countries[n/2%len(countries)], []*int{nil, new(0), new(-3)}[n%3], n})
		}
		sink := Sink{Slot: new(visit), Format: visitFormat, Columns: []Column{{Key: "the_day"}, {Key: "country"}, {Key: "Rank"}}}
		must(t, sink.Check())
		must(t, save(fs, root+"out", FailIfExists, sink, want))

		names := stored(t, fs, root)
		if len(names) != 2+2*3*len(countries) || !slices.ContainsFunc(names, func(name string) bool {
			return strings.HasPrefix(name, "out/the_day=2020-01-02/country=..%2F..%2Fx/Rank="+nullFolder+"/part-000000-")
		}) {
			t.Fatalf("got the files %q", names)
		}
		got, err := readVisits(fs, t, root+"out")
		must(t, err)
		slices.SortFunc(got, func(a, b visit) int { return a.N - b.N })
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got[:30], want[:30])
		}

		put(t, fs, root+"bad/rank=first/f", "1")
		_, err = readVisits(fs, t, root+"bad")
		wantFatal(t, err, "rank=first", "Rank")
	})
}

func TestTheInnerFolderOfAFieldCounts(t *testing.T) {
	fs := newFS(store.NewMemory())
	for n := range 20 {
		put(t, fs, fmt.Sprint("s3://b/in/rank=x/COUNTRY=a/country=b/Country=c/Rank=1/", n), "1")
	}
	got, err := readVisits(fs, t, "s3://b/in")
	must(t, err)
	if want := slices.Repeat([]visit{{Country: "c", Rank: new(1), N: 1}}, 20); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v", got)
	}
}

func FuzzFolderValue(f *testing.F) {
	for _, seed := range []string{"", "a/b", "%2", "%25", "null", nullFolder, "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		path := "/k=" + string(appendFolderValue(nil, []byte(value))) + "/f"
		if got, _ := (File{Path: path}).folder("k"); got != value || strings.Count(path, "/") != 2 {
			t.Fatalf("%q became %s, and then %q", value, path, got)
		}
	})
}

func TestSinkMistakes(t *testing.T) {
	type record struct {
		Day  string
		List []int
	}
	tagged := TextFormat
	tagged.Tag = "test"
	for want, sink := range map[string]Sink{
		"no such column": {Columns: []Column{{Key: "month"}}},
		"cannot hold":    {Columns: []Column{{Key: "list"}}},
		"twice":          {Columns: []Column{{Key: "day"}, {Key: "Day"}}},
		"readers skip":   {Columns: []Column{{Key: ".day"}}},
		"would hide":     {Columns: []Column{{"day", func(any) string { return "" }}}},
		"Gzip or Zstd":   {Compression: Bzip2},
	} {
		sink.Slot, sink.Format = new(record), tagged
		wantError(t, sink.Check(), want)
	}
}

func TestFailedTaskLeavesNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		sink := textSink()
		sink.Columns = []Column{{"k", func(slot any) string { return *slot.(*string) }}}
		err := save(fs, root+"out", FailIfExists, sink, []string{"a", "b", strings.Repeat("c", 300)})
		wantFatal(t, err, "longer than the limit")

		ids := make([]string, maxFolders+1)
		for i := range ids {
			ids[i] = fmt.Sprint(i)
		}
		wantFatal(t, save(fs, root+"out", FailIfExists, sink, ids), "more than 10000 partition folders")

		sink.Format.NewWriter = func(out Output, slot any) (RecordWriter, error) {
			if *slot.(*string) == "f" {
				return nil, errors.New("too late")
			}
			return TextFormat.NewWriter(out, slot)
		}
		wantError(t, save(fs, root+"out", FailIfExists, sink, strings.Split("abcdef", "")), "too late")
		wantEqual(t, stored(t, fs, root))
	})
}

func BenchmarkWriteLines(b *testing.B) {
	line := "a line of about the length that lines have"
	b.Run("sink", func(b *testing.B) {
		w, err := TextFormat.NewWriter(Output{Writer: io.Discard}, &line)
		must(b, err)
		for b.Loop() {
			_ = w.Write()
		}
	})
	b.Run("bufio", func(b *testing.B) {
		w := bufio.NewWriterSize(io.Discard, textBuffer)
		for b.Loop() {
			_, _ = w.WriteString(line)
			_ = w.WriteByte('\n')
		}
	})
}
