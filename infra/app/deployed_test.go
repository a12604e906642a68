//go:build deployed

package main

import (
	"cmp"
	"crypto/rand"
	"os"
	"testing"
)

// TestDeployed uses whatever account or endpoint the environment names. Only
// `make test-deployed` builds it.
func TestDeployed(t *testing.T) {
	c := newCommands(t, "MayflyTest"+rand.Text()[:8])
	defer c.destroy()
	c.deploy("cores=4", "architecture="+cmp.Or(os.Getenv("ARCHITECTURE"), "arm64"))
	c.shuffle()
}
