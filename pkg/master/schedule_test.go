package master

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
)

func TestNothingIsGrantedTwice(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := world{Capacity: Capacity{Stack: &stack.Description{Cores: r.IntN(40), AppCores: r.IntN(20)}}}
		for i := range 1 + r.IntN(3) {
			w.Stack.Functions = append(w.Stack.Functions, stack.Function{Name: fmt.Sprint("f", i), Cores: 1 + r.IntN(6), MemoryMB: 128 + r.IntN(10000)})
		}
		for i := range r.IntN(4) {
			w.Workers = append(w.Workers, registry.Worker{ID: fmt.Sprint("w", i), Cores: 1 + r.IntN(16), Memory: r.Int64N(30 << 30)})
		}
		for i := range 6 {
			w.Claims = append(w.Claims, registry.Claim{
				App: fmt.Sprint("a", i), Cores: r.IntN(30), TaskCores: 1 + r.IntN(3), Memory: r.Int64N(2) * r.Int64N(4<<30),
				MaxCores: r.IntN(20), Consolidate: r.IntN(2) == 0, StandingOnly: r.IntN(4) == 0, Platforms: []string{""},
			})
			Schedule(&w.Allocation, w.Capacity)
			if err := w.check(); err != nil {
				t.Fatalf("seed %d: %v in %s", seed, err, w.holdings())
			}
			once := w.holdings()
			if Schedule(&w.Allocation, w.Capacity); !slices.Equal(w.holdings(), once) {
				t.Fatalf("seed %d: a second schedule made %s of %s", seed, w.holdings(), once)
			}
		}
	}
}

func (w *world) check() error {
	executors, cores, memory := map[string]int{}, map[string]int{}, map[string]int64{}
	for _, c := range w.Claims {
		if c.Held() > w.Cap(&c) || c.Held() > max(c.Cores, c.TaskCores) {
			return fmt.Errorf("%s holds too much", c.App)
		}
		for _, g := range c.Grants {
			if g.Cores < 1 || g.Cores%c.TaskCores != 0 || g.Memory < c.Memory*int64(g.Cores) || c.StandingOnly && g.Function != "" {
				return fmt.Errorf("%s cannot use %+v", c.App, g)
			}
			executors[g.Function] += g.Count
			cores[g.Worker] += g.Cores
			memory[g.Worker] += g.Memory
		}
	}
	spent := 0
	for _, f := range w.Stack.Functions {
		spent += executors[f.Name] * f.Cores
	}
	if spent > w.Stack.Cores {
		return fmt.Errorf("%d cores of %d are granted", spent, w.Stack.Cores)
	}
	for _, worker := range w.Workers {
		if cores[worker.ID] > worker.Cores || memory[worker.ID] > worker.Memory {
			return fmt.Errorf("%s is overcommitted", worker.ID)
		}
	}
	return nil
}
