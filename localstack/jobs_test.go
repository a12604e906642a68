//go:build linux

package localstack_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mayfly/mayfly/internal/awstest"
	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/worker"
)

// partVariable makes the test binary play a part, in a process to be killed.
const partVariable = "TEST_PART"

func TestMain(m *testing.M) {
	if os.Getenv("TEST_PANIC") != "" && os.Getenv("MAYFLY_EXECUTOR") != "" {
		panic("the program cannot start")
	}
	if os.Getenv("TEST_HANG") != "" {
		_, _, _ = worker.Attach(context.Background())
		time.Sleep(time.Hour)
	}
	mayfly.Init()
	switch os.Getenv(partVariable) {
	case "owner":
		s, err := localstack.Start(context.Background(), localstack.Options{Cores: 2, Buckets: []string{"data"}})
		if err != nil {
			panic(err)
		}
		_ = os.Setenv(cluster.LocalEndpointVariable, s.Endpoint)
		defer runtime.KeepAlive(s)
		fallthrough
	case "driver":
		mayfly.Main(func(ctx context.Context, app *mayfly.App, _ []string) error {
			_, err := stall.Run(ctx, app, os.Getenv("TEST_SIGN"))
			return err
		}, mayfly.Master("emulated"))
	default:
		awstest.Main(m)
	}
}

var count = mayfly.Define("count", func(p *mayfly.Plan, partitions int) mayfly.Value[int64] {
	return p.Range(0, 1000, partitions).Count()
})

// stall leaves a sign that it has begun to save, and then never ends.
var stall = mayfly.Define("stall", func(p *mayfly.Plan, sign string) mayfly.Value[mayfly.Saved] {
	return p.Range(0, 2, 2).Repartition(2).MapPartitions(func(_ *mayfly.Task, in iter.Seq[int64], emit func(string)) error {
		for range in {
		}
		for range 40 {
			emit(strings.Repeat("x", 1<<20))
		}
		_ = os.WriteFile(sign, nil, 0o600)
		time.Sleep(time.Hour)
		return nil
	}).SaveAsTextFile("s3://data/out")
})

func record(i int64) string {
	return fmt.Sprintf("%x%035d", sha256.Sum256(fmt.Append(nil, i)), i)
}

type sortArgs struct {
	Records int64
	Out     string
}

var sortRecords = mayfly.Define("sort", func(p *mayfly.Plan, a sortArgs) mayfly.Value[mayfly.Saved] {
	return p.Range(0, a.Records, 24).Map(record).SortBy(func(r string) string { return r[:64] }, mayfly.Partitions(24)).SaveAsTextFile(a.Out)
})

// hold keeps so many MiB alive for a moment.
var hold = mayfly.Define("hold", func(p *mayfly.Plan, size int) mayfly.Value[int64] {
	return p.Range(0, 1, 1).Map(func(i int64) int64 {
		var kept []string
		for range size {
			kept = append(kept, strings.Repeat("x", 1<<20))
		}
		time.Sleep(500 * time.Millisecond)
		runtime.KeepAlive(kept)
		return i
	}).Count()
})

var endless = mayfly.Define("endless", func(p *mayfly.Plan, n int64) mayfly.Value[int64] {
	return p.Range(0, n, 1).Filter(func(int64) bool {
		time.Sleep(time.Hour)
		return true
	}).Count()
})

// surroundings reports a variable, whether a relative path exists, and the limit on open files.
var surroundings = mayfly.Define("surroundings", func(p *mayfly.Plan, path string) mayfly.Value[[]string] {
	return p.Range(0, 1, 1).Map(func(int64) string {
		_, err := os.Stat(path)
		var files syscall.Rlimit
		_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
		return fmt.Sprintf("%q %v %d", os.Getenv("TEST_DRIVER_ONLY"), err == nil, files.Max)
	}).Collect()
})

var echo = mayfly.Define("echo", func(p *mayfly.Plan, text string) mayfly.Value[[]string] {
	return p.Range(0, 1, 1).Map(func(int64) string { return text }).Collect()
})

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, opts ...mayfly.Option) *mayfly.App {
	t.Helper()
	app, err := mayfly.Open(t.Context(), append(opts, mayfly.Master("emulated"))...)
	check(t, err)
	t.Cleanup(func() { check(t, app.Close()) })
	return app
}

func connect(t testing.TB) *cluster.Stack {
	t.Helper()
	s, err := cluster.Connect(t.Context(), "emulated")
	check(t, err)
	return s
}

// eventually fails only on a machine too slow to finish anything.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

// processes returns those that have a link in /proc to something under dir. For a
// stack's folder, "exe" finds its executors, and "cwd" all its processes.
func processes(link, dir string) (pids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/" + link)
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, dir+"/") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}
