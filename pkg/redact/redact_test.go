package redact

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func TestString(t *testing.T) {
	const awkward = `p@ss "wörd"/1`
	for _, c := range []struct {
		name       string
		secrets    []string
		text, want string
	}{
		{"none", nil, "plain", "plain"},
		{"empty", []string{"", " \n"}, "a b", "a b"},
		{"twice", []string{"hunter2"}, "a hunter2 b hunter2", "a # b #"},
		{"trailing newline", []string{"abc\n"}, "key abc.", "key #."},
		{"overlapping", []string{"abcdef", "defghi"}, "<abcdefghi>", "<#>"},
		{"overlapping itself", []string{"ababab"}, "<abababab>", "<#>"},
		{"quoted", []string{awkward}, fmt.Sprintf("%q", awkward), `"#"`},
		{"in a query", []string{awkward}, "?k=" + url.QueryEscape(awkward), "?k=#"},
		{"in a URL", []string{awkward}, url.UserPassword("me", awkward).String() + "@db", "me:#@db"},
		{"base64", []string{"hunter2"}, "aHVudGVyMg==", "#=="},
		{"one line of many", []string{"{\nfirst line\nsecond line\n}"}, "{ second line }", "{ # }"},
		{"a JSON field", []string{`{"password":"hunter2","port":5432,"user":"db"}`}, "db:hunter2:5432", "db:#:5432"},
	} {
		var s Set
		for _, secret := range c.secrets {
			s.Add(secret)
		}
		if got, want := s.String(c.text), strings.ReplaceAll(c.want, "#", Mask); got != want {
			t.Errorf("%s: got %q, want %q", c.name, got, want)
		}
	}
}
