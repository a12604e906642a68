package plan

import "sync"

// Cleanups let go of what a task, or one call in it, leaves open.
type Cleanups struct {
	mu       sync.Mutex
	deferred []func()
}

// Defer has End call f. Any goroutine may call it.
func (c *Cleanups) Defer(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deferred = append(c.deferred, f)
}

// End calls what was deferred.
func (c *Cleanups) End() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.deferred {
		f()
	}
	c.deferred = nil
}
