//go:build linux

package localstack_test

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
)

var records = flag.Int64("records", 400_000, "how many records of 100 bytes to sort while executors are killed")

func upload(t *testing.T, s *cluster.Stack, binary []byte) string {
	sum := sha256.Sum256(binary)
	hash := hex.EncodeToString(sum[:])
	_, err := s.Store.Put(t.Context(), stack.BinaryKey(hash), binary, store.Condition{})
	check(t, err)
	return hash
}

// keys lists a store's objects and unfinished uploads.
func keys(t *testing.T, s store.Store, prefix string) (objects, uploads []string) {
	for o, err := range s.List(t.Context(), prefix) {
		check(t, err)
		objects = append(objects, o.Key)
	}
	for u, err := range s.Uploads(t.Context(), prefix) {
		check(t, err)
		uploads = append(uploads, u.Key)
	}
	return objects, uploads
}

func TestKillingAThirdOfTheExecutorsChangesNothingInASort(t *testing.T) {
	s := stacktest.Start(t, localstack.Options{Cores: 6, Buckets: []string{"data"}})
	st := connect(t)
	data, err := st.Buckets(t.Context(), "data")
	check(t, err)
	app := open(t)
	done := make(chan error, 1)
	go func() {
		_, err := sortRecords.Run(t.Context(), app, sortArgs{*records, "s3://data/out"})
		done <- err
	}()
	// Once while the map stage writes, and once while the output is being saved.
	for _, begun := range []func() bool{
		func() bool { objects, _ := keys(t, st.Store, stack.AppsPrefix); return len(objects) >= 4 },
		func() bool { _, uploads := keys(t, data, ""); return len(uploads) > 0 },
	} {
		eventually(t, "the stage began", func() bool { return begun() || len(done) > 0 })
		executors := processes("exe", s.Dir)
		if len(done) > 0 || len(executors) == 0 {
			t.Fatalf("the job ended before the kill: %v", <-done)
		}
		for _, pid := range executors[:(len(executors)+2)/3] {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have just left.
		}
	}
	check(t, errors.Join(<-done, app.Close()))

	objects, uploads := keys(t, data, "out/")
	if !slices.Contains(objects, "out/_SUCCESS") || len(uploads) > 0 {
		t.Fatalf("the output is %q, with the uploads %q", objects, uploads)
	}
	var n int64
	var last string
	for _, key := range slices.DeleteFunc(objects, func(key string) bool { return !strings.HasPrefix(key, "out/part-") }) {
		body, err := data.Get(t.Context(), key, store.Range{})
		check(t, err)
		lines := bufio.NewScanner(body)
		for ; lines.Scan(); n++ {
			line := lines.Text()
			if i, _ := strconv.ParseInt(line[min(64, len(line)):], 10, 64); line <= last || i >= *records || line != record(i) {
				t.Fatalf("%s has %q after %q (%v)", key, line, last, lines.Err())
			}
			last = line
		}
		check(t, errors.Join(lines.Err(), body.Close()))
	}
	if n != *records {
		t.Fatalf("got %d records, want %d", n, *records)
	}
}

func TestAJobFinishesAtAConcurrencyLimitOfTwo(t *testing.T) {
	stacktest.Start(t, localstack.Options{Cores: 20, Concurrency: 2})
	if n, err := count.Run(t.Context(), open(t), 20); err != nil || n != 1000 {
		t.Fatalf("got %d, %v", n, err)
	}
}

func TestAKilledDriversExecutorsStopAndTheSweeperLeavesNothing(t *testing.T) {
	s := stacktest.Start(t, localstack.Options{Cores: 2, Buckets: []string{"data"}})
	st := connect(t)
	data, err := st.Buckets(t.Context(), "data")
	check(t, err)
	driver := play(t, "driver")
	eventually(t, "an upload began", func() bool { _, uploads := keys(t, data, ""); return len(uploads) > 0 })
	kill(t, driver)
	killed := time.Now()
	apps, err := st.Apps(t.Context())
	check(t, err)
	id := apps[0].ID
	if !*wholeLease {
		_, err = st.Registry.UpdateApp(t.Context(), id, func(a *registry.App, now time.Time) { a.Lease = now.Add(time.Second) })
		check(t, err)
	}
	eventually(t, "the executors stopped", func() bool {
		workers, err := st.Workers(t.Context())
		return err == nil && len(workers) == 0 && len(processes("exe", s.Dir)) == 0
	})
	t.Logf("the executors stopped after %v", time.Since(killed))

	url := s.Endpoint + "/2015-03-31/functions/" + localstack.SweeperFunction + "/invocations"
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(`{"graceSeconds":0}`))
	check(t, err)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	check(t, response.Body.Close())

	objects, uploads := keys(t, st.Store, stack.AppsPrefix)
	output, parts := keys(t, data, "")
	workers, _, err := st.Registry.Workers(t.Context())
	check(t, err)
	if left := slices.Concat(objects, uploads, output, parts); len(left) > 0 || len(workers) > 0 {
		t.Errorf("left %q and %+v", left, workers)
	}
	for _, name := range []string{st.TaskQueue(id), st.StatusQueue(id)} {
		if _, err := st.Queues.Open(s.Endpoint+"/000000000000/"+name).Receive(t.Context(), 1, 0); !errors.Is(err, queue.ErrNotFound) {
			t.Errorf("the queue %s gave %v", name, err)
		}
	}
}

var wholeLease = flag.Bool("whole-lease", false, "wait for a killed driver's lease to run out, instead of shortening it")

func TestAProgramThatCannotStartEndsItsJobWithTheStack(t *testing.T) {
	stacktest.Start(t, localstack.Options{Cores: 2})
	t.Setenv("TEST_PANIC", "1")
	t.Setenv("MAYFLY_ENV", "TEST_PANIC")
	_, err := count.Run(t.Context(), open(t), 2)
	if err == nil || !strings.Contains(err.Error(), "panic: the program cannot start") || !strings.Contains(err.Error(), "jobs_test.go") {
		t.Fatalf("got %v", err)
	}
}

func TestOutOfMemoryMovesToALargerFunctionOrSaysSo(t *testing.T) {
	stacktest.Start(t, localstack.Options{Cores: 4, Functions: []stack.Function{
		{Name: "small", Cores: 1, MemoryMB: 128}, {Name: "large", Cores: 1, MemoryMB: 900},
	}})
	app := open(t)
	if _, err := hold.Run(t.Context(), app, 150); err != nil {
		t.Fatal(err)
	}
	if _, err := hold.Run(t.Context(), app, 1000); err == nil || !strings.Contains(err.Error(), "memory") {
		t.Fatalf("got %v", err)
	}
}

func TestAnEndlessTaskEndsItsJobAtTheFunctionsTimeout(t *testing.T) {
	stacktest.Start(t, localstack.Options{Cores: 1, TimeoutSeconds: 7})
	if _, err := endless.Run(t.Context(), open(t), 1); err == nil || !strings.Contains(err.Error(), "time") {
		t.Fatalf("got %v", err)
	}
}

func TestEverythingMayExpireBetweenTwoJobs(t *testing.T) {
	s := stacktest.Start(t, localstack.Options{Cores: 1})
	st, app := connect(t), open(t)
	large := strings.Repeat("an argument too large for a message ", 50_000)
	for range 2 {
		if got, err := echo.Run(t.Context(), app, large); err != nil || got[0] != large {
			t.Fatalf("got %d results, %v", len(got), err)
		}
		check(t, store.DeleteAll(t.Context(), st.Store, ""))
		cached, _ := filepath.Glob(filepath.Join(s.Dir, "functions", "*", "mayfly", "bin", "*"))
		executors := processes("exe", s.Dir)
		if len(cached) != 1 || len(executors) != 1 {
			t.Fatalf("found the binaries %q and the executors %v", cached, executors)
		}
		check(t, errors.Join(os.Remove(cached[0]), syscall.Kill(executors[0], syscall.SIGKILL)))
		eventually(t, "the executor ended", func() bool { return len(processes("exe", s.Dir)) == 0 })
	}
}

func BenchmarkWarmCall(b *testing.B) {
	stacktest.Start(b, localstack.Options{})
	app := open(b)
	run(b, app, 1)
	for b.Loop() {
		run(b, app, 1)
	}
}

func BenchmarkEmptyTasks(b *testing.B) {
	const tasks = 5000
	stacktest.Start(b, localstack.Options{})
	app := open(b)
	run(b, app, 10)
	for b.Loop() {
		run(b, app, tasks)
	}
	b.ReportMetric(float64(b.N*tasks)/b.Elapsed().Seconds(), "tasks/s")
}

func BenchmarkColdStart(b *testing.B) {
	for b.Loop() {
		s, err := localstack.Start(b.Context(), localstack.Options{})
		check(b, err)
		b.Setenv(cluster.LocalEndpointVariable, s.Endpoint)
		app := open(b)
		run(b, app, 2)
		check(b, errors.Join(app.Close(), s.Close()))
	}
}

func run(b *testing.B, app *mayfly.App, partitions int) {
	_, err := count.Run(b.Context(), app, partitions)
	check(b, err)
}
