package planner

import (
	"slices"
	"sync"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
)

// item is an input that has no result yet.
type item struct {
	index    int
	attempts int32 // that failed
	crashed  bool  // an executor has died with it alone in a task
}

// batch is the items of one task. Notes come twice, late or never, the output
// repeats them, and the scheduler may run the task again, so each item is taken
// out of its batch by the first news of it, and later news is ignored.
type batch struct {
	spec    plan.Batch
	items   []item  // by position
	rate    float64 // its share of the limit
	suspect bool    // its items were in a task that failed

	mu    sync.Mutex
	taken []bool
}

// split encodes the items that are still the batch's, so that a second attempt
// at the task does not repeat those reported.
func (b *batch) split(int) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	spec := b.spec
	if slices.Contains(b.taken, true) {
		var kept []byte
		for rest := codec.Bytes(spec.Items); len(rest) > 0; {
			var item plan.Item
			if item, rest = plan.NextItem(rest); !b.taken[item.Position] {
				kept = plan.AppendItem(kept, item)
			}
		}
		spec.Items = codec.String(kept)
	}
	return encode(plan.Split{Data: encode(spec)})
}

// stale replaces, in a Progress's Done, a position that was taken before.
const stale = -1

// take takes the items that p tells of, and leaves in p only what is news. It
// returns the items given back, and whether there was any news.
func (b *batch) take(p *plan.Progress) (returned []item, news bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	seen := func(position int) bool {
		was := b.taken[position]
		b.taken[position], news = true, news || !was
		return was
	}
	for i, position := range p.Done {
		if seen(int(position)) {
			p.Done[i] = stale
		}
	}
	p.Failed = slices.DeleteFunc(p.Failed, func(f plan.FailedItem) bool { return seen(f.Position) })
	for position := p.Rest; p.GivesBack && position < len(b.items); position++ {
		if !seen(position) {
			returned = append(returned, b.items[position])
		}
	}
	return returned, news
}

// takeRest takes the items of which nothing has been heard.
func (b *batch) takeRest() []item {
	rest, _ := b.take(&plan.Progress{GivesBack: true})
	return rest
}
