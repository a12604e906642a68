package monitor_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

var printing = mayfly.Define("printing", func(p *mayfly.Plan, rows int64) mayfly.Value[[]int64] {
	return p.Range(0, rows, 1).Map(func(n int64) int64 { fmt.Println("row", n); return n }).Collect()
})

func TestWhatATaskPrintsIsInItsLogAndNotItsResult(t *testing.T) {
	stacktest.Start(t, localstack.Options{})
	stack, err := cluster.Connect(t.Context(), cluster.Emulated)
	must(t, err)
	app := open(t, mayfly.Master(cluster.Emulated))
	if got, err := printing.Run(t.Context(), app, 3); err != nil || !slices.Equal(got, []int64{0, 1, 2}) {
		t.Fatalf("got %v, %v", got, err)
	}
	must(t, app.Close())
	_, _, lines := latest(t, stack.History())
	match(t, lines, `task 0\.\d: row 0`, `task 0\.\d: row 2`)
}
