// Wordcount counts the words of text files, and saves a line for each word: the
// word, a tab and its count.
//
//	go run ./examples/wordcount IN OUT
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

type paths struct{ In, Out string }

var wordCount = mayfly.Define("wordcount", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	return p.TextFile(arg.In).
		FlatMapToPair(func(line string, emit func(string, int64)) {
			for word := range strings.FieldsSeq(line) {
				emit(word, 1)
			}
		}).
		ReduceByKey(func(a, b int64) int64 { return a + b }).
		SaveAsTextFile(arg.Out)
})

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		if len(args) != 2 {
			return errors.New("usage: wordcount IN OUT")
		}
		saved, err := wordCount.Run(ctx, app, paths{args[0], args[1]})
		if err != nil {
			return err
		}
		fmt.Printf("saved %d different words to %s\n", saved.Records, saved.Path)
		return nil
	})
}
