package mayfly_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

// withApp stands for Main in the examples.
func withApp(run func(ctx context.Context, app *mayfly.App), opts ...mayfly.Option) {
	ctx := context.Background()
	app, err := mayfly.Open(ctx, append(opts, mayfly.Master("local"))...)
	if err != nil {
		panic(err)
	}
	defer app.Close()
	run(ctx, app)
}

var shout = mayfly.DefineFunc("shout", func(_ *mayfly.Task, word string) (string, error) {
	return strings.ToUpper(word), nil
})

func ExampleDefineFunc() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		fmt.Println(shout.Call(ctx, app, "hello"))
	})
	// Output: HELLO <nil>
}

func ExampleFunc_Map() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		for i, result := range shout.Map(ctx, app, []string{"fig", "pear", "kiwi"}) {
			fmt.Println(i, result.Value, result.Err)
		}
	})
	// Unordered output:
	// 0 FIG <nil>
	// 1 PEAR <nil>
	// 2 KIWI <nil>
}

var thirdTime = mayfly.DefineFunc("third-time", func(task *mayfly.Task, _ struct{}) (string, error) {
	if task.Attempt() < 2 {
		return "", errors.New("not yet")
	}
	return "lucky", nil
})

func ExampleFunc_Call() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		fmt.Println(thirdTime.Call(ctx, app, struct{}{}))
	})
	// Output: lucky <nil>
}

func ExampleAttempts() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		_, err := thirdTime.Call(ctx, app, struct{}{}, mayfly.Attempts(2))
		fmt.Println(err)
	})
	// Output: not yet
}

var parseNumber = mayfly.DefineFunc("parse-number", func(_ *mayfly.Task, text string) (int, error) {
	n, err := strconv.Atoi(text)
	return n, mayfly.Permanent(err)
})

func ExamplePermanent() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		_, err := parseNumber.Call(ctx, app, "six")
		if failure, ok := errors.AsType[*mayfly.ItemError](err); ok {
			fmt.Println(failure.Attempts, failure.Permanent, failure.Message)
		}
	})
	// Output: 1 true strconv.Atoi: parsing "six": invalid syntax
}

func ExampleResult() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		inOrder := make([]mayfly.Result[int], 2)
		for i, result := range parseNumber.Map(ctx, app, []string{"6", "six"}) {
			inOrder[i] = result
		}
		fmt.Println(inOrder)
	})
	// Output: [{6 <nil>} {0 strconv.Atoi: parsing "six": invalid syntax}]
}

var nap = mayfly.DefineFunc("nap", func(task *mayfly.Task, d time.Duration) (struct{}, error) {
	select {
	case <-time.After(d):
		return struct{}{}, nil
	case <-task.Context().Done():
		return struct{}{}, task.Context().Err()
	}
})

func ExampleTimeout() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		_, err := nap.Call(ctx, app, time.Hour, mayfly.Timeout(10*time.Millisecond), mayfly.Attempts(1))
		fmt.Println(err, errors.Is(err, context.DeadlineExceeded))
	})
	// Output: timed out after 10ms true
}

func ExampleRateLimit() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		start := time.Now()
		for range nap.Map(ctx, app, make([]time.Duration, 12), mayfly.RateLimit(100)) {
		}
		fmt.Println(time.Since(start) >= 100*time.Millisecond)
	})
	// Output: true
}

func ExampleRDD_TryMap() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int] {
		return p.Parallelize([]string{"1", "2", "3"}, 2).TryMap(func(_ context.Context, text string) (int, error) {
			return strconv.Atoi(text)
		}).Collect()
	})
	// Output: [1 2 3]
}

func ExampleRDD_TryMapWithFailures() {
	printResult(func(p *mayfly.Plan) mayfly.Value[mayfly.Pair[[]int, []string]] {
		numbers, failures := p.Parallelize([]string{"1", "two", "3"}, 2).TryMapWithFailures(func(_ context.Context, text string) (int, error) {
			return strconv.Atoi(text)
		})
		reasons := failures.Map(func(text string, e mayfly.ItemError) string { return text + " -> " + e.Message })
		return mayfly.Both(numbers.Collect(), reasons.Collect())
	})
	// Output: {[1 3] [two -> strconv.Atoi: parsing "two": invalid syntax]}
}

// The calls overlap, and the later ones finish first, but the records keep their order.
func ExampleConcurrency() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int64] {
		return p.Range(0, 5, 1).TryMap(func(_ context.Context, n int64) (int64, error) {
			time.Sleep(time.Duration(5-n) * time.Millisecond)
			return n, nil
		}, mayfly.Concurrency(5)).Collect()
	})
	// Output: [0 1 2 3 4]
}

// A database with room for two connections is never asked for a third.
func ExampleMaxTasks() {
	connections := make(chan struct{}, 2)
	printResult(func(p *mayfly.Plan) mayfly.Value[struct{}] {
		return p.Range(0, 100, 10).ForEachPartition(func(*mayfly.Task, iter.Seq[int64]) error {
			select {
			case connections <- struct{}{}:
				time.Sleep(time.Millisecond)
				<-connections
				return nil
			default:
				return errors.New("too many connections")
			}
		}, mayfly.MaxTasks(2))
	})
	// Output: {}
}

func ExampleTaskOf() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]int] {
		return p.Range(0, 4, 2).TryMap(func(ctx context.Context, _ int64) (int, error) {
			return mayfly.TaskOf(ctx).Partition(), nil
		}).Collect()
	})
	// Output: [0 0 1 1]
}

var censor = mayfly.DefineFunc("censor", func(task *mayfly.Task, text string) (string, error) {
	replacer, err := task.Resource("censor", func(*mayfly.Task) (*strings.Replacer, func(), error) {
		fmt.Println("opened")
		return strings.NewReplacer("darn", "****"), func() { fmt.Println("closed") }, nil
	})
	if err != nil {
		return "", err
	}
	return replacer.Replace(text), nil
})

func ExampleTask_Resource() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		fmt.Println(censor.Call(ctx, app, "darn it"))
		fmt.Println(censor.Call(ctx, app, "oh darn"))
	})
	// Output:
	// opened
	// **** it <nil>
	// oh **** <nil>
	// closed
}

var signIn = mayfly.DefineFunc("sign-in", func(task *mayfly.Task, user string) (bool, error) {
	password, err := task.Secret("demo/password")
	if err != nil {
		return false, err
	}
	return false, mayfly.Permanent(fmt.Errorf("%s:%s was refused", user, password))
})

func ExampleTask_Secret() {
	os.Setenv("MAYFLY_SECRET_DEMO_PASSWORD", "swordfish") // in place of Secrets Manager
	defer os.Unsetenv("MAYFLY_SECRET_DEMO_PASSWORD")
	withApp(func(ctx context.Context, app *mayfly.App) {
		fmt.Println(signIn.Call(ctx, app, "admin"))
	})
	// Output: false admin:[redacted] was refused
}

var link = mayfly.DefineFunc("link", func(task *mayfly.Task, path string) (string, error) {
	return task.Env("SITE") + path, nil
})

func ExampleEnv() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		fmt.Println(link.Call(ctx, app, "/about"))
	}, mayfly.Env("SITE", "https://example.com"))
	// Output: https://example.com/about <nil>
}

func ExampleTask_Env() {
	withApp(func(ctx context.Context, app *mayfly.App) {
		fmt.Println(link.Call(ctx, app, "/about")) // SITE was not sent
	})
	// Output: /about <nil>
}

func ExampleTask() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.Range(0, 2, 2).MapPartitions(func(task *mayfly.Task, _ iter.Seq[int64], emit func(string)) error {
			task.Log().Debug("starting")
			emit(fmt.Sprintf("partition %d, attempt %d;", task.Partition(), task.Attempt()))
			return task.Context().Err()
		}).Collect()
	})
	// Output: [partition 0, attempt 0; partition 1, attempt 0;]
}
