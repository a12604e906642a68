//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A user has the mayfly command, a cache and a module outside the checkout.
type user struct {
	command, module, checkout string
	env                       []string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newUser(t *testing.T) *user {
	home := t.TempDir()
	checkout, err := filepath.Abs("../..")
	check(t, err)
	u := &user{command: filepath.Join(home, "mayfly"), module: filepath.Join(home, "user"), checkout: checkout}
	for _, v := range os.Environ() {
		if !strings.HasPrefix(v, "MAYFLY_") {
			u.env = append(u.env, v)
		}
	}
	// Go keeps its own caches and settings, and fetches nothing.
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOENV"} {
		u.env = append(u.env, name+"="+strings.TrimSpace(u.run(t, ".", "go", "env", name)))
	}
	u.env = append(u.env, "GOPROXY=off", "GOWORK=off", "HOME="+home, "XDG_CACHE_HOME="+filepath.Join(home, "cache"), "AWS_EC2_METADATA_DISABLED=true")
	u.run(t, ".", "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", u.command, ".")

	u.env = append(u.env, "GOFLAGS=-mod=mod -buildvcs=false "+os.Getenv("GOFLAGS")) // The copied go.mod may need tidying.
	check(t, os.CopyFS(u.module, os.DirFS("testdata/user")))
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(checkout, name))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(u.module, name), data, 0o600))
	}
	const mayfly = "github.com/mayfly/mayfly"
	u.run(t, u.module, "go", "mod", "edit", "-module=example.com/user", "-require="+mayfly+"@v0.0.0", "-replace="+mayfly+"="+checkout)
	return u
}

// run returns the output of a command that must succeed.
func (u *user) run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, u.env, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// An invocation is one run of the command, with a temporary folder that it must
// leave empty and a pipe that no process of its may keep open.
type invocation struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
	temp           string
}

func (u *user) start(t *testing.T, args ...string) *invocation {
	t.Helper()
	in := &invocation{Cmd: exec.CommandContext(t.Context(), u.command, args...), temp: t.TempDir()}
	in.Dir, in.Env = u.module, append(slices.Clone(u.env), "TMPDIR="+in.temp)
	in.Stdout, in.Stderr, in.WaitDelay = &in.stdout, &in.stderr, 30*time.Second
	check(t, in.Start())
	return in
}

func (in *invocation) wait(t *testing.T) error {
	t.Helper()
	err := in.Wait()
	if left, _ := os.ReadDir(in.temp); len(left) > 0 {
		t.Errorf("%v left %v in the temporary folder", in.Args, left)
	}
	// Stacks, workers and executors all have this folder in their environment.
	processes, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range processes {
		if env, _ := os.ReadFile(file); bytes.Contains(env, []byte("TMPDIR="+in.temp)) {
			t.Errorf("%v left the process %s", in.Args, filepath.Dir(file))
		}
	}
	return err
}

func (u *user) succeeds(t *testing.T, args ...string) string {
	t.Helper()
	in := u.start(t, args...)
	if err := in.wait(t); err != nil {
		t.Fatalf("%v: %v\n%s", args, err, &in.stderr)
	}
	return in.stdout.String()
}

func (u *user) fails(t *testing.T, want string, args ...string) {
	t.Helper()
	in := u.start(t, args...)
	if err := in.wait(t); err == nil || !strings.Contains(in.stderr.String(), want) || in.stdout.Len() > 0 {
		t.Errorf("%v: %v, want a failure with %q and no output\n%s%s", args, err, want, &in.stdout, &in.stderr)
	}
}

func submit(master string, args ...string) []string {
	return append([]string{"submit", "--master", master, "--env", "GREETING=hello, world", ".", "--"}, args...)
}

func TestFromAnotherModule(t *testing.T) {
	u := newUser(t)
	input := filepath.Join(t.TempDir(), "input.txt")
	check(t, os.WriteFile(input, []byte("to be, or not\nto be\n"), 0o600))
	u.succeeds(t, submit("local", "greets", "{}")...) // Later runs find it built.

	for _, master := range []string{"local", "emulated"} {
		t.Run(master, func(t *testing.T) {
			t.Run("words", func(t *testing.T) { t.Parallel(); u.testWords(t, master, input) })
			t.Run("failures", func(t *testing.T) { t.Parallel(); u.testFailures(t, master) })
			t.Run("interrupt", func(t *testing.T) { t.Parallel(); u.testInterrupt(t, master) })
		})
	}
	t.Run("unknown master", func(t *testing.T) {
		u.fails(t, `"yarn"`, submit("yarn", "greets", "{}")...)
	})
	t.Run("operate", u.testOperate)
	t.Run("vet", u.testVet)
	t.Run("comparison", u.testComparison)
	t.Run("init", u.testInit)
}

func (u *user) testWords(t *testing.T, master, input string) {
	out := filepath.Join(t.TempDir(), "out")
	u.succeeds(t, submit(master, "words", input, out)...)
	u.fails(t, "exists", submit(master, "words", input, out)...)
	parts, _ := filepath.Glob(filepath.Join(out, "part-*"))
	var got []string
	for _, part := range parts {
		data, err := os.ReadFile(part)
		check(t, err)
		got = slices.AppendSeq(got, strings.Lines(string(data)))
	}
	if slices.Sort(got); strings.Join(got, "") != "be 2\nnot 1\nor 1\nto 2\n" || !exists(filepath.Join(out, "_SUCCESS")) {
		t.Errorf("got %q", got)
	}
}

func (u *user) testFailures(t *testing.T, master string) {
	for job, want := range map[string]string{"words": "no-such-file", "panics": "main.explode", "unencodable": ".OnDone is a function"} {
		dir := t.TempDir()
		u.fails(t, want, submit(master, job, "no-such-file", filepath.Join(dir, "out"))...)
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s left %v", job, left)
		}
	}
}

func (u *user) testInterrupt(t *testing.T, master string) {
	started, out := filepath.Join(t.TempDir(), "started"), filepath.Join(t.TempDir(), "out")
	in := u.start(t, submit(master, "hangs", started, out)...)
	for deadline := time.Now().Add(2 * time.Minute); !exists(started) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	check(t, in.Process.Signal(os.Interrupt))
	if err := in.wait(t); err == nil || !exists(started) || exists(out) {
		t.Errorf("got %v; a task ran: %v; output left: %v\n%s", err, exists(started), exists(out), &in.stderr)
	}
}

func (u *user) testVet(t *testing.T) {
	const finding = "unsound/main.go:13:21: job code uses end, which depends on a flag"
	u.fails(t, finding, "vet", "./...")
	u.fails(t, finding, "submit", "./unsound")
	u.fails(t, finding, "build", "-o", filepath.Join(t.TempDir(), "out"), "./unsound")
	u.fails(t, "--env GREETING", "vet")
	u.fails(t, "not a Mayfly program", "submit", "./limits")
	u.fails(t, "it is not set", "submit", "--env", "GREETING_UNSET", ".")

	// The cached finding must not outlive the source that it was about.
	file := filepath.Join(u.module, "unsound", "main.go")
	source, err := os.ReadFile(file)
	check(t, err)
	check(t, os.WriteFile(file, bytes.Replace(source, []byte(".Count()"), []byte(".Count() //mayfly:allow"), 1), 0o600))
	u.succeeds(t, "vet", "--env", "GREETING", "./...")
}

func (u *user) testComparison(t *testing.T) {
	if got := u.succeeds(t, submit("emulated", "greets", "{}")...); got != "10 hello, world\n" {
		t.Errorf("got %q", got)
	}
	u.fails(t, "limits/limits.go:10: job code reads limits, which has another value", submit("emulated", "greets", `{"Max": 5}`)...)

	unvetted := filepath.Join(t.TempDir(), "unvetted")
	u.run(t, u.module, "go", "build", "-ldflags=-s -w", "-o", unvetted, ".")
	u.fails(t, "only a vetted build", "submit", "--master", "emulated", unvetted, "--", "greets", "{}")
}

func (u *user) testInit(t *testing.T) {
	u.succeeds(t, "init", "starter")
	u.fails(t, "main.go exists", "init", "starter")
	u.run(t, u.module, "go", "test", "./starter")

	dir := filepath.Join(t.TempDir(), "fresh")
	u.succeeds(t, "init", "--source", u.checkout, dir)
	goMod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	check(t, err)
	if want := fmt.Sprintf("=> %s\n", u.checkout); !bytes.HasPrefix(goMod, []byte("module example.com/fresh\n")) || !bytes.Contains(goMod, []byte(want)) {
		t.Errorf("go.mod is\n%s", goMod)
	}
}
