//go:build unix

package docs_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// The sh blocks of a page run in one shell, in the root of the checkout, with
// the mayfly command installed and no downloads. They may write only under
// /tmp/, which stands for a folder of the page's own.
func TestCommands(t *testing.T) {
	home, bin := t.TempDir(), t.TempDir()
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "MAYFLY_") || strings.HasPrefix(v, "AWS_") })
	run := func(t *testing.T, script string) string {
		cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
		cmd.Dir, cmd.Env, cmd.WaitDelay = "..", env, 10*time.Second
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(output)
	}
	// Go keeps its own caches and settings.
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOENV"} {
		env = append(env, name+"="+strings.TrimSpace(run(t, "go env "+name)))
	}
	env = append(env, "HOME="+home, "XDG_CACHE_HOME="+home, "XDG_STATE_HOME="+home, "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"),
		"GOPROXY=off", "GOFLAGS=-buildvcs=false "+os.Getenv("GOFLAGS"), "AWS_EC2_METADATA_DISABLED=true")
	run(t, "go install -ldflags='-s -w' ./driver/mayfly")

	eachPage(t, func(t *testing.T, p page) {
		script := "set -x\n"
		for _, b := range p.blocks {
			if b.info == "sh" {
				script += b.code
			}
		}
		run(t, strings.ReplaceAll(script, "/tmp/", t.TempDir()+"/"))
	})
}
