// Tasks sums 10,000 numbers, each in a task of its own, to show what a task costs.
//
//	tasks OUT
package main

import (
	"context"
	"errors"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

const tasks = 10_000

var sum = mayfly.Define("sum", func(p *mayfly.Plan, out string) mayfly.Value[mayfly.Saved] {
	total := p.Range(0, tasks, tasks).Reduce(func(a, b int64) int64 { return a + b }).Broadcast()
	return p.Range(0, 1, 1).Map(func(int64) int64 { return total.Get() }).SaveAsTextFile(out)
})

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		if len(args) != 1 {
			return errors.New("usage: tasks OUT")
		}
		_, err := sum.Run(ctx, app, args[0])
		return err
	})
}
