package mayfly_test

import (
	"fmt"
	"iter"
	"slices"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

func ExampleRDD_Collect() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 6, 2).Collect()
	})
	// Output: [0 1 2 3 4 5]
}

func ExampleRDD_Count() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return p.Range(0, 6, 2).Count()
	})
	// Output: 6
}

func ExampleRDD_Take() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 1e15, 1000).Take(3)
	})
	// Output: [0 1 2]
}

func ExampleRDD_First() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return p.Range(4, 9, 2).First()
	})
	// Output: 4
}

func ExampleRDD_IsEmpty() {
	printResult(func(p *mayfly.Plan) mayfly.Value[bool] {
		return p.Range(0, 6, 2).Filter(func(n int64) bool { return n > 9 }).IsEmpty()
	})
	// Output: true
}

func ExampleRDD_TakeSample() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 6, 2).TakeSample(10, 7).Then(func(all []int64) []int64 { slices.Sort(all); return all })
	})
	// Output: [0 1 2 3 4 5]
}

func ExampleRDD_TakeSampleWithReplacement() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.Parallelize([]string{"heads", "tails"}, 2).TakeSampleWithReplacement(5, 7)
	})
	// Output: [tails tails tails heads heads]
}

func ExampleRDD_NumPartitions() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int] {
		return p.Range(0, 6, 2).Union(p.Range(0, 6, 3)).NumPartitions()
	})
	// Output: 5
}

func ExampleRDD_Top() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.Parallelize([]string{"fig", "melon", "pear"}, 2).Top(2, func(s string) int { return len(s) })
	})
	// Output: [melon pear]
}

func ExampleRDD_TakeOrdered() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.Parallelize([]string{"pear", "melon", "fig"}, 2).TakeOrdered(2, func(s string) string { return s })
	})
	// Output: [fig melon]
}

func ExampleRDD_Min() {
	printResult(func(p *mayfly.Plan) mayfly.Value[string] {
		return p.Parallelize([]string{"pear", "fig"}, 2).Min()
	})
	// Output: fig
}

func ExampleRDD_Max() {
	printResult(func(p *mayfly.Plan) mayfly.Value[string] {
		return p.Parallelize([]string{"pear", "fig"}, 2).Max()
	})
	// Output: pear
}

func ExampleRDD_Reduce() {
	printResult(func(p *mayfly.Plan) mayfly.Value[string] {
		return p.Parallelize([]string{"a", "b", "c"}, 2).Reduce(func(a, b string) string { return a + b })
	})
	// Output: abc
}

func ExampleRDD_Fold() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return p.Range(1, 6, 2).Fold(func() int64 { return 1 }, func(a, b int64) int64 { return a * b })
	})
	// Output: 120
}

func ExampleRDD_Aggregate() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int] {
		return p.Parallelize([]string{"fig", "pear"}, 2).Aggregate(
			func() int { return 0 },
			func(letters int, s string) int { return letters + len(s) },
			func(a, b int) int { return a + b })
	})
	// Output: 7
}

func ExampleRDD_CountApproxDistinct() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return p.Range(0, 10_000, 4).Map(func(n int64) int64 { return n % 300 }).CountApproxDistinct()
	})
	// Output: 300
}

func ExampleRDD_ForEach() {
	printResult(func(p *mayfly.Plan) mayfly.Value[struct{}] {
		return p.Range(0, 2, 1).ForEach(func(n int64) { fmt.Println("sent", n) })
	})
	// Output:
	// sent 0
	// sent 1
	// {}
}

func ExampleRDD_ForEachPartition() {
	printResult(func(p *mayfly.Plan) mayfly.Value[struct{}] {
		return p.Range(0, 3, 1).ForEachPartition(func(_ *mayfly.Task, in iter.Seq[int64]) error {
			_, err := fmt.Println("sent", slices.Collect(in))
			return err
		})
	})
	// Output:
	// sent [0 1 2]
	// {}
}

func ExampleCountByValue() {
	printResult(func(p *mayfly.Plan) mayfly.Value[map[string]int64] {
		return mayfly.CountByValue(p.Parallelize([]string{"a", "b", "a"}, 2))
	})
	// Output: map[a:2 b:1]
}

func ExampleSum() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return mayfly.Sum(p.Range(0, 6, 2))
	})
	// Output: 15
}

func ExampleStats() {
	printResult(func(p *mayfly.Plan) mayfly.Value[string] {
		return mayfly.Stats(p.Parallelize([]int{2, 4, 4, 4, 5, 5, 7, 9}, 3)).Then(func(s mayfly.Statistics) string {
			return fmt.Sprintf("%d from %g to %g, mean %.1f, deviation %.1f", s.Count, s.Min, s.Max, s.Mean, s.StdDev())
		})
	})
	// Output: 8 from 2 to 9, mean 5.0, deviation 2.0
}

func ExampleHistogram() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return mayfly.Histogram(p.Range(0, 10, 2), []float64{0, 2, 8})
	})
	// Output: [2 7]
}

func ExampleEvenHistogram() {
	printResult(func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[[]float64, []int64]] {
		return mayfly.EvenHistogram(p.Range(0, 11, 2), 2)
	})
	// Output: {[0 5 10] [5 6]}
}

func ExampleValue_Then() {
	printResult(func(p *mayfly.Plan) mayfly.Value[string] {
		return p.Range(0, 6, 2).Count().Then(func(n int64) string { return fmt.Sprint(n, " rows") })
	})
	// Output: 6 rows
}

func ExampleBoth() {
	printResult(func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[int64, int64]] {
		numbers := p.Range(0, 6, 2)
		return mayfly.Both(numbers.Count(), mayfly.Sum(numbers))
	})
	// Output: {6 15}
}

func ExampleValue_Broadcast() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int64] {
		numbers := p.Range(0, 6, 2)
		largest := numbers.Max().Broadcast()
		return numbers.Map(func(n int64) int64 { return largest.Get() - n }).Collect()
	})
	// Output: [5 4 3 2 1 0]
}

func ExampleValue_Explain() {
	printResult(func(p *mayfly.Plan) mayfly.Value[string] {
		words := p.Parallelize([]string{"a"}, 1).Named("words")
		return words.Distinct().Count().Explain()
	})
	// Output:
	// Count at example_test.go:N
	//   Distinct at example_test.go:N
	//     words (Parallelize at example_test.go:N)
}

func ExamplePlan_Counter() {
	printResult(func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[int64, int64]] {
		odd := p.Counter("odd")
		even := p.Range(0, 6, 2).Filter(func(n int64) bool { odd.Add(n % 2); return n%2 == 0 })
		return mayfly.Both(mayfly.Sum(even), odd.Value())
	})
	// Output: {6 3}
}

func ExamplePlan_Accumulator() {
	printResult(func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[int64, int]] {
		longest := p.Accumulator(func() int { return 0 }, func(a, b int) int { return max(a, b) })
		words := p.Parallelize([]string{"fig", "melon"}, 2).Filter(func(s string) bool { longest.Add(len(s)); return true })
		return mayfly.Both(words.Count(), longest.Value())
	})
	// Output: {2 5}
}
