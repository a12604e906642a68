package formats

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"testing"
	"time"
)

// parse gives the value that s spells, or else "ambiguous" or "bad".
func parse[T any](t *testing.T, n Notation, s string) string {
	var v T
	parse, err := n.Parser(reflect.ValueOf(&v).Elem())
	if err != nil {
		t.Fatal(err)
	}
	switch err := parse(s); {
	case errors.Is(err, ErrAmbiguous):
		return "ambiguous"
	case err != nil:
		return "bad"
	}
	if at, ok := any(v).(time.Time); ok {
		return at.UTC().Format("2006-01-02 15:04:05.999")
	}
	return fmt.Sprint(v)
}

func check[T any](t *testing.T, n Notation, want string, spellings ...string) {
	t.Helper()
	for _, s := range spellings {
		if got := parse[T](t, n, s); got != want {
			t.Errorf("%q as %v under %+v is %s, want %s", s, reflect.TypeFor[T](), n, got, want)
		}
	}
}

func TestNumbers(t *testing.T) {
	var none Notation
	point, comma := Notation{Decimal: '.'}, Notation{Decimal: ','}
	check[float64](t, none, "1234.5", "1234.5", "+1234.50", "1,234.5", "1.234,5", "1234,5", "1 234,5", "1\u00a0234,5", "1'234.5", "1.2345E+03", "1,2345e3")
	check[float64](t, none, "-0.125", "-0,125", "−0.125", "-.125")
	check[float64](t, none, "1.234", "1.234")
	check[float64](t, none, "-Inf", "-inf", "-Infinity")
	check[float64](t, none, "ambiguous", "1,234", "-123,456")
	check[float64](t, Notation{DoubtPoint: true}, "ambiguous", "1.234")
	check[float64](t, point, "1234", "1,234")
	check[float64](t, comma, "1234", "1.234")
	check[float64](t, comma, "1.234", "1,234")
	check[float64](t, point, "bad", "12,5", "1.234,5")
	check[float64](t, comma, "bad", "12.5")
	check[float64](t, none, "bad", "", ".", "-", "1,23,4", "1.2.3", "12 34", "0x10", "1_000", "1e", "1e999", "(5)", "5-", "5 kg", "#N/A", "--1")

	check[int](t, none, "1234567", "1234567", "1,234,567", "12,34,567", "1.234.567", "1234567.00", "1.234567e6", "001234567")
	check[int](t, none, "ambiguous", "1,000", "1.000")
	check[int](t, none, "bad", "1.5", "1e-1", "NaN", "9223372036854775808", "1e30")
	check[int64](t, none, "-9223372036854775808", "-9223372036854775808")
	check[uint64](t, none, "18446744073709551615", "18446744073709551615")
	check[uint8](t, none, "bad", "256", "-1")
	check[uint64](t, none, "bad", "-1")
	check[float32](t, none, "bad", "1e39")
	check[bool](t, none, "true", "TRUE", "Yes", "1")
	check[bool](t, none, "bad", "2", "oui")
}

func TestTimes(t *testing.T) {
	var none Notation
	check[time.Time](t, none, "2024-01-31 00:00:00", "2024-01-31", "2024/1/31", "20240131", "31/01/2024", "1/31/2024", "31.01.2024",
		"31 Jan 2024", "31-JAN-24", "January 31, 2024", "Wednesday, 31 January 2024", "2024-01-31T01:00:00+01:00")
	check[time.Time](t, none, "2024-01-31 15:04:00", "2024-01-31T15:04:00Z", "2024-01-31 15:04", "1/31/2024 3:04 pm", "1/31/2024, 3:04:00\u202fPM",
		"2024-01-31 20:34:00+0530", "2024-01-31 10:04:00-05", "2024-01-31 15:04:00 UTC", "Wed, 31 Jan 2024 16:04:00 +0100")
	check[time.Time](t, none, "2024-01-31 15:04:05.25", "2024-01-31 15:04:05.25", "2024-01-31T15:04:05.250Z")
	check[time.Time](t, none, "2020-04-04 00:00:00", "04/04/2020")
	check[time.Time](t, none, "ambiguous", "03/04/2020", "3.4.2020", "13/04/20")
	check[time.Time](t, Notation{Order: DayFirst}, "2020-04-03 00:00:00", "03/04/2020", "3.4.20", "2020-04-03")
	check[time.Time](t, Notation{Order: MonthFirst}, "1999-03-04 00:00:00", "03/04/99")
	check[time.Time](t, Notation{Order: MonthFirst}, "bad", "13/04/2020")
	check[time.Time](t, none, "bad", "", "45322", "2023-02-29", "2024-13-01", "2024-01-31 24:00:00", "2024-01-31 15:04:00 CST", "Jan 2024", "12:30")

	east := Notation{Zone: time.FixedZone("", 3600), Layouts: []string{"2006年1月2日"}}
	check[time.Time](t, east, "2024-01-30 23:00:00", "2024-01-31", "2024年1月31日", "31 Jan 2024 00:00", "2024-01-30T23:00:00Z")
}

func FuzzParse(f *testing.F) {
	for _, s := range []string{"0.1", "-0", "123456789012345", "1234567890.1234567", "1,234.5", "1e3", "2024-02-29T23:59:59Z", "31 Jan 2024 3:04 PM"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if got, ok := shortFloat(s); ok {
			if want, err := strconv.ParseFloat(s, 64); err != nil || math.Float64bits(got) != math.Float64bits(want) {
				t.Errorf("%q is %v, want %v (%v)", s, got, want, err)
			}
		}
		got := parse[int64](t, Notation{}, s)
		if want, err := strconv.ParseInt(s, 10, 64); err == nil && got != fmt.Sprint(want) {
			t.Errorf("%q is %s, want %d", s, got, want)
		}
		at, err := Notation{}.ParseTime(s)
		if want, wantErr := time.Parse(time.RFC3339, s); wantErr == nil && (err != nil || !at.Equal(want)) {
			t.Errorf("%q is %v (%v), want %v", s, at, err, want)
		}
	})
}

func TestColumnsPreferTheExactName(t *testing.T) {
	columns := NewColumns([]string{"user id", "User_ID", "Pre\u0301nom"})
	for name, want := range map[string]int{"User_ID": 1, "user id": 0, "prénom": 2} {
		if got, err := columns.Find(Field{Name: name}); got != want || err != nil {
			t.Errorf("%s is column %d (%v), want %d", name, got, err, want)
		}
	}
	if _, err := columns.Find(Field{Name: "UserID"}); err == nil {
		t.Error("one of two matching columns was picked")
	}
}
