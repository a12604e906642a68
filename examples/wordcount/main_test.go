package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
)

var readBack = mayfly.Define("read-back", func(p *mayfly.Plan, in string) mayfly.Value[[]string] {
	return p.TextFile(in).Collect()
})

func TestWordCount(t *testing.T) {
	in, out := filepath.Join(t.TempDir(), "in.txt"), filepath.Join(t.TempDir(), "out")
	if err := os.WriteFile(in, []byte("to be or\r\n\n  not\tto be"), 0o600); err != nil {
		t.Fatal(err)
	}
	mayflytest.Run(t, wordCount, paths{in, out})
	got := mayflytest.Run(t, readBack, out)
	slices.Sort(got)
	if want := []string{"be\t2", "not\t1", "or\t1", "to\t2"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
