package mayfly_test

import (
	"iter"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
)

func checkError(t *testing.T, err error, pattern string) {
	t.Helper()
	if pattern = strings.ReplaceAll(pattern, "HERE", `mistakes_test\.go:\d+`); err == nil || !regexp.MustCompile("(?s)"+pattern).MatchString(err.Error()) {
		t.Errorf("got the error\n%v\nwant one like\n%s", err, pattern)
	}
}

type withCallback struct{ OnDone func() }

func TestMistakesInAPlanAreLoud(t *testing.T) {
	type count = mayfly.Value[int64]
	var builds atomic.Int64
	var escaped atomic.Pointer[mayfly.RDD[int64]]
	ten := func(p *mayfly.Plan) mayfly.RDD[int64] { return p.Range(0, 10, 2) }
	out := t.TempDir() + "/out"
	for pattern, build := range map[string]func(p *mayfly.Plan) count{
		`Repartition at HERE: cannot encode .*withCallback: field .OnDone`: func(p *mayfly.Plan) count {
			return ten(p).Map(func(int64) withCallback { return withCallback{} }).Repartition(2).Count()
		},
		`Distinct at HERE: .*map`: func(p *mayfly.Plan) count {
			return ten(p).Map(func(int64) map[int]int { return nil }).Distinct().Count()
		},
		`SaveAsTextFile at HERE: it would never run.*Both`: func(p *mayfly.Plan) count {
			ten(p).SaveAsTextFile(out)
			return ten(p).Count()
		},
		`ForEach at HERE: it would never run`: func(p *mayfly.Plan) count {
			ten(p).ForEach(func(int64) {})
			return ten(p).Count()
		},
		`two different plans`: func(p *mayfly.Plan) count { return p.Range(0, builds.Add(1), 1).Count() },
		`Union at HERE: its input was not made by this call.*Keep`: func(p *mayfly.Plan) count {
			escaped.CompareAndSwap(nil, new(ten(p)))
			return ten(p).Union(*escaped.Load()).Count()
		},
		`used before it was assigned.*HERE`:                  func(*mayfly.Plan) count { return mayfly.RDD[int]{}.Count() },
		`Repartition at HERE: the number of partitions is 0`: func(p *mayfly.Plan) count { return ten(p).Repartition(0).Count() },
		`monday.txt.*MaxRecordSize`:                          func(p *mayfly.Plan) count { return p.TextFile("testdata/notes", mayfly.MaxRecordSize(5)).Count() },
		`Sample at HERE: the fraction is 1.5`:                func(p *mayfly.Plan) count { return ten(p).Sample(1.5, 1).Count() },
		`Zip at HERE: the datasets have 2 and 3 partitions`:  func(p *mayfly.Plan) count { return ten(p).Zip(p.Range(0, 10, 3)).Count() },
		`Zip at HERE: a partition has more records`:          func(p *mayfly.Plan) count { return ten(p).Zip(p.Range(0, 12, 2)).Count() },
		`Zip at HERE: a partition has more`:                  func(p *mayfly.Plan) count { return ten(p).Zip(p.Range(0, 8, 2)).Count() },
		`PartitionBy at HERE: the partition function returned -1`: func(p *mayfly.Plan) count {
			return ten(p).KeyBy(same).PartitionBy(mayfly.ByFunc(2, func(int64) int { return -1 })).Count()
		},
		`PartitionBy at HERE: the partition function takes a string, but the keys are int64`: func(p *mayfly.Plan) count {
			return ten(p).KeyBy(same).PartitionBy(mayfly.ByFunc(2, func(string) int { return 0 })).Count()
		},
		`Broadcast is not computed yet.*HERE`: func(p *mayfly.Plan) count { return p.Range(0, ten(p).Count().Broadcast().Get(), 1).Count() },
		`Broadcast at HERE: the value depends on no action`: func(p *mayfly.Plan) count {
			p.Counter("rows").Value().Broadcast()
			return ten(p).Count()
		},
		`MapPartitions at HERE: a partition can be read only once`: func(p *mayfly.Plan) count {
			return ten(p).MapPartitions(func(_ *mayfly.Task, in iter.Seq[int64], emit func(int)) error {
				emit(len(slices.Collect(in)) + len(slices.Collect(in)))
				return nil
			}).Count()
		},
		`GroupBy at HERE: a group was read after its function had returned`: func(p *mayfly.Plan) count {
			previous := slices.Values([]int64{})
			return ten(p).GroupBy(same, mayfly.Partitions(1)).MapValues(func(_ int64, group iter.Seq[int64]) int {
				defer func() { previous = group }()
				return len(slices.Collect(previous))
			}).Count()
		},
		`partition \d.*panic: .*divide by zero.*HERE`: func(p *mayfly.Plan) count {
			return ten(p).Map(func(i int64) int64 { return 1 / (i - 7) }).Count()
		},
		`panic: on the driver.*HERE`: func(p *mayfly.Plan) count { return ten(p).Count().Then(func(int64) int64 { panic("on the driver") }) },
		`Zip at HERE: a partition has`: func(p *mayfly.Plan) count { // although the user's code recovers
			return ten(p).Zip(p.Range(0, 8, 2)).Keys().MapPartitions(func(_ *mayfly.Task, in iter.Seq[int64], emit func(int)) error {
				defer func() { _ = recover() }()
				emit(len(slices.Collect(in)))
				return nil
			}).Count()
		},
		`Pipe at HERE: sh: exit status 3: oops`: func(p *mayfly.Plan) count {
			return mayfly.Pipe(p.Parallelize([]string{"a"}, 1), "sh", "-c", "echo oops >&2; exit 3").Count()
		},
		`Pipe at HERE: the record "a\\nb" has a line break`: func(p *mayfly.Plan) count {
			return mayfly.Pipe(p.Parallelize([]string{"a\nb"}, 1), "cat").Count()
		},
		`Repartition at HERE: a record takes 257 MiB and the limit is 256 MiB`: func(p *mayfly.Plan) count {
			return p.Range(0, 1, 1).Map(func(int64) []byte { return make([]byte, 257<<20) }).Repartition(2).Count()
		},
	} {
		_, err := runInline(t.Context(), open(t), build)
		checkError(t, err, pattern)
	}
}

func TestAResultOverTheLimitSaysWhatToDo(t *testing.T) {
	for _, partitions := range []int{1, 100} { // one task passes it, or only all together
		_, err := runInline(t.Context(), open(t, mayfly.MaxResult(1<<20)), func(p *mayfly.Plan) mayfly.Value[[]int64] {
			return p.Range(0, 1e6, partitions).Collect()
		})
		checkError(t, err, `Collect at HERE: the result is larger than the limit of 1 MiB: save it.*MAYFLY_MAX_RESULT`)
	}
}

func TestAResultOverTheLimitStopsItsJobEarly(t *testing.T) {
	// Each of these takes 800 bytes in the result, and a tenth of that encoded.
	type sparse [50]string
	var tasks atomic.Int64
	_, err := runInline(t.Context(), open(t, mayfly.MaxResult(1<<20)), func(p *mayfly.Plan) mayfly.Value[[]sparse] {
		return p.Range(0, 20_000, 200).MapPartitions(func(task *mayfly.Task, in iter.Seq[int64], emit func(sparse)) error {
			if tasks.Add(1) > 100 { // these never end unless they are stopped
				<-task.Context().Done()
			}
			for range in {
				emit(sparse{})
			}
			return nil
		}).Collect()
	})
	checkError(t, err, `Collect at HERE: the result is larger than the limit of 1 MiB`)
}

func countTo(p *mayfly.Plan, n int64) mayfly.Value[int64] { return p.Range(0, n, 1).Count() }

var (
	sameNames   = []*mayfly.Job[int64, int64]{mayfly.Define("same-name", countTo), mayfly.Define("same-name", countTo)}
	badArgument = mayfly.Define("bad-argument", func(p *mayfly.Plan, _ withCallback) mayfly.Value[int64] { return countTo(p, 1) })
)

func TestMistakesInADefinitionAreLoud(t *testing.T) {
	app := open(t)
	_, err := mayfly.Define("late", countTo).Run(t.Context(), app, 1)
	checkError(t, err, `job "late" at HERE: it was defined after the program had started.*package variable`)
	for _, job := range sameNames {
		_, err = job.Run(t.Context(), app, 1)
		checkError(t, err, `job "same-name" at HERE: the name is .* by the job at HERE`)
	}
	_, err = badArgument.Run(t.Context(), app, withCallback{})
	checkError(t, err, `job "bad-argument" at HERE: its argument: cannot encode`)
}

func TestBadSettingsAreRefused(t *testing.T) {
	for pattern, option := range map[string]mayfly.Option{
		`unknown master "yarn": use local`: mayfly.Master("yarn"),
		`unknown master "local\[x\]"`:      mayfly.Master("local[x]"),
		`local\[0\] has 0 cores`:           mayfly.Master("local[0]"),
		`256 bytes, and must be at least`:  mayfly.Memory(256),
		`LIFO`:                             mayfly.Scheduling("LIFO"),
	} {
		_, err := mayfly.Open(t.Context(), option)
		checkError(t, err, pattern)
	}
	t.Setenv("MAYFLY_MEMORY", "lots")
	_, err := mayfly.Open(t.Context())
	checkError(t, err, `MAYFLY_MEMORY=lots`)
}

func TestAReleasedDatasetIsRefused(t *testing.T) {
	app := open(t)
	kept := compute(t, app, func(p *mayfly.Plan) mayfly.Value[mayfly.Dataset[int64]] {
		return p.Range(0, 9, 2).Keep(mayfly.CutLineage())
	})
	count := func(p *mayfly.Plan) mayfly.Value[int64] { return kept.RDD(p).Count() }
	if n := compute(t, app, count); n != 9 {
		t.Errorf("got %d rows, want 9", n)
	}
	checkError(t, kept.Release(t.Context(), open(t)), `another App`)
	if err := kept.Release(t.Context(), app); err != nil {
		t.Fatal(err)
	}
	_, err := runInline(t.Context(), app, count)
	checkError(t, err, `Dataset at HERE: the dataset has been released`)
}

var changesItsArgument = mayfly.Define("changes-its-argument", func(p *mayfly.Plan, totals []int64) mayfly.Value[int64] {
	return p.Range(1, 2, 1).Map(func(i int64) int64 { totals[0] += i; return i }).Count()
})

func TestTheTestAppNoticesAChangedArgument(t *testing.T) {
	_, err := changesItsArgument.Run(t.Context(), mayflytest.App(t), []int64{0})
	checkError(t, err, `job code changed the argument of job "changes-its-argument"`)
}

// Reflection sees the methods that are compiled whether or not they are used.
func TestEveryMethodOfADatasetIsCompiledOnUse(t *testing.T) {
	for _, dataset := range []any{mayfly.RDD[int]{}, mayfly.Pairs[int, int]{}, mayfly.Groups[int, int]{}, mayfly.Value[int]{}} {
		for method := range reflect.TypeOf(dataset).Methods() {
			t.Errorf("%T.%s needs the type parameter onUse", dataset, method.Name)
		}
	}
}
