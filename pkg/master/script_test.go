package master

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
)

// TestScripts runs testdata/*.txt. A line "== NAME" starts a scenario on an
// empty stack. The others are events, with memory in MiB:
//
//	stack cores=N [cap=N]
//	function NAME cores=N memory=N
//	worker NAME cores=N memory=N [platform=P]
//	app NAME cores=N [task=N] [memory=N] [cap=N] [invocations=N] [avoid=WORKER] [consolidate] [standing]
//	lose WORKER          its executors go with it
//	exit APP PLACE       one executor there ends
//	end APP
//
// or "=> APP: GRANT...; APP: ...", which schedules and gives all that is then
// held. A grant is PLACE:CORES, with *COUNT if there are several.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, scenario := range strings.Split(string(text), "== ")[1:] {
			lines := strings.Split(scenario, "\n")
			t.Run(lines[0], func(t *testing.T) {
				w := world{Capacity: Capacity{Stack: &stack.Description{}}}
				for _, line := range lines[1:] {
					if want, ok := strings.CutPrefix(line, "=> "); ok {
						Schedule(&w.Allocation, w.Capacity)
						if got := w.String(); got != want {
							t.Fatalf("%s:\n got %s\nwant %s", file, got, want)
						}
					} else if line != "" && line[0] != '#' {
						w.apply(t, strings.Fields(line))
					}
				}
			})
		}
	}
}

type world struct {
	Capacity
	registry.Allocation
}

func (w *world) apply(t *testing.T, words []string) {
	options := map[string]string{}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		options[name] = cmp.Or(value, "set")
	}
	number := func(name string) int {
		n, err := strconv.Atoi(cmp.Or(options[name], "0"))
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	name, cores, memory := words[1], number("cores"), int64(number("memory"))<<20
	switch words[0] {
	case "stack":
		w.Stack.Cores, w.Stack.AppCores = cores, number("cap")
	case "function":
		w.Stack.Functions = append(w.Stack.Functions, stack.Function{Name: name, Cores: cores, MemoryMB: number("memory")})
	case "worker":
		w.Workers = append(w.Workers, registry.Worker{ID: name, Cores: cores, Memory: memory, Platform: cmp.Or(options["platform"], "linux")})
	case "app":
		if w.Claim(name) == nil {
			w.Claims = append(w.Claims, registry.Claim{App: name})
		}
		c := w.Claim(name)
		*c = registry.Claim{
			App: name, Cores: cores, TaskCores: max(number("task"), 1), Memory: memory, MaxCores: number("cap"),
			Consolidate: options["consolidate"] != "", StandingOnly: options["standing"] != "",
			Platforms: []string{"linux"}, Avoid: []string{options["avoid"]}, Grants: c.Grants,
		}
		if options["invocations"] != "" {
			c.MaxInvocations = new(number("invocations"))
		}
	case "lose":
		w.Workers = slices.DeleteFunc(w.Workers, func(w registry.Worker) bool { return w.ID == name })
		for i := range w.Claims {
			w.Claims[i].Grants = slices.DeleteFunc(w.Claims[i].Grants, func(g registry.Grant) bool { return g.Worker == name })
		}
	case "exit":
		c := w.Claim(name)
		i := slices.IndexFunc(c.Grants, func(g registry.Grant) bool { return g.Function+g.Worker == words[2] })
		if c.Grants[i].Count--; c.Grants[i].Count == 0 {
			c.Grants = slices.Delete(c.Grants, i, i+1)
		}
	case "end":
		w.Release(name)
	default:
		t.Fatalf("unknown event %q", words)
	}
}

func (w *world) String() string {
	var claims []string
	for _, c := range w.Claims {
		text := c.App + ":"
		for _, g := range c.Grants {
			if text += fmt.Sprintf(" %s:%d", g.Function+g.Worker, g.Cores); g.Count > 1 {
				text += fmt.Sprintf("*%d", g.Count)
			}
		}
		claims = append(claims, text)
	}
	return strings.Join(claims, "; ")
}
