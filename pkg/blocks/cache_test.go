package blocks

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
)

func TestTheLeastRecentlyUsedGoesFirst(t *testing.T) {
	c := NewCache[string, int](2500 + 2*overhead)
	c.Put("a", 1, 1000)
	c.Put("b", 2, 1000)
	c.Get("a")
	c.Put("c", 3, 1000)
	for key, want := range map[string]bool{"a": true, "b": false, "c": true} {
		if _, found := c.Get(key); found != want {
			t.Errorf("%s found: %v, want %v", key, found, want)
		}
	}
}

func TestConcurrentLoadsShareOneSuccess(t *testing.T) {
	c := NewCache[string, int](1 << 20)
	var loads, failures atomic.Int64
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			value, err := c.Load("key", func() (int, int64, error) {
				if loads.Add(1) == 1 {
					return 0, 0, errors.New("first load fails")
				}
				return 7, 1, nil
			})
			if err != nil || value != 7 {
				failures.Add(1)
			}
		})
	}
	callers.Wait()
	if loads.Load() != 2 || failures.Load() != 1 {
		t.Errorf("%d loads and %d failures, want 2 and 1", loads.Load(), failures.Load())
	}
}
