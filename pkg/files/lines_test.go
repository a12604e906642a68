package files

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"

	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

const bzippedAB = "QlpoOTFBWSZTWTyFQRIAAAFBAAAQMAAgADDMDHqCcXckU4UJA8hUESA="

func TestLinesAtEverySplitSize(t *testing.T) {
	bzipped, err := base64.StdEncoding.DecodeString(bzippedAB)
	must(t, err)
	for _, c := range []struct {
		name, content string
		delimiter     Delimiter
		want          []string
	}{
		{"crlf", "a\r\nb\r\nc\r\n", "", []string{"a", "b", "c"}},
		{"mixed", "a\rb\r\n\nc", "", []string{"a", "b", "", "c"}},
		{"final-cr", "a\r\r", "", []string{"a", ""}},
		{"marks", "\ufeffa\n\ufeffb\n", "", []string{"a", "\ufeffb"}},
		{"only-mark", "\ufeff", "", nil},
		{"not-utf8", "a\xff\na\xfe\n", "", []string{"a\xff", "a\xfe"}},
		{"utf16le", "\xff\xfea\x00\r\x00\n\x00\xe9\x00\n\x01", "", []string{"a", "éĊ"}},
		{"utf16be", "\xfe\xff\x00a\x00\n\x00b", "", []string{"a", "b"}},
		{"empty", "", "", nil},
		{"newline", "\n", "", []string{""}},
		{"aab", "xaaaby", "aab", []string{"xa", "y"}},
		{"overlapping", "a\n\n\nb\n\n\n\nc", "\n\n", []string{"a", "\nb", "", "c"}},
		{"only-lf", "a\rb\r\nc", "\n", []string{"a\rb\r", "c"}},
		{"members.gz", compressed(t, Gzip, "a\nb") + compressed(t, Gzip, "c\nd\n"), "", []string{"a", "bc", "d"}},
		{"nothing.gz", compressed(t, Gzip, ""), "", nil},
		{"empty.gz", "", "", nil},
		{"frames.ZST", compressed(t, Zstd, "\ufeffa\nb") + compressed(t, Zstd, "c"), "", []string{"a", "bc"}},
		{"streams.bz2", string(bzipped) + string(bzipped), "", []string{"a", "b", "a", "b"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, fs *FS, root string) {
				put(t, fs, root+c.name, c.content)
				for size := range int64(len(c.content)) + 2 {
					got, err := readLines(&Reader{FS: fs}, root+c.name, c.delimiter, size)
					must(t, err)
					wantEqual(t, got, c.want...)
				}
			})
		})
	}
}

func TestLongLineAcrossSplits(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		for _, length := range []int{200_000, 3 << 20} {
			long := strings.Repeat("x", length)
			put(t, fs, root+"f", "a\n"+long+"\nb\n")
			got, err := readLines(&Reader{FS: fs}, root+"f", "", int64(length/8+1))
			must(t, err)
			wantEqual(t, got, "a", long, "b")
		}
	})
}

func TestEncoding(t *testing.T) {
	fs := newFS(store.NewMemory())
	put(t, fs, "s3://b/in/1", "caf\xe9\n\x80\n")
	put(t, fs, "s3://b/in/2", "\ufeffé\n")
	got, err := readLines(&Reader{FS: fs, Encoding: charmap.Windows1252}, "s3://b/in", "", 2)
	must(t, err)
	wantEqual(t, got, "café", "€", "é")
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// checkSplitter compares the splitter with a plain reading of the whole text.
func checkSplitter(t tb, text string, d Delimiter, splitSize int64, limit int) {
	plain := strings.TrimPrefix(text, utf8Mark)
	want := strings.Split(lineEnds.Replace(plain), "\n")
	if d != "" {
		want = strings.Split(plain, string(d))
	}
	if want[len(want)-1] == "" {
		want = want[:len(want)-1]
	}
	fs := newFS(store.NewMemory())
	put(t, fs, "s3://b/f", text)
	got, err := readLines(&Reader{FS: fs, MaxRecord: limit}, "s3://b/f", d, splitSize)
	if limit > 0 && slices.ContainsFunc(want, func(line string) bool { return len(line) > limit }) {
		wantError(t, err, "s3://b/f", "longer than the limit")
		return
	}
	must(t, err)
	wantEqual(t, got, want...)
}

func TestNoSplitSizeChangesTheRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "a", "b", "\n", "\r", "\r\n", "aab", utf8Mark}
	delimiters := []Delimiter{"", "", "\n", "ab", "aab", "aa", "\r\n", "aba"}
	for range 5000 {
		var text string
		for range random.IntN(30) {
			text += parts[random.IntN(len(parts))]
		}
		// A small limit also makes the buffers small.
		checkSplitter(t, text, delimiters[random.IntN(len(delimiters))], random.Int64N(20), random.IntN(30))
	}
}

func TestLineEndsAtChunkBoundaries(t *testing.T) {
	for shift := range 4 {
		text := strings.Repeat("x", chunkSize-shift) + "\r\n" + strings.Repeat("ab\r\nc\rd\n", 80_000)
		checkSplitter(t, text, "", 0, 0)
		checkSplitter(t, text, "\r\n", 300_001, 0)
	}
}

func FuzzSplitter(f *testing.F) {
	f.Add("a\rb\r\n\nc", "", uint8(1), uint8(0))
	f.Add("\ufeffxaaaby", "aab", uint8(2), uint8(3))
	f.Add("a||||b|||", "||", uint8(3), uint8(1))
	f.Fuzz(func(t *testing.T, text, delimiter string, splitSize, limit uint8) {
		if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") || len(text) > 4096 {
			t.Skip()
		}
		for magic := range notText {
			if strings.HasPrefix(text, magic) {
				t.Skip()
			}
		}
		checkSplitter(t, text, Delimiter(delimiter), int64(splitSize), int(limit))
	})
}

func TestDamagedCompressedFile(t *testing.T) {
	fs := newFS(store.NewMemory())
	text := strings.Repeat("some line\n", 1000)
	bzipped, err := base64.StdEncoding.DecodeString(bzippedAB)
	must(t, err)
	for path, whole := range map[string]string{
		"s3://b/f.gz": compressed(t, Gzip, text), "s3://b/f.zst": compressed(t, Zstd, text), "s3://b/f.bz2": string(bzipped),
	} {
		for n := range len(whole) {
			content := whole[:n]
			if n == 0 {
				content = "not compressed at all"
			}
			put(t, fs, path, content)
			_, err := readLines(&Reader{FS: fs}, path, "", 0)
			wantError(t, err, path, "is not a complete")
		}
	}
}

func TestFileThatIsNotText(t *testing.T) {
	fs := newFS(store.NewMemory())
	for content, want := range map[string]string{
		compressed(t, Gzip, "a"): "name it .gz", compressed(t, Zstd, "a"): "name it .zst", "\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32",
	} {
		put(t, fs, "s3://b/f.txt", content)
		_, err := readLines(&Reader{FS: fs}, "s3://b/f.txt", "", 0)
		wantFatal(t, err, "f.txt", want)
	}
}

func TestEndlessRecordIsRefusedEarly(t *testing.T) {
	fs := newFS(store.NewMemory())
	put(t, fs, "s3://b/f.gz", strings.Repeat(compressed(t, Gzip, strings.Repeat("x", 1<<20)), 4000))
	r := &Reader{FS: fs}
	_, err := readLines(r, "s3://b/f.gz", "", 0)
	wantError(t, err, "s3://b/f.gz", "MaxRecordSize")
}

func wantFatal(t *testing.T, err error, parts ...string) {
	t.Helper()
	wantError(t, err, parts...)
	if f, ok := errors.AsType[*wire.Failure](err); !ok || f.Kind != wire.Fatal {
		t.Fatalf("%v would be retried", err)
	}
}

func TestInputReplacedBetweenSplits(t *testing.T) {
	everywhere(t, func(t *testing.T, fs *FS, root string) {
		put(t, fs, root+"f", "a\nb\n")
		l, err := fs.List(t.Context(), root+"f")
		must(t, err)
		splits, err := Cut(l.Files, Sizing{Splittable: true, Partitions: 2})
		must(t, err)
		_, err = readSplits(&Reader{FS: fs}, splits[:1], "")
		must(t, err)
		put(t, fs, root+"f", "c\nd\n")
		_, err = readSplits(&Reader{FS: fs}, splits[1:], "")
		wantFatal(t, err, root+"f changed")
	})
}

func TestInputOverwrittenWhileOpen(t *testing.T) {
	fs, path := newFS(nil), t.TempDir()+"/f"
	put(t, fs, path, strings.Repeat("a\n", chunkSize))
	file, err := fs.Stat(t.Context(), path)
	must(t, err)
	first := true
	err = (&Reader{FS: fs}).Read(t.Context(), Split{file.piece()}, LineFormat(""), new(string), func() {
		if first {
			must(t, os.WriteFile(path, []byte(strings.Repeat("b\n", chunkSize+1)), 0o600))
		}
		first = false
	})
	wantFatal(t, err, "changed while")
}

// cutShort ends each body with an error, half way.
type cutShort struct {
	store.Store
	err error
}

func (s cutShort) Get(ctx context.Context, key string, r store.Range) (io.ReadCloser, error) {
	data, err := store.Read(ctx, s.Store, key, r)
	reader, writer := io.Pipe()
	go func() {
		_, _ = writer.Write(data[:len(data)/2])
		writer.CloseWithError(s.err)
	}()
	return reader, err
}

func TestFailedDownloadIsNeitherTheEndNorADamagedFile(t *testing.T) {
	fs := newFS(cutShort{store.NewMemory(), fmt.Errorf("connection closed: %w", io.EOF)})
	noise := make([]byte, 2*smallFile)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for path, content := range map[string]string{
		"s3://b/f.gz": compressed(t, Gzip, string(noise)), "s3://b/large": string(noise), "s3://b/small": "a\nb\n",
	} {
		put(t, fs, path, content)
		_, err := readLines(&Reader{FS: fs}, path, "", 0)
		wantError(t, err, path, "connection closed")
		if _, fatal := errors.AsType[*wire.Failure](err); fatal {
			t.Fatalf("%v would not be retried", err)
		}
	}
}

// gathering holds each read until several are under way.
type gathering struct {
	store.Store
	arrived chan struct{}
	release chan struct{}
}

func (s gathering) Get(ctx context.Context, key string, r store.Range) (io.ReadCloser, error) {
	select {
	case s.arrived <- struct{}{}:
	case <-s.release:
	}
	<-s.release
	return s.Store.Get(ctx, key, r)
}

func TestSmallFilesAreFetchedTogetherAndReadInOrder(t *testing.T) {
	s := gathering{store.NewMemory(), make(chan struct{}), make(chan struct{})}
	fs := newFS(s)
	var want []string
	for i := range 1001 {
		want = append(want, fmt.Sprintf("%04d", i))
		put(t, fs, "s3://b/in/"+want[i], want[i])
	}
	go func() {
		for range parallelRequests {
			<-s.arrived
		}
		close(s.release)
	}()
	wantEqual(t, linesOf(t, fs, "s3://b/in"), want...)
}

func TestBadRecordPolicy(t *testing.T) {
	bad := BadRecord{Offset: 7, Column: "age", Value: "x\n", Err: errors.New("not a number")}
	piece := File{Path: "/f"}.piece()
	wantFatal(t, (&Reader{}).Open(t.Context(), piece).Bad(bad), `/f, byte 7, column "age", value "x\n": not a number`)

	r := &Reader{MaxBad: 10}
	for range 10 {
		must(t, r.Open(t.Context(), piece).Bad(bad))
	}
	if r.Skipped.Count != 10 || len(r.Skipped.Samples) != MaxSamples {
		t.Fatalf("got %+v", r.Skipped)
	}
	wantFatal(t, r.Open(t.Context(), piece).Bad(bad), "more than 10 bad records")
}

func BenchmarkLines(b *testing.B) {
	for name, end := range map[string]string{"lf": "\n", "crlf": "\r\n"} {
		b.Run(name, func(b *testing.B) {
			fs, path := newFS(nil), b.TempDir()+"/f"
			put(b, fs, path, strings.Repeat("a line of about the length that lines have"+end, 1<<20))
			file, err := fs.Stat(b.Context(), path)
			must(b, err)
			b.SetBytes(file.Size)
			for b.Loop() {
				must(b, (&Reader{FS: fs}).Read(b.Context(), Split{file.piece()}, LineFormat(""), new(string), func() {}))
			}
		})
	}
}
