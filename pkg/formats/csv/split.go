package csv

import (
	"strings"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/wire"
)

// A piece must find a record's start without knowing whether it begins inside
// quotes. It does not guess, and it needs no pass over the file.
//
// Just after any line break a reader is in one of two states: at the start of a
// record, or inside a quoted value. So the piece takes the text before itself
// from some line break on, and follows both readings. One of them is the truth.
//
//   - If both find their last record start at the same place, it is one.
//   - A reading that meets a quoted value longer than maxQuoted is out. Were it
//     the truth, the piece that owns that value would fail the job.
//
// Nearly any quoted value brings the readings together, and a stretch of
// maxQuoted without quotes rules one out. If neither happens, the piece is
// reached by reading the file from its start.

const (
	shortLookBack = 64 << 10
	// maxRescan bounds that last resort, whose cost is quadratic in the file.
	maxRescan = 4 << 30
)

// recordBefore returns the offset of a record that starts at or before the
// piece, or of the table's first record, which is at first.
func (x *syntax) recordBefore(in *files.Input, first int64) (int64, error) {
	short := min(shortLookBack, x.maxQuoted/4+1)
	for _, size := range []int{short, x.maxQuoted + 2*short, 4 * x.maxQuoted} {
		from := max(in.Start-int64(size), first)
		if from >= in.Start {
			return first, nil
		}
		buf := make([]byte, in.Start-from)
		if _, err := in.ReadAt(buf, from); err != nil {
			return 0, err
		}
		// A final \r may be half of a line break.
		text := strings.TrimSuffix(codec.String(buf), "\r")
		if from == first {
			start, _ := x.lastStart(text, false)
			return first + int64(start), nil
		}
		if start, ok := x.provenStart(text); ok {
			return from + int64(start), nil
		}
	}
	if in.Start > maxRescan {
		return 0, wire.Fatalf("%s cannot be split at byte %d, where its quotes do not show which line breaks end records; read it whole, with a SplitSize of at least %d",
			in.Path, in.Start, in.Size)
	}
	return first, nil
}

// provenStart finds the last record start in a stretch from the middle of a
// file, if the stretch alone settles it.
func (x *syntax) provenStart(text string) (start int, ok bool) {
	skip := strings.IndexAny(text, "\r\n") + 1
	if skip == 0 {
		return 0, false
	}
	outside, outsideHolds := x.lastStart(text[skip:], false)
	inside, insideHolds := x.lastStart(text[skip:], true)
	switch {
	case outsideHolds && (!insideHolds || inside == outside):
		return skip + outside, true
	case insideHolds && !outsideHolds && inside >= 0:
		return skip + inside, true
	}
	return 0, false
}

// lastStart follows one reading of s, which begins after a line break, from
// quote to quote. It gives the last record start, or -1, and whether the reading
// keeps within maxQuoted.
func (x *syntax) lastStart(s string, quoted bool) (last int, holds bool) {
	if quoted {
		last = -1
	}
	for i := 0; ; {
		if quoted {
			end, _ := x.closingQuote(s, i)
			if tooLong := end-i > x.maxQuoted; tooLong || end == len(s) {
				return last, !tooLong
			}
			i = end + 1
		}
		plain, _, found := strings.Cut(s[i:], `"`)
		if n := strings.LastIndexAny(plain, "\r\n"); n >= 0 {
			last = i + n + 1
		}
		if !found {
			return last, true
		}
		i += len(plain)
		quoted = x.startsCell(s[:i])
		i++
	}
}

// startsCell reports whether a quote that follows before would open a value.
func (x *syntax) startsCell(before string) bool {
	if x.comma != ' ' {
		before = strings.TrimRight(before, " ")
	}
	if before == "" {
		return true
	}
	c := before[len(before)-1]
	return c == x.comma || c == '\n' || c == '\r'
}
