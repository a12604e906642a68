package main

import (
	"context"
	"flag"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

var end = flag.Int64("end", 1, "")

var count = mayfly.Define("count", func(p *mayfly.Plan, _ int) mayfly.Value[int64] {
	return p.Range(0, *end, 1).Count()
})

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, _ []string) error {
		_, err := count.Run(ctx, app, 0)
		return err
	})
}
