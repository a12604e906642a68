package mayfly_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
)

type tableRow struct {
	ID    int64
	Group *string
	Text  string
	Score *float64
	At    time.Time
}

func newTableRow(id int64) tableRow {
	r := rand.New(rand.NewPCG(uint64(id), 5))
	row := tableRow{ID: id, At: time.UnixMicro(r.Int64N(2e15)).UTC()}
	for range r.IntN(6) {
		row.Text += []string{"\n", "\r\n", `"`, ",", " ", "é", "7,x,y", `{"ID":1}`}[r.IntN(8)]
	}
	if r.IntN(4) > 0 {
		row.Group, row.Score = new([]string{"a", "../b", "c=d"}[r.IntN(3)]), new(r.NormFloat64())
	}
	return row
}

type tableJob struct {
	Format, Path string
	Partitioned  bool
	Compression  mayfly.Compression
	SplitSize    int64
}

const tableRows = 300

var saveTable = mayfly.Define("formats-save", func(p *mayfly.Plan, job tableJob) mayfly.Value[mayfly.Saved] {
	rows, opts := p.Range(0, tableRows, 2).Map(newTableRow), []mayfly.WriteOption{mayfly.Compress(job.Compression)}
	if job.Partitioned {
		opts = append(opts, mayfly.PartitionBy("Group"))
	}
	switch job.Format {
	case "csv":
		return rows.SaveAsCSV(job.Path, opts...)
	case "json":
		return rows.SaveAsJSON(job.Path, opts...)
	}
	return rows.SaveAsParquet(job.Path, opts...)
})

var readTable = mayfly.Define("formats-read", func(p *mayfly.Plan, job tableJob) mayfly.Value[[]tableRow] {
	switch size := mayfly.SplitSize(job.SplitSize); job.Format {
	case "csv":
		return p.CSV[tableRow](job.Path, size).Collect()
	case "json":
		return p.JSON[tableRow](job.Path, size).Collect()
	default:
		return p.Parquet[tableRow](job.Path, size).Collect()
	}
})

func TestNoSplitSizeChangesASavedTable(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	checkTables(t, mayflytest.App(t), []tableJob{{}, {Partitioned: true}, {Partitioned: true, Compression: mayfly.Zstd}},
		t.TempDir, 100+r.Int64N(200), 1000+r.Int64N(9000), 1<<30)
}

func TestTablesInS3OnEmulated(t *testing.T) {
	stacktest.Start(t, localstack.Options{Buckets: []string{"tables"}})
	saves := 0
	checkTables(t, open(t, mayfly.Master("emulated")), []tableJob{{}},
		func() string { saves++; return fmt.Sprint("s3://tables/", saves) }, 3000)
}

// checkTables saves rows in each format and way, and reads them back at each split size.
func checkTables(t *testing.T, app *mayfly.App, ways []tableJob, newPath func() string, splitSizes ...int64) {
	var want []tableRow
	for id := range int64(tableRows) {
		want = append(want, newTableRow(id))
	}
	for _, format := range []string{"csv", "json", "parquet"} {
		for _, job := range ways {
			job.Format, job.Path = format, newPath()
			if _, err := saveTable.Run(t.Context(), app, job); err != nil {
				t.Fatal(err)
			}
			for _, job.SplitSize = range splitSizes {
				got, err := readTable.Run(t.Context(), app, job)
				if job.Partitioned {
					slices.SortFunc(got, func(a, b tableRow) int { return cmp.Compare(a.ID, b.ID) })
				}
				if err != nil || !reflect.DeepEqual(got, want) {
					t.Fatalf("%+v gave %d rows that differ: %v", job, len(got), err)
				}
			}
		}
	}
}

type csvRow struct {
	K  *float64
	V  string
	At time.Time `csv:",optional"`
}

var csvCases = map[string]struct {
	text string
	opts []mayfly.ReadOption
	want string // the rows, or a part of the error
}{
	"quoted line breaks": {"k,v\n1,\"p\nq\nr\"\n2,s\n", []mayfly.ReadOption{mayfly.SplitSize(4)}, `[1 "p\nq\nr" 2 "s"]`},
	"no header":          {"1: a :\n", []mayfly.ReadOption{mayfly.NoHeader(), mayfly.Delimiter(':'), mayfly.KeepSpaces()}, `[1 " a "]`},
	"as Spark writes":    {"k,v\n\\N,\"\\\"\"\n", []mayfly.ReadOption{mayfly.BackslashEscapes(), mayfly.NullValues(`\N`)}, `[nil "\""]`},
	"American":           {"k,v,at\n\"1,234\",a,03/04/2020\n", []mayfly.ReadOption{mayfly.DecimalPoint(), mayfly.MonthFirst()}, `[1234 "a" Mar  4 00:00:00]`},
	"layout and zone": {
		"k,v,at\n1,a,2020_034\n", []mayfly.ReadOption{mayfly.TimeLayout("2006_002"), mayfly.TimeZone(time.FixedZone("", -7200))}, `[1 "a" Feb  3 02:00:00]`,
	},
	"bad record":      {"k,v\n1,a\nx,b\n", nil, `table.csv, line 3, column "k", value "x": not a number`},
	"skipped":         {"k,v\nx,b\n1,a\n", []mayfly.ReadOption{mayfly.SkipBadRecords(1)}, `[1 "a"]`},
	"misplaced":       {"k,v\n", []mayfly.ReadOption{mayfly.RecordDelimiter(";")}, "RecordDelimiter applies only to TextFile"},
	"wrong delimiter": {"k,v\n", []mayfly.ReadOption{mayfly.Delimiter('§')}, "not an ASCII character"},
}

var readCSVCase = mayfly.Define("formats-csv-case", func(p *mayfly.Plan, arg [2]string) mayfly.Value[[]string] {
	return p.CSV[csvRow](arg[1], csvCases[arg[0]].opts...).Map(func(r csvRow) string {
		text := fmt.Sprintf("nil %q", r.V)
		if r.K != nil {
			text = fmt.Sprintf("%v %q", *r.K, r.V)
		}
		if !r.At.IsZero() {
			text += " " + r.At.UTC().Format(time.Stamp)
		}
		return text
	}).Collect()
})

func TestCSVOptions(t *testing.T) {
	app := mayflytest.App(t)
	for name, c := range csvCases {
		path := filepath.Join(t.TempDir(), "table.csv")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		rows, err := readCSVCase.Run(t.Context(), app, [2]string{name, path})
		if got := fmt.Sprint(rows, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

var misuseFormat = mayfly.Define("formats-misuse", func(p *mayfly.Plan, arg [2]string) mayfly.Value[mayfly.Saved] {
	lists := p.Parallelize([]struct{ Items []int }{{}}, 1)
	if arg[0] == "list" {
		return lists.SaveAsCSV(arg[1])
	}
	return lists.SaveAsJSON(arg[1], mayfly.ForSpreadsheets())
})

func TestFormatMisuseIsRefusedAtItsLine(t *testing.T) {
	app := mayflytest.App(t)
	for name, want := range map[string]string{"list": "Items cannot be a CSV column", "option": "ForSpreadsheets applies only to SaveAsCSV"} {
		_, err := misuseFormat.Run(t.Context(), app, [2]string{name, t.TempDir()})
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, "formats_test.go:") {
			t.Errorf("%s: got %s, want the line and %q", name, got, want)
		}
	}
}
