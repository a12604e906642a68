// Pagerank ranks the nodes of a graph, given as lines of two node numbers. Its
// rounds are one plan, in which the cached links are never shuffled again.
//
//	pagerank EDGES OUT
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

const rounds = 10

type paths struct{ In, Out string }

type page struct {
	Links []int64
	Rank  float64
}

var pageRank = mayfly.Define("pagerank", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	links := p.TextFile(arg.In).MapToPair(edge).
		GroupByKey().
		MapValues(func(_ int64, to iter.Seq[int64]) []int64 { return slices.Collect(to) }).
		Cache()
	ranks := links.MapValues(func(int64, []int64) float64 { return 1 })
	for range rounds {
		ranks = links.Join(ranks, func(_ int64, to []int64, rank float64) page { return page{to, rank} }).
			FlatMapToPair(func(_ int64, from page, emit func(int64, float64)) {
				share := from.Rank / float64(len(from.Links))
				for _, to := range from.Links {
					emit(to, share)
				}
			}).
			ReduceByKey(func(a, b float64) float64 { return a + b }).
			MapValues(func(_ int64, sum float64) float64 { return 0.15 + 0.85*sum })
	}
	return ranks.Map(func(node int64, rank float64) string { return fmt.Sprintf("%d\t%v", node, rank) }).
		SaveAsTextFile(arg.Out)
})

// edge panics on a bad line, which fails the job with this message.
func edge(line string) (from, to int64) {
	a, b, _ := strings.Cut(line, " ")
	from, errFrom := strconv.ParseInt(a, 10, 64)
	to, errTo := strconv.ParseInt(b, 10, 64)
	if errFrom != nil || errTo != nil {
		panic(fmt.Sprintf("%q is not two node numbers", line))
	}
	return from, to
}

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		if len(args) != 2 {
			return errors.New("usage: pagerank EDGES OUT")
		}
		_, err := pageRank.Run(ctx, app, paths{args[0], args[1]})
		return err
	})
}
