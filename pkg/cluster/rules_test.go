package cluster

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/worker"
)

func TestAQuotaUnderTheBudgetLocksNoApplicationOut(t *testing.T) {
	inWorld(t, 500, func(t *testing.T, w *world) {
		var started atomic.Int64
		w.quota = 10
		w.program = func(ctx context.Context, r *worker.Request) registry.Exit { // they leave one at a time
			return stay(time.Minute+time.Duration(started.Add(1))*3100*time.Millisecond)(ctx, r)
		}
		greedy, late := w.open(Config{}), w.open(Config{})
		greedy.want(100)
		w.after(time.Second, 10)
		late.want(1)
		w.after(2*time.Minute, 10)
		late.heard(backend.Starved, "throttled")
		ran := map[string]int{}
		w.locked(func() {
			for _, r := range w.requests {
				ran[r.App]++
			}
		})
		if ran[late.App] != 1 || ran[greedy.App] != 19 {
			t.Errorf("of the 10 invocations that came free, the late application got %d and the greedy one %d", ran[late.App], ran[greedy.App]-10)
		}
	})
}

func TestNothingIsDeletedWithinAnHourOfTheEnd(t *testing.T) {
	inWorld(t, 1, func(t *testing.T, w *world) {
		w.open(Config{}).link.set(down)
		time.Sleep(time.Minute)
		w.sweep(Swept{Expired: 1})
		time.Sleep(59 * time.Minute)
		w.sweep(Swept{})
	})
}
