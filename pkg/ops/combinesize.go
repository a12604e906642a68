package ops

import "github.com/mayfly/mayfly/pkg/spill"

// review acts on the table's size, and plans the next review for well before it can be full.
func (c *combiner) review(latest int32) {
	keys, limit := int64(c.index.Len()), c.share.Limit()
	if !c.partial {
		limit -= limit / 4 // the sorter's part
	}
	used := c.index.Bytes() + int64(cap(c.originals)) + 2*int64(c.index.Numbers())*int64(c.node.Value.Size()) + c.footprint(latest)
	full := used > limit-limit/8

	x, byArrival := c.index.(*spill.Index)
	if byArrival {
		c.hotShare = float64(c.hot) / float64(c.records-c.reviewed.records)
	}
	givesUp, learnt := c.partial && c.givesUp(keys, full), c.small && keys >= 2*hotKeys
	switch frequent := c.hotShare > 1.0/256; {
	case learnt && frequent && !full:
		if c.kept == nil {
			c.kept, c.passes = x, passesBeside
		}
	case givesUp || learnt || full:
		c.small = c.small || givesUp
		if c.restart(); (givesUp || learnt) && !frequent {
			c.passes = passesAlone
		}
		return
	case byArrival:
		c.goDirect(x, used)
	}

	// The user's function may have put views of its input into the cells.
	if !c.value.Flat() && c.records-c.lastDetach > max(64<<10, used/8) {
		for number := range int32(keys) {
			c.cells.Load(number)
			c.value.Detach()
			c.cells.Store(number)
		}
		c.lastDetach = c.records
	}
	c.reviewed.records, c.reviewed.keys, c.hot = c.records, keys, 0
	c.nextReview = c.records + 1 + min(max(4096, c.records/16), c.records, (limit-used)/(1+2*used/c.records))
}

// When a large table stops paying, frequent keys must still be combined, or all
// of their records would go to one task. So a small table learns them, the other
// records pass for a while, and it learns again, since they may have changed.
const (
	// hotKeys is how many keys stand for the frequent ones, which nearly always come early.
	hotKeys = 1 << 10
	// Fewer records pass beside a table, whose cells may hold views of the input.
	passesBeside, passesAlone = 64 << 10, 256 << 10
)

// givesUp reports whether the table has stopped paying, but for frequent keys.
func (c *combiner) givesUp(keys int64, full bool) bool {
	// Across a network each record costs far more, so combining gets longer to pay.
	patience := int64(128 << 10)
	if c.task.Resources.Remote {
		patience = 1 << 20
	}
	newShare := float64(keys-c.reviewed.keys) / float64(c.records-c.reviewed.records)
	return (full || keys >= patience) && newShare > max(0.5, 0.75*(1-c.hotShare))
}

// restart empties the table, and has records go to it again. The batch must be empty.
func (c *combiner) restart() {
	c.kept, c.passes = nil, 0
	c.overflow()
}

// goDirect keeps the cells of close integer keys by place, once they outgrow the
// processor's cache, if that takes no more than the memory used now.
func (c *combiner) goDirect(x *spill.Index, used int64) {
	if x.Len() <= manyCells || x.Places() == 0 || !c.value.Flat() || 2*int64(x.Places())*int64(c.node.Value.Size()) > used {
		return
	}
	if _, integer := c.key.Word(); integer {
		c.index = x.Direct(c.cells.Spread(x.Places()))
	}
}

// footprint estimates what the cells refer to, from a sample. The latest cell
// stands for those of frequent keys, which may be far larger than the rest.
func (c *combiner) footprint(latest int32) int64 {
	if c.value.Flat() {
		return 0
	}
	measure := func(number int32) int64 {
		c.cells.Load(number)
		return int64(c.value.Footprint())
	}
	keys := int64(c.index.Len())
	samples, sum := min(keys, 32), int64(0)
	for i := range samples {
		sum += measure(int32((2*i + 1) * keys / (2 * samples)))
	}
	return max(sum*keys/samples, measure(latest))
}
