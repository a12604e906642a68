// Package csv reads and writes tables of delimited text.
package csv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/mayfly/mayfly/pkg/codec"
)

// syntax is the grammar of a file: RFC 4180, extended so that any text has
// exactly one reading.
//
//   - \n, \r\n and \r end a record, unless they are inside quotes.
//   - A quote opens a quoted value only if nothing but spaces precedes it in its
//     cell. Any other is an ordinary character.
//   - Text after the closing quote makes the record bad, but still runs to the
//     next delimiter or line break, so the records after it are unharmed.
type syntax struct {
	comma     byte
	backslash bool // inside quotes, \" and \\ are escapes too
	maxQuoted int  // bytes between a pair of quotes
}

// cell is the place of a value in its record, without its quotes.
type cell struct {
	start, end int
	quoted     bool
	escaped    bool // it holds an escape
	stray      bool // text follows the closing quote; the bounds include both
}

// maxCells bounds the memory that one record's cells take.
const maxCells = 100_000

var (
	errTooWide    = fmt.Errorf("more than %d columns", maxCells)
	errIncomplete = errors.New("the record goes on")
	errUnclosed   = errors.New("a quote is not closed")
)

// scan cuts the record that s starts with into cells, and gives its length with
// its line break. final says that nothing follows s.
func (x *syntax) scan(cells []cell, s string, final bool) (_ []cell, length int, err error) {
	for i := 0; len(cells) < maxCells; i++ {
		c := cell{start: i}
		for i < len(s) && s[i] == ' ' && x.comma != ' ' {
			i++
		}
		if i < len(s) && s[i] == '"' {
			end, escaped := x.closingQuote(s, i+1)
			if end-(i+1) > x.maxQuoted || end == len(s) && final {
				return cells, 0, errUnclosed
			} else if end == len(s) {
				return cells, 0, errIncomplete
			}
			after := x.cellEnd(s, end+1)
			if after == end+1 || strings.Trim(s[end+1:after], " ") == "" {
				c = cell{start: i + 1, end: end, quoted: true, escaped: escaped}
			} else {
				c.end, c.stray = after, true
			}
			i = after
		} else {
			i = x.cellEnd(s, i)
			c.end = i
		}
		cells = append(cells, c)
		switch {
		case i < len(s) && s[i] == x.comma:
		case !final && (i == len(s) || i+1 == len(s) && s[i] == '\r'):
			return cells, 0, errIncomplete
		case strings.HasPrefix(s[i:], "\r\n"):
			return cells, i + 2, nil
		default:
			return cells, min(i+1, len(s)), nil
		}
	}
	return cells, 0, errTooWide
}

// cellEnd finds the first delimiter or line break from i on, or the end of s.
func (x *syntax) cellEnd(s string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	commas := uint64(x.comma) * ones
	for ; i < len(s); i++ {
		// Eight bytes at a time, stopping at the delimiter or a byte up to \r.
		// A subtraction may borrow, but only from above its first true hit.
		for ; i+8 < len(s); i += 8 {
			word := binary.LittleEndian.Uint64(codec.Bytes(s[i : i+8]))
			other := word ^ commas
			if hits := ((other-ones)&^other | (word-('\r'+1)*ones)&^word) & highs; hits != 0 {
				i += bits.TrailingZeros64(hits) / 8
				break
			}
		}
		if c := s[i]; c == x.comma || c == '\n' || c == '\r' {
			break
		}
	}
	return i
}

// closingQuote finds the quote that ends the value in which i lies, or the end
// of s. No escape may straddle i.
func (x *syntax) closingQuote(s string, i int) (end int, escaped bool) {
	for i < len(s) {
		var n int
		if x.backslash {
			n = strings.IndexAny(s[i:], `"\`)
		} else {
			n = strings.IndexByte(s[i:], '"')
		}
		if n < 0 {
			break
		}
		if i += n; s[i] == '"' && (i+1 == len(s) || s[i+1] != '"') {
			return i, escaped
		}
		i, escaped = i+2, true
	}
	return len(s), escaped
}

var unescapeBackslashes = strings.NewReplacer(`""`, `"`, `\"`, `"`, `\\`, `\`)

// value gives the text of a cell of record.
func (x *syntax) value(record string, c cell, trim bool) string {
	s := record[c.start:c.end]
	switch {
	case c.escaped && x.backslash:
		return unescapeBackslashes.Replace(s)
	case c.escaped:
		return strings.ReplaceAll(s, `""`, `"`)
	case trim && !c.quoted && s != "" && (s[0] == ' ' || s[len(s)-1] == ' '):
		return strings.Trim(s, " ")
	}
	return s
}

// blank reports whether none of the cells holds a quote or anything but spaces.
func blank(record string, cells []cell) bool {
	for _, c := range cells {
		if c.quoted {
			return false
		}
		for i := c.start; i < c.end; i++ {
			if record[i] != ' ' && record[i] != '\t' {
				return false
			}
		}
	}
	return true
}
