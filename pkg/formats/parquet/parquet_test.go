package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/formats/internal/formattest"
	"github.com/mayfly/mayfly/pkg/store"
)

type file = formattest.File

func read[T any](t testing.TB, f file) ([]T, error) {
	t.Helper()
	return formattest.Read[T](t, Reader(formats.Notation{}), f)
}

func mustRead[T any](t testing.TB, f file) []T {
	t.Helper()
	records, err := read[T](t, f)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func write[T any](out files.Output, records ...T) ([]byte, error) {
	return formattest.Write(Writer(), out, records)
}

func mustWrite[T any](t testing.TB, out files.Output, records ...T) []byte {
	t.Helper()
	data, err := write(out, records...)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// libraryWrites gives a file that none of this package's code had a part in.
func libraryWrites[T any](t testing.TB, records []T, options ...library.WriterOption) []byte {
	t.Helper()
	var buf bytes.Buffer
	if err := library.Write(&buf, records, options...); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

type stop struct {
	Name  string
	Times []int32
	Fare  *float64
}

type cents int64

type trip struct {
	ID     int64
	Small  int8
	Count  uint32
	Huge   uint64
	Price  cents
	Ratio  float32
	Paid   bool
	City   string
	Note   *string
	Raw    []byte
	Digest [4]byte
	Point  [2]float64
	At     time.Time
	Day    time.Time  `parquet:"day,date"`
	Exact  *time.Time `parquet:"exact,timestamp(nanosecond)"`
	Client netip.Addr
	Stops  []stop
	Home   *stop
	Grid   [][]*int16
	Tags   map[string][]string
}

func some[T any](r *rand.Rand, v T) *T {
	if r.IntN(3) == 0 {
		return nil
	}
	return &v
}

// list is nil, empty or short.
func list[T any](r *rand.Rand, item func() T) []T {
	n := r.IntN(5) - 1
	if n < 0 {
		return nil
	}
	items := make([]T, n)
	for i := range items {
		items[i] = item()
	}
	return items
}

func trips(n int) []trip {
	r := rand.New(rand.NewPCG(1, uint64(n)))
	word := func() string { return []string{"", "Oslo", "Zürich", "東京"}[r.IntN(4)] }
	newStop := func() stop { return stop{word(), list(r, r.Int32), some(r, r.NormFloat64())} }
	records := make([]trip, n)
	for i := range records {
		records[i] = trip{
			ID: int64(i), Small: int8(r.Int()), Count: r.Uint32(), Huge: r.Uint64(), Price: cents(r.IntN(9) - 4),
			Ratio: r.Float32(), Paid: r.IntN(2) == 0, City: word(), Note: some(r, fmt.Sprint(r.Int64())),
			Raw: list(r, func() byte { return byte(r.Int()) }), Digest: [4]byte{1, byte(i)}, Point: [2]float64{r.Float64(), -1},
			At:     time.UnixMicro(r.Int64N(1e16) - 5e15).UTC(),
			Day:    time.Date(1960, 1, r.IntN(40000), 0, 0, 0, 0, time.UTC),
			Exact:  some(r, time.Unix(0, r.Int64N(1e18)).UTC()),
			Client: netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}),
			Stops:  list(r, newStop), Home: some(r, newStop()),
			Grid: list(r, func() []*int16 { return list(r, func() *int16 { return some(r, int16(r.Int())) }) }),
		}
		if keys := list(r, word); keys != nil {
			records[i].Tags = map[string][]string{}
			for _, key := range keys {
				records[i].Tags[key] = list(r, word)
			}
		}
	}
	return records
}

func TestRoundTripAtAnySplitSize(t *testing.T) {
	want := trips(3000)
	for _, compression := range []files.Compression{"", files.Zstd, files.Gzip, files.Uncompressed} {
		data := mustWrite(t, files.Output{Compression: compression, Memory: 100 << 10}, want...)
		for _, size := range []int{0, 997, len(data) / 3, len(data) - 1} {
			formattest.Equal(t, mustRead[trip](t, file{Data: data, SplitSize: size}), want)
		}
	}
	formattest.Equal(t, mustRead[trip](t, file{Data: mustWrite[trip](t, files.Output{})}), nil)
}

func TestRowGroupsFitTheWritersMemory(t *testing.T) {
	data := mustWrite(t, files.Output{Memory: 100 << 10}, trips(3000)...)
	f, err := library.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	if n := len(f.RowGroups()); n < 4 {
		t.Fatalf("a writer with 100 KiB made %d row groups", n)
	}
}

type flat struct {
	ID     int64    `parquet:"id"`
	Name   string   `parquet:"name"`
	Code   string   `parquet:"code"`
	Score  *float64 `parquet:"score"`
	Rank   int32    `parquet:"rank"`
	Flag   bool     `parquet:"flag"`
	Labels []string `parquet:"labels,list"`
}

// flats outgrow a dictionary in Code, never pay for one in Name, and keep one in Rank.
func flats(n int) []flat {
	r := rand.New(rand.NewPCG(2, 2))
	records := make([]flat, n)
	for i := range records {
		records[i] = flat{
			r.Int64(), fmt.Sprint("name ", i), fmt.Sprintf("%0100d", i/3), some(r, r.Float64()), r.Int32N(7) - 3, r.IntN(4) == 0,
			[]string{"a", "b", "c"}[:r.IntN(4)],
		}
	}
	return records
}

func TestTheLibraryReadsWhatIsWritten(t *testing.T) {
	want := flats(50_000)
	data := mustWrite(t, files.Output{}, want...)
	got, err := library.Read[flat](bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	formattest.Equal(t, got, want)
	formattest.Equal(t, mustRead[flat](t, file{Data: data}), want)
}

func TestReadsEachEncodingAndCodec(t *testing.T) {
	type delta struct {
		ID     int64    `parquet:"id,delta"`
		Name   string   `parquet:"name,delta"`
		Code   string   `parquet:"code,dict"`
		Score  *float64 `parquet:"score,split"`
		Rank   int32    `parquet:"rank,delta"`
		Flag   bool     `parquet:"flag"`
		Labels []string `parquet:"labels,list"`
	}
	want := flats(2000)
	var encoded []delta
	for _, f := range want {
		encoded = append(encoded, delta(f))
	}
	for _, codec := range []compress.Codec{&library.Uncompressed, &library.Snappy, &library.Gzip, &library.Brotli, &library.Zstd, &library.Lz4Raw} {
		for _, version := range []int{1, 2} {
			options := []library.WriterOption{library.Compression(codec), library.DataPageVersion(version), library.PageBufferSize(4096), library.MaxRowsPerRowGroup(900)}
			formattest.Equal(t, mustRead[flat](t, file{Data: libraryWrites(t, want, options...), SplitSize: 20_000}), want)
			formattest.Equal(t, mustRead[flat](t, file{Data: libraryWrites(t, encoded, options...)}), want)
		}
	}
}

func TestHadoopLZ4(t *testing.T) {
	var stored []byte
	for _, text := range []string{"first block, ", "second"} {
		block, _ := library.Lz4Raw.Encode(nil, []byte(text))
		stored = binary.BigEndian.AppendUint32(stored, uint32(len(text)))
		stored = append(binary.BigEndian.AppendUint32(stored, uint32(len(block))), block...)
	}
	page := make([]byte, len("first block, second"))
	if !hadoopLZ4(page, stored) || string(page) != "first block, second" {
		t.Errorf("got %q", page)
	}
	if hadoopLZ4(page, stored[:len(stored)-1]) {
		t.Error("a short block passed")
	}
}

func TestReadsOnlyTheRecordsColumns(t *testing.T) {
	data := mustWrite(t, files.Output{Compression: files.Uncompressed}, flats(50_000)...)
	reader := &files.Reader{}
	if got := mustRead[struct{ Rank int }](t, file{Data: data, Reader: reader}); len(got) != 50_000 {
		t.Fatalf("got %d records", len(got))
	}
	if reader.Bytes() > int64(len(data))/20 {
		t.Errorf("read %d bytes of %d for the smallest column", reader.Bytes(), len(data))
	}
}

func TestStatisticsBoundTheValues(t *testing.T) {
	type row struct {
		Signed   int32
		Unsigned uint64
		Text     *string
		Zero     float64
		NaN      float64
		Long     string
	}
	data := mustWrite(t, files.Output{},
		row{5, math.MaxUint64, new("é"), 0, 1, strings.Repeat("x", 999)}, row{-7, 3, nil, 0, math.NaN(), "a"}, row{0, 9, new(""), 0, 2, "b"})
	f, err := library.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range f.Metadata().RowGroups[0].Columns {
		s := c.MetaData.Statistics
		got = append(got, fmt.Sprintf("%v %x..%x nulls %d", s.MinValue != nil, s.MinValue, s.MaxValue, s.NullCount))
	}
	formattest.Equal(t, got, []string{
		"true f9ffffff..05000000 nulls 0", "true 0300000000000000..ffffffffffffffff nulls 0", "true ..c3a9 nulls 1",
		"true 0000000000000080..0000000000000000 nulls 0", "false .. nulls 0", "false .. nulls 0",
	})
}

func TestConversions(t *testing.T) {
	type stored struct {
		Price  int64            `parquet:"unit_price,decimal(2:18)"`
		Wide   [9]byte          `parquet:"wide,decimal(3:20)"`
		Key    [16]byte         `parquet:"key,uuid"`
		Millis int64            `parquet:"millis,timestamp(millisecond)"`
		Local  int64            `parquet:"local,timestamp(microsecond:local)"`
		Legacy deprecated.Int96 `parquet:"legacy"`
		Text   string           `parquet:"text"`
		Bare   []int32          `parquet:"bare"`
	}
	type exact struct {
		UnitPrice, Wide, Key        string
		Millis, Local, Legacy, Text time.Time
		Bare                        []float32
		Added                       int `parquet:",optional"`
	}
	minusOne := [9]byte(bytes.Repeat([]byte{0xff}, 9))
	data := libraryWrites(t, []stored{{-1205, minusOne, [16]byte{0xab, 15: 1}, 1500, 0, deprecated.Int96{7, 0, julianEpoch + 1}, "2020-03-04", []int32{1, 2}}})
	zone := time.FixedZone("", 3600)
	got, err := formattest.Read[exact](t, Reader(formats.Notation{Zone: zone}), file{Data: data})
	if err != nil {
		t.Fatal(err)
	}
	formattest.Equal(t, got, []exact{{
		"-12.05", "-0.001", "ab000000-0000-0000-0000-000000000001", time.UnixMilli(1500).UTC(), time.Date(1970, 1, 1, 0, 0, 0, 0, zone),
		time.Unix(secondsPerDay, 7).UTC(), time.Date(2020, 3, 4, 0, 0, 0, 0, zone), []float32{1, 2}, 0,
	}})
	type rounded struct{ UnitPrice, Wide float64 }
	formattest.Equal(t, mustRead[rounded](t, file{Data: data}), []rounded{{-12.05, -0.001}})
	_, err = read[struct{ UnitPrice int }](t, file{Data: data})
	formattest.Mentions(t, err, `"-12.05"`, "not a whole number")
	formattest.Equal(t, []float64{float16(0x3c00), float16(0xc100), float16(1), float16(0xfc00)}, []float64{1, -2.5, 0x1p-24, math.Inf(-1)})
}

func TestBadRows(t *testing.T) {
	type stored struct {
		N    *int64
		Tail []string
	}
	type narrow struct {
		N    uint8
		Tail []string
	}
	data := mustWrite(t, files.Output{}, stored{new(int64(1)), nil}, stored{nil, []string{"a"}}, stored{new(int64(256)), nil},
		stored{new(int64(-1)), nil}, stored{new(int64(2)), []string{"b"}})
	_, err := read[narrow](t, file{Data: data})
	formattest.Mentions(t, err, formattest.Name, "row 2", `column "N"`, `"null"`, "pointer")

	reader := &files.Reader{MaxBad: 3}
	formattest.Equal(t, mustRead[narrow](t, file{Data: data, Reader: reader}), []narrow{{1, nil}, {2, []string{"b"}}})
	if got := reader.Skipped.Samples; len(got) != 3 || !strings.Contains(got[1], `row 3, column "N", value "256": out of the range of uint8`) {
		t.Errorf("skipped %q", got)
	}
}

func TestRefusals(t *testing.T) {
	data := mustWrite(t, files.Output{Compression: files.Uncompressed}, flats(100)...)
	_, err := read[struct{ Title string }](t, file{Data: data})
	formattest.Mentions(t, err, formattest.Name, "Title has no column", `"name"`)
	_, err = read[struct{ Name int }](t, file{Data: data})
	formattest.Mentions(t, err, `"name", which is STRING, into int`)
	_, err = read[struct{ Labels string }](t, file{Data: data})
	formattest.Mentions(t, err, "labels", "not supported")
	_, err = read[flat](t, file{Data: data[:len(data)-1]})
	formattest.Mentions(t, err, "cut short")
	_, err = read[flat](t, file{Data: append(data[:100:100], "PARE"...)})
	formattest.Mentions(t, err, "encryption is not supported")
	_, err = read[flat](t, file{Data: bytes.Replace(data, []byte("name 50"), []byte("name 05"), 1)})
	formattest.Mentions(t, err, `column "name"`, "checksum")
	_, err = read[flat](t, file{Data: data, Reader: &files.Reader{MaxRecord: 100}})
	formattest.Mentions(t, err, "over the limit of 800")

	type long struct{ Items []int64 }
	_, err = read[long](t, file{Data: mustWrite(t, files.Output{}, long{make([]int64, 9000)}), Reader: &files.Reader{MaxRecord: 8000}})
	formattest.Mentions(t, err, "more than 8000 bytes")
	if _, err := read[struct{ Day string }](t, file{Data: data, Filled: []string{"Day"}}); err != nil {
		t.Errorf("a field that a folder fills needs a column: %v", err)
	}
}

func TestWriteRefusals(t *testing.T) {
	type tree struct{ Children []tree }
	_, err := write[tree](files.Output{})
	formattest.Mentions(t, err, "Children", "without end")
	_, err = write[struct{ Extra any }](files.Output{})
	formattest.Mentions(t, err, "Extra", "not supported")
	_, err = write(files.Output{}, struct{ Name string }{"a\xff"})
	formattest.Mentions(t, err, "Name", "not UTF-8")
	_, err = write(files.Output{}, trip{Exact: new(time.Time)})
	formattest.Mentions(t, err, "Exact", "out of the range")
	_, err = write(files.Output{Compression: files.Bzip2}, 1)
	formattest.Mentions(t, err, "bzip2")
}

// A damaged file may give an error or, without checksums, other values. Anything
// else is a panic, which fails the test.
func TestEveryByteMayBeDamaged(t *testing.T) {
	data := withoutChecksums(mustWrite(t, files.Output{Compression: files.Uncompressed}, trips(6)...))
	formattest.Equal(t, mustRead[trip](t, file{Data: data}), trips(6))
	r, refused := rand.New(rand.NewPCG(3, 3)), 0
	for i := range data {
		damaged := bytes.Clone(data)
		damaged[i] ^= byte(1 + r.IntN(255))
		if _, err := read[trip](t, file{Data: damaged}); err != nil {
			formattest.Mentions(t, err, formattest.Name)
			refused++
		}
	}
	if refused < len(data)/4 {
		t.Errorf("only %d of %d damaged files were refused", refused, len(data))
	}
}

// brokenStore cuts every large read short.
type brokenStore struct{ store.Store }

var errCut = errors.New("connection reset")

func (s brokenStore) Get(ctx context.Context, key string, r store.Range) (io.ReadCloser, error) {
	body, err := s.Store.Get(ctx, key, r)
	if r.Length > smallChunk {
		body = io.NopCloser(io.MultiReader(io.LimitReader(body, smallChunk), iotest.ErrReader(errCut)))
	}
	return body, err
}

func TestAFailedDownloadIsNotCorruption(t *testing.T) {
	data, disk := mustWrite(t, files.Output{Compression: files.Uncompressed}, flats(50_000)...), store.NewMemory()
	if _, err := disk.Put(t.Context(), "/f", data, store.Condition{}); err != nil {
		t.Fatal(err)
	}
	reader, size := &files.Reader{FS: &files.FS{Disk: brokenStore{disk}}}, int64(len(data))
	in := reader.Open(t.Context(), files.Piece{Path: "/f", Size: size, End: size})
	if err := Reader(formats.Notation{}).Read(in, new(flat), func() {}); !errors.Is(err, errCut) {
		t.Errorf("got %v, want the store's error, which is retried", err)
	}
}

// FuzzRead wants an error or records, and no panic, hang or great allocation.
func FuzzRead(f *testing.F) {
	f.Add(withoutChecksums(mustWrite(f, files.Output{Compression: files.Uncompressed}, trips(6)...)))
	f.Add(mustWrite(f, files.Output{}, trips(1)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, err := read[trip](t, file{Data: data, Reader: &files.Reader{MaxRecord: 1 << 16}})
		if err != nil {
			return
		}
		split, err := read[trip](t, file{Data: data, SplitSize: len(data)/3 + 1, Reader: &files.Reader{MaxRecord: 1 << 16}})
		if err != nil || len(split) != len(whole) {
			t.Fatalf("%d records whole, %d in pieces: %v", len(whole), len(split), err)
		}
	})
}

// withoutChecksums zeroes each page's checksum, so that changes reach the decoders.
func withoutChecksums(data []byte) []byte {
	f, _ := library.OpenFile(bytes.NewReader(data), int64(len(data)))
	for _, c := range f.Metadata().RowGroups[0].Columns {
		for _, at := range []int64{c.MetaData.DictionaryPageOffset, c.MetaData.DataPageOffset} {
			for field := 0; field < 4 && at > 0; field++ { // type, two sizes, checksum
				_, n := binary.Uvarint(data[at+1:])
				if field == 3 {
					copy(data[at+1:], append(bytes.Repeat([]byte{0x80}, n-1), 0))
				}
				at += int64(1 + n)
			}
		}
	}
	return data
}
