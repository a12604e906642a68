// Join sums, for each day, the revenue of its visits and the ranks of the pages
// visited. Visits are lines of address,url,day,cents,agent, and rankings of url,rank.
//
//	join VISITS RANKINGS OUT
package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

type paths struct{ Visits, Rankings, Out string }

type visit struct {
	Day         string
	Cents, Rank int64
}

type totals struct{ Cents, Rank int64 }

var dailyTotals = mayfly.Define("daily-totals", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	ranks := p.TextFile(arg.Rankings).MapToPair(func(line string) (string, int64) {
		url, rank, _ := strings.Cut(line, ",")
		return url, number(rank, line)
	})
	visits := p.TextFile(arg.Visits).MapToPair(func(line string) (string, visit) {
		_, rest, _ := strings.Cut(line, ",")
		url, rest, _ := strings.Cut(rest, ",")
		day, rest, _ := strings.Cut(rest, ",")
		cents, _, _ := strings.Cut(rest, ",")
		return url, visit{Day: day, Cents: number(cents, line)}
	})
	return visits.Join(ranks, func(_ string, v visit, rank int64) visit { v.Rank = rank; return v }).
		MapToPair(func(_ string, v visit) (string, totals) { return v.Day, totals{v.Cents, v.Rank} }).
		ReduceByKey(func(a, b totals) totals { return totals{a.Cents + b.Cents, a.Rank + b.Rank} }).
		Map(func(day string, t totals) string { return fmt.Sprintf("%s\t%d\t%d", day, t.Cents, t.Rank) }).
		SaveAsTextFile(arg.Out)
})

// number panics on a bad field, which fails the job with this message.
func number(field, line string) int64 {
	n, err := strconv.ParseInt(field, 10, 64)
	if err != nil {
		panic(fmt.Sprintf("%q in the line %q is not a number", field, line))
	}
	return n
}

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		if len(args) != 3 {
			return errors.New("usage: join VISITS RANKINGS OUT")
		}
		_, err := dailyTotals.Run(ctx, app, paths{args[0], args[1], args[2]})
		return err
	})
}
