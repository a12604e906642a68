package ops

import "github.com/mayfly/mayfly/pkg/spill"

// Cells are the running results of a combine: the only records that the engine
// holds as objects. They are numbered from zero, and a number equal to their
// count makes a new one.
type Cells interface {
	// Bind sets the input slot.
	Bind(in any)
	// Add adds the value in the input slot to a cell.
	Add(number int32)
	// hold returns a function that puts a record in a batch, and Apply adds the
	// batch. It is typed whole, since one more call for each record would show.
	hold(to *intake) func()
	Apply(numbers []int32)
	// Spread makes room for that many cells, and returns a function that moves
	// an old cell there. Apply starts any of the others when given ^number.
	Spread(count int) (move func(from, to int32))
	// Pass puts in the output slot what a new cell for the input would hold.
	Pass()
	// Load copies a cell to the output slot, and Store copies it back.
	Load(number int32)
	Store(number int32)
	Reset()
}

// Combiner binds Cells to an input and an output slot. They call detach to
// make what is in the output slot share no memory.
type Combiner func(in, out any, detach func()) Cells

// NewCombiner returns a Combiner whose cells start as create of the first value.
// A nil create takes the value as it is, and then U must be V.
func NewCombiner[V, U any](create func(V) U, add func(U, V) U) Combiner {
	return func(in, out any, detach func()) Cells {
		return &cells[V, U]{in: in.(*V), out: out.(*U), create: create, add: add, detach: detach}
	}
}

type cells[V, U any] struct {
	in      *V
	out     *U
	create  func(V) U
	add     func(U, V) U
	detach  func()
	all     []U
	held    *[spill.BatchSize]V
	touched U // keeps the compiler from dropping the early loads: see spill.Batch
}

func (c *cells[V, U]) Bind(in any) { c.in = in.(*V) }

func (c *cells[V, U]) Add(number int32) {
	if int(number) < len(c.all) {
		c.all[number] = c.add(c.all[number], *c.in)
	} else {
		c.grow(c.in)
	}
}

// Inlined into its wrapper, the closure would get no inlining of its own.
//
//go:noinline
func (c *cells[V, U]) hold(to *intake) func() {
	if c.held == nil {
		c.held = new([spill.BatchSize]V)
	}
	in, held := c.in, c.held
	return func() {
		if to.passes > 0 && to.pass() {
			return
		}
		var waiting int
		if word, ok := to.key.Word(); ok {
			waiting = to.batch.AddWord(word)
		} else if waiting = to.batch.Add(to.key.Bytes()); to.original != nil {
			to.keepOriginal(waiting - 1)
		}
		if held[waiting-1] = *in; waiting == to.size {
			to.flush()
		}
	}
}

// manyCells is about how many fit in a core's own cache.
const manyCells = 16 << 10

func (c *cells[V, U]) Apply(numbers []int32) {
	if all := c.all; len(all) > manyCells {
		for _, number := range numbers {
			c.touched = all[min(int(number^number>>31), len(all)-1)]
		}
	}
	for i, number := range numbers {
		switch {
		case uint(number) < uint(len(c.all)):
			c.all[number] = c.add(c.all[number], c.held[i])
		case number < 0:
			c.start(&c.held[i])
			c.all[^number] = *c.out
		default:
			c.grow(&c.held[i])
		}
	}
}

func (c *cells[V, U]) Spread(count int) func(from, to int32) {
	old := c.all
	c.all = make([]U, count)
	return func(from, to int32) { c.all[to] = old[from] }
}

// grow detaches the new cell, since add may change it, and its strings would
// keep their whole chunks alive.
func (c *cells[V, U]) grow(first *V) {
	c.start(first)
	c.detach()
	c.all = append(c.all, *c.out)
}

func (c *cells[V, U]) start(first *V) {
	if c.create != nil {
		*c.out = c.create(*first)
	} else {
		*c.out = *any(first).(*U)
	}
}

func (c *cells[V, U]) Pass()              { c.start(c.in) }
func (c *cells[V, U]) Load(number int32)  { *c.out = c.all[number] }
func (c *cells[V, U]) Store(number int32) { c.all[number] = *c.out }

func (c *cells[V, U]) Reset() {
	clear(c.all)
	c.all, c.touched = c.all[:0], *new(U)
}
