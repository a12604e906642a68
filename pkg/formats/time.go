package formats

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// DateOrder says whether 03/04/2020 is in April or in March.
type DateOrder uint8

// The zero DateOrder reads a date only if one order makes sense of it.
const (
	DayFirst DateOrder = iota + 1
	MonthFirst
)

var (
	errNotTime    = errors.New("not a date or time in a usual spelling; give its layout with TimeLayout")
	errNumberTime = errors.New("a number, not a date; read a Unix time or a spreadsheet's day count into a number, and convert it")
	errDateOrder  = fmt.Errorf("%w: the day or the month may come first; say which with DayFirst or MonthFirst", ErrAmbiguous)
)

// ParseTime reads a date with an optional time of day and offset.
func (n Notation) ParseTime(s string) (time.Time, error) {
	zone := cmp.Or(n.Zone, time.UTC)
	for _, layout := range n.Layouts {
		if t, err := time.ParseInLocation(layout, s, zone); err == nil {
			return t, nil
		}
	}
	if t, ok := isoTime(s, zone); ok {
		return t, nil
	}
	year, month, day, rest, err := n.cutDate(strings.TrimSpace(s))
	if err != nil {
		if _, isNumber := shortFloat(s); isNumber {
			err = errNumberTime
		}
		return time.Time{}, err
	}
	if !validDate(year, month, day) {
		return time.Time{}, errors.New("no such date")
	}
	rest = strings.ToUpper(strings.TrimLeft(strings.ReplaceAll(rest, "\u202f", " "), " ,Tt"))
	if rest == "" {
		return time.Date(year, time.Month(month), day, 0, 0, 0, 0, zone), nil
	}
	// Abbreviations other than these name different zones in different places.
	for _, utc := range []string{" UTC", " GMT"} {
		if clock, ok := strings.CutSuffix(rest, utc); ok {
			rest, zone = clock, time.UTC
		}
	}
	for _, offset := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM"} {
			t, err := time.ParseInLocation(clock+offset, rest, time.UTC)
			if err != nil {
				continue
			}
			if offset != "" {
				zone = t.Location()
			}
			return time.Date(year, time.Month(month), day, t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone), nil
		}
	}
	return time.Time{}, errNotTime
}

// isoTime is the quick way for the spellings that programs write.
func isoTime(s string, zone *time.Location) (time.Time, bool) {
	if len(s) < len(time.DateOnly) || s[4] != '-' || s[7] != '-' {
		return time.Time{}, false
	}
	ok := true
	pair := func(i, limit int) int {
		tens, ones := int(s[i]-'0'), int(s[i+1]-'0')
		ok = ok && ones <= 9 && tens*10+ones < limit
		return tens*10 + ones
	}
	year, month, day := pair(0, 100)*100+pair(2, 100), pair(5, 13), pair(8, 32)
	var hour, minute, second int
	switch {
	case len(s) == len(time.DateOnly):
	case len(s) < len(time.DateTime) || s[10] != 'T' && s[10] != ' ' || s[13] != ':' || s[16] != ':':
		return time.Time{}, false
	case s[len(time.DateTime):] == "Z":
		zone = time.UTC
		fallthrough
	case len(s) == len(time.DateTime):
		hour, minute, second = pair(11, 24), pair(14, 60), pair(17, 60)
	default:
		t, err := time.ParseInLocation(time.RFC3339, s, time.UTC)
		return t, err == nil
	}
	return time.Date(year, time.Month(month), day, hour, minute, second, 0, zone), ok && validDate(year, month, day)
}

func validDate(year, month, day int) bool {
	return month >= 1 && month <= 12 && day >= 1 &&
		(day <= 28 || day <= time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day())
}

// cutDate reads the three parts of the date that s starts with.
func (n Notation) cutDate(s string) (year, month, day int, rest string, err error) {
	if len(s) == len("20060102") && isDigits(s) && (s[:2] == "19" || s[:2] == "20") {
		s = s[:4] + "-" + s[4:6] + "-" + s[6:]
	}
	var parts [3]string
	if parts[0], rest = cutPart(s); isWeekday(parts[0]) {
		parts[0], rest = cutPart(rest)
	}
	parts[1], rest = cutPart(rest)
	parts[2], rest = cutPart(rest)

	var y, m, d string
	switch a, b, c := parts[0], parts[1], parts[2]; {
	case len(a) == 4 && isDigits(a):
		y, m, d = a, b, c
	case !isDigits(a):
		m, d, y = a, b, c
	case !isDigits(b):
		d, m, y = a, b, c
	case n.Order == MonthFirst:
		m, d, y = a, b, c
	case n.Order == DayFirst:
		d, m, y = a, b, c
	case len(c) != 2 && len(c) != 4 || len(a) > 2 || len(b) > 2:
		return 0, 0, 0, "", errNotTime
	case len(c) == 2 || number(a) <= 12 && number(b) <= 12 && number(a) != number(b):
		return 0, 0, 0, "", errDateOrder
	case number(a) > 12:
		d, m, y = a, b, c
	default:
		m, d, y = a, b, c
	}
	year, month, day = number(y), cmp.Or(monthNamed(m), number(m)), number(d)
	if len(y) != 2 && len(y) != 4 || len(d) > 2 || min(year, month, day) < 0 {
		return 0, 0, 0, "", errNotTime
	}
	if len(y) == 2 { // as in POSIX and package time: 1969 to 2068
		year = 1969 + (year+31)%100
	}
	return year, month, day, rest, nil
}

// cutPart takes a run of digits or of letters, after any separators.
func cutPart(s string) (part, rest string) {
	s = strings.TrimLeft(s, " -/.,")
	i := 0
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	if i == 0 {
		for i < len(s) && (s[i]|0x20)-'a' < 26 {
			i++
		}
	}
	return s[:i], s[i:]
}

// number is -1 for anything but digits.
func number(s string) int {
	n, err := strconv.Atoi(s)
	if err != nil {
		return -1
	}
	return n
}

func monthNamed(s string) int {
	for m := time.January; m <= time.December; m++ {
		if abbreviates(s, m.String()) {
			return int(m)
		}
	}
	return 0
}

func isWeekday(s string) bool {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if abbreviates(s, d.String()) {
			return true
		}
	}
	return false
}

func abbreviates(s, name string) bool {
	return len(s) >= 3 && len(s) <= len(name) && strings.EqualFold(s, name[:len(s)])
}
