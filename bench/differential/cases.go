package main

import (
	"context"
	"errors"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

type order bool

const inOrder, anyOrder order = true, false

type result = mayfly.Value[any]

// A comparison is one operation, in Python and in Go. Where PySpark lacks it,
// the Python builds it from others.
type comparison struct {
	name   string
	order  order
	python string
	build  func(d *datasets) result
}

func of[T any](v mayfly.Value[T]) result { return v.Then(func(t T) any { return t }) }

func self[T any](v T) T               { return v }
func low(n int64) int64               { return n & 7 }
func add(a, b int64) int64            { return a + b }
func xor(a, b int64) int64            { return a ^ b }
func concat(a, b string) string       { return a + b }
func noText() string                  { return "" }
func noList() []int64                 { return nil }
func push(l []int64, n int64) []int64 { return append(l, n) }
func extend(a, b []int64) []int64     { return append(a, b...) }
func value(_ string, n int64) int64   { return n }

// sorted stands for a group, whose order Spark leaves open.
func sorted(values iter.Seq[int64]) []int64 { return slices.Sorted(values) }

func count(values iter.Seq[int64]) int { return len(slices.Collect(values)) }

// orNone is Python's side of an outer join.
func orNone(n int64, found bool) *int64 {
	if found {
		return &n
	}
	return nil
}

func half(_ context.Context, n int64) (int64, error) {
	if n&1 == 1 {
		return 0, errors.New("odd")
	}
	return n >> 1, nil
}

var transformations = []comparison{
	{"Parallelize", inOrder, `sc.parallelize(ints, n).collect()`, func(d *datasets) result { return of(d.a.Collect()) }},
	{"Range", inOrder, `sc.range(-3, len(ints) - 4, 1, n).glom().collect()`, func(d *datasets) result {
		return of(mayfly.Glom(d.p.Range(-3, int64(len(d.Ints)-4), d.Partitions)).Collect())
	}},
	{"Map", inOrder, `a.map(lambda v: v & 7).setName("low").cache().collect()`, func(d *datasets) result { return of(d.a.Map(low).Named("low").Cache().Collect()) }},
	{"FlatMap", inOrder, `s.flatMap(list).collect()`, func(d *datasets) result {
		return of(d.s.FlatMap(func(s string, emit func(string)) {
			for _, r := range s {
				emit(string(r))
			}
		}).Collect())
	}},
	{"Filter", inOrder, `a.filter(lambda v: v > 0).collect()`, func(d *datasets) result { return of(d.a.Filter(func(n int64) bool { return n > 0 }).Collect()) }},
	{"MapToPair", inOrder, `a.map(lambda v: (str(v), v)).collect()`, func(d *datasets) result {
		return of(d.a.MapToPair(func(n int64) (string, int64) { return strconv.FormatInt(n, 10), n }).Collect())
	}},
	{"FlatMapToPair", inOrder, `a.flatMap(lambda v: [(v, 0), (0, v)]).collect()`, func(d *datasets) result {
		return of(d.a.FlatMapToPair(func(n int64, emit func(int64, int64)) { emit(n, 0); emit(0, n) }).Collect())
	}},
	{"TryMap", inOrder, `a.map(lambda v: v // 2 if v % 2 == 0 else 1 / 0).collect()`, func(d *datasets) result { return of(d.a.TryMap(half).Collect()) }},
	{"TryMapWithFailures", inOrder, `[v // 2 for v in ints if v % 2 == 0], a.filter(lambda v: v % 2).collect()`, func(d *datasets) result {
		halves, failures := d.a.TryMapWithFailures(half)
		return of(mayfly.Both(halves.Collect(), failures.Keys().Collect()))
	}},
	{"KeyBy", inOrder, `a.keyBy(lambda v: v & 7).collect()`, func(d *datasets) result { return of(d.a.KeyBy(low).Collect()) }},
	{"MapPartitions", inOrder, `a.mapPartitionsWithIndex(lambda i, part: [(i, len(list(part)))]).collect()`, func(d *datasets) result {
		return of(d.a.MapPartitions(func(task *mayfly.Task, in iter.Seq[int64], emit func([]int)) error {
			emit([]int{task.Partition(), count(in)})
			return nil
		}).Collect())
	}},
	{"GroupBy", anyOrder, `a.groupBy(lambda v: v & 7).mapValues(sorted).collect()`, func(d *datasets) result {
		return of(d.a.GroupBy(low).MapValues(func(_ int64, values iter.Seq[int64]) []int64 { return sorted(values) }).Collect())
	}},
	{"SortBy", inOrder, `a.sortBy(lambda v: (v & 7, -v)).collect()`, func(d *datasets) result {
		return of(d.a.SortBy(func(n int64) mayfly.Pair[int64, mayfly.Desc[int64]] {
			return mayfly.Pair[int64, mayfly.Desc[int64]]{Key: low(n), Value: mayfly.Desc[int64]{Value: n}}
		}).Collect())
	}},
	{"SortBy of floats", inOrder, `x.sortBy(lambda v: v).collect()`, func(d *datasets) result { return of(d.x.SortBy(self[float64]).Collect()) }},
	{"Union", inOrder, `sc.union([a, b, a]).glom().collect()`, func(d *datasets) result { return of(mayfly.Glom(d.a.Union(d.b, d.a)).Collect()) }},
	{"Distinct", anyOrder, `s.distinct().collect()`, func(d *datasets) result { return of(d.s.Distinct().Collect()) }},
	{"Distinct of floats", anyOrder, `x.distinct().collect()`, func(d *datasets) result { return of(d.x.Distinct().Collect()) }},
	{"Intersection", anyOrder, `a.intersection(b).collect()`, func(d *datasets) result { return of(d.a.Intersection(d.b).Collect()) }},
	{"Subtract", anyOrder, `a.subtract(b, 2).collect()`, func(d *datasets) result { return of(d.a.Subtract(d.b).Collect()) }},
	{"Cartesian", anyOrder, `a.cartesian(b).collect()`, func(d *datasets) result { return of(d.a.Cartesian(d.b).Collect()) }},
	{"Zip", inOrder, `a.zip(s).collect()`, func(d *datasets) result { return of(d.a.Zip(d.s).Collect()) }},
	{"Zip of unequal lengths", inOrder, `a.zip(b).collect()`, func(d *datasets) result { return of(d.a.Zip(d.b).Collect()) }},
	{"ZipPartitions", inOrder, `a.glom().zip(b.glom()).map(lambda p: (len(p[0]), len(p[1]))).collect()`, func(d *datasets) result {
		return of(d.a.ZipPartitions(d.b, func(_ *mayfly.Task, left, right iter.Seq[int64], emit func([]int)) error {
			emit([]int{count(left), count(right)})
			return nil
		}).Collect())
	}},
	{"ZipWithIndex", inOrder, `s.zipWithIndex().map(lambda p: p[::-1]).collect()`, func(d *datasets) result { return of(d.s.ZipWithIndex().Collect()) }},
	{"ZipWithUniqueID", inOrder, `s.zipWithUniqueId().map(lambda p: p[::-1]).collect()`, func(d *datasets) result { return of(d.s.ZipWithUniqueID().Collect()) }},
	{"Repartition", inOrder, `(r := a.repartition(4)).getNumPartitions(), sorted(r.collect())`, func(d *datasets) result {
		r := d.a.Repartition(4)
		return of(mayfly.Both(r.NumPartitions(), r.SortBy(self[int64]).Collect()))
	}},
	{"Coalesce", inOrder, `a.coalesce(2).glom().collect(), a.coalesce(9).getNumPartitions()`, func(d *datasets) result {
		return of(mayfly.Both(mayfly.Glom(d.a.Coalesce(2)).Collect(), d.a.Coalesce(9).NumPartitions()))
	}},
	{"Pipe", inOrder, `s.pipe("tr a-z A-Z").collect()`, func(d *datasets) result { return of(mayfly.Pipe(d.s, "tr", "a-z", "A-Z").Collect()) }},
	{"Pipe that fails", inOrder, `s.pipe("false").collect()`, func(d *datasets) result { return of(mayfly.Pipe(d.s, "false").Collect()) }},
	{"Broadcast", inOrder, `(lambda n: a.map(lambda v: v ^ n.value).collect())(sc.broadcast(b.count()))`, func(d *datasets) result {
		n := d.b.Count().Broadcast()
		return of(d.a.Map(func(v int64) int64 { return v ^ n.Get() }).Collect())
	}},
}

var pairOperations = []comparison{
	{"Keys and Values", inOrder, `kv.keys().collect(), kv.values().collect()`, func(d *datasets) result { return of(mayfly.Both(d.kv.Keys().Collect(), d.kv.Values().Collect())) }},
	{"Pairs.Map", inOrder, `kv.map(lambda p: p[::-1]).filter(lambda p: p[0] > 0).map(lambda p: p[1] + "!").collect()`, func(d *datasets) result {
		swapped := d.kv.MapToPair(func(k string, n int64) (int64, string) { return n, k }).Named("swapped").Cache()
		return of(swapped.Filter(func(n int64, _ string) bool { return n > 0 }).Map(func(_ int64, k string) string { return k + "!" }).Collect())
	}},
	{"Pairs.FlatMap", inOrder, `kv.flatMap(lambda p: [p, ("", p[1])]).flatMap(lambda p: [p[0], str(p[1])]).collect()`, func(d *datasets) result {
		return of(d.kv.FlatMapToPair(func(k string, n int64, emit func(string, int64)) { emit(k, n); emit("", n) }).
			FlatMap(func(k string, n int64, emit func(string)) { emit(k); emit(strconv.FormatInt(n, 10)) }).Collect())
	}},
	{"MapValues", inOrder, `kv.mapValues(lambda v: v & 7).flatMapValues(range).collect()`, func(d *datasets) result {
		return of(d.kv.MapValues(func(_ string, n int64) int64 { return low(n) }).FlatMapValues(func(_ string, n int64, emit func(int64)) {
			for i := range n {
				emit(i)
			}
		}).Collect())
	}},
	{"Pairs.MapPartitions", anyOrder, `kv.partitionBy(2).mapPartitions(lambda part: ((k, v & 7) for k, v in part), True).reduceByKey(add, 2).collect()`, func(d *datasets) result {
		return of(d.kv.PartitionBy(mayfly.Partitions(2)).MapPartitions(func(_ *mayfly.Task, in iter.Seq2[string, int64], emit func(string, int64)) error {
			for k, n := range in {
				emit(k, low(n))
			}
			return nil
		}).ReduceByKey(add).Collect())
	}},
	{"Pairs.Union", anyOrder, `kv.union(kw).repartition(3).coalesce(2).distinct().collect()`, func(d *datasets) result { return of(d.kv.Union(d.kw).Repartition(3).Coalesce(2).Distinct().Collect()) }},
	{"ReduceByKey", anyOrder, `kv.reduceByKey(lambda a, b: a ^ b).collect()`, func(d *datasets) result { return of(d.kv.ReduceByKey(xor).Collect()) }},
	{"FoldByKey", anyOrder, `kv.foldByKey(100, max).collect()`, func(d *datasets) result {
		return of(d.kv.FoldByKey(func() int64 { return 100 }, func(a, b int64) int64 { return max(a, b) }).Collect())
	}},
	{"AggregateByKey", anyOrder, `kv.aggregateByKey([], lambda l, v: l + [v], add).collect()`, func(d *datasets) result { return of(d.kv.AggregateByKey(noList, push, extend).Collect()) }},
	{"CombineByKey", anyOrder, `kv.combineByKey(lambda v: [v], lambda l, v: l + [v], add).collect()`, func(d *datasets) result {
		return of(d.kv.CombineByKey(func(n int64) []int64 { return []int64{n} }, push, extend).Collect())
	}},
	{"GroupByKey", anyOrder, `kv.groupByKey().flatMapValues(lambda g: sorted(g)[:2]).collect()`, func(d *datasets) result {
		return of(d.kv.GroupByKey().SortValuesBy(self[int64]).FlatMapValues(func(_ string, values iter.Seq[int64], emit func(int64)) {
			for _, n := range slices.Collect(values)[:min(2, count(values))] {
				emit(n)
			}
		}).Collect())
	}},
	{"CoGroup", anyOrder, `kv.cogroup(kw, 2).mapValues(lambda gs: [sorted(g) for g in gs]).collect()`, func(d *datasets) result {
		return of(d.kv.CoGroup(d.kw, func(_ string, v, w iter.Seq[int64], emit func([][]int64)) { emit([][]int64{sorted(v), sorted(w)}) }).Collect())
	}},
	{"CoGroup3", anyOrder, `kv.groupWith(kw, kv.filter(lambda p: p[1] > 0)).mapValues(lambda gs: [sorted(g) for g in gs]).collect()`, func(d *datasets) result {
		third := d.kv.PartitionBy().Filter(func(_ string, n int64) bool { return n > 0 })
		return of(d.kv.CoGroup3(d.kw, third, func(_ string, v, w, x iter.Seq[int64], emit func([][]int64)) {
			emit([][]int64{sorted(v), sorted(w), sorted(x)})
		}).Collect())
	}},
	{"Join", anyOrder, `kv.join(kw, 2).collect()`, func(d *datasets) result {
		return of(d.kv.Join(d.kw, func(_ string, v, w int64) []int64 { return []int64{v, w} }).Collect())
	}},
	{"LeftJoin", anyOrder, `kv.leftOuterJoin(kw, 2).collect()`, func(d *datasets) result {
		return of(d.kv.LeftJoin(d.kw, func(_ string, v, w int64, found bool) []*int64 { return []*int64{&v, orNone(w, found)} }).Collect())
	}},
	{"RightJoin", anyOrder, `kv.rightOuterJoin(kw, 2).collect()`, func(d *datasets) result {
		return of(d.kv.RightJoin(d.kw, func(_ string, v, w int64, found bool) []*int64 { return []*int64{orNone(v, found), &w} }).Collect())
	}},
	{"FullJoin", anyOrder, `kv.fullOuterJoin(kw, 2).collect()`, func(d *datasets) result {
		return of(d.kv.FullJoin(d.kw, func(_ string, v, w int64, hasV, hasW bool) []*int64 {
			return []*int64{orNone(v, hasV), orNone(w, hasW)}
		}).Collect())
	}},
	{"SubtractByKey", anyOrder, `kv.subtractByKey(kw, 2).collect()`, func(d *datasets) result { return of(d.kv.SubtractByKey(d.kw).Collect()) }},
	{"PartitionBy", inOrder, `a.keyBy(lambda v: v & 7).partitionBy(3, lambda k: k % 3).glom().collect()`, func(d *datasets) result {
		return of(mayfly.Glom(mayfly.Entries(d.a.KeyBy(low).PartitionBy(mayfly.ByFunc(3, func(k int64) int { return int(k % 3) })))).Collect())
	}},
	{"PartitionBy out of range", anyOrder, `kv.partitionBy(2, lambda k: 5).collect()`, func(d *datasets) result {
		return of(d.kv.PartitionBy(mayfly.ByFunc(2, func(string) int { return 5 })).Collect())
	}},
	{"SortWithinPartitions", inOrder, `kv.repartitionAndSortWithinPartitions(2, lambda k: len(k.encode()) % 2).glom().collect()`, func(d *datasets) result {
		return of(mayfly.Glom(mayfly.Entries(d.kv.SortWithinPartitions(mayfly.ByFunc(2, func(k string) int { return len(k) % 2 })))).Collect())
	}},
	{"SortByKey", inOrder, `kv.sortByKey().collect()`, func(d *datasets) result { return of(d.kv.SortByKey(mayfly.Partitions(3)).Collect()) }},
	{"Pairs.SortBy", inOrder, `kv.sortByKey(False).collect()`, func(d *datasets) result {
		return of(d.kv.SortBy(func(k string, _ int64) mayfly.Desc[string] { return mayfly.Desc[string]{Value: k} }).Collect())
	}},
	{"FilterByRange", anyOrder, `kv.filter(lambda p: "a" <= p[0] <= "k3").collect()`, func(d *datasets) result {
		return of(d.kv.PartitionBy(mayfly.ByRange(), mayfly.Partitions(4)).FilterByRange("a", "k3").Collect())
	}},
	{"CountApproxDistinctByKey", anyOrder, `kv.groupByKey().mapValues(lambda g: len(set(g))).collect()`, func(d *datasets) result { return of(d.kv.CountApproxDistinctByKey().Collect()) }},
	{"Lookup", inOrder, `kv.lookup("k1"), kv.lookup("")`, func(d *datasets) result {
		return of(mayfly.Both(d.kv.Lookup("k1"), d.kv.PartitionBy(mayfly.Partitions(3)).Lookup("")))
	}},
	{"CountByKey", anyOrder, `kv.countByKey()`, func(d *datasets) result { return of(mayfly.CountByKey(d.kv)) }},
	{"CollectAsMap", anyOrder, `kv.collectAsMap()`, func(d *datasets) result { return of(mayfly.CollectAsMap(d.kv)) }},
	{"Pairs.Take", inOrder, `kv.take(4), (kv.count(), kv.getNumPartitions())`, func(d *datasets) result {
		return of(mayfly.Both(d.kv.Take(4), mayfly.Both(d.kv.Count(), d.kv.NumPartitions())))
	}},
	{"Pairs.Top", inOrder, `kv.top(9, lambda p: p[1]), kv.takeOrdered(9, lambda p: p[1])`, func(d *datasets) result { return of(mayfly.Both(d.kv.Top(9, value), d.kv.TakeOrdered(9, value))) }},
}

var actions = []comparison{
	{"Count", inOrder, `a.count(), a.isEmpty()`, func(d *datasets) result { return of(mayfly.Both(d.a.Count(), d.a.IsEmpty())) }},
	{"Take", inOrder, `a.take(0), a.take(700)`, func(d *datasets) result { return of(mayfly.Both(d.a.Take(0), d.a.Take(700))) }},
	{"First", inOrder, `a.first()`, func(d *datasets) result { return of(d.a.First()) }},
	{"Top", inOrder, `s.top(5), a.takeOrdered(5, lambda v: v & 7)`, func(d *datasets) result { return of(mayfly.Both(d.s.Top(5, self[string]), d.a.TakeOrdered(5, low))) }},
	{"Min and Max", inOrder, `a.min(), s.max()`, func(d *datasets) result { return of(mayfly.Both(d.a.Min(), d.s.Max())) }},
	{"Min and Max of floats", inOrder, `x.min(), x.max()`, func(d *datasets) result { return of(mayfly.Both(d.x.Min(), d.x.Max())) }},
	{"Reduce", inOrder, `s.reduce(add), a.treeReduce(lambda a, b: a ^ b)`, func(d *datasets) result { return of(mayfly.Both(d.s.Reduce(concat), d.a.Reduce(xor))) }},
	{"Fold", inOrder, `s.fold("", add)`, func(d *datasets) result { return of(d.s.Fold(noText, concat)) }},
	{"Fold from a zero that counts", inOrder, `a.map(lambda v: 0).fold(1, add)`, func(d *datasets) result {
		return of(d.a.Map(func(int64) int64 { return 0 }).Fold(func() int64 { return 1 }, add))
	}},
	{"Aggregate", inOrder, `a.aggregate([], lambda l, v: l + [v], add)`, func(d *datasets) result { return of(d.a.Aggregate(noList, push, extend)) }},
	{"Aggregate as a tree", anyOrder, `a.treeAggregate([], lambda l, v: l + [v], add)`, func(d *datasets) result { return of(d.a.Repartition(300).Aggregate(noList, push, extend)) }},
	{"CountByValue", anyOrder, `a.countByValue()`, func(d *datasets) result { return of(mayfly.CountByValue(d.a)) }},
	{"CountApproxDistinct", inOrder, `abs(s.countApproxDistinct(0.01) - (k := s.distinct().count())) <= k / 20`, func(d *datasets) result {
		return mayfly.Both(d.s.CountApproxDistinct(), d.s.Distinct().Count()).Then(func(p mayfly.Pair[int64, int64]) any { return p.Key == p.Value })
	}},
	{"Sum", inOrder, `a.sum(), x.sum()`, func(d *datasets) result { return of(mayfly.Both(mayfly.Sum(d.a), mayfly.Sum(d.x))) }},
	{"Stats", inOrder, `[float(f()) for t in [x.stats()] for f in (t.count, t.sum, t.mean, t.min, t.max, t.variance, t.sampleVariance, t.stdev)]`, func(d *datasets) result {
		return mayfly.Stats(d.x).Then(func(s mayfly.Statistics) any {
			return []float64{float64(s.Count), s.Sum, s.Mean, s.Min, s.Max, s.Variance(), s.SampleVariance(), s.StdDev()}
		})
	}},
	{"Histogram", inOrder, `x.histogram([-math.inf, 0, 2.5, 10])[1]`, func(d *datasets) result { return of(mayfly.Histogram(d.x, []float64{math.Inf(-1), 0, 2.5, 10})) }},
	{"EvenHistogram", inOrder, `x.histogram(7)`, func(d *datasets) result { return of(mayfly.EvenHistogram(d.x, 7)) }},
	{"ForEach", inOrder, `accumulate(0, None, lambda c: (a.foreach(lambda v: c.add(v & 7)), kw.foreach(lambda p: c.add(1))))`, func(d *datasets) result {
		c := d.p.Counter("total")
		each := mayfly.Both(d.a.ForEach(func(n int64) { c.Add(low(n)) }), d.kw.ForEach(func(string, int64) { c.Add(1) }))
		return after(each, c.Value())
	}},
	{"ForEachPartition", anyOrder, `accumulate(set(), Union(), lambda c: a.foreachPartition(lambda part: c.add(set(part))))`, func(d *datasets) result {
		type set = map[int64]bool
		seen := d.p.Accumulator(func() set { return set{} }, func(a, b set) set { maps.Copy(a, b); return a })
		return after(d.a.ForEachPartition(func(_ *mayfly.Task, in iter.Seq[int64]) error {
			for n := range in {
				seen.Add(set{n: true})
			}
			return nil
		}), seen.Value().Then(func(s set) []int64 { return sorted(maps.Keys(s)) }))
	}},
	{"Keep", inOrder, `checkpointed(a).toLocalIterator()`, func(d *datasets) result { return of(d.a.Keep(mayfly.CutLineage())) }},
	{"Pairs.Keep", inOrder, `kv.persist().toLocalIterator()`, func(d *datasets) result { return of(d.kv.Keep()) }},
}

func after[A, B any](first mayfly.Value[A], then mayfly.Value[B]) result {
	return mayfly.Both(first, then).Then(func(p mayfly.Pair[A, B]) any { return p.Value })
}

// about says whether a count is within five standard deviations of its mean.
func about(count mayfly.Value[int64], mean float64) result {
	return count.Then(func(n int64) any { return math.Abs(float64(n)-mean) <= 5*math.Sqrt(mean)+1 })
}

func length[T any](l []T) int { return len(l) }

// The generators differ, so samples are compared by what they promise.
var samples = []comparison{
	{"Sample", inOrder, `about(a.sample(False, 0.3, 1).count(), 0.3 * len(ints)), kv.sample(False, 1.0, 1).collect()`, func(d *datasets) result {
		return of(mayfly.Both(about(d.a.Sample(0.3, 1).Count(), 0.3*float64(len(d.Ints))), d.kv.Sample(1, 1).Collect()))
	}},
	{"SampleWithReplacement", inOrder, `about(a.sample(True, 2.5, 1).count(), 2.5 * len(ints))`, func(d *datasets) result {
		return about(d.a.SampleWithReplacement(2.5, 1).Count(), 2.5*float64(len(d.Ints)))
	}},
	{"SampleByKey", inOrder, `a.keyBy(lambda v: v & 1).sampleByKey(False, {0: 0.0, 1: 1.0}, 1).collect()`, func(d *datasets) result {
		return of(d.a.KeyBy(func(n int64) int64 { return n & 1 }).SampleByKey(func(k int64) float64 { return float64(k) }, 1).Collect())
	}},
	{"SampleByKeyExact", anyOrder, `{k: math.ceil(0.3 * c) for k, c in kv.countByKey().items()}`, func(d *datasets) result {
		return of(mayfly.CountByKey(d.kv.SampleByKeyExact(func(string) float64 { return 0.3 }, 1)))
	}},
	{"RandomSplit", inOrder, `about((r := a.randomSplit([1, 3], 1))[0].count(), len(ints) / 4), sorted(sc.union(r).collect())`, func(d *datasets) result {
		r := d.a.RandomSplit([]float64{1, 3}, 1)
		return of(mayfly.Both(about(r[0].Count(), float64(len(d.Ints))/4), r[0].Union(r[1]).SortBy(self[int64]).Collect()))
	}},
	{"TakeSample", anyOrder, `a.takeSample(False, 5000, 1)`, func(d *datasets) result { return of(d.a.TakeSample(5000, 1)) }},
	{"TakeSampleWithReplacement", inOrder, `len(t := b.takeSample(True, 3000, 1)), sorted(set(t))`, func(d *datasets) result {
		t := d.b.TakeSampleWithReplacement(3000, 1)
		return of(mayfly.Both(t.Then(length[int64]), t.Then(func(l []int64) []int64 { return slices.Compact(sorted(slices.Values(l))) })))
	}},
}

// differences are the deliberate ones, which docs/coming-from-spark.md explains:
// for each case, the inputs that show it.
var differences = map[string][]string{
	"Pipe that fails":              {"seeded", "empty", "single", "edges"},
	"PartitionBy out of range":     {"seeded", "single", "edges"},
	"Fold from a zero that counts": {"seeded", "empty", "single", "edges"},
	"Stats":                        {"empty"},
	"EvenHistogram":                {"empty", "edges"},
	"SortBy of floats":             {"edges"},
	"Distinct of floats":           {"edges"},
	"Min and Max of floats":        {"edges"},
	"Sum":                          {"edges"},
	"SaveAsCSV":                    {"edges"},
	"SaveAsJSON":                   {"edges"},
	"SaveAsJSON of any float":      {"edges"},
}
