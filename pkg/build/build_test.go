package build

import (
	"errors"
	"log"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type node struct {
	name  string
	links map[string]*node
}

func ring(last string) *node {
	nodes := []*node{{name: "a"}, {name: "b"}, {name: last}}
	for i, n := range nodes {
		n.links = map[string]*node{"next": nodes[(i+1)%3], "previous": nodes[(i+2)%3]}
	}
	return nodes[0]
}

func syncMap(value int) *sync.Map {
	var m sync.Map
	for i := range 20 {
		m.Store(i, value)
	}
	return &m
}

func atomicPointer(s string) *atomic.Pointer[string] {
	var p atomic.Pointer[string]
	p.Store(&s)
	return &p
}

func TestDigest(t *testing.T) {
	used := func(r *strings.Replacer) *strings.Replacer { r.Replace("abc"); return r }
	type guarded struct {
		mu sync.Mutex
		n  int
	}
	locked := &guarded{n: 1}
	locked.mu.Lock()
	for _, c := range []struct{ value, same, other any }{
		{ring("c"), ring("c"), ring("d")},
		{syncMap(1), syncMap(1), syncMap(2)},
		{atomicPointer("a"), atomicPointer("a"), atomicPointer("b")},
		{regexp.MustCompile("a+"), regexp.MustCompile("a+"), regexp.MustCompile("b+")},
		{strings.NewReplacer("a", "b"), used(strings.NewReplacer("a", "b")), strings.NewReplacer("a", "c")},
		{&guarded{n: 1}, locked, &guarded{n: 2}},
		{log.New(os.Stdout, "", 0), log.New(os.Stderr, "", 0), (*log.Logger)(nil)},
		{map[int]int{1: 2, 2: 1}, map[int]int{2: 1, 1: 2}, map[int]int{1: 1, 2: 2}},
		{[]any{1, true}, []any{1, true}, []any{uint(1), true}},
		{[]byte("a"), []byte("a"), []byte("b")},
		{math.NaN(), -math.NaN(), 0.0},
		{strings.ToUpper, strings.ToUpper, strings.ToLower},
		{new(0), new(0), (*int)(nil)},
		{time.FixedZone("", 1), time.FixedZone("", 1), time.FixedZone("", 2)},
	} {
		sum := digest(reflect.ValueOf(c.value))
		for range 10 {
			if digest(reflect.ValueOf(c.same)) != sum {
				t.Fatalf("%T: equal values differ", c.value)
			}
		}
		if digest(reflect.ValueOf(c.other)) == sum {
			t.Errorf("%T: different values agree", c.value)
		}
	}
}

func TestCompare(t *testing.T) {
	t.Cleanup(func() { watches, initial = nil, sync.OnceValue(Snapshot) })
	limit, table := 1, map[string]int{"a": 1}
	Watch("table", "main.go:2", &table)
	Watch("limit", "main.go:1", &limit)
	WatchEnv("MAYFLY_TEST_KEY", "main.go:3")
	if err := Compare(Snapshot()); err != nil {
		t.Fatal(err)
	}
	table["a"]++
	t.Setenv("MAYFLY_TEST_KEY", "x")
	err := Compare(Snapshot())
	if err == nil || strings.Contains(err.Error(), "limit") ||
		!strings.Contains(err.Error(), "main.go:2: job code reads table") || !strings.Contains(err.Error(), "--env MAYFLY_TEST_KEY") {
		t.Errorf("got %v", err)
	}
}

func TestExecutor(t *testing.T) {
	if _, err := Executor("linux/arm64"); !errors.Is(err, errNotVetted) {
		t.Errorf("an unvetted build: %v", err)
	}
	Register(Info{Identity: "x"})
	t.Cleanup(func() { Register(Info{}) })
	if _, err := Executor("plan9/arm"); err == nil || !strings.Contains(err.Error(), "no executor for plan9/arm") {
		t.Errorf("another platform: %v", err)
	}
	dir := t.TempDir()
	t.Setenv(ExecutorsVariable, dir)
	if err := os.WriteFile(filepath.Join(dir, FileName("plan9/arm")), []byte("binary"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := Executor("plan9/arm"); string(got) != "binary" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Executor(runtime.GOOS + "/" + runtime.GOARCH); err != nil {
		t.Errorf("a standing worker of the driver's own platform: %v", err)
	}
}
