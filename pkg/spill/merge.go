package spill

import "bytes"

// cursor is at one record of a run. A copy moves independently.
type cursor struct {
	key, payload []byte
	prefix       uint64
	age          int // among equal keys, the oldest run goes first
	rest         []byte
	blocks       []block
	file         *File
}

func (c *cursor) next() bool {
	if len(c.rest) == 0 {
		if len(c.blocks) == 0 {
			return false
		}
		c.rest = make([]byte, c.blocks[0].Length)
		c.file.ReadAt(c.rest, c.blocks[0].Offset)
		c.blocks = c.blocks[1:]
	}
	c.key, c.payload, c.rest = NextRecord(c.rest)
	c.prefix = Prefix(c.key)
	return true
}

// skipRepeats, at the end of a block, passes those that only repeat its last
// key, and returns how many records they hold.
func (c *cursor) skipRepeats() (count int) {
	for len(c.rest) == 0 && len(c.blocks) > 0 && c.blocks[0].repeats > 0 {
		count, c.blocks = count+c.blocks[0].repeats, c.blocks[1:]
	}
	return count
}

func (c *cursor) before(d *cursor) bool {
	if c.prefix != d.prefix {
		return c.prefix < d.prefix
	}
	order := bytes.Compare(c.key, d.key)
	return order < 0 || order == 0 && c.age < d.age
}

// merger keeps the cursors of unfinished runs in a binary heap. It is on the
// path of every spilled record, so it does without container/heap's interface.
type merger struct{ heap []*cursor }

// mergeRuns merges runs that are not empty, given oldest first.
func mergeRuns(runs []*run) *merger {
	m := &merger{}
	for age, r := range runs {
		c := &cursor{age: age, blocks: r.blocks, file: r.file}
		c.next()
		m.heap = append(m.heap, c)
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.sink(i)
	}
	return m
}

func (m *merger) sink(i int) {
	for heap := m.heap; ; {
		child := 2*i + 1
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if child >= len(heap) || !heap[child].before(heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
		i = child
	}
}

// restore mends the heap after its top cursor has moved, or has run out.
func (m *merger) restore(more bool) {
	if !more {
		last := len(m.heap) - 1
		m.heap[0] = m.heap[last]
		m.heap = m.heap[:last]
	}
	m.sink(0)
}

func (m *merger) scan(yield func(key, payload []byte)) {
	for len(m.heap) > 0 {
		c := m.heap[0]
		yield(c.key, c.payload)
		m.restore(c.next())
	}
}
