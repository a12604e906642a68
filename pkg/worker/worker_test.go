//go:build linux

package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mayfly/mayfly/pkg/redact"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/tasklog"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
)

func TestMain(m *testing.M) {
	if os.Getenv(wire.LaunchVariable) != "" {
		act(os.Getenv("ACT"))
		return
	}
	goleak.VerifyTestMain(m)
}

// act is the user's program.
func act(part string) {
	switch part {
	case "panic in init":
		panic("init went wrong")
	case "no Init":
		return
	}
	_, a, err := Attach(context.Background())
	if err != nil || part == "fail before a task" {
		fmt.Fprintln(os.Stderr, "no access to the queue", err)
		os.Exit(1)
	}
	if err := a.Working(); err != nil {
		panic(err)
	}
	switch part {
	case "report":
		dir, _ := os.Getwd()
		fmt.Println(runtime.GOMAXPROCS(0), debug.SetMemoryLimit(-1), a.Memory, dir == a.Scratch, os.TempDir() == a.Scratch, os.Getenv(wire.LaunchVariable) == "")
		os.Exit(3)
	case "crash":
		tasklog.NewPipe(os.Stderr, &redact.Process)
		redact.Process.Add("hunter2-hunter2")
		fmt.Println(strings.Repeat("chatter\n", 100_000))
		debug.SetTraceback("all")
		for range 200 {
			go time.Sleep(time.Hour)
		}
		panic("the password hunter2-hunter2 is wrong")
	case "grow":
		var kept [][]byte
		for range 2048 {
			kept = append(kept, []byte(strings.Repeat("x", 1<<20)))
		}
		time.Sleep(time.Minute)
		runtime.KeepAlive(kept)
	case "be killed":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "leave a child":
		child := exec.Command("sleep", "600")
		child.Stdout = os.Stdout
		_ = child.Start()
		fmt.Println(child.Process.Pid)
		os.Exit(3)
	case "hang":
		time.Sleep(time.Hour)
	}
}

var self = sync.OnceValues(func() ([]byte, string) {
	path, _ := os.Executable()
	data, _ := os.ReadFile(path)
	sum := sha256.Sum256(data)
	return data, hex.EncodeToString(sum[:])
})

// downloads counts a store's reads.
type downloads struct {
	store.Store
	n atomic.Int32
}

func (d *downloads) Get(ctx context.Context, key string, r store.Range) (io.ReadCloser, error) {
	d.n.Add(1)
	return d.Store.Get(ctx, key, r)
}

type fixture struct {
	*Worker
	t     *testing.T
	store *downloads
	hash  string
	// memory is ample unless a test is about it: the race detector takes much, and
	// Linux counts this process's peak as its children's too.
	memory int64
}

func newFixture(t *testing.T) *fixture {
	data, hash := self()
	f := &fixture{t: t, store: &downloads{Store: store.NewMemory()}, hash: hash, memory: 64 << 30}
	var err error
	f.Worker, err = New(Config{
		Registry: registry.New(registry.NewMemory()), Store: f.store, Host: "host", Dir: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH")},
	})
	check(t, err)
	check(t, f.Registry.Register(t.Context(), "app", "name"))
	_, err = f.Registry.UpdateApp(t.Context(), "app", func(a *registry.App, now time.Time) { a.Lease = now.Add(time.Hour) })
	check(t, err)
	f.put(data)
	return f
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) put(binary []byte) {
	_, err := f.store.Put(f.t.Context(), stack.BinaryKey(f.hash), binary, store.Condition{})
	check(f.t, err)
}

// run has an executor act a part, and checks how it ended and that nothing is left.
func (f *fixture) run(ctx context.Context, part string, cause registry.Cause, text string) registry.Exit {
	f.t.Helper()
	exit := f.Run(ctx, &Request{
		App: "app", Executor: "1", Cores: 3, Memory: f.memory, Allowance: 30 << 20,
		Program: registry.Program{SHA256: f.hash, Env: map[string]string{"ACT": part}},
	})
	if exit.Cause != cause || !strings.Contains(exit.Message+"\n"+exit.Output, text) {
		f.t.Fatalf("got %+v, want %s with %q", exit, cause, text)
	}
	if w, _, err := f.Registry.Worker(f.t.Context(), registry.ExecutorID("app", "1")); err != nil || w.Exit == nil || *w.Exit != exit {
		f.t.Errorf("the registry has %+v, %v", w, err)
	}
	if left, _ := os.ReadDir(f.scratchDir()); len(left) > 0 {
		f.t.Errorf("left %v", left)
	}
	return exit
}

func TestExits(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		part  string
		cause registry.Cause
		text  string
	}{
		{"leave", registry.Left, ""},
		{"report", registry.Crashed, fmt.Sprint("3 ", f.memory/100*85, " ", 30<<20, " true true true")},
		{"panic in init", registry.NotStarted, "panic: init went wrong"},
		{"no Init", registry.NotStarted, "without calling mayfly.Main"},
		{"fail before a task", registry.NotStarted, "no access to the queue"},
		{"crash", registry.Crashed, "panic: the password [redacted] is wrong"},
		{"be killed", registry.Crashed, "killed"},
	} {
		t.Run(c.part, func(t *testing.T) {
			f.t = t
			f.run(t.Context(), c.part, c.cause, c.text)
		})
	}
	if n := f.store.n.Load(); n != 1 {
		t.Errorf("the binary was fetched %d times", n)
	}
}

func TestAnExecutorIsKilledBeyondItsMemory(t *testing.T) {
	f := newFixture(t)
	f.memory = 200 << 20
	f.run(t.Context(), "grow", registry.OutOfMemory, "200 MiB")
}

func TestAnExecutorsChildrenEndWithIt(t *testing.T) {
	pid := newFixture(t).run(t.Context(), "leave a child", registry.Crashed, "exit status 3").Output
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err != nil || strings.Contains(string(stat), ") Z ") {
			return
		}
	}
	t.Fatalf("process %s still runs", pid)
}

// working returns once an executor has reached its first task.
func (f *fixture) working() {
	for wait.For(f.t.Context(), 10*time.Millisecond) == nil {
		if marks, _ := filepath.Glob(filepath.Join(f.scratchDir(), "*", working)); len(marks) > 0 {
			return
		}
	}
}

func TestAKilledApplicationStopsEvenADeafExecutor(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	go func() {
		f.working()
		_, _ = f.Registry.UpdateApp(t.Context(), "app", func(a *registry.App, now time.Time) { a.End(registry.Killed, "", now) })
	}()
	f.run(t.Context(), "hang", registry.Stopped, "application has ended")
}

func TestTheDeadlineIsMetWithTimeToReport(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	start := time.Now()
	f.run(t.Context(), "leave", registry.Left, "")
	// It must reach its task in time, however slowly this machine starts it.
	ctx, cancel := context.WithTimeout(t.Context(), reportTime+4*time.Second+3*time.Since(start))
	defer cancel()
	f.run(ctx, "hang", registry.OutOfTime, "timeout")
}

func TestTheBinaryIsVerifiedBeforeEveryStart(t *testing.T) {
	f := newFixture(t)
	f.run(t.Context(), "leave", registry.Left, "")
	const impostor = "#!/bin/sh\nexit 9\n"
	cached := filepath.Join(f.cacheDir(), f.hash)
	check(t, os.Remove(cached))
	check(t, os.WriteFile(cached, []byte(impostor), 0o700))
	f.run(t.Context(), "leave", registry.Left, "")

	check(t, os.RemoveAll(f.cacheDir()))
	f.put([]byte(impostor))
	for range 2 { // The second time, the bad download is in the cache.
		f.run(t.Context(), "leave", registry.NoBinary, "SHA-256")
	}
	check(t, f.store.Delete(t.Context(), stack.BinaryKey(f.hash)))
	f.run(t.Context(), "leave", registry.NoBinary, "no such object")

	f.hash = "../scratch"
	f.run(t.Context(), "leave", registry.NotStarted, "not a SHA-256")
}

func TestTheWorkersFolderStaysSmall(t *testing.T) {
	f := newFixture(t)
	for i := range 2 * cachedBinaries {
		script := fmt.Appendf(nil, "#!/bin/sh\nexit %d\n", i+1)
		sum := sha256.Sum256(script)
		f.hash = hex.EncodeToString(sum[:])
		f.put(script)
		f.run(t.Context(), "", registry.NotStarted, fmt.Sprint("exit status ", i+1))
	}
	check(t, os.WriteFile(filepath.Join(f.scratchDir(), "spill of a worker that died"), nil, 0o600))
	_, err := New(f.Config)
	check(t, err)
	if files, _ := filepath.Glob(filepath.Join(f.Dir, "*", "*")); len(files) > cachedBinaries {
		t.Fatalf("it holds %q", files)
	}
}
