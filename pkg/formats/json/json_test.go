package json

import (
	"encoding/json/jsontext"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/formats/internal/formattest"
)

type file = formattest.File

func read[T any](t testing.TB, f file) ([]T, error) {
	t.Helper()
	format, err := Reader(new(T), formats.Notation{})
	if err != nil {
		return nil, err
	}
	return formattest.Read[T](t, format, f)
}

// check reads the text whole and at every split size.
func check[T any](t *testing.T, text string, want ...T) {
	t.Helper()
	for size := range len(text) + 1 {
		got, err := read[T](t, file{Data: []byte(text), SplitSize: size})
		if err != nil {
			t.Fatalf("split size %d: %v", size, err)
		}
		formattest.Equal(t, got, want)
	}
}

type user struct {
	UserID int
	Name   string
}

func TestSpellingsOfOneFile(t *testing.T) {
	const a, b = `{"UserID":1,"Name":"Zoë"}`, `{"name":"a\nb", "other":[{"x":"]"}], "user_id":2}`
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String("[" + a + "," + b + "]")
	for name, text := range map[string]string{
		"lines":           a + "\n" + b + "\n",
		"CRLF":            a + "\r\n" + b + "\r\n",
		"CR":              a + "\r" + b,
		"blank lines":     "\n" + a + "\n \n\n" + b + "\n\n",
		"byte-order mark": "\ufeff" + a + "\n" + b,
		"escapes":         `{"\u0055serID":1,"Name":"Zo\u00eb"}` + "\n" + b,
		"other numbers":   `{"UserID":1.0,"Name":"Zoë"}` + "\n" + strings.Replace(b, "2", `"2"`, 1),
		"array":           "[" + a + "," + b + "]",
		"array of lines":  "\ufeff [\n" + a + ",\n" + b + "\n]\n",
		"UTF-16":          utf16,
		"indented":        strings.ReplaceAll(a+"\n"+b, "{", "{\n  "),
		"wrapped":         strings.ReplaceAll(a+"\n"+b, ",", ",\n"),
	} {
		t.Run(name, func(t *testing.T) { check(t, text, user{1, "Zoë"}, user{2, "a\nb"}) })
	}
	check[user](t, "")
	check[user](t, "[ ]\n")
}

func TestRecordsOfOtherTypes(t *testing.T) {
	check(t, "[1,2]\n[3]\n", []int{1, 2}, []int{3})
	check(t, "[ [1,2],\n[3]]\n", []int{1, 2}, []int{3})
	check(t, "{\"a\":1}\n{\"b\":2}\n", map[string]int{"a": 1}, map[string]int{"b": 2})
	check(t, `[1.0,"2",3e0]`, 1, 2, 3)
	check(t, `["a","b"]`, "a", "b")
	type quoted struct {
		N int `json:"n,string"`
	}
	check(t, `{"n":"7"}`, quoted{7})
	type wrapper struct{ user }
	check(t, `{"userid":1,"name":null}`, wrapper{user{UserID: 1}})
}

func TestErrorsNameThePlaceAndTheFix(t *testing.T) {
	const good = `{"userid":1,"name":"a"}`
	for input, phrases := range map[string][]string{
		good + "\n\n" + `{"userid":"x","name":"a"}`: {formattest.Name, "line 3", `column "userid"`, `value "\"x\""`, "does not fit int"},
		`{"userid":1}`:                                 {`column "Name"`, "omitzero"},
		`{"userid":null,"name":"a"}`:                   {`column "userid"`, "pointer"},
		`{"data":[` + good + `]}`:                      {`column "UserID"`, "no value"},
		`{"userid":1,"user_id":2,"name":"a"}`:          {"second value"},
		good + "\n" + good[:9] + "\n" + good:           {"line 2", "not JSON"},
		"{\"userid\":1,\"name\":\"caf\xe9\"}":          {"Encoding"},
		"[\n" + good + ",\n{\n\"userid\":1.5}]":        {"line 3", `value "1.5"`},
		"[\n" + good + ",\n" + good + ",\n]":           {"line 3", "not JSON"},
		"[\n" + good + ",\n{\n\"name\":oops}]":         {"line 4", "oops"},
		"[" + good + "," + good:                        {"not JSON", "EOF"},
		"[" + good + "]\n[" + good + "]":               {"line 2", "more follows the array"},
		`[{"name":"` + strings.Repeat("x", 1<<20):      {"limit of 1000 bytes"},
		`{"name":"` + strings.Repeat("x", 1001) + `"}`: {"limit of 1000 bytes"},
	} {
		_, err := read[user](t, file{Data: []byte(input), Reader: &files.Reader{MaxRecord: 1000}})
		formattest.Mentions(t, err, phrases...)
	}
	_, err := read[struct{ At time.Time }](t, file{Data: []byte(`{"at":"03/04/2020"}`), Reader: &files.Reader{MaxBad: 9}})
	formattest.Mentions(t, err, `column "at"`, "DayFirst")
	_, err = read[struct{ hidden int }](t, file{})
	formattest.Mentions(t, err, "no exported fields")
}

func TestSkipping(t *testing.T) {
	for _, text := range []string{"{\"userid\":true}\n{\"userid\":2,\"name\":\"b\"}\n{", `[7,{"userid":2,"name":"b"},{}]`} {
		reader := &files.Reader{MaxBad: 2}
		got, err := read[user](t, file{Data: []byte(text), SplitSize: 5, Reader: reader})
		if formattest.Equal(t, got, []user{{2, "b"}}); err != nil || reader.Skipped.Count != 2 {
			t.Errorf("skipped %v: %v", reader.Skipped, err)
		}
	}
}

type label string

type everything struct {
	S    string
	I    int8          `json:"i,omitzero"`
	U    uint64        `json:"u,omitzero"`
	F    float64       `json:"f,omitzero"`
	G    float32       `json:"g,omitzero"`
	B    bool          `json:"b,omitzero"`
	L    label         `json:"l,omitzero"`
	T    time.Time     `json:"t,omitzero"`
	D    time.Duration `json:"d,omitzero"`
	Addr netip.Addr    `json:"addr,omitzero"`
	P    *int
	PT   *time.Time
	List []string
	Map  map[string]*user
	Raw  jsontext.Value `json:"raw,omitzero"`
	Any  any
}

func TestRoundTrip(t *testing.T) {
	at := time.Date(2020, 3, 4, 5, 6, 7, 8, time.UTC)
	want := []everything{
		{
			"a\"\n\u2028é", -128, math.MaxUint64, 0.1, 0.1, true, "l", at, time.Second, netip.MustParseAddr("::1"),
			new(0), &at, []string{"x", "y"}, map[string]*user{"k": {1, "n"}, "nil": nil}, jsontext.Value(`[1]`), 1.5,
		},
		{P: new(1), List: []string{"z"}, Map: map[string]*user{}},
		{List: []string{}},
		{},
	}
	data, err := formattest.Write(Writer(), files.Output{}, want)
	if err != nil {
		t.Fatal(err)
	}
	check(t, string(data), want...)
	_, err = formattest.Write(Writer(), files.Output{}, []everything{{F: math.NaN()}})
	formattest.Mentions(t, err, "/f", "NaN")
}

// quickAgrees reports whether the quick path took the record.
func quickAgrees(t *testing.T, record string) bool {
	var got, want everything
	quick := newDecoder(&got, formats.Notation{}, nil)
	if !quick.quick(`{"s":"x","i":1,"u":1,"f":1,"b":true,"l":"x","p":1,"list":["x"],"map":{"x":null},"any":1,"raw":1}`) {
		t.Fatal("the quick path left a usual record")
	}
	if !utf8.ValidString(record) || !quick.quick(record) {
		return false
	}
	if bad := newDecoder(&want, formats.Notation{}, nil).decode(record); bad != nil {
		t.Fatalf("the quick path took %s, but: %v", record, bad.Err)
	}
	if !reflect.DeepEqual(got, want) || math.Signbit(got.F) != math.Signbit(want.F) {
		t.Fatalf("%s is\n%+v, but quickly\n%+v", record, want, got)
	}
	return true
}

var (
	names  = strings.Fields(`s i u f g b l t d addr p pt list map raw any other I p_t \u0066 ſ`)
	values = strings.Fields(`0 -0 1 -1 128 01 1. .5 1.5 -0.0 1e2 1E+2 1e 1e999 1e39 - 0.1234567890123456789 18446744073709551615
		true false tru null nul "" "a" "7" "1,5" 12.0 "\n" "\ud83d\ude00" "\ud83d" "\x" "a "2020-03-04" "2020-03-04T05:06:07+01:00" "::1"
		[] ["a"] [1,] [} {} {"k":{"userid":1}} {"k":null,"k":{}} {"k"}`)
)

func TestQuickPathAgreesWithPackageJSON(t *testing.T) {
	taken := 0
	for _, name := range names {
		for _, value := range values {
			if quickAgrees(t, `{"`+name+`" : `+value+` ,"S":"s"}`) {
				taken++
			}
		}
	}
	if taken < 100 {
		t.Errorf("the quick path took only %d records", taken)
	}
}

func FuzzQuick(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 40 {
		f.Add(`{"S":"a long enough string","` + names[r.IntN(len(names))] + `":` + values[r.IntN(len(values))] + `}`)
	}
	f.Fuzz(func(t *testing.T, record string) { quickAgrees(t, record) })
}

func FuzzSplit(f *testing.F) {
	f.Add("{\"a\":1}\r\n\r{\n2\n\"x\"", uint8(3))
	f.Add("\ufeff[1,\n{\"a\":[]}]", uint8(0))
	f.Add("{\n\"a\":1}\n{\n}", uint8(4))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		want, wantErr := read[any](t, file{Data: []byte(text), Reader: &files.Reader{MaxBad: math.MaxInt64}})
		got, err := read[any](t, file{Data: []byte(text), SplitSize: int(size) + 1, Reader: &files.Reader{MaxBad: math.MaxInt64}})
		if formattest.Equal(t, got, want); (err == nil) != (wantErr == nil) {
			t.Fatalf("%v in pieces, %v whole", err, wantErr)
		}
	})
}
