package files

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/wire"
)

// MaxSamples is how many skipped records are shown.
const MaxSamples = 5

const maxValueShown = 120 // characters

// BadRecord describes a record that cannot be decoded.
type BadRecord struct {
	Offset int64  // of the record, as Text counts it; negative if the format has none
	Line   int64  // from 1, or zero if unknown
	Row    int64  // likewise, for a format without lines
	Column string // empty if the whole record is at fault
	Value  string
	Err    error
}

func (b BadRecord) describe(path string) string {
	var s strings.Builder
	s.WriteString(path)
	switch {
	case b.Line > 0:
		fmt.Fprintf(&s, ", line %d", b.Line)
	case b.Row > 0:
		fmt.Fprintf(&s, ", row %d", b.Row)
	case b.Offset >= 0:
		fmt.Fprintf(&s, ", byte %d", b.Offset)
	}
	if b.Column != "" {
		fmt.Fprintf(&s, ", column %.*q", maxValueShown, b.Column)
	}
	fmt.Fprintf(&s, ", value %.*q: %v", maxValueShown, b.Value, b.Err)
	return s.String()
}

// Bad applies the job's policy to a bad record. It returns nil if the record
// is to be skipped, and otherwise the error that ends the job.
func (in *Input) Bad(b BadRecord) error {
	if errors.Is(b.Err, formats.ErrAmbiguous) {
		return in.Refuse(b)
	}
	r := in.reader
	if r.MaxBad == 0 {
		return wire.Fatalf("%s (SkipBadRecords skips such records)", b.describe(in.Path))
	}
	if r.Skipped.Count++; r.Skipped.Count > r.MaxBad {
		return wire.Fatalf("more than %d bad records, among them %s", r.MaxBad, b.describe(in.Path))
	}
	if len(r.Skipped.Samples) < MaxSamples {
		r.Skipped.Samples = append(r.Skipped.Samples, b.describe(in.Path))
	}
	return nil
}

// Refuse is the error for a bad record that must not be skipped, because the
// fault is not that record's alone.
func (in *Input) Refuse(b BadRecord) error { return wire.Fatalf("%s", b.describe(in.Path)) }

// Skipped tells of the bad records that were left out.
type Skipped struct {
	Count   int64
	Samples []string // the first few: file, position, column, value and cause
}
