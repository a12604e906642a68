// Package blocks is an executor's memory in front of the store: cached
// partitions, and values that its tasks share.
package blocks

import (
	"container/list"
	"sync"
)

// Cache holds values up to a total size, and evicts the least recently used.
// Everything in it can be made again, so eviction loses nothing. It is safe for
// concurrent use.
type Cache[K comparable, V any] struct {
	mu       sync.Mutex
	capacity int64
	size     int64
	items    map[K]*list.Element
	recent   list.List // of *item[K, V], newest first
	loading  map[K]chan struct{}
}

type item[K comparable, V any] struct {
	key   K
	value V
	size  int64
}

// overhead is roughly what an item costs besides its value.
const overhead = 256

// NewCache returns a Cache of capacity bytes.
func NewCache[K comparable, V any](capacity int64) *Cache[K, V] {
	return &Cache[K, V]{capacity: capacity, items: map[K]*list.Element{}, loading: map[K]chan struct{}{}}
}

// Capacity is the most that the cache holds.
func (c *Cache[K, V]) Capacity() int64 { return c.capacity }

// Get returns the value under key, if it is there.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.get(key)
}

func (c *Cache[K, V]) get(key K) (value V, found bool) {
	e, found := c.items[key]
	if found {
		c.recent.MoveToFront(e)
		value = e.Value.(*item[K, V]).value
	}
	return value, found
}

// Put adds a value. The newest always stays, even if it alone is too large.
func (c *Cache[K, V]) Put(key K, value V, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key)
	c.items[key] = c.recent.PushFront(&item[K, V]{key, value, size + overhead})
	c.size += size + overhead
	for c.size > c.capacity && c.recent.Len() > 1 {
		c.remove(c.recent.Back().Value.(*item[K, V]).key)
	}
}

// Remove drops values that will not be wanted again.
func (c *Cache[K, V]) Remove(keys ...K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range keys {
		c.remove(key)
	}
}

func (c *Cache[K, V]) remove(key K) {
	if e, found := c.items[key]; found {
		c.size -= c.recent.Remove(e).(*item[K, V]).size
		delete(c.items, key)
	}
}

// Load returns the value under key, calling load if it is missing. Other
// callers wait for that call, and make their own if it fails or panics.
func (c *Cache[K, V]) Load(key K, load func() (value V, size int64, err error)) (V, error) {
	c.mu.Lock()
	for {
		if value, found := c.get(key); found {
			c.mu.Unlock()
			return value, nil
		}
		done, busy := c.loading[key]
		if !busy {
			break
		}
		c.mu.Unlock()
		<-done
		c.mu.Lock()
	}
	done := make(chan struct{})
	c.loading[key] = done
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		delete(c.loading, key)
		c.mu.Unlock()
		close(done)
	}()
	value, size, err := load()
	if err == nil {
		c.Put(key, value, size)
	}
	return value, err
}
