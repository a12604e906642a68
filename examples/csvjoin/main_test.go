package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mayfly/mayfly/pkg/mayflytest"
)

func TestRevenueByMarket(t *testing.T) {
	saved := mayflytest.Run(t, revenueByMarket, paths{"testdata", t.TempDir()})
	parts, _ := filepath.Glob(filepath.Join(saved.Path, "*.csv"))
	if len(parts) != 1 {
		t.Fatalf("saved %q, want one file", parts)
	}
	const want = `Country,Category,Cents
France,drinks,2100
Kenya,drinks,700
Kenya,kitchen,4800
unknown,kitchen,600
`
	if got, err := os.ReadFile(parts[0]); string(got) != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}
