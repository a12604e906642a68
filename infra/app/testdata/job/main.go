// Command job is what the deployment tests submit.
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

type paths struct{ In, Out string }

var count = mayfly.Define("count", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	return p.TextFile(arg.In, mayfly.Partitions(3)).
		FlatMapToPair(func(line string, emit func(string, int64)) {
			for word := range strings.FieldsSeq(line) {
				emit(word, 1)
			}
		}).
		ReduceByKey(func(a, b int64) int64 { return a + b }, mayfly.Partitions(2)).
		SaveAsTextFile(arg.Out, mayfly.Replace())
})

var summarise = mayfly.Define("summarise", func(p *mayfly.Plan, path string) mayfly.Value[mayfly.Pair[int64, []string]] {
	lines := p.TextFile(path)
	return mayfly.Both(lines.Count(), lines.Filter(func(line string) bool { return strings.HasPrefix(line, "common") }).Collect())
})

// fail stages its first partition, and fails with an upload of its second under way.
var fail = mayfly.Define("fail", func(p *mayfly.Plan, out string) mayfly.Value[mayfly.Saved] {
	return p.Range(0, 2, 2).MapPartitions(func(task *mayfly.Task, _ iter.Seq[int64], emit func(string)) error {
		if task.Partition() == 0 {
			emit("first")
			return nil
		}
		for range 10 << 10 {
			emit(strings.Repeat("x", 1<<10))
		}
		return errors.New("failed on purpose")
	}).SaveAsTextFile(out)
})

var secrets = mayfly.Define("secrets", func(p *mayfly.Plan, names []string) mayfly.Value[[]int] {
	return p.Parallelize(names, 1).MapPartitions(func(task *mayfly.Task, in iter.Seq[string], emit func(int)) error {
		for name := range in {
			secret, err := task.Secret(name)
			if err != nil {
				return err
			}
			task.Log().Info("read a secret")
			emit(len(secret))
		}
		return nil
	}).Collect()
})

// create writes enough for an upload in parts, which has a note of its own.
var create = mayfly.DefineFunc("create", func(task *mayfly.Task, path string) (string, error) {
	w, err := task.Create(path)
	if err != nil {
		return "", err
	}
	_, err = w.Write(make([]byte, 10<<20))
	return "created", errors.Join(err, w.Close())
})

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		switch args[0] {
		case "fail":
			_, err := fail.Run(ctx, app, args[1])
			return err
		case "create":
			answer, err := create.Call(ctx, app, args[1])
			fmt.Println(answer)
			return err
		case "secrets":
			lengths, err := secrets.Run(ctx, app, args[1:])
			fmt.Println(lengths)
			return err
		case "count":
			if _, err := count.Run(ctx, app, paths{args[1], args[2]}); err != nil {
				return err
			}
		}
		summary, err := summarise.Run(ctx, app, args[len(args)-1])
		fmt.Println(summary.Key, "words;", summary.Value)
		return err
	}, mayfly.MaxFailures(1))
}
