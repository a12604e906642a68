// Kmeans clusters points, given as lines of coordinates. The driver runs one job
// for each round, over points that the first job has kept.
//
//	kmeans POINTS OUT
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/mayfly/mayfly/examples/kmeans/geometry"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

const clusters, rounds = 32, 10

type point = geometry.Point

type state struct {
	Points  mayfly.Dataset[point]
	Centres []point
}

var load = mayfly.Define("load-points", func(p *mayfly.Plan, in string) mayfly.Value[state] {
	points := p.TextFile(in).Map(geometry.Parse).Cache()
	return mayfly.Both(points.Keep(), points.Take(clusters)).
		Then(func(both mayfly.Pair[mayfly.Dataset[point], []point]) state { return state{both.Key, both.Value} })
})

var assign = mayfly.Define("assign-points", func(p *mayfly.Plan, s state) mayfly.Value[[]mayfly.Pair[int, geometry.Sum]] {
	return s.Points.RDD(p).
		KeyBy(func(x point) int { return geometry.Nearest(s.Centres, x) }).
		AggregateByKey(func() geometry.Sum { return geometry.Sum{} }, geometry.Sum.Add, geometry.Sum.Merge).
		Collect()
})

type output struct {
	Lines []string
	Path  string
}

var save = mayfly.Define("save-centres", func(p *mayfly.Plan, out output) mayfly.Value[mayfly.Saved] {
	return p.Parallelize(out.Lines, 1).SaveAsTextFile(out.Path)
})

func run(ctx context.Context, app *mayfly.App, args []string) error {
	if len(args) != 2 {
		return errors.New("usage: kmeans POINTS OUT")
	}
	s, err := load.Run(ctx, app, args[0])
	if err != nil {
		return err
	}
	for range rounds {
		sums, err := assign.Run(ctx, app, s)
		if err != nil {
			return err
		}
		for _, sum := range sums {
			s.Centres[sum.Key] = sum.Value.Mean()
		}
	}
	out := output{Path: args[1]}
	for i, centre := range s.Centres {
		out.Lines = append(out.Lines, fmt.Sprintf("%d\t%s", i, centre))
	}
	_, err = save.Run(ctx, app, out)
	return err
}

func main() { mayfly.Main(run) }
