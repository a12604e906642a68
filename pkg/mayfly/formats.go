package mayfly

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/formats/csv"
	"github.com/mayfly/mayfly/pkg/formats/json"
	"github.com/mayfly/mayfly/pkg/formats/parquet"
	"github.com/mayfly/mayfly/pkg/plan"
)

// CSV is the rows of the files that path names. Each field of T takes the column
// that has its name, or the name in its `csv` tag, in any letter case or spacing.
// The header and the delimiter are found in each file. A field with no column is
// an error, and so is an empty cell, unless the field is a pointer or a string.
func (p *Plan) CSV[T any](path string, opts ...ReadOption) RDD[T] {
	return RDD[T]{p.readFiles("CSV", path, opts, records[T](), readCSV)}
}

// JSON is the values in files of JSON Lines, or the elements of files that are
// each one array. They are decoded as by encoding/json/v2, with names in any
// letter case. A member must be there, unless its field can be nil or is tagged
// omitzero or omitempty.
func (p *Plan) JSON[T any](path string, opts ...ReadOption) RDD[T] {
	return RDD[T]{p.readFiles("JSON", path, opts, records[T](), readJSON)}
}

// Parquet is the rows of Parquet files, of which it reads only the columns that
// T has fields for. They match as in [Plan.CSV], with the tag `parquet`.
func (p *Plan) Parquet[T any](path string, opts ...ReadOption) RDD[T] {
	return RDD[T]{p.readFiles("Parquet", path, opts, records[T](), readParquet)}
}

func readCSV(c *readConfig, slot any) (files.ReadFormat, error) {
	return csv.Reader(slot, c.csv, c.notation)
}

func readJSON(c *readConfig, slot any) (files.ReadFormat, error) {
	return json.Reader(slot, c.notation)
}

func readParquet(c *readConfig, _ any) (files.ReadFormat, error) {
	return parquet.Reader(c.notation), nil
}

// SaveAsCSV writes a table that keeps every value exactly, with a header in each
// file. For people, see [ForSpreadsheets]. See also [RDD.SaveAsTextFile].
func (r RDD[T]) SaveAsCSV[_ onUse](path string, opts ...WriteOption) Value[Saved] {
	return saveFiles("SaveAsCSV", r.node, path, opts, writeCSV)
}

// SaveAsJSON writes JSON Lines. See also [RDD.SaveAsTextFile].
func (r RDD[T]) SaveAsJSON[_ onUse](path string, opts ...WriteOption) Value[Saved] {
	return saveFiles("SaveAsJSON", r.node, path, opts, writeJSON)
}

// SaveAsParquet writes Parquet, with Snappy unless [Compress] says otherwise.
// Times are cut to microseconds, the finest unit that Spark reads, unless a field
// is tagged `parquet:",timestamp(nanosecond)"`. See also [RDD.SaveAsTextFile].
func (r RDD[T]) SaveAsParquet[_ onUse](path string, opts ...WriteOption) Value[Saved] {
	return saveFiles("SaveAsParquet", r.node, path, opts, writeParquet)
}

func writeCSV(c *writeConfig, _ any) (files.WriteFormat, error) { return csv.Writer(c.csv) }
func writeJSON(*writeConfig, any) (files.WriteFormat, error)    { return json.Writer(), nil }
func writeParquet(*writeConfig, any) (files.WriteFormat, error) { return parquet.Writer(), nil }

func onlyFor(at plan.Place, option string, ops ...string) {
	if !slices.Contains(ops, at.Op) {
		at.Reject(fmt.Errorf("%s applies only to %s", option, strings.Join(ops, ", ")))
	}
}

// CSVOption applies both to reading and to saving CSV.
type CSVOption interface {
	ReadOption
	WriteOption
}

type csvOption struct {
	name string
	set  func(*csv.Options)
}

func (o csvOption) applyRead(c *readConfig) {
	onlyFor(c.at, o.name, "CSV")
	o.set(&c.csv)
}

func (o csvOption) applyWrite(c *writeConfig) {
	onlyFor(c.at, o.name, "SaveAsCSV")
	o.set(&c.csv)
}

// Delimiter sets the ASCII character between values. Without it, a file is read
// with the comma, semicolon, tab or bar that its header has, and saved with commas.
func Delimiter(delimiter rune) CSVOption {
	return csvOption{"Delimiter", func(o *csv.Options) { o.Delimiter = delimiter }}
}

// NoHeader says that the first row is a record, and that the columns are in the
// order of the fields.
func NoHeader() CSVOption {
	return csvOption{"NoHeader", func(o *csv.Options) { o.NoHeader = true }}
}

// KeepSpaces keeps the spaces around a CSV string that is not in quotes.
func KeepSpaces() ReadOption {
	return csvOption{"KeepSpaces", func(o *csv.Options) { o.KeepSpaces = true }}
}

// BackslashEscapes reads \" and \\ inside quotes as one character, which is how
// Spark writes CSV by default.
func BackslashEscapes() ReadOption {
	return csvOption{"BackslashEscapes", func(o *csv.Options) { o.Backslash = true }}
}

// NullValues reads CSV cells such as NA or \N as empty, unless they are in quotes.
func NullValues(spellings ...string) ReadOption {
	return csvOption{"NullValues", func(o *csv.Options) { o.Nulls = append(o.Nulls, spellings...) }}
}

// ForSpreadsheets saves CSV for people to open. It has a byte-order mark and
// CRLF, and an apostrophe before any text that would be run as a formula.
func ForSpreadsheets() WriteOption {
	return csvOption{"ForSpreadsheets", func(o *csv.Options) { o.Spreadsheet = true }}
}

// DecimalPoint reads 1,234.5: commas separate thousands.
func DecimalPoint() ReadOption { return decimalMark("DecimalPoint", '.') }

// DecimalComma reads 1.234,5: points separate thousands.
func DecimalComma() ReadOption { return decimalMark("DecimalComma", ',') }

func decimalMark(name string, mark byte) ReadOption {
	return readOption(func(c *readConfig) {
		onlyFor(c.at, name, "CSV", "JSON")
		c.notation.Decimal = mark
	})
}

func timeOption(name string, set func(*formats.Notation)) ReadOption {
	return readOption(func(c *readConfig) {
		onlyFor(c.at, name, "CSV", "JSON", "Parquet")
		set(&c.notation)
	})
}

// DayFirst reads 03/04/2020 as the third of April.
func DayFirst() ReadOption {
	return timeOption("DayFirst", func(n *formats.Notation) { n.Order = formats.DayFirst })
}

// MonthFirst reads 03/04/2020 as the fourth of March.
func MonthFirst() ReadOption {
	return timeOption("MonthFirst", func(n *formats.Notation) { n.Order = formats.MonthFirst })
}

// TimeLayout adds layouts, as for [time.Parse], to try before the usual spellings.
func TimeLayout(layouts ...string) ReadOption {
	return timeOption("TimeLayout", func(n *formats.Notation) { n.Layouts = append(n.Layouts, layouts...) })
}

// TimeZone places the dates and times that give no offset. Without it they are in UTC.
func TimeZone(zone *time.Location) ReadOption {
	return timeOption("TimeZone", func(n *formats.Notation) { n.Zone = zone })
}
