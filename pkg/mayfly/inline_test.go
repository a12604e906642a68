package mayfly_test

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

// A job is defined at initialisation, which would put each test's pipeline far
// from its assertions. So one job looks its builder up by number. That works
// only because a local executor shares the test's memory.
var (
	inlineBuilders sync.Map
	inlineCount    atomic.Int64
	inlineJob      = mayfly.Define("inline", func(p *mayfly.Plan, number int64) mayfly.Value[any] {
		build, _ := inlineBuilders.Load(number)
		return build.(func(*mayfly.Plan) mayfly.Value[any])(p)
	})
)

func runInline[R any](ctx context.Context, app *mayfly.App, build func(p *mayfly.Plan) mayfly.Value[R]) (R, error) {
	number := inlineCount.Add(1)
	inlineBuilders.Store(number, func(p *mayfly.Plan) mayfly.Value[any] { return build(p).Then(func(r R) any { return r }) })
	result, err := inlineJob.Run(ctx, app, number)
	typed, _ := result.(R)
	return typed, err
}

// compute is the result of a builder that must succeed.
func compute[R any](t testing.TB, app *mayfly.App, build func(p *mayfly.Plan) mayfly.Value[R]) R {
	t.Helper()
	result, err := runInline(t.Context(), app, build)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

var exampleLine = regexp.MustCompile(`example_\w+\.go:\d+`)

// printResult stands for Define and Run in the examples.
func printResult[R any](build func(p *mayfly.Plan) mayfly.Value[R]) {
	ctx := context.Background()
	app, err := mayfly.Open(ctx, mayfly.Master("local"))
	if err != nil {
		panic(err)
	}
	defer app.Close()
	result, err := runInline(ctx, app, build)
	text := fmt.Sprint(result)
	if err != nil {
		text = "error: " + err.Error()
	}
	fmt.Println(exampleLine.ReplaceAllString(text, "example_test.go:N"))
}

func sales(p *mayfly.Plan) mayfly.Pairs[string, int] {
	return pairsOf(p, 2, []string{"pear", "fig", "pear"}, []int{3, 1, 2})
}

func prices(p *mayfly.Plan) mayfly.Pairs[string, float64] {
	return pairsOf(p, 1, []string{"fig", "kiwi"}, []float64{0.5, 2})
}

func pairsOf[K, V any](p *mayfly.Plan, partitions int, keys []K, values []V) mayfly.Pairs[K, V] {
	return p.Range(0, int64(len(keys)), partitions).MapToPair(func(i int64) (K, V) { return keys[i], values[i] })
}

func toThousands(n int64) int64 { return (n + 500) / 1000 }
