// This program is copied to a module of its own. Its first argument names a job.
package main

import (
	"context"
	"fmt"
	"iter"
	"os"
	"regexp"

	"example.com/user/limits"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

type paths struct{ In, Out string }

var word = regexp.MustCompile(`[a-z]+`)

var words = mayfly.Define("words", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	return p.TextFile(arg.In).
		FlatMapToPair(func(line string, emit func(string, int)) {
			for _, w := range word.FindAllString(line, -1) {
				emit(w, 1)
			}
		}).
		ReduceByKey(func(a, b int) int { return a + b }).
		Map(func(w string, n int) string { return fmt.Sprint(w, " ", n) }).
		SaveAsTextFile(arg.Out)
})

func explode(int64) string { panic("boom") }

var panics = mayfly.Define("panics", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	return p.Range(0, 4, 2).Map(explode).SaveAsTextFile(arg.Out)
})

type callback struct{ OnDone func() }

var unencodable = mayfly.Define("unencodable", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	return p.Range(0, 4, 2).Map(func(int64) callback { return callback{} }).Repartition(2).
		Map(func(callback) string { return "" }).SaveAsTextFile(arg.Out)
})

// hangs makes the file arg.In once a task runs.
var hangs = mayfly.Define("hangs", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	return p.Range(0, 1, 1).MapPartitions(func(task *mayfly.Task, _ iter.Seq[int64], _ func(string)) error {
		if err := os.WriteFile(arg.In, nil, 0o600); err != nil {
			return err
		}
		<-task.Context().Done()
		return task.Context().Err()
	}).SaveAsTextFile(arg.Out)
})

var greets = mayfly.Define("greets", func(p *mayfly.Plan, _ int) mayfly.Value[[]string] {
	return p.Range(0, 100, 2).Filter(limits.Allows).Map(func(int64) string { return os.Getenv("GREETING") }).Collect()
})

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		jobs := map[string]*mayfly.Job[paths, mayfly.Saved]{"words": words, "panics": panics, "unencodable": unencodable, "hangs": hangs}
		if job := jobs[args[0]]; job != nil {
			_, err := job.Run(ctx, app, paths{args[1], args[2]})
			return err
		}
		if err := limits.Load(args[1]); err != nil {
			return err
		}
		greetings, err := greets.Run(ctx, app, 0)
		if err == nil {
			fmt.Println(len(greetings), greetings[0])
		}
		return err
	})
}
