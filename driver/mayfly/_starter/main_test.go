package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
)

func TestTopWords(t *testing.T) {
	path := filepath.Join(t.TempDir(), "words.txt")
	if err := os.WriteFile(path, []byte("To be or not to be\nto sleep\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := topWords.Run(t.Context(), mayflytest.App(t), query{Path: path, Top: 2})
	if err != nil {
		t.Fatal(err)
	}
	want := []mayfly.Pair[string, int64]{{Key: "to", Value: 3}, {Key: "be", Value: 2}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
