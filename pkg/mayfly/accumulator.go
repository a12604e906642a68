package mayfly

import (
	"errors"
	"reflect"
	"sync"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Counter is a sum over a job's tasks. It counts each partition of each stage
// once, whatever was retried. An operator that runs in two stages counts in both.
type Counter struct {
	graph *plan.Graph
	index int
	accum *plan.Accum
}

// Counter returns the job's counter of that name, which its summary shows.
func (p *Plan) Counter(name string) *Counter {
	if c := p.counters[name]; c != nil {
		return c
	}
	if name == "" {
		p.graph.At("Counter").Reject(errors.New("a counter needs a name"))
	}
	c := &Counter{p.graph, len(p.graph.Accums), &plan.Accum{Name: name}}
	p.graph.Accums = append(p.graph.Accums, c.accum)
	if p.counters == nil {
		p.counters = map[string]*Counter{}
	}
	p.counters[name] = c
	return c
}

// Add adds n. Any goroutine of a task may call it.
func (c *Counter) Add(n int64) { c.accum.Count.Add(n) }

// Value is the total once the job's other actions are done.
func (c *Counter) Value() Value[int64] {
	return Value[int64]{&plan.Value{Place: c.graph.At("Counter"), Derive: func(d plan.Driver, _ []any) (any, error) {
		var total int64
		for _, part := range d.Accums(c.index) {
			total += part.Count
		}
		return total, nil
	}}}
}

// Accumulator is like a [Counter], for a type of your own.
type Accumulator[T any] struct {
	graph *plan.Graph
	index int
	zero  func() T
	merge func(T, T) T

	mu    sync.Mutex
	total *T // nil until the first Add
}

// Accumulator makes an accumulator that starts from zero. Its merge must be
// associative and commutative, and may change and return its first argument.
func (p *Plan) Accumulator[T any](zero func() T, merge func(T, T) T) *Accumulator[T] {
	p.graph.At("Accumulator").Reject(codec.Check(reflect.TypeFor[T]()))
	a := &Accumulator[T]{graph: p.graph, index: len(p.graph.Accums), zero: zero, merge: merge}
	p.graph.Accums = append(p.graph.Accums, &plan.Accum{Flush: func() ([]byte, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.total == nil {
			return nil, nil
		}
		return codec.Marshal(a.total)
	}})
	return a
}

// Add merges v in. Any goroutine of a task may call it.
func (a *Accumulator[T]) Add(v T) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.total == nil {
		a.total = new(a.zero())
	}
	*a.total = a.merge(*a.total, v)
}

// Value is the total once the job's other actions are done.
func (a *Accumulator[T]) Value() Value[T] {
	return Value[T]{&plan.Value{Place: a.graph.At("Accumulator"), Derive: func(d plan.Driver, _ []any) (any, error) {
		total := a.zero()
		for _, part := range d.Accums(a.index) {
			v, err := codec.Unmarshal[*T](part.Value)
			if err != nil {
				return nil, err
			}
			total = a.merge(total, *v)
		}
		return total, nil
	}}}
}
