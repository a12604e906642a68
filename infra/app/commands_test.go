//go:build linux || deployed

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/internal/testtool"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// commands runs cdk and mayfly as a user would, from the checkout's root.
type commands struct {
	*testing.T
	stack, dir string
	env        []string // mayfly's; nil inherits
}

func newCommands(t *testing.T, stack string) *commands {
	testtool.Path(t, "cdk")
	t.Setenv("CDK_DISABLE_CLI_TELEMETRY", "true")
	t.Setenv("CDK_DISABLE_VERSION_CHECK", "true")
	t.Setenv("CDK_HOME", t.TempDir())
	t.Setenv("MAYFLY_MASTER", "aws://"+stack)
	c := &commands{T: t, stack: stack, dir: t.TempDir()}
	c.expect(true, "", exec.Command("go", "build", "-o", c.dir, "./driver/mayfly"))
	return c
}

// expect runs a command, which must succeed or fail, and print some text.
func (c *commands) expect(success bool, text string, cmd *exec.Cmd) {
	c.Helper()
	cmd.Dir = "../.."
	out, err := cmd.CombinedOutput()
	if (err == nil) != success || !bytes.Contains(out, []byte(text)) {
		c.Fatalf("%s: %v, want success %v and the text %q in:\n%s", cmd, err, success, text, out)
	}
}

func (c *commands) assembly() string { return filepath.Join(c.dir, "cdk.out") }

func (c *commands) cdk(args ...string) {
	c.Helper()
	c.expect(true, "", exec.Command("cdk", append(args, "--no-notices", "--output", c.assembly(), "-c", "name="+c.stack)...))
}

func (c *commands) deploy(options ...string) {
	c.Helper()
	args := []string{"deploy", "--method=direct", "--require-approval", "never"}
	for _, option := range options {
		args = append(args, "-c", option)
	}
	c.cdk(args...)
}

func (c *commands) destroy() { c.cdk("destroy", "--force", "--app", c.assembly()) }

func (c *commands) mayfly(success bool, text string, args ...string) {
	c.Helper()
	cmd := exec.Command(filepath.Join(c.dir, "mayfly"), args...)
	cmd.Env = c.env
	c.expect(success, text, cmd)
}

const job = "./infra/app/testdata/job"

// words is too much for a message, so its shuffle goes through the bucket.
func words() []byte {
	var text []byte
	for i := range 50_000 {
		text = fmt.Appendf(text, "common w%x\n", i*2654435761)
	}
	return text
}

const wordsSummary = "50001 words; [common\t50000]"

// shuffle is the test of a deployed stack, wherever that is. It needs no bucket
// of the user's: the input is uploaded, and the output brought back.
func (c *commands) shuffle() {
	c.Helper()
	in := filepath.Join(c.dir, "words.txt")
	must(c.T, os.WriteFile(in, words(), 0o600))
	c.mayfly(true, "ok    job", "doctor")
	c.mayfly(true, wordsSummary, "submit", "--master", "aws://"+c.stack, job, "--", "count", in, strings.TrimSuffix(in, ".txt"))
}
