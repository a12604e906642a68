package mayfly_test

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

func ExamplePlan_Parallelize() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[][]string] {
		return mayfly.Glom(p.Parallelize([]string{"a", "b", "c"}, 2)).Collect()
	})
	// Output: [[a] [b c]]
}

func ExamplePlan_Range() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(3, 7, 2).Collect()
	})
	// Output: [3 4 5 6]
}

func ExamplePlan_Fail() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int] {
		return p.Fail[int](errors.New("no input"))
	})
	// Output: error: Fail at example_test.go:N: no input
}

func ExampleRDD_Map() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 6, 2).Map(func(n int64) int64 { return n * n }).Collect()
	})
	// Output: [0 1 4 9 16 25]
}

func ExampleRDD_FlatMap() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.Parallelize([]string{"to be", "or not"}, 1).FlatMap(func(line string, emit func(string)) {
			for word := range strings.FieldsSeq(line) {
				emit(word)
			}
		}).Collect()
	})
	// Output: [to be or not]
}

func ExampleRDD_Filter() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 6, 2).Filter(func(n int64) bool { return n%2 == 1 }).Collect()
	})
	// Output: [1 3 5]
}

func ExampleRDD_MapPartitions() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.Range(0, 6, 2).MapPartitions(func(task *mayfly.Task, in iter.Seq[int64], emit func(string)) error {
			emit(fmt.Sprint(task.Partition(), slices.Collect(in)))
			return nil
		}).Collect()
	})
	// Output: [0 [0 1 2] 1 [3 4 5]]
}

func ExampleRDD_MapToPair() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[bool, int64]] {
		return p.Range(0, 3, 1).MapToPair(func(n int64) (bool, int64) { return n > 0, -n }).Collect()
	})
	// Output: [{false 0} {true -1} {true -2}]
}

func ExampleRDD_FlatMapToPair() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[string, int]] {
		return p.Parallelize([]string{"ab"}, 1).FlatMapToPair(func(word string, emit func(string, int)) {
			for i, letter := range word {
				emit(string(letter), i)
			}
		}).Collect()
	})
	// Output: [{a 0} {b 1}]
}

func ExampleRDD_KeyBy() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[int, string]] {
		return p.Parallelize([]string{"fig", "pear"}, 1).KeyBy(func(s string) int { return len(s) }).Collect()
	})
	// Output: [{3 fig} {4 pear}]
}

func ExampleRDD_GroupBy() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[int64, []int64]] {
		return p.Range(0, 6, 2).GroupBy(func(n int64) int64 { return n % 2 }).
			MapValues(func(_ int64, group iter.Seq[int64]) []int64 { return slices.Collect(group) }).
			SortByKey().Collect()
	})
	// Output: [{0 [0 2 4]} {1 [1 3 5]}]
}

func ExampleRDD_SortBy() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		type order struct {
			Length mayfly.Desc[int]
			Word   string
		}
		return p.Parallelize([]string{"pear", "fig", "kiwi"}, 2).
			SortBy(func(s string) order { return order{mayfly.Desc[int]{Value: len(s)}, s} }).Collect()
	})
	// Output: [kiwi pear fig]
}

func ExampleRDD_Union() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 3, 1).Union(p.Range(2, 4, 1)).Collect()
	})
	// Output: [0 1 2 2 3]
}

func ExampleRDD_Distinct() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return p.Parallelize([]string{"a", "b", "a"}, 2).Distinct().Count()
	})
	// Output: 2
}

func ExampleRDD_Intersection() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int] {
		return p.Parallelize([]int{1, 2, 2, 3}, 2).Intersection(p.Parallelize([]int{2, 2, 4}, 1)).Collect()
	})
	// Output: [2]
}

func ExampleRDD_Subtract() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int] {
		return p.Parallelize([]int{1, 1, 2, 3}, 2).Subtract(p.Parallelize([]int{2, 3}, 1)).Collect()
	})
	// Output: [1 1]
}

func ExampleRDD_Cartesian() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[int64, string]] {
		return p.Range(0, 2, 1).Cartesian(p.Parallelize([]string{"a", "b"}, 1)).Collect()
	})
	// Output: [{0 a} {0 b} {1 a} {1 b}]
}

func ExampleRDD_Zip() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[int64, string]] {
		return p.Range(0, 2, 2).Zip(p.Parallelize([]string{"a", "b"}, 2)).Collect()
	})
	// Output: [{0 a} {1 b}]
}

func ExampleRDD_ZipPartitions() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.Range(0, 6, 2).ZipPartitions(p.Range(8, 10, 2), func(_ *mayfly.Task, left, right iter.Seq[int64], emit func(string)) error {
			emit(fmt.Sprint(slices.Collect(left), slices.Collect(right)))
			return nil
		}).Collect()
	})
	// Output: [[0 1 2] [8] [3 4 5] [9]]
}

func ExampleRDD_ZipWithIndex() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[int64, string]] {
		return p.Parallelize([]string{"a", "b", "c"}, 2).ZipWithIndex().Collect()
	})
	// Output: [{0 a} {1 b} {2 c}]
}

func ExampleRDD_ZipWithUniqueID() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]mayfly.Pair[int64, string]] {
		return p.Parallelize([]string{"a", "b", "c"}, 2).ZipWithUniqueID().Collect()
	})
	// Output: [{0 a} {1 b} {3 c}]
}

func ExampleRDD_Repartition() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[][]int64] {
		return mayfly.Glom(p.Range(0, 6, 1).Repartition(3)).Collect()
	})
	// Output: [[0 3] [1 4] [2 5]]
}

func ExampleRDD_Coalesce() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[][]int64] {
		return mayfly.Glom(p.Range(0, 4, 4).Coalesce(2)).Collect()
	})
	// Output: [[0 1] [2 3]]
}

func ExampleRDD_Sample() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return p.Range(0, 100_000, 4).Sample(0.1, 7).Count().Then(toThousands)
	})
	// Output: 10
}

func ExampleRDD_SampleWithReplacement() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return p.Range(0, 10_000, 4).SampleWithReplacement(3, 7).Count().Then(toThousands)
	})
	// Output: 30
}

func ExampleRDD_RandomSplit() {
	printResult(func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[int64, int64]] {
		parts := p.Range(0, 10_000, 4).RandomSplit([]float64{4, 1}, 7)
		return mayfly.Both(parts[0].Count().Then(toThousands), parts[1].Count().Then(toThousands))
	})
	// Output: {8 2}
}

func ExampleRDD_Cache() {
	printResult(func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[mayfly.Pair[int64, int64], int64]] {
		computed := p.Counter("computed")
		squares := p.Range(0, 6, 2).Map(func(n int64) int64 { computed.Add(1); return n * n }).Cache()
		return mayfly.Both(mayfly.Both(squares.Min(), squares.Max()), computed.Value())
	})
	// Output: {{0 25} 6}
}

func ExampleGlom() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[][]int64] {
		return mayfly.Glom(p.Range(0, 10, 3)).Collect()
	})
	// Output: [[0 1 2] [3 4 5] [6 7 8 9]]
}

func ExamplePipe() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return mayfly.Pipe(p.Parallelize([]string{"to be", "or not"}, 2), "tr", "a-z", "A-Z").Collect()
	})
	// Output: [TO BE OR NOT]
}

func ExampleRDD_Named() {
	printResult(func(p *mayfly.Plan) mayfly.Value[string] {
		return p.Range(0, 6, 2).Named("dice").Count().Explain()
	})
	// Output:
	// Count at example_test.go:N
	//   dice (Range at example_test.go:N)
}
