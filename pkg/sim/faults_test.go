package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/internal/simulate"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/planner"
	"github.com/mayfly/mayfly/pkg/runner"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wait"
)

// shape is the argument of the jobs here, which all start from 0 to Rows-1.
type shape struct {
	Rows, Partitions int
	Random           bool          // each execution emits its rows in another order
	Takes            time.Duration // for each task
	Slow             int           // this partition's first attempts take 8 s more
}

// row is padded with noise, so that outputs are too large to be inlined.
type row struct {
	N       int64
	Padding [48]uint64
}

func (s shape) rows(p *mayfly.Plan) mayfly.RDD[row] {
	return pace(s, p.Range(0, int64(s.Rows), s.Partitions).Map(func(n int64) row {
		r, noise := row{N: n}, rand.NewPCG(uint64(n), 0)
		for i := range r.Padding {
			r.Padding[i] = noise.Uint64()
		}
		return r
	}))
}

// pace makes a stage's tasks take time, and perhaps shuffle their records.
func pace[T any](s shape, r mayfly.RDD[T]) mayfly.RDD[T] {
	return r.MapPartitions(func(task *mayfly.Task, in iter.Seq[T], emit func(T)) error {
		all, takes := slices.Collect(in), s.Takes
		if s.Random {
			rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		}
		for _, item := range all {
			emit(item)
		}
		if task.Partition() == s.Slow && task.Attempt() == 0 {
			takes += 8 * time.Second
		}
		return wait.For(task.Context(), takes)
	})
}

func number(r row) int64 { return r.N }

// counted is a job's numbers, and a counter that must equal their count.
type counted = mayfly.Pair[[]int64, int64]

func countedJob(name string, build func(p *mayfly.Plan, s shape, rows mayfly.RDD[row]) mayfly.RDD[int64]) *mayfly.Job[shape, counted] {
	return mayfly.Define(name, func(p *mayfly.Plan, s shape) mayfly.Value[counted] {
		seen := p.Counter("seen")
		rows := s.rows(p).Map(func(r row) row { seen.Add(1); return r })
		return mayfly.Both(build(p, s, rows).Collect(), seen.Value())
	})
}

var (
	repartition = countedJob("repartition", func(_ *mayfly.Plan, s shape, rows mayfly.RDD[row]) mayfly.RDD[int64] {
		return pace(s, pace(s, rows.Repartition(5)).Repartition(3)).Map(number)
	})
	sorted = countedJob("sort", func(_ *mayfly.Plan, s shape, rows mayfly.RDD[row]) mayfly.RDD[int64] {
		return rows.SortBy(number).Map(number)
	})
	// Both the indexes and the numbers must come out once each.
	indexed = countedJob("index", func(_ *mayfly.Plan, s shape, rows mayfly.RDD[row]) mayfly.RDD[int64] {
		pairs := rows.Repartition(4).ZipWithIndex().Cache()
		indexes := pairs.Map(func(i int64, _ row) int64 { return i })
		return pace(s, indexes).Intersection(pairs.Values().Map(number))
	})
	// A third of the rows have one key.
	joined = countedJob("join", func(p *mayfly.Plan, s shape, rows mayfly.RDD[row]) mayfly.RDD[int64] {
		keys := p.Range(0, 20, 2).KeyBy(func(k int64) int64 { return k })
		byKey := rows.KeyBy(func(r row) int64 { return max(0, r.N%36-11) })
		return pace(s, byKey.LeftJoin(keys, func(_ int64, r row, _ int64, _ bool) int64 { return r.N }).Values())
	})

	keep = mayfly.Define("keep", func(p *mayfly.Plan, s shape) mayfly.Value[mayfly.Dataset[row]] {
		return s.rows(p).Repartition(4).Keep()
	})
	readKept = mayfly.Define("read", func(p *mayfly.Plan, d mayfly.Dataset[row]) mayfly.Value[[]int64] {
		return d.RDD(p).Map(number).Collect()
	})
	save = mayfly.Define("save", func(p *mayfly.Plan, s shape) mayfly.Value[mayfly.Saved] {
		return pace(s, s.rows(p).Repartition(4).Map(number)).SaveAsTextFile("s3://data/out")
	})
	fail = mayfly.Define("fail", func(p *mayfly.Plan, _ struct{}) mayfly.Value[mayfly.Saved] {
		return p.Range(0, 100, 4).Map(func(n int64) int64 { return 100 / (n - 70) }).SaveAsTextFile("s3://data/out")
	})
)

type application struct {
	*testing.T
	*mayfly.App
	cluster *simulate.Cluster
}

// onStack runs a test in virtual time, with the real planner and runner.
func onStack(t *testing.T, stack simulate.Config, resize func(*planner.Sizing), test func(a application)) {
	stack.NewRunner, stack.Scratch, stack.Memory, stack.Idle = runner.New, t.TempDir(), []int64{256 << 20}, 5*time.Second
	synctest.Test(t, func(t *testing.T) {
		cluster := simulate.Start(stack)
		app, err := mayfly.Open(t.Context(), settings.Func(func(s *settings.App) { s.Services, s.Resize = cluster.Services, resize }))
		if err != nil {
			t.Fatal(err)
		}
		// A task that was abandoned may still be aborting its upload, for a bounded time.
		defer time.Sleep(10 * time.Minute)
		defer app.Close()
		test(application{t, app, cluster})
	})
}

func (a application) checkNumbers(got []int64, rows int) {
	a.Helper()
	slices.Sort(got)
	if n := len(got); n != rows || got[0] != 0 || got[n-1] != int64(rows-1) || len(slices.Compact(got)) != rows {
		a.Errorf("got %d numbers; want 0 to %d once each", n, rows-1)
	}
}

// output ends the application, cleans up as a stack does, and reads the save.
func (a application) output() (numbers []int64, success bool) {
	ctx, data := a.Context(), a.cluster.Data
	buckets := func(context.Context, string) (store.Store, error) { return data, nil }
	if err := errors.Join(a.Close(), files.Recover(ctx, a.cluster.Objects, buckets)); err != nil {
		a.Fatal(err)
	}
	for upload, err := range data.Uploads(ctx, "") {
		a.Errorf("the upload of %s is left", must(upload, err).Key)
	}
	for object, err := range data.List(ctx, "out/") {
		success = must(object, err).Key == "out/_SUCCESS" || success
		if !strings.HasPrefix(object.Key, "out/part") {
			continue
		}
		text, _ := store.Read(ctx, data, object.Key, store.Range{})
		for line := range strings.FieldsSeq(string(text)) {
			n, _ := strconv.ParseInt(line, 10, 64)
			numbers = append(numbers, n)
		}
	}
	return numbers, success
}

func (a application) count(job *mayfly.Job[shape, counted], s shape) error {
	got, err := job.Run(a.Context(), a.App, s)
	if err != nil {
		return err
	}
	if got.Value != int64(s.Rows) || job == sorted && !slices.IsSorted(got.Key) {
		a.Errorf("the counter is %d for %d rows, or they are out of order", got.Value, s.Rows)
	}
	a.checkNumbers(got.Key, s.Rows)
	return nil
}

func (a application) keepAndRead(s shape) error {
	dataset, err := keep.Run(a.Context(), a.App, s)
	var versions [2][]int64
	for i := 0; i < 2 && err == nil; i++ {
		time.Sleep(time.Duration(i) * time.Minute) // the executors leave, with their caches
		versions[i], err = readKept.Run(a.Context(), a.App, dataset)
	}
	if err == nil {
		if !reflect.DeepEqual(versions[0], versions[1]) {
			a.Error("a kept dataset changed")
		}
		a.checkNumbers(versions[0], s.Rows)
	}
	return err
}

func (a application) save(s shape) error {
	_, err := save.Run(a.Context(), a.App, s)
	// A commit that was interrupted may be finished by the clean-up.
	if numbers, success := a.output(); success {
		a.checkNumbers(numbers, s.Rows)
	} else if err == nil || len(numbers) > 0 {
		a.Errorf("there is no _SUCCESS, with %d numbers saved and the error %v", len(numbers), err)
	}
	return err
}

// TestJobsUnderRandomFaults wants the exact answer and counters from each job,
// or an error that the faults account for.
func TestJobsUnderRandomFaults(t *testing.T) {
	var jobs, refused int
	simulate.EachSeed(t, 200, func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		stack := simulate.Config{Seed: seed, Executors: 1 + r.IntN(6), Cores: 1 + r.IntN(2), Faults: simulate.RandomFaults(r)}
		s := shape{
			Rows: 100 + r.IntN(700), Partitions: 1 + r.IntN(8), Random: r.IntN(2) == 0,
			Takes: time.Millisecond << r.IntN(12), Slow: r.IntN(10),
		}
		// Small figures bring in relays, split partitions and broadcast joins.
		resize := func(z *planner.Sizing) {
			z.MinPartition, z.MaxPartition = 1<<10, 32<<10<<r.IntN(4)
			z.MaxReads, z.MaxBroadcast = 4<<r.IntN(8), int64(r.IntN(2))<<20
		}
		onStack(t, stack, resize, func(a application) {
			var err error
			switch kind := seed % 6; kind {
			case 4:
				err = a.keepAndRead(s)
			case 5:
				err = a.save(s)
			default:
				err = a.count([]*mayfly.Job[shape, counted]{repartition, sorted, indexed, joined}[kind], s)
			}
			if jobs++; err == nil {
				return
			}
			refused++
			if text := err.Error(); !errors.Is(err, simulate.ErrInjected) && !strings.Contains(text, " times") &&
				(!s.Random || !strings.Contains(text, "cannot be reconciled")) {
				t.Fail()
			}
			t.Logf("%+v: %v", s, err)
		})
	})
	if t.Logf("%d of %d jobs ended in a clear error", refused, jobs); jobs >= 200 && refused > jobs/5 {
		t.Error("that is more than the faults account for")
	}
}

func TestNamedFaults(t *testing.T) {
	s := shape{Rows: 1000, Partitions: 20, Random: true, Takes: time.Second}
	for name, c := range map[string]struct {
		faults simulate.Faults
		test   func(a application) error
	}{
		"most invocations are throttled": {simulate.Faults{Throttle: 0.9}, func(a application) error { return a.count(sorted, s) }},
		"a counter's tasks run twice":    {simulate.Faults{Duplicate: 1}, func(a application) error { return a.count(repartition, s) }},
		"a save's tasks run twice":       {simulate.Faults{Duplicate: 1}, func(a application) error { return a.save(s) }},
		"a map output is lost midway": {simulate.Faults{}, func(a application) error {
			var lost atomic.Bool
			for _, at := range []int{3, 18, 19, 21} { // in each of the three stages
				defer time.AfterFunc(time.Duration(at)*time.Second, func() {
					for object, err := range a.cluster.Objects.List(a.Context(), "") {
						if err == nil && !strings.ContainsAny(object.Key, ".l") && a.cluster.Objects.Delete(a.Context(), object.Key) == nil {
							lost.Store(true)
							return
						}
					}
				}).Stop()
			}
			if err := a.count(repartition, s); err != nil || lost.Load() {
				return err
			}
			return errors.New("no output was lost")
		}},
		"a task always fails": {simulate.Faults{}, func(a application) error {
			_, err := fail.Run(a.Context(), a.App, struct{}{})
			if numbers, success := a.output(); success || len(numbers) > 0 || err == nil ||
				!strings.Contains(err.Error(), "divide by zero") || !strings.Contains(err.Error(), "faults_test.go") {
				return fmt.Errorf("_SUCCESS is %v, %d numbers are saved, and the error is: %w", success, len(numbers), err)
			}
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c.faults.Latency = 10 * time.Millisecond
			onStack(t, simulate.Config{Executors: 2, Cores: 1, Faults: c.faults}, nil, func(a application) {
				if err := c.test(a); err != nil {
					a.Error(err)
				}
			})
		})
	}
}
