package mayfly_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

var keepSquares = mayfly.Define("keep-squares", func(p *mayfly.Plan, n int64) mayfly.Value[mayfly.Dataset[int64]] {
	return p.Range(0, n, 2).Map(func(i int64) int64 { return i * i }).Keep()
})

type nameQuery struct {
	Numbers mayfly.Dataset[int64]
	Names   mayfly.Broadcast[map[int64]string]
}

var nameNumbers = mayfly.Define("name-numbers", func(p *mayfly.Plan, q nameQuery) mayfly.Value[[]string] {
	return q.Numbers.RDD(p).Map(func(n int64) string { return q.Names.Get()[n] }).Collect()
})

// A driver is an ordinary program. This one keeps a dataset, streams it, and
// hands it to a second job with a broadcast.
func Example() {
	ctx := context.Background()
	app, err := mayfly.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer app.Close()

	squares, err := keepSquares.Run(ctx, app, 3)
	if err != nil {
		panic(err)
	}
	for square, err := range squares.All(ctx, app) {
		fmt.Println(square, err)
	}

	names, err := app.Broadcast(ctx, map[int64]string{0: "zero", 1: "one", 4: "four"})
	if err != nil {
		panic(err)
	}
	fmt.Println(nameNumbers.Run(ctx, app, nameQuery{squares, names}))
	fmt.Println(squares.Release(ctx, app))
	// Output:
	// 0 <nil>
	// 1 <nil>
	// 4 <nil>
	// [zero one four] <nil>
	// <nil>
}

func ExampleRDD_Keep() {
	ctx := context.Background()
	app, err := mayfly.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer app.Close()

	squares, err := keepSquares.Run(ctx, app, 4)
	if err != nil {
		panic(err)
	}
	fmt.Println(addUp.Run(ctx, app, squares))
	// Output: 14 <nil>
}

var addUp = mayfly.Define("add-up", func(p *mayfly.Plan, numbers mayfly.Dataset[int64]) mayfly.Value[int64] {
	return mayfly.Sum(numbers.RDD(p))
})

type stock = mayfly.PairDataset[string, int]

var (
	firstStock = mayfly.Define("first-stock", func(p *mayfly.Plan, _ struct{}) mayfly.Value[stock] {
		return sales(p).SortByKey().Keep()
	})
	doubleStock = mayfly.Define("double-stock", func(p *mayfly.Plan, s stock) mayfly.Value[stock] {
		return s.Pairs(p).MapValues(func(_ string, n int) int { return 2 * n }).Keep(mayfly.CutLineage())
	})
)

// A loop on the driver keeps each round's pairs, and releases the last round's.
func ExamplePairs_Keep() {
	ctx := context.Background()
	app, err := mayfly.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer app.Close()

	current, err := firstStock.Run(ctx, app, struct{}{})
	for round := 0; round < 3 && err == nil; round++ {
		previous := current
		if current, err = doubleStock.Run(ctx, app, previous); err == nil {
			err = previous.Release(ctx, app)
		}
	}
	if err != nil {
		panic(err)
	}
	for pair, err := range current.All(ctx, app) {
		fmt.Println(pair, err)
	}
	// Output:
	// {fig 8} <nil>
	// {pear 24} <nil>
	// {pear 16} <nil>
}
