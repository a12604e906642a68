package mayfly_test

import (
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

func ExampleEntries() {
	printResult(func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[string, int]] {
		return mayfly.Entries(sales(p)).First()
	})
	// Output: {pear 3}
}

func ExamplePairs_Keys() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return sales(p).Keys().Collect()
	})
	// Output: [pear fig pear]
}

func ExamplePairs_Values() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int] {
		return sales(p).Values().Collect()
	})
	// Output: [3 1 2]
}

func ExamplePairs_Map() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return sales(p).Map(func(fruit string, n int) string { return fruit[:n] }).Collect()
	})
	// Output: [pea f pe]
}

func ExamplePairs_MapValues() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).MapValues(func(_ string, n int) int { return 10 * n }).Collect()
	})
	// Output: [{pear 30} {fig 10} {pear 20}]
}

func ExamplePairs_MapToPair() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[int, string]] {
		return sales(p).MapToPair(func(fruit string, n int) (int, string) { return n, fruit }).Collect()
	})
	// Output: [{3 pear} {1 fig} {2 pear}]
}

func ExamplePairs_FlatMap() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return sales(p).FlatMap(func(fruit string, n int, emit func(string)) {
			for range n - 1 {
				emit(fruit)
			}
		}).Collect()
	})
	// Output: [pear pear pear]
}

func ExamplePairs_FlatMapValues() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).FlatMapValues(func(_ string, n int, emit func(int)) {
			for i := 1; i < n; i++ {
				emit(i)
			}
		}).Collect()
	})
	// Output: [{pear 1} {pear 2} {pear 1}]
}

func ExamplePairs_FlatMapToPair() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return prices(p).FlatMapToPair(func(fruit string, _ float64, emit func(string, int)) {
			emit(fruit[:1], len(fruit))
		}).Collect()
	})
	// Output: [{f 3} {k 4}]
}

func ExamplePairs_Filter() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).Filter(func(_ string, n int) bool { return n < 3 }).Collect()
	})
	// Output: [{fig 1} {pear 2}]
}

func ExamplePairs_FilterByRange() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).SortByKey().FilterByRange("a", "g").Collect()
	})
	// Output: [{fig 1}]
}

func ExamplePairs_SampleByKey() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		fractions := map[string]float64{"pear": 1, "fig": 0}
		return sales(p).SampleByKey(func(fruit string) float64 { return fractions[fruit] }, 7).Collect()
	})
	// Output: [{pear 3} {pear 2}]
}

func ExamplePairs_Distinct() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return sales(p).Union(sales(p)).Distinct().Count()
	})
	// Output: 3
}

func ExamplePairs_ReduceByKey() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).ReduceByKey(func(a, b int) int { return a + b }).SortByKey().Collect()
	})
	// Output: [{fig 1} {pear 5}]
}

func ExamplePairs_FoldByKey() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).FoldByKey(func() int { return 1 }, func(a, b int) int { return a * b }).SortByKey().Collect()
	})
	// Output: [{fig 1} {pear 6}]
}

func ExamplePairs_AggregateByKey() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, []int]] {
		return sales(p).AggregateByKey(
			func() []int { return nil },
			func(all []int, n int) []int { return append(all, n) },
			func(a, b []int) []int { return append(a, b...) },
		).SortByKey().Collect()
	})
	// Output: [{fig [1]} {pear [3 2]}]
}

func ExamplePairs_CombineByKey() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, string]] {
		return sales(p).CombineByKey(strconv.Itoa,
			func(s string, n int) string { return s + "+" + strconv.Itoa(n) },
			func(a, b string) string { return a + "+" + b },
		).SortByKey().Collect()
	})
	// Output: [{fig 1} {pear 3+2}]
}

func ExamplePairs_CountApproxDistinctByKey() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int64]] {
		return sales(p).Union(sales(p)).CountApproxDistinctByKey().SortByKey().Collect()
	})
	// Output: [{fig 1} {pear 2}]
}

func ExamplePairs_GroupByKey() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, []int]] {
		return sales(p).GroupByKey().
			MapValues(func(_ string, values iter.Seq[int]) []int { return slices.Collect(values) }).
			SortByKey().Collect()
	})
	// Output: [{fig [1]} {pear [3 2]}]
}

func ExampleGroups_SortValuesBy() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, []int]] {
		return sales(p).GroupByKey().SortValuesBy(func(n int) int { return n }).
			MapValues(func(_ string, values iter.Seq[int]) []int { return slices.Collect(values) }).
			SortByKey().Collect()
	})
	// Output: [{fig [1]} {pear [2 3]}]
}

func ExampleGroups_FlatMapValues() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).GroupByKey().FlatMapValues(func(_ string, values iter.Seq[int], emit func(int)) {
			largest := slices.Max(slices.Collect(values))
			for n := range values { // a group can be read again
				emit(100 * n / largest)
			}
		}).SortByKey().Collect()
	})
	// Output: [{fig 100} {pear 100} {pear 66}]
}

func ExamplePairs_SortByKey() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).SortByKey().Collect()
	})
	// Output: [{fig 1} {pear 3} {pear 2}]
}

func ExamplePairs_SortBy() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).SortBy(func(_ string, n int) mayfly.Desc[int] { return mayfly.Desc[int]{Value: n} }).Collect()
	})
	// Output: [{pear 3} {pear 2} {fig 1}]
}

func ExamplePairs_PartitionBy() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[][]string] {
		byLength := mayfly.ByFunc(2, func(fruit string) int { return len(fruit) % 2 })
		return mayfly.Glom(sales(p).PartitionBy(byLength).Keys()).Collect()
	})
	// Output: [[pear pear] [fig]]
}

func ExamplePairs_SortWithinPartitions() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[][]int64] {
		numbers := p.Range(0, 6, 2).KeyBy(func(n int64) int64 { return -n })
		byParity := mayfly.ByFunc(2, func(key int64) int { return int(key & 1) })
		return mayfly.Glom(numbers.SortWithinPartitions(byParity).Values()).Collect()
	})
	// Output: [[4 2 0] [5 3 1]]
}

func ExamplePairs_Join() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, float64]] {
		return sales(p).Join(prices(p), func(_ string, n int, price float64) float64 { return float64(n) * price }).Collect()
	})
	// Output: [{fig 0.5}]
}

func ExamplePairs_LeftJoin() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, bool]] {
		return sales(p).LeftJoin(prices(p), func(_ string, _ int, _ float64, found bool) bool { return found }).SortByKey().Collect()
	})
	// Output: [{fig true} {pear false} {pear false}]
}

func ExamplePairs_RightJoin() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).RightJoin(prices(p), func(_ string, n int, _ float64, _ bool) int { return n }).SortByKey().Collect()
	})
	// Output: [{fig 1} {kiwi 0}]
}

func ExamplePairs_FullJoin() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, string]] {
		return sales(p).FullJoin(prices(p), func(_ string, _ int, _ float64, sold, priced bool) string {
			return fmt.Sprint(sold, "/", priced)
		}).SortByKey().Collect()
	})
	// Output: [{fig true/true} {kiwi false/true} {pear true/false} {pear true/false}]
}

func ExamplePairs_CoGroup() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, string]] {
		return sales(p).CoGroup(prices(p), func(_ string, sold iter.Seq[int], prices iter.Seq[float64], emit func(string)) {
			emit(fmt.Sprint(slices.Collect(sold), slices.Collect(prices)))
		}).SortByKey().Collect()
	})
	// Output: [{fig [1] [0.5]} {kiwi [] [2]} {pear [3 2] []}]
}

func ExamplePairs_CoGroup3() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, string]] {
		origins := pairsOf(p, 1, []string{"fig"}, []string{"Izmir"})
		return sales(p).CoGroup3(prices(p), origins, func(_ string, sold iter.Seq[int], prices iter.Seq[float64], from iter.Seq[string], emit func(string)) {
			emit(fmt.Sprint(slices.Collect(sold), slices.Collect(prices), slices.Collect(from)))
		}).SortByKey().Collect()
	})
	// Output: [{fig [1] [0.5] [Izmir]} {kiwi [] [2] []} {pear [3 2] [] []}]
}

func ExamplePairs_MapPartitions() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int] {
		return sales(p).PartitionBy().MapPartitions(func(_ *mayfly.Task, in iter.Seq2[string, int], emit func(string, int)) error {
			soFar := map[string]int{}
			for fruit, n := range in {
				soFar[fruit] += n
				emit(fruit, soFar[fruit])
			}
			return nil
		}).Lookup("pear")
	})
	// Output: [3 5]
}

func ExamplePairs_SampleByKeyExact() {
	printResult(func(p *mayfly.Plan) mayfly.Value[map[bool]int64] {
		small := p.Range(0, 1000, 2).KeyBy(func(n int64) bool { return n < 10 })
		return mayfly.CountByKey(small.SampleByKeyExact(func(bool) float64 { return 0.25 }, 7))
	})
	// Output: map[false:248 true:3]
}

func ExamplePairs_NumPartitions() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int] {
		return sales(p).PartitionBy(mayfly.Partitions(7)).NumPartitions()
	})
	// Output: 7
}

func ExamplePairs_SubtractByKey() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).SubtractByKey(prices(p)).Collect()
	})
	// Output: [{pear 3} {pear 2}]
}

func ExamplePairs_Top() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).Top(1, func(_ string, n int) int { return n })
	})
	// Output: [{pear 3}]
}

func ExamplePairs_TakeOrdered() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).TakeOrdered(2, func(_ string, n int) int { return n })
	})
	// Output: [{fig 1} {pear 2}]
}

func ExamplePairs_Lookup() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int] {
		return sales(p).PartitionBy().Lookup("pear")
	})
	// Output: [3 2]
}

func ExampleCountByKey() {
	printResult(func(p *mayfly.Plan) mayfly.Value[map[string]int64] {
		return mayfly.CountByKey(sales(p))
	})
	// Output: map[fig:1 pear:2]
}

func ExampleCollectAsMap() {
	printResult(func(p *mayfly.Plan) mayfly.Value[map[string]int] {
		return mayfly.CollectAsMap(sales(p))
	})
	// Output: map[fig:1 pear:2]
}

func ExampleByRange() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[][]int64] {
		return mayfly.Glom(p.Range(0, 6, 2).KeyBy(func(n int64) int64 { return -n }).
			PartitionBy(mayfly.ByRange(), mayfly.Partitions(2)).Values()).Collect()
	})
	// Output: [[3 4 5] [0 1 2]]
}

func ExamplePairs_Collect() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).Collect()
	})
	// Output: [{pear 3} {fig 1} {pear 2}]
}

func ExamplePairs_Count() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return sales(p).Count()
	})
	// Output: 3
}

func ExamplePairs_Take() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).Take(2)
	})
	// Output: [{pear 3} {fig 1}]
}

func ExamplePairs_ForEach() {
	printResult(func(p *mayfly.Plan) mayfly.Value[struct{}] {
		return sales(p).Coalesce(1).ForEach(func(fruit string, n int) { fmt.Print(n, " ", fruit, ", ") })
	})
	// Output: 3 pear, 1 fig, 2 pear, {}
}

func ExamplePairs_Union() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).Union(pairsOf(p, 1, []string{"kiwi"}, []int{4})).Collect()
	})
	// Output: [{pear 3} {fig 1} {pear 2} {kiwi 4}]
}

func ExamplePairs_Sample() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return p.Range(0, 100_000, 2).ZipWithIndex().Sample(0.1, 7).Count().Then(toThousands)
	})
	// Output: 10
}

func ExamplePairs_Repartition() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int] {
		return sales(p).Repartition(3).NumPartitions()
	})
	// Output: 3
}

func ExamplePairs_Coalesce() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[][]mayfly.Pair[string, int]] {
		return mayfly.Glom(mayfly.Entries(sales(p).Coalesce(1))).Collect()
	})
	// Output: [[{pear 3} {fig 1} {pear 2}]]
}

func ExamplePairs_Cache() {
	printResult(func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[int64, []int]] {
		totals := sales(p).ReduceByKey(func(a, b int) int { return a + b }).Cache()
		return mayfly.Both(totals.Count(), totals.Lookup("pear"))
	})
	// Output: {2 [5]}
}

func ExamplePairs_Named() {
	printResult(func(p *mayfly.Plan) mayfly.Value[string] {
		return p.Range(0, 6, 2).ZipWithUniqueID().Named("numbered").Count().Explain()
	})
	// Output:
	// Count at example_test.go:N
	//   numbered (ZipWithUniqueID at example_test.go:N)
	//     Range at example_test.go:N
}

func ExampleGroups_MapValues() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return sales(p).GroupByKey().
			MapValues(func(_ string, sold iter.Seq[int]) int { return slices.Max(slices.Collect(sold)) }).
			SortByKey().Collect()
	})
	// Output: [{fig 1} {pear 3}]
}

func ExampleByFunc() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[][]mayfly.Pair[string, int]] {
		byLength := mayfly.ByFunc(2, func(fruit string) int { return len(fruit) % 2 })
		return mayfly.Glom(mayfly.Entries(sales(p).PartitionBy(byLength))).Collect()
	})
	// Output: [[{pear 3} {pear 2}] [{fig 1}]]
}
