// Sort orders the lines of a text file by their first ten bytes.
//
//	sort IN OUT
package main

import (
	"context"
	"errors"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

type paths struct{ In, Out string }

var sortLines = mayfly.Define("sort", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	return p.TextFile(arg.In).
		SortBy(func(line string) string { return line[:min(10, len(line))] }).
		SaveAsTextFile(arg.Out)
})

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		if len(args) != 2 {
			return errors.New("usage: sort IN OUT")
		}
		_, err := sortLines.Run(ctx, app, paths{args[0], args[1]})
		return err
	})
}
