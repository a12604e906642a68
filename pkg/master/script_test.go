package master

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/mayfly/mayfly/internal/script"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
)

// TestScripts plays these events on an empty stack, with memory in MiB:
//
//	stack cores=N [cap=N]
//	function NAME cores=N memory=N
//	worker NAME cores=N memory=N [platform=P]
//	app NAME cores=N [task=N] [memory=N] [cap=N] [invocations=N] [avoid=WORKER] [consolidate] [standing]
//	lose WORKER          its executors go with it
//	exit APP PLACE       one executor there ends
//	end APP
//	schedule             gives all that each application then holds
//
// A grant is PLACE:CORES, with *COUNT if there are several.
func TestScripts(t *testing.T) {
	script.Run(t, func(t *testing.T) script.Machine {
		w := &world{Capacity: Capacity{Stack: &stack.Description{}}}
		return func(e script.Event) []string {
			switch e.Verb {
			case "schedule":
				Schedule(&w.Allocation, w.Capacity)
				return w.holdings()
			case "stack":
				w.Stack.Cores, w.Stack.AppCores = e.Int("cores", 0), e.Int("cap", 0)
			default:
				w.apply(t, e)
			}
			return nil
		}
	})
}

type world struct {
	Capacity
	registry.Allocation
}

func (w *world) apply(t *testing.T, e script.Event) {
	name, cores, memory := e.Words[0], e.Int("cores", 0), int64(e.Int("memory", 0))<<20
	switch e.Verb {
	case "function":
		w.Stack.Functions = append(w.Stack.Functions, stack.Function{Name: name, Cores: cores, MemoryMB: e.Int("memory", 0)})
	case "worker":
		w.Workers = append(w.Workers, registry.Worker{ID: name, Cores: cores, Memory: memory, Platform: cmp.Or(e.Options["platform"], "linux")})
	case "app":
		if w.Claim(name) == nil {
			w.Claims = append(w.Claims, registry.Claim{App: name})
		}
		c := w.Claim(name)
		*c = registry.Claim{
			App: name, Cores: cores, TaskCores: e.Int("task", 1), Memory: memory, MaxCores: e.Int("cap", 0),
			Consolidate: e.Has("consolidate"), StandingOnly: e.Has("standing"),
			Platforms: []string{"linux"}, Avoid: []string{e.Options["avoid"]}, Grants: c.Grants,
		}
		if e.Options["invocations"] != "" {
			c.MaxInvocations = new(e.Int("invocations", 0))
		}
	case "lose":
		w.Workers = slices.DeleteFunc(w.Workers, func(w registry.Worker) bool { return w.ID == name })
		for i := range w.Claims {
			w.Claims[i].Grants = slices.DeleteFunc(w.Claims[i].Grants, func(g registry.Grant) bool { return g.Worker == name })
		}
	case "exit":
		c := w.Claim(name)
		i := slices.IndexFunc(c.Grants, func(g registry.Grant) bool { return g.Function+g.Worker == e.Words[1] })
		if c.Grants[i].Count--; c.Grants[i].Count == 0 {
			c.Grants = slices.Delete(c.Grants, i, i+1)
		}
	case "end":
		w.Release(name)
	default:
		t.Fatalf("unknown event %q", e.Verb)
	}
}

func (w *world) holdings() (claims []string) {
	for _, c := range w.Claims {
		text := c.App + ":"
		for _, g := range c.Grants {
			if text += fmt.Sprintf(" %s:%d", g.Function+g.Worker, g.Cores); g.Count > 1 {
				text += fmt.Sprintf("*%d", g.Count)
			}
		}
		claims = append(claims, text)
	}
	return claims
}
