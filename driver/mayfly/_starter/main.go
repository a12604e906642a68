// This program prints the most frequent words of a file, a folder or a glob,
// on this machine or in S3.
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

// query is the job's argument. Executors see nothing else of what main knows.
type query struct {
	Path string
	Top  int
}

var topWords = mayfly.Define("top-words", func(p *mayfly.Plan, q query) mayfly.Value[[]mayfly.Pair[string, int64]] {
	return p.TextFile(q.Path).
		FlatMapToPair(func(line string, emit func(string, int64)) {
			for word := range strings.FieldsSeq(line) {
				emit(strings.ToLower(word), 1)
			}
		}).
		ReduceByKey(func(a, b int64) int64 { return a + b }).
		Top(q.Top, func(_ string, n int64) int64 { return n })
})

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		if len(args) != 1 {
			return errors.New("give one argument: the path to read")
		}
		top, err := topWords.Run(ctx, app, query{Path: args[0], Top: 10})
		if err != nil {
			return err
		}
		for _, word := range top {
			fmt.Printf("%d\t%s\n", word.Value, word.Key)
		}
		return nil
	})
}
