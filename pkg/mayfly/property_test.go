package mayfly_test

import (
	"cmp"
	"flag"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/planner"
	"github.com/mayfly/mayfly/pkg/runner"
)

var (
	pipelines    = flag.Uint64("pipelines", 150, "how many random pipelines to run")
	pipelineSeed = flag.Uint64("pipeline-seed", 0, "the first pipeline's seed")
)

// row is a pair in the sequential version. Its key stands for the typed one.
type row struct{ Key, Value int }

// keying maps numbers to keys of some type, in the same order, and back.
type keying[K any] struct {
	key    func(int) K
	number func(K) int
}

type measure struct {
	Unit string
	Size float64
}

var (
	intKeys    = keying[int]{func(n int) int { return n - 50 }, func(k int) int { return k + 50 }}
	stringKeys = keying[string]{ // short and long ones, and some that start with others
		func(n int) string { return fmt.Sprintf("%05d", n/8) + strings.Repeat("\x00", n%8*3) },
		func(k string) (n int) { _, _ = fmt.Sscanf(k[:5], "%d", &n); return 8*n + (len(k)-5)/3 },
	}
	structKeys = keying[measure]{ // floats have no exact key encoding
		func(n int) measure { return measure{"a long shared prefix", float64(n)/4 - 10} },
		func(k measure) int { return int(math.Round((k.Size + 10) * 4)) },
	}
)

// twin is a dataset beside its sequential version.
type twin[K any] struct {
	pairs   mayfly.Pairs[K, int]
	rows    func() []row // lazy, since every task runs the builder
	ordered bool         // the two agree on order too
	size    int          // at most this many rows
}

// generator builds a random pipeline.
type generator[K any] struct {
	keying[K]
	*rand.Rand
	plan *mayfly.Plan
	own  mayfly.ShuffleOption
	made []twin[K]
	log  []string
}

const prime = 1_000_003

func (g *generator[K]) source() twin[K] {
	size := []int{0, 1, 7, 300, 300, 4000, 30000}[g.IntN(7)]
	keys, hot, salt := 1+g.IntN(1+size), g.IntN(3) == 0, g.IntN(prime)
	at := func(i int) row {
		r := row{(i*7919 + salt) % prime % keys, (i*i + salt) % 1000}
		if hot && i%3 == 0 {
			r.Key = 0
		}
		return r
	}
	return twin[K]{
		pairs: g.plan.Range(0, int64(size), 1+g.IntN(9)).MapToPair(func(i int64) (K, int) { r := at(int(i)); return g.key(r.Key), r.Value }),
		rows: func() (rows []row) {
			for i := range size {
				rows = append(rows, at(i))
			}
			return rows
		},
		ordered: true, size: size,
	}
}

func (g *generator[K]) options() []mayfly.ShuffleOption {
	return [][]mayfly.ShuffleOption{
		nil, nil, nil, nil, {mayfly.Partitions(3)}, {mayfly.Partitions(1 + g.IntN(20))}, {mayfly.ByRange()}, {g.own},
	}[g.IntN(8)]
}

func byKey(rows []row) (keys []int, groups map[int][]int) {
	groups = map[int][]int{}
	for _, r := range rows {
		if groups[r.Key] == nil {
			keys = append(keys, r.Key)
		}
		groups[r.Key] = append(groups[r.Key], r.Value)
	}
	return keys, groups
}

// digest depends on the order of the values only if that is fixed.
func digest(values iter.Seq[int], ordered bool) (sum int) {
	for v := range values {
		if ordered {
			sum *= 31
		}
		sum = (sum + v + 1) % prime
	}
	return sum
}

func compareRows(a, b row) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value))
}

func (g *generator[K]) unary(in twin[K]) twin[K] {
	out, opts, n := in, g.options(), 1+g.IntN(12)
	model := func(f func(rows []row) []row) { out.rows = func() []row { return f(in.rows()) } }
	perKey := func(f func(values []int) int) {
		out.ordered = false
		model(func(rows []row) (folded []row) {
			keys, groups := byKey(rows)
			for _, k := range keys {
				folded = append(folded, row{k, f(groups[k])})
			}
			return folded
		})
	}
	same := func(values []int) int { return digest(slices.Values(values), in.ordered) }
	op := g.IntN(15)
	g.log = append(g.log, fmt.Sprintf("unary %d (%d options)", op, len(opts)))
	switch op {
	case 0:
		out.pairs = in.pairs.MapToPair(func(k K, v int) (K, int) { return g.key((g.number(k)*n + v) % (40 * n * n)), v })
		model(func(rows []row) []row {
			for i, r := range rows {
				rows[i].Key = (r.Key*n + r.Value) % (40 * n * n)
			}
			return rows
		})
	case 1:
		out.pairs = in.pairs.Filter(func(_ K, v int) bool { return v%(n+1) != 0 })
		model(func(rows []row) []row { return slices.DeleteFunc(rows, func(r row) bool { return r.Value%(n+1) == 0 }) })
	case 2:
		out.pairs = in.pairs.ReduceByKey(func(a, b int) int { return (a + b + 1) % prime }, opts...)
		perKey(func(values []int) int { return (digest(slices.Values(values), false) + prime - 1) % prime })
	case 3:
		out.pairs = in.pairs.AggregateByKey(func() []int { return nil }, func(all []int, v int) []int { return append(all, v) },
			func(a, b []int) []int { return append(a, b...) }, opts...).MapValues(func(_ K, all []int) int { return same(all) })
		perKey(same)
	case 4:
		out.pairs = in.pairs.GroupByKey(opts...).MapValues(func(_ K, values iter.Seq[int]) int {
			for range values {
				break
			}
			return digest(values, in.ordered)
		})
		perKey(same)
	case 5:
		out.pairs = in.pairs.GroupByKey(opts...).SortValuesBy(func(v int) mayfly.Desc[int] { return mayfly.Desc[int]{Value: v} }).
			MapValues(func(_ K, values iter.Seq[int]) int { return digest(values, true) })
		perKey(func(values []int) int {
			return digest(slices.Values(slices.SortedFunc(slices.Values(values), func(a, b int) int { return b - a })), true)
		})
	case 6:
		out.pairs = in.pairs.SortByKey([][]mayfly.ShuffleOption{nil, {mayfly.Partitions(n)}}[n%2]...)
		model(func(rows []row) []row {
			slices.SortStableFunc(rows, func(a, b row) int { return a.Key - b.Key })
			return rows
		})
	case 7:
		out.pairs, out.ordered = in.pairs.SortBy(func(k K, v int) mayfly.Pair[K, int] { return mayfly.Pair[K, int]{Key: k, Value: v} }), true
		model(func(rows []row) []row { slices.SortFunc(rows, compareRows); return rows })
	case 8:
		out.pairs, out.ordered = in.pairs.Distinct(mayfly.Partitions(n)), false
		model(func(rows []row) []row { slices.SortFunc(rows, compareRows); return slices.Compact(rows) })
	case 9:
		out.pairs, out.ordered = in.pairs.Repartition(n), false
	case 10:
		out.pairs = in.pairs.Coalesce(n)
	case 11:
		out.pairs = in.pairs.Cache()
	case 12:
		out.pairs, out.ordered = in.pairs.PartitionBy(opts...), false
	case 13:
		lo, hi := n, n*n*(n%3)*10+n
		out.pairs = in.pairs.FilterByRange(g.key(lo), g.key(hi))
		model(func(rows []row) []row {
			return slices.DeleteFunc(rows, func(r row) bool { return r.Key < lo || r.Key > hi })
		})
	case 14:
		if !in.ordered {
			return in
		}
		out.pairs = mayfly.Entries(in.pairs).ZipWithIndex().MapToPair(func(i int64, p mayfly.Pair[K, int]) (K, int) { return p.Key, p.Value + int(i) })
		model(func(rows []row) []row {
			for i := range rows {
				rows[i].Value += i
			}
			return rows
		})
	}
	return out
}

func joined(left, right int, hasLeft, hasRight bool) int {
	if !hasLeft {
		left += 5555
	}
	if !hasRight {
		right += 7777
	}
	return (3*left + right) % prime
}

func (g *generator[K]) binary(a, b twin[K]) twin[K] {
	op, opts := g.IntN(7), g.options()
	g.log = append(g.log, fmt.Sprintf("binary %d (%d options)", op, len(opts)))
	if op < 4 && a.size*b.size > 300*4000 { // keeps the product of two hot keys small
		inner := b
		b.pairs = b.pairs.ReduceByKey(func(x, y int) int { return max(x, y) })
		b.rows = func() (rows []row) {
			keys, groups := byKey(inner.rows())
			for _, k := range keys {
				rows = append(rows, row{k, slices.Max(groups[k])})
			}
			return rows
		}
		if b.size = 1; g.IntN(2) == 0 {
			a, b = b, a
		}
	}
	out := twin[K]{size: max(a.size*b.size, a.size+b.size)}
	perKey := func(f func(left, right []int) []int) {
		out.rows = func() (rows []row) {
			as, bs := a.rows(), b.rows()
			keys, _ := byKey(slices.Concat(as, bs))
			_, left := byKey(as)
			_, right := byKey(bs)
			for _, k := range keys {
				for _, v := range f(left[k], right[k]) {
					rows = append(rows, row{k, v})
				}
			}
			return rows
		}
	}
	join := func(keepLeft, keepRight bool) {
		perKey(func(left, right []int) (values []int) {
			for _, l := range left {
				for _, r := range right {
					values = append(values, joined(l, r, true, true))
				}
				if keepLeft && right == nil {
					values = append(values, joined(l, 0, true, false))
				}
			}
			for _, r := range right {
				if keepRight && left == nil {
					values = append(values, joined(0, r, false, true))
				}
			}
			return values
		})
	}
	switch op {
	case 0:
		out.pairs = a.pairs.Join(b.pairs, func(_ K, l, r int) int { return joined(l, r, true, true) }, opts...)
		join(false, false)
	case 1:
		out.pairs = a.pairs.LeftJoin(b.pairs, func(_ K, l, r int, found bool) int { return joined(l, r, true, found) }, opts...)
		join(true, false)
	case 2:
		out.pairs = a.pairs.RightJoin(b.pairs, func(_ K, l, r int, found bool) int { return joined(l, r, found, true) }, opts...)
		join(false, true)
	case 3:
		out.pairs = a.pairs.FullJoin(b.pairs, func(_ K, l, r int, hasLeft, hasRight bool) int { return joined(l, r, hasLeft, hasRight) }, opts...)
		join(true, true)
	case 4:
		out.pairs = a.pairs.CoGroup(b.pairs, func(_ K, left, right iter.Seq[int], emit func(int)) {
			emit(digest(right, b.ordered))
			emit(digest(left, a.ordered) + 1)
		}, opts...)
		perKey(func(left, right []int) []int {
			return []int{digest(slices.Values(right), b.ordered), digest(slices.Values(left), a.ordered) + 1}
		})
	case 5:
		out.pairs = a.pairs.SubtractByKey(b.pairs, opts...)
		perKey(func(left, right []int) []int {
			if right != nil {
				return nil
			}
			return left
		})
	case 6:
		out.pairs, out.ordered = a.pairs.Union(b.pairs), a.ordered && b.ordered
		out.rows = func() []row { return slices.Concat(a.rows(), b.rows()) }
	}
	if op >= 4 {
		out.size = 2 * (a.size + b.size)
	}
	return out
}

type outcome struct {
	Got, Want []row
	Steps     []string
}

func randomPipeline[K any](keys keying[K]) func(p *mayfly.Plan, seed uint64) mayfly.Value[outcome] {
	return func(p *mayfly.Plan, seed uint64) mayfly.Value[outcome] {
		g := &generator[K]{keying: keys, Rand: rand.New(rand.NewPCG(seed, 1)), plan: p}
		g.own = mayfly.ByFunc(4, func(k K) int { return g.number(k) % 4 })
		last := g.source()
		for range 1 + g.IntN(7) {
			g.made = append(g.made, last)
			switch g.IntN(6) {
			case 0:
				last = g.binary(last, g.made[g.IntN(len(g.made))])
			case 1:
				last = g.binary(g.unary(g.source()), last)
			case 2:
				last = g.binary(last, g.source())
			default:
				last = g.unary(last)
			}
		}
		return last.pairs.Collect().Then(func(pairs []mayfly.Pair[K, int]) outcome {
			o := outcome{Want: last.rows(), Steps: g.log}
			for _, p := range pairs {
				o.Got = append(o.Got, row{g.number(p.Key), p.Value})
			}
			if !last.ordered {
				slices.SortFunc(o.Got, compareRows)
				slices.SortFunc(o.Want, compareRows)
			}
			return o
		})
	}
}

var randomPipelines = []*mayfly.Job[uint64, outcome]{
	mayfly.Define("random-ints", randomPipeline(intKeys)),
	mayfly.Define("random-strings", randomPipeline(stringKeys)),
	mayfly.Define("random-structs", randomPipeline(structKeys)),
}

// randomSizing makes small data take the paths of large data: many partitions,
// two levels of shuffle, broadcast joins and split ones.
func randomSizing(r *rand.Rand) func(*planner.Sizing) {
	minPartition, maxPartition := int64(1)<<r.IntN(14), int64(16<<10)<<r.IntN(6)
	maxReads, maxBroadcast := []int{0, 20, 1 << 20}[r.IntN(3)], []int64{0, 1 << 20}[r.IntN(2)]
	return func(z *planner.Sizing) {
		z.MinPartition, z.MaxPartition, z.MaxReads, z.MaxBroadcast = minPartition, maxPartition, maxReads, maxBroadcast
		z.MinTask, z.MaxTask = minPartition, maxPartition
	}
}

func checkPipeline(t *testing.T, app *mayfly.App, seed uint64) {
	t.Helper()
	o, err := randomPipelines[seed%3].Run(t.Context(), app, seed)
	if err != nil || !slices.Equal(o.Got, o.Want) {
		t.Fatalf("error %v; %d rows, want %d; steps %q\nrepeat: go test ./pkg/mayfly -run '^%s$' -pipeline-seed %d -pipelines 1",
			err, len(o.Got), len(o.Want), o.Steps, t.Name(), seed)
	}
}

func TestRandomPipelinesMatchASequentialVersion(t *testing.T) {
	for seed := *pipelineSeed; seed < *pipelineSeed+*pipelines; seed++ {
		r := rand.New(rand.NewPCG(seed, 2))
		resize, remote, memory := randomSizing(r), r.IntN(2) == 0, []int64{1 << 16, 1 << 20, 1 << 28}[r.IntN(3)]
		app, err := mayfly.Open(t.Context(), mayfly.Master(fmt.Sprintf("local[%d]", 1+r.IntN(5))), settings.Func(func(s *settings.App) {
			s.Resize = resize
			s.NewRunner = func(resources *executor.Resources) (executor.Runner, func()) {
				resources.Remote, resources.Memory = remote, memory
				return runner.New(resources)
			}
		}))
		if err != nil {
			t.Fatal(err)
		}
		checkPipeline(t, app, seed)
		if err := app.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRandomPipelinesOnTheEmulatedStack(t *testing.T) {
	stacktest.Start(t, localstack.Options{})
	app := open(t, mayfly.Master("emulated"), settings.Func(func(s *settings.App) {
		s.Resize = func(z *planner.Sizing) { z.MinPartition, z.MaxPartition, z.MaxReads = 1<<10, 64<<10, 40 }
	}))
	for seed := *pipelineSeed; seed < *pipelineSeed+1+*pipelines/10; seed++ {
		checkPipeline(t, app, seed)
	}
}
