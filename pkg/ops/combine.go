package ops

import (
	"reflect"
	"slices"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/spill"
)

// Combine adds nodes that combine each key's values: with first before the
// shuffle, into values of the given type, and with merge after it.
func Combine(at plan.Place, parent *plan.Node, value reflect.Type, first, merge Combiner, how Shuffling) *plan.Node {
	return combine(at, Shuffle(at, combine(at, parent, value, first, true), how), value, merge, false)
}

var ignore = NewCombiner(nil, func(a, _ struct{}) struct{} { return a })

// Distinct adds nodes that keep one of each record.
func Distinct(at plan.Place, parent *plan.Node, how Shuffling) *plan.Node {
	return Keys(at, Combine(at, AsKeys(at, parent), nothing, ignore, ignore, how))
}

// fewerKeys adds a node with a parent's keys and no values, and most repeats dropped.
func fewerKeys(at plan.Place, parent *plan.Node) *plan.Node {
	return combine(at, MapValues(at, parent, nothing, nil), nothing, ignore, true)
}

func combine(at plan.Place, parent *plan.Node, value reflect.Type, bind Combiner, partial bool) *plan.Node {
	n := add(at, Types{parent.Key, value}, parent)
	n.Settle = func(d plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		// The more records a task combines before a shuffle, the fewer cross it.
		in, tasks := parents[0], parents[0].Partitions
		if partial && in.Elastic && in.Partitioner == nil {
			tasks = min(tasks, max(d.Cores(), int(in.Bytes/d.TaskBytes(in.Bytes))))
		}
		l := runsOf(parents, 0, evenRuns(in.Partitions, tasks))
		l.Partitioner, l.Elastic = in.Partitioner, in.Elastic
		return l, nil
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		c := &combiner{task: t, node: n, partial: partial, in: parent.Open(t, &s.Parents[0]), out: typesOf(n).slots(), share: t.Claim(n), index: &spill.Index{}}
		c.value = plan.Bind(c.out.Value)
		c.cells = bind(c.in.Value, c.out.Value, detacher(c.value))
		c.out.Run = func(next func()) {
			defer c.share.Release()
			c.next = next
			c.consume()
			for i := range s.Parents[1:] {
				c.in = parent.Open(t, &s.Parents[1+i])
				c.cells.Bind(c.in.Value)
				c.consume()
			}
			c.finish()
		}
		return c.out
	}
	return n
}

func detacher(s *codec.Slot) func() {
	if s.Flat() {
		return func() {}
	}
	return s.Detach
}

// combiner combines one partition in a hash table. When that is full, a partial
// combiner passes on what it has; a final one moves it to a sorter, and merges
// equal keys at the end.
type combiner struct {
	intake
	task    *plan.Task
	node    *plan.Node
	partial bool
	in, out plan.Stream
	share   *spill.Share
	value   *codec.Slot // of out
	next    func()

	index     numbering
	cells     Cells
	originals []byte // each key as first seen, where its ordered encoding is not exact
	sorter    *spill.Sorter
	small     bool    // a large table did not pay: see hotKeys
	hotShare  float64 // of the records, as last measured: a Direct does not show it

	// Counted since the table was last empty:
	records, nextReview, lastDetach int64
	reviewed                        struct{ records, keys int64 }
	hot                             int64 // since the last review: repeats of the first hotKeys keys
}

// numbering is a *spill.Index, or the *spill.Direct that took over from it.
type numbering interface {
	InsertAll(b *spill.Batch) []int32
	Len() int
	Numbers() int
	Bytes() int64
	Drain(yield func(number int32, key []byte))
}

// intake gathers a combiner's input into batches.
type intake struct {
	passes   int          // how many more records go straight on,
	kept     *spill.Index // unless their keys are in this
	pass     func() bool
	flush    func()
	size     int
	key      *codec.Key
	original *codec.Slot // the key, if its ordered encoding is not exact
	batch    spill.Batch
	waiting  [spill.BatchSize][]byte // the batch's originals
}

func (in *intake) keepOriginal(i int) { in.waiting[i] = in.original.Append(in.waiting[i][:0]) }

// consume adds the records of in.
func (c *combiner) consume() {
	copyKey, next := codec.Copier(c.out.Key, c.in.Key), c.next
	c.flush = c.applyBatch
	c.pass = func() bool {
		if c.kept != nil && c.kept.Has(c.key.Bytes()) {
			return false
		}
		copyKey()
		c.cells.Pass()
		next()
		if c.passes--; c.passes == 0 && c.kept != nil {
			c.applyBatch()
			c.restart()
		}
		return true
	}
	c.size = batchSize(plan.Stream{Value: c.in.Value, Fresh: c.in.Fresh}) // keys wait as bytes
	if c.key = plan.BindKey(c.in.Key); !c.key.Exact() {
		c.original = plan.Bind(c.in.Key)
	}
	c.in.Run(c.cells.hold(&c.intake))
	c.applyBatch()
}

func (c *combiner) finish() {
	if c.sorter == nil {
		c.drain(c.next)
		return
	}
	defer c.sorter.Reset()
	c.overflow()
	c.mergeSorted()
}

func (c *combiner) applyBatch() {
	known := int32(c.index.Len())
	numbers := c.index.InsertAll(&c.batch)
	if len(numbers) == 0 {
		return
	}
	if first := uint32(min(known, hotKeys)); c.partial {
		for _, number := range numbers {
			c.hot += (int64(uint32(number)) - int64(first)) >> 63 & 1 // a branch would be mispredicted
		}
	}
	for i := 0; c.original != nil && i < len(numbers); i++ {
		if numbers[i] == known {
			c.originals = append(c.originals, c.waiting[i]...)
			known++
		}
	}
	c.cells.Apply(numbers)
	if c.records += int64(len(numbers)); c.records >= c.nextReview {
		c.review(numbers[0])
	}
}

func (c *combiner) overflow() {
	if c.partial {
		c.drain(c.next)
		return
	}
	if c.sorter == nil {
		c.sorter = spill.NewSorter(c.share.Part(4))
	}
	coder := plan.NewCoder(c.out, true)
	c.drain(func() { c.sorter.Add(coder.Encode()) })
}

// drain empties the table through the output slots.
func (c *combiner) drain(next func()) {
	key, original := plan.BindKey(c.out.Key), plan.Bind(c.out.Key)
	originals, exact := slices.Clip(c.originals), key.Exact()
	c.index.Drain(func(number int32, ordered []byte) {
		c.task.Check()
		var err error
		if exact {
			err = key.Decode(ordered)
		} else {
			originals, err = original.Decode(originals)
		}
		c.task.Must(c.node, err)
		c.cells.Load(number)
		next()
	})
	c.cells.Reset()
	c.index = &spill.Index{}
	c.originals, c.records, c.nextReview, c.lastDetach = nil, 0, 0, 0
	c.reviewed.records, c.reviewed.keys, c.hot = 0, 0, 0
}

// mergeSorted decodes into the input's slots, which it has finished with.
func (c *combiner) mergeSorted() {
	coder := plan.NewCoder(plan.Stream{Key: c.out.Key, Value: c.in.Value}, true)
	groups := c.sorter.Groups()
	merge := func(payload []byte) bool {
		c.task.Must(c.node, coder.Decode(groups.Key, payload))
		c.cells.Add(0)
		return true
	}
	for groups.Next() {
		c.task.Check()
		groups.Payloads(merge)
		c.cells.Load(0)
		c.cells.Reset()
		c.next()
	}
}
