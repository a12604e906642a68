package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
)

var readBack = mayfly.Define("read-back", func(p *mayfly.Plan, in string) mayfly.Value[[]string] {
	return p.Parquet[session](in).Map(func(s session) string {
		return fmt.Sprintln(s.Day, s.Client, s.Start.UTC().Format("15:04"), s.End.Sub(s.Start), s.Landing, s.Requests, s.Bytes)
	}).SortBy(func(line string) string { return line }).Collect()
})

func TestSessions(t *testing.T) {
	logs, out := filepath.Join(t.TempDir(), "access.log"), filepath.Join(t.TempDir(), "out")
	check := func(log string, unparsed int64, want ...string) {
		t.Helper()
		if err := os.WriteFile(logs, []byte(log), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := mayflytest.Run(t, sessions, paths{logs, out}).Value; got != unparsed {
			t.Errorf("%d lines were not understood, want %d", got, unparsed)
		}
		if got := mayflytest.Run(t, readBack, out); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	overMidnight := "2026-03-01 192.0.2.1 23:50 30m0s / 2 100\n"
	check(`192.0.2.1 - - [02/Mar/2026:00:20:00 +0000] "GET /about HTTP/1.1" 304 -
192.0.2.1 - ann [02/Mar/2026:00:50:00 +0100] "GET / HTTP/1.1" 200 100 "-" "curl/8"
not a request
192.0.2.2 - - [02/Mar/2026:09:00:00 +0000] "POST /buy HTTP/2.0" 200 5
192.0.2.1 - - [02/Mar/2026:00:50:01 +0000] "GET /later HTTP/1.1" 200 7
`, 1, overMidnight, "2026-03-02 192.0.2.1 00:50 0s /later 1 7\n", "2026-03-02 192.0.2.2 09:00 0s /buy 1 5\n")

	check(`192.0.2.3 - - [02/Mar/2026:10:00:00 +0000] "GET /new HTTP/1.1" 200 1`,
		0, overMidnight, "2026-03-02 192.0.2.3 10:00 0s /new 1 1\n")
}
