package ops

import (
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/spill"
)

// Cartesian adds a node that pairs each record of left with each of right.
func Cartesian(at plan.Place, left, right *plan.Node, newStash func(from, to any) Stash) *plan.Node {
	// Every task that uses a partition must see the same records in it.
	left, right = Cache(at, left), Cache(at, right)
	n := add(at, Types{left.Value, right.Value}, left, right)
	n.Settle = func(_ plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		across := parents[1].Partitions
		if err := checkTotal(at, parents[0].Partitions*across); err != nil {
			return nil, err
		}
		l, splits := over(parents, parents[0].Partitions*across)
		l.Bytes = int64(min(1<<50, float64(parents[0].Bytes)*float64(parents[1].Bytes)/16))
		l.Split = func(i int, d *plan.Draft) plan.Split {
			return plan.Split{Partition: i, Parents: []plan.Split{splits[0](i/across, d), splits[1](i%across, d)}}
		}
		return l, nil
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		outer, share := left.Open(t, &s.Parents[0]), t.Claim(n)
		inner := typesOf(right).slots()
		return plan.Stream{Key: outer.Value, Value: inner.Value, Run: func(next func()) {
			defer share.Release()
			held, coder := spill.NewSorter(share), plan.NewCoder(inner, false)
			defer held.Reset()
			var bytes int
			t.Read(n, &s.Parents[1], true, func(records []byte) { bytes += len(records); held.Adopt(records) })
			decodeAll := func(each func()) {
				held.Scan(func(_, payload []byte) {
					t.Check()
					t.Must(n, coder.DecodePayload(payload))
					each()
				})
			}
			// A record that the user's code can change is decoded afresh for each pair.
			count, shared := 0, immutable(inner.Value)
			if shared {
				held.Scan(func(_, _ []byte) { count++ })
			}
			if !shared || 2*int64(bytes+count*int(right.Value.Size())) > share.Limit() {
				outer.Run(func() { decodeAll(next) })
				return
			}
			var stashes []Stash
			stashed := 0
			decodeAll(func() {
				if stashed%spill.BatchSize == 0 {
					stashes = append(stashes, newStash(inner.Value, inner.Value))
				}
				stashes[len(stashes)-1].Put(stashed % spill.BatchSize)
				stashed++
			})
			outer.Run(func() {
				for i := range uint(count) {
					t.Check()
					stashes[i/spill.BatchSize].Get(int(i % spill.BatchSize))
					next()
				}
			})
		}}
	}
	return n
}
