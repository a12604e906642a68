package jobtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mayfly/mayfly/internal/awstest"
	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
	"github.com/mayfly/mayfly/pkg/store"
)

func TestMain(m *testing.M) {
	mayfly.Init()
	awstest.Main(m)
}

// place is an application with a folder to work in.
type place struct {
	app    *mayfly.App
	root   string      // the folder's path, with a final slash
	store  store.Store // the folder itself
	remote bool
}

func TestLocalOnDisk(t *testing.T) {
	dir := t.TempDir()
	place{mayflytest.App(t), dir + "/", store.NewFolder(dir), false}.test(t)
}

func TestLocalOnMoto(t *testing.T) {
	endpoint := awstest.Moto(t)
	awstest.Setenv(t, endpoint)
	bucket := awstest.CreateBucket(t, endpoint)
	place{mayflytest.App(t), "s3://" + bucket + "/", aws.Emulated(endpoint).Bucket(bucket), false}.test(t)
}

func TestEmulated(t *testing.T) {
	stack := stacktest.Start(t, localstack.Options{Buckets: []string{"data"}})
	app, err := mayfly.Open(t.Context(), mayfly.Master("emulated"))
	must(t, err)
	defer func() { must(t, app.Close()) }()
	dir := t.TempDir()
	t.Run("disk", place{app, dir + "/", store.NewFolder(dir), true}.test)
	p := place{app, "s3://data/", aws.Emulated(stack.Endpoint).Bucket("data"), true}
	t.Run("bucket", p.test)
	t.Run("dead executor", func(t *testing.T) {
		run(t, p, diesUploading, p.root+"died")
		wantEqual(t, run(t, p, lines, p.root+"died"), "second attempt")
		if names := p.stored(t, "died/"); len(names) != 3 {
			t.Fatalf("the folder holds %q", names)
		}
	})
	t.Run("dead executor's own file", func(t *testing.T) {
		_, err := diesCreating.Call(t.Context(), app, p.root+"created/file")
		must(t, err)
		wantEqual(t, slices.Compact(p.stored(t, "created/")), "created/file", "upload:created/file")
		must(t, app.Close())
		wantEqual(t, p.stored(t, "created/"), "created/file")
	})
}

func (p place) test(t *testing.T) {
	t.Run("sources", p.sources)
	t.Run("sorted", p.sorted)
	t.Run("modes", p.modes)
	t.Run("failures", p.failures)
	t.Run("bad records", p.badRecords)
	t.Run("task files", p.taskFiles)
}

func (p place) sources(t *testing.T) {
	p.put(t, "in/a b+%41é.txt", "1;2")
	p.put(t, "in/b", "")
	p.put(t, "in/sub/c", "3")
	wantEqual(t, run(t, p, everySource, p.root+"in"),
		"a b+%41é.txt:1", "a b+%41é.txt:2", "c:3",
		"a b+%41é.txt:1;2", "b:", "c:3",
		"a b+%41é.txt:1;2:3", "b::0", "c:3:1")

	p.put(t, "ten", strings.Repeat("line\n", 10))
	wantEqual(t, run(t, p, partitionSizes, p.root+"ten"), slices.Repeat([]int{1}, 10)...)

	p.put(t, "ten", "a later job reads the new version")
	wantEqual(t, run(t, p, lines, p.root+"ten"), "a later job reads the new version")
}

func (p place) sorted(t *testing.T) {
	var want []string
	for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(100_000) {
		want = append(want, fmt.Sprintf("%020d", n))
	}
	p.put(t, "unsorted", strings.Join(want, "\n"))
	saved := run(t, p, sortLines, paths{p.root + "unsorted", p.root + "sorted"})
	if saved.Files != 12 || saved.Records != 100_000 || saved.Bytes == 0 || len(p.stored(t, "sorted/")) != 12+2 {
		t.Fatalf("saved %+v as %q", saved, p.stored(t, "sorted/"))
	}
	wantEqual(t, run(t, p, lines, p.root+"sorted"), slices.Sorted(slices.Values(want))...)
}

func (p place) modes(t *testing.T) {
	out := p.root + "modes"
	for _, step := range [][3]string{
		{"", "a0 b0 /0", "/0 a0 b0"},
		{"append", "b1 c1", "/0 a0 b0 b1 c1"},
		{"partitions", "b2 d2", "/0 a0 b2 c1 d2"},
		{"replace", "e3 /3", "/3 e3"},
	} {
		run(t, p, saveByInitial, saving{strings.Fields(step[1]), out, step[0]})
		want := strings.Fields(step[2])
		wantEqual(t, slices.Sorted(slices.Values(run(t, p, lines, out))), want...)
		if names := p.stored(t, "modes/"); len(names) != len(want)+2 {
			t.Fatalf("%q left %q", step[0], names)
		}
	}
	wantEqual(t, run(t, p, pruned, paths{out, "/"}), "/3")
	wantEqual(t, run(t, p, pruned, paths{out, "z"}))
	wantFailure(t, p, saveByInitial, saving{[]string{"x"}, out, ""}, "already exists")

	run(t, p, copyLines, paths{out, out + "2"})
	wantEqual(t, run(t, p, lines, out+"2"), "/3\t/3", "E3\te3")
}

func (p place) failures(t *testing.T) {
	p.put(t, "bad/in/a", "a")
	p.put(t, "bad/cut.gz", "\x1f\x8b\x08")
	wantFailure(t, p, copyLines, paths{p.root + "bad/in", p.root + "bad"}, "overlaps the input")
	wantFailure(t, p, copyLines, paths{p.root + "bad/missing", p.root + "bad/out"}, "bad/missing does not exist")
	wantFailure(t, p, copyLines, paths{p.root + "bad/cut.gz", p.root + "bad/out"}, "cut.gz is not a complete gzip file")
	wantFailure(t, p, pruned, paths{p.root + "bad/in", "a"}, "is under none")
	wantEqual(t, p.stored(t, "bad/"), "bad/cut.gz", "bad/in/a")

	wantFailure(t, p, failsLate, p.root+"late", "on purpose")
	wantFailure(t, p, lines, p.root+"late", "input "+p.root+"late")
}

// badRecords has one in each task, so only the driver can see the total.
func (p place) badRecords(t *testing.T) {
	for day := range 4 {
		p.put(t, fmt.Sprintf("rows/day=%d/f.json", day), `{"Name": "a"}`+"\n"+`{"Name": 123}`+"\n")
	}
	in, out := p.root+"rows", p.root+"good"
	wantFailure(t, p, copyGoodRows, skipping{in, out, 0}, "f.json", "Name", "123", "SkipBadRecords")
	wantFailure(t, p, copyGoodRows, skipping{in, out, 3}, "4 bad records are more than the 3", "f.json")
	run(t, p, copyGoodRows, skipping{in, out, 4})
	wantEqual(t, run(t, p, rows, out), row{0, "a"}, row{1, "a"}, row{2, "a"}, row{3, "a"})
}

func (p place) taskFiles(t *testing.T) {
	files := []file{{Key: p.root + "made/a", Value: "a"}, {Key: p.root + "made/b", Value: "never closed"}}
	if p.remote && !strings.HasPrefix(p.root, "s3://") {
		wantFailure(t, p, create, files, "cannot reach the driver's disk")
		wantFailure(t, p, open, p.root+"ten", "cannot reach the driver's disk")
		return
	}
	run(t, p, create, files)
	wantEqual(t, p.stored(t, "made/"), "made/a")
	wantEqual(t, run(t, p, open, p.root+"made/a"), "a")
	wantEqual(t, run(t, p, open, p.root+"made/b"))
}

func TestBadRecordsCountOnceHoweverOftenTheyAreRead(t *testing.T) {
	dir := t.TempDir()
	var counted atomic.Int64
	app := mayflytest.App(t, mayfly.Listen(func(e event.Event) {
		if e.Kind == event.JobEnded {
			counted.Store(e.Job.Counters["bad records in "+dir])
		}
	}))
	p := place{app: app, store: store.NewFolder(dir)}
	for day := range 4 {
		p.put(t, fmt.Sprintf("day=%d/f.json", day), `{"Name": "a"}`+"\n"+`{"Name": 123}`+"\n")
	}
	wantFailure(t, p, countsTwice, skipping{In: dir, Limit: 3}, "4 bad records are more than the 3")
	if got := run(t, p, countsTwice, skipping{In: dir, Limit: 4}); got.Key != 4 || got.Value != 8 {
		t.Errorf("counted %v good records", got)
	}
	if must(t, app.Close()); counted.Load() != 4 {
		t.Errorf("the counter is %d", counted.Load())
	}
}

func TestAFolderCarriesOnlyOneOfTwoFieldsWithTheSameGoName(t *testing.T) {
	p, dir := place{app: mayflytest.App(t)}, t.TempDir()
	run(t, p, saveSale, dir)
	wantEqual(t, run(t, p, sales, dir), "{{1} {2}}", "{{1} {2}}")
}

func TestFailedJobLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	p := place{app: mayflytest.App(t)}
	wantFailure(t, p, failsLate, dir+"/out", "on purpose")
	for _, mistake := range []string{
		"SplitSize is 0", "not both", "applies only to TextFile", "only one of", "needs PartitionBy", "takes a string",
		"no such column", "would never run", "which overlap",
	} {
		wantFailure(t, p, mistaken, paths{mistake, dir + "/out"}, mistake, "jobs_test.go:")
	}
	must(t, p.app.Close())
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Fatal(left, err)
	}
}

func (p place) put(t testing.TB, key, content string) {
	t.Helper()
	_, err := p.store.Put(t.Context(), key, []byte(content), store.Condition{})
	must(t, err)
}

// stored lists the objects and unfinished uploads under a prefix.
func (p place) stored(t *testing.T, prefix string) (keys []string) {
	t.Helper()
	for o, err := range p.store.List(t.Context(), prefix) {
		must(t, err)
		keys = append(keys, o.Key)
	}
	for u, err := range p.store.Uploads(t.Context(), prefix) {
		must(t, err)
		keys = append(keys, "upload:"+u.Key)
	}
	return keys
}

func run[A, R any](t *testing.T, p place, job *mayfly.Job[A, R], arg A) R {
	t.Helper()
	result, err := job.Run(t.Context(), p.app, arg)
	must(t, err)
	return result
}

func wantFailure[A, R any](t *testing.T, p place, job *mayfly.Job[A, R], arg A, parts ...string) {
	t.Helper()
	_, err := job.Run(t.Context(), p.app, arg)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func wantEqual[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d items, %#v; want %d, %#v", len(got), got[:min(len(got), 20)], len(want), want[:min(len(want), 20)])
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
