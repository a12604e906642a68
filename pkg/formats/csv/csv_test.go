package csv

import (
	"bytes"
	"compress/gzip"
	stdcsv "encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/formats/internal/formattest"
)

type file = formattest.File

func text(s string) file { return file{Data: []byte(s)} }

func read[T any](t testing.TB, o Options, f file) ([]T, error) {
	t.Helper()
	format, err := Reader(new(T), o, formats.Notation{})
	if err != nil {
		return nil, err
	}
	return formattest.Read[T](t, format, f)
}

// check reads the file whole and at every split size.
func check[T any](t *testing.T, o Options, f file, want ...T) {
	t.Helper()
	for f.SplitSize = range len(f.Data) {
		got, err := read[T](t, o, f)
		if err != nil {
			t.Fatalf("split size %d: %v", f.SplitSize, err)
		}
		formattest.Equal(t, got, want)
	}
}

func write[T any](t testing.TB, o Options, records ...T) string {
	t.Helper()
	format, err := Writer(o)
	if err != nil {
		t.Fatal(err)
	}
	data, err := formattest.Write(format, files.Output{}, records)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

type pair struct {
	K int
	V string
}

func TestQuotedLineBreaks(t *testing.T) {
	check(t, Options{}, text("k,v\n1,\"p\nq\nr\"\n2,s\n"), pair{1, "p\nq\nr"}, pair{2, "s"})
	// The quoted text is itself a table, and every quote is next to a delimiter.
	check(t, Options{}, text("k,v\n1,\"\n2,\"\"\n3,\"\"\n4,\"\n5,\",\r\n\"\r\n"), pair{1, "\n2,\"\n3,\"\n4,"}, pair{5, ",\r\n"})
}

func TestSpellingsOfOneTable(t *testing.T) {
	type sale struct {
		OrderID int
		Name    string
		Price   float64
	}
	const plain = "order_id,name,price\n1,Zoë,2.5\n2,\"a, \"\"b\"\"\",1200\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	latin, _ := charmap.Windows1252.NewEncoder().String(plain)
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	fmt.Fprint(z, plain)
	z.Close()
	tests := map[string]struct {
		file
		Options
	}{
		"plain":              {file: text(plain)},
		"byte-order mark":    {file: text("\ufeff" + plain)},
		"UTF-16":             {file: text(utf16)},
		"Windows-1252":       {file: file{Data: []byte(latin), Reader: &files.Reader{Encoding: charmap.Windows1252}}},
		"CRLF":               {file: text(strings.ReplaceAll(plain, "\n", "\r\n"))},
		"CR":                 {file: text(strings.ReplaceAll(plain, "\n", "\r"))},
		"no final break":     {file: text(strings.TrimSpace(plain))},
		"title":              {file: text("Sales, by order\n\nExported:,today,\n" + plain)},
		"empty rows":         {file: text(strings.ReplaceAll(plain, "\n", "\n,,\n \n\n"))},
		"semicolons":         {file: text("Order ID;NAME;Price\n1;Zoë;2,5\n2;\"a, \"\"b\"\"\";1.200,0\n")},
		"tabs":               {file: text("price\tother\tname\torderid\n2.5\t\tZoë\t1\n1.2e3\tx\ta, \"b\"\t2.0\n")},
		"Excel's hint":       {file: text("sep=:\r\norder-id:name:price\r\n1:Zoë:2.5\r\n2:a, \"b\":1200\r\n")},
		"spaces":             {file: text("order id , name, price\n1, Zoë , 2.5\n2, \"a, \"\"b\"\"\" , \"1200\"\n")},
		"trailing delimiter": {file: text("order_id,name,price\n1,Zoë,2.5,\n2,\"a, \"\"b\"\"\",1200,\n")},
		"no header":          {text("\ufeff1|Zoë|2.5\n2|a, \"b\"|1200"), Options{NoHeader: true}},
		"other delimiter":    {text("order_id name price\n1 Zoë 2.5\n2 \"a, \"\"b\"\"\" 1200"), Options{Delimiter: ' '}},
		"backslashes":        {text(strings.ReplaceAll(plain, `""b""`, `\"b\"`)), Options{Backslash: true}},
	}
	want := []sale{{1, "Zoë", 2.5}, {2, `a, "b"`, 1200}}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { check(t, test.Options, test.file, want...) })
	}
	got, err := read[sale](t, Options{}, file{Name: "/sales.csv.gz", Data: zipped.Bytes()})
	if formattest.Equal(t, got, want); err != nil {
		t.Error(err)
	}
}

func TestMissingValues(t *testing.T) {
	type row struct {
		N     *int
		S     *string
		Zero  int    `csv:",omitzero"`
		Added string `csv:",optional"`
		Other bool   `csv:"-"`
	}
	check(t, Options{Nulls: []string{"NA"}}, text("n,s,zero\n1,\"\",7\n,,NA\nNA,\"NA\",\n"),
		row{N: new(1), S: new(""), Zero: 7}, row{}, row{S: new("NA")})
	check(t, Options{KeepSpaces: true}, text("k,v\n 1 , a \n"), pair{1, " a "})
	check[pair](t, Options{}, text("k,v\n"))
	check[pair](t, Options{}, text("\n \n"))
}

func TestErrorsNameThePlaceAndTheFix(t *testing.T) {
	type row struct {
		N   float64
		Day time.Time `csv:",optional"`
		S   string    `csv:",optional"`
	}
	for input, phrases := range map[string][]string{
		"n,s\n1,\"a\r\nb\"\nx,c\n":   {formattest.Name, "line 4", `column "n"`, `value "x"`, "not a number"},
		"n,s\n,a\n":                  {"line 2", "pointer"},
		"n,s\n\"1,234\",a\n":         {"DecimalComma"},
		"n;s\n1.234;a\n":             {"DecimalPoint"},
		"n,day\n1,03/04/2020\n":      {"DayFirst", `column "day"`},
		"n,s\n1,caf\xe9\n":           {"Encoding", `caf\xe9`},
		"n\x00,\x00s\x00\n\x00":      {"Encoding"},
		"m,s\n1,a\n":                 {"field N has no column", `["m" "s"]`},
		"1,a\n2,b\n":                 {"NoHeader"},
		"n:s\n1:a\n":                 {"Delimiter"},
		"n,n\n1,2\n":                 {"more than one column"},
		"n,s\n1,a\n2,b,\n":           {"line 3", "3 values in a table of 2"},
		"n,s\n1\n":                   {"1 values in a table of 2"},
		"n,s\n1,\"a\\\"b\"\n":        {"BackslashEscapes"},
		"n,s\n1,a\n2,\"b\n3,c\n":     {"line 3", "not closed"},
		"n,s\n" + commas(2*maxCells): {"more than 100000 columns"},
	} {
		_, err := read[row](t, Options{}, text(input))
		formattest.Mentions(t, err, phrases...)
	}
	_, err := read[pair](t, Options{}, file{Data: []byte("k,v\n1,a\nx,b\n"), SplitSize: 6})
	formattest.Mentions(t, err, "byte 8")
	_, err = read[struct{ Items []int }](t, Options{}, text(""))
	formattest.Mentions(t, err, "Items cannot be a CSV column")
	_, err = read[pair](t, Options{Delimiter: '"'}, text(""))
	formattest.Mentions(t, err, "delimiter")
}

func commas(n int) string { return strings.Repeat(",", n) }

func TestSkipping(t *testing.T) {
	reader := &files.Reader{MaxBad: 3}
	got, err := read[pair](t, Options{}, file{Data: []byte("k,v\n1,a\nx,b\n2,\"c\"d\n3\n4,e\n"), SplitSize: 3, Reader: reader})
	if formattest.Equal(t, got, []pair{{1, "a"}, {4, "e"}}); err != nil || reader.Skipped.Count != 3 {
		t.Errorf("skipped %v: %v", reader.Skipped, err)
	}
	_, err = read[pair](t, Options{}, file{Data: []byte("k,v\n\"1,234\",a\n"), Reader: &files.Reader{MaxBad: 9}})
	formattest.Mentions(t, err, "ambiguous")
}

func TestLimitsStopTheReading(t *testing.T) {
	long := strings.Repeat("x", 16<<20)
	for _, test := range []struct {
		start, phrase    string
		maxRecord, limit int
	}{{"1,", "longer than the limit of", 1 << 20, 1 << 20}, {`1,"`, "not closed by the end of the file or within", 0, quotedLimit}} {
		reader := &files.Reader{MaxRecord: test.maxRecord}
		_, err := read[pair](t, Options{}, file{Data: []byte("k,v\n" + test.start + long), Reader: reader})
		if formattest.Mentions(t, err, fmt.Sprint(test.phrase, " ", test.limit)); reader.Bytes() > 3*int64(test.limit) {
			t.Errorf("read %d bytes before refusing", reader.Bytes())
		}
	}
	got, err := read[pair](t, Options{}, file{Data: []byte("k,v\n1,a\n2,\"" + long[:200_000] + "\"\n3,b"), SplitSize: 25_000})
	if formattest.Equal(t, got, []pair{{1, "a"}, {2, long[:200_000]}, {3, "b"}}); err != nil {
		t.Error(err)
	}
}

// A piece should prove its start from the text near it, whether quotes are
// everywhere or nowhere.
func TestPiecesDoNotReadFromTheStart(t *testing.T) {
	for _, row := range []string{"1,plain\n", "1,\"two\nlines\"\n", "1,\"\"\n"} {
		data := []byte("k,v\n" + strings.Repeat(row, 6<<20/len(row)))
		reader := &files.Reader{MaxRecord: 4096}
		got, err := read[struct{}](t, Options{}, file{Data: data, SplitSize: 1 << 20, Reader: reader})
		if err != nil || len(got) != 6<<20/len(row) || reader.Bytes() > int64(len(data))*3/2 {
			t.Errorf("%q: %d records from %d bytes of %d: %v", row, len(got), reader.Bytes(), len(data), err)
		}
	}
}

type loose struct{ A, B *string }

// sameAtAnySplit uses a tiny record limit, so that each way of finding a piece's
// start is taken in a small file.
func sameAtAnySplit(t *testing.T, body string, limit uint8, backslash bool) {
	run := func(size int) ([]loose, int64, error) {
		reader := &files.Reader{MaxRecord: int(limit) + 4, MaxBad: math.MaxInt64}
		got, err := read[loose](t, Options{Backslash: backslash}, file{Data: []byte("a,b\n" + body), SplitSize: size, Reader: reader})
		return got, reader.Skipped.Count, err
	}
	want, wantSkipped, wantErr := run(0)
	for _, size := range []int{1, 3, 17} {
		got, skipped, err := run(size)
		if formattest.Equal(t, got, want); (err == nil) != (wantErr == nil) || skipped != wantSkipped {
			t.Fatalf("%q in splits of %d: %d skipped and %v, but whole %d and %v", body, size, skipped, err, wantSkipped, wantErr)
		}
	}
}

func TestNoSplitSizeChangesTheRecords(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	parts := []string{`"`, `"`, `""`, ",", ",", "\n", "\n", "\r\n", "\r", " ", "x", "yz", `\`, "p,q\n", "\"\n\",\",\"\n"}
	for range 600 {
		var body strings.Builder
		for range r.IntN(70) {
			body.WriteString(parts[r.IntN(len(parts))])
		}
		sameAtAnySplit(t, body.String(), uint8(r.IntN(80)), r.IntN(4) == 0)
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("1,\"p\nq\nr\"\n2,s\n", uint8(12), false)
	f.Add(strings.Repeat("\",\n\",\"\r\n\"\r\n", 9), uint8(9), false)
	f.Add("x\"y, \"\\\"\n\" z\n\"\",\n", uint8(30), true)
	f.Fuzz(func(t *testing.T, body string, limit uint8, backslash bool) {
		sameAtAnySplit(t, body[:min(len(body), 300)], limit, backslash)
	})
}

// FuzzStrings checks that any text comes back, and that package csv agrees.
func FuzzStrings(f *testing.F) {
	for _, s := range []string{"", " ", `"`, "a,b", "\n", "a\rb", " a\t", "\ufeffa", "#a", "=1"} {
		f.Add(s, "z"+s)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = strings.ToValidUTF8(a, "?"), strings.ToValidUTF8(b, "?")
		want := []loose{{&a, &b}, {nil, &a}, {}}
		data := write(t, Options{}, want...)
		got, err := read[loose](t, Options{}, file{Data: []byte(data), SplitSize: 7})
		if formattest.Equal(t, got, want); err != nil {
			t.Fatal(err)
		}
		rows, err := stdcsv.NewReader(strings.NewReader(data)).ReadAll()
		if err != nil || !strings.Contains(data, "\r\n") && (rows[1][0] != a || rows[1][1] != b) {
			t.Fatalf("package csv reads %q as %q: %v", data, rows, err)
		}
	})
}

func TestValuesComeBackExactly(t *testing.T) {
	type place struct{ Lat, Lon float32 }
	type row struct {
		I    int64
		U    uint64
		F    float64
		B    bool
		At   time.Time
		Addr netip.Addr
		Home place
	}
	want := []row{
		{math.MinInt64, math.MaxUint64, 0.1 + 1e-17, true, time.Date(2020, 3, 4, 5, 6, 7, 8, time.UTC), netip.MustParseAddr("::1"), place{1.234, 0.1}},
		{F: math.Inf(-1)}, {F: math.Inf(1)}, {F: math.MaxFloat64}, {F: 5e-324},
	}
	data := write(t, Options{}, want...)
	if header, _, _ := strings.Cut(data, "\n"); header != "I,U,F,B,At,Addr,Home.Lat,Home.Lon" {
		t.Errorf("the header is %s", header)
	}
	check(t, Options{}, text(data), want...)
	check(t, Options{}, text(write(t, Options{Delimiter: ';'}, want...)), want...)
	check(t, Options{}, text(write(t, Options{}, nil, new(""), nil, new("a;b"))), nil, new(""), nil, new("a;b"))
}

func TestSpreadsheetFormKeepsFormulasAsText(t *testing.T) {
	var records []pair
	want := "\ufeff\"K\",\"V\"\r\n"
	for _, s := range []string{"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \r\n=1", "＝1"} {
		records = append(records, pair{-5, s})
		want += fmt.Sprintf("-5,\"'%s\"\r\n", s)
	}
	records, want = append(records, pair{0, "a;=1"}), want+"0,\"a;=1\"\r\n"
	if got := write(t, Options{Spreadsheet: true}, records...); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := write(t, Options{NoHeader: true, Delimiter: '\t'}, pair{1, "=1,2"}); got != "1\t=1,2\n" {
		t.Errorf("the exact form is %q", got)
	}
}

func TestWriteRefusesWhatOthersCannotRead(t *testing.T) {
	format, _ := Writer(Options{})
	_, err := formattest.Write(format, files.Output{}, []pair{{1, "a\xff"}})
	formattest.Mentions(t, err, "field V", "not UTF-8")
	_, err = formattest.Write(format, files.Output{Omit: []string{"K", "V"}}, []pair{{}})
	formattest.Mentions(t, err, "needs a column")
}
