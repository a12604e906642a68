package ops

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/spill"
)

// This file has the operators that rearrange partitions without a shuffle.

func numberData(n int64) []byte { return binary.AppendVarint(nil, n) }

func dataNumber(s *plan.Split) int64 {
	n, _ := binary.Varint(s.Data)
	return n
}

// over returns a layout computed in the same task as its parents. Its Split
// does not hold the parents' layouts, which would keep their plan alive.
func over(parents []*plan.Layout, partitions int) (*plan.Layout, []func(int, *plan.Draft) plan.Split) {
	l := &plan.Layout{Partitions: partitions, Parents: parents}
	splits := make([]func(int, *plan.Draft) plan.Split, len(parents))
	for i, p := range parents {
		l.Bytes, splits[i] = min(l.Bytes+p.Bytes, 1<<60), p.Split
	}
	return l, splits
}

func checkTotal(at plan.Place, partitions int) error {
	if partitions > plan.MaxPartitions {
		return fmt.Errorf("%v: it would have %d partitions and the limit is %d: Coalesce its inputs", at, partitions, plan.MaxPartitions)
	}
	return nil
}

// Union adds a node with the partitions of all its parents.
func Union(at plan.Place, parents ...*plan.Node) *plan.Node {
	n := add(at, typesOf(parents[0]), parents...)
	n.Settle = func(_ plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		starts := []int{0}
		for i, p := range parents {
			starts = append(starts, starts[i]+p.Partitions)
		}
		if err := checkTotal(at, starts[len(parents)]); err != nil {
			return nil, err
		}
		l, splits := over(parents, starts[len(parents)])
		l.Split = func(i int, d *plan.Draft) plan.Split {
			after, _ := slices.BinarySearch(starts, i+1)
			return plan.Split{Partition: i, Data: numberData(int64(after - 1)), Parents: []plan.Split{splits[after-1](i-starts[after-1], d)}}
		}
		return l, nil
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream { return parents[dataNumber(s)].Open(t, &s.Parents[0]) }
	return n
}

// regroup adds a node whose partitions are each a run of its parent's. From the
// parent's layout, choose gives the first, and where each run ends.
func regroup(at plan.Place, parent *plan.Node, choose func(parent *plan.Layout) (first int, ends []int)) *plan.Node {
	n := add(at, typesOf(parent), parent)
	n.Settle = func(_ plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		first, ends := choose(parents[0])
		return runsOf(parents, first, ends), nil
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		if len(s.Parents) == 1 {
			return parent.Open(t, &s.Parents[0])
		}
		out := typesOf(n).slots()
		out.Run = func(next func()) {
			for i := range s.Parents {
				in := parent.Open(t, &s.Parents[i])
				move := copier(out, in)
				in.Run(func() { move(); next() })
			}
		}
		return out
	}
	return n
}

// runsOf lays out partitions whose Splits have those of a run of the parent's.
func runsOf(parents []*plan.Layout, first int, ends []int) *plan.Layout {
	bounds := append([]int{first}, ends...)
	l, splits := over(parents, len(ends))
	l.Identity = fmt.Append(nil, bounds)
	l.Split = func(i int, d *plan.Draft) plan.Split {
		s := plan.Split{Partition: i}
		for p := bounds[i]; p < bounds[i+1]; p++ {
			s.Parents = append(s.Parents, splits[0](p, d))
		}
		return s
	}
	return l
}

func evenRuns(total, runs int) (ends []int) {
	for i := range runs {
		ends = append(ends, int(boundary(uint64(total), i+1, runs)))
	}
	return ends
}

// Coalesce adds a node that joins neighbouring partitions into at most that many.
func Coalesce(at plan.Place, parent *plan.Node, partitions int) *plan.Node {
	CheckPartitions(at, partitions)
	return regroup(at, parent, func(l *plan.Layout) (int, []int) { return 0, evenRuns(l.Partitions, min(partitions, l.Partitions)) })
}

func zipLayout(at plan.Place, parents []*plan.Layout) (*plan.Layout, error) {
	if a, b := parents[0].Partitions, parents[1].Partitions; a != b {
		return nil, fmt.Errorf("%v: the datasets have %d and %d partitions, and must have the same number: to pair records by position, join them after ZipWithIndex", at, a, b)
	}
	l, splits := over(parents, parents[0].Partitions)
	l.Split = func(i int, d *plan.Draft) plan.Split {
		return plan.Split{Partition: i, Parents: []plan.Split{splits[0](i, d), splits[1](i, d)}}
	}
	return l, nil
}

// Zip adds a node that pairs its parents' records by position.
func Zip(at plan.Place, left, right *plan.Node, newStash func(from, to any) Stash) *plan.Node {
	errUneven := errors.New("a partition has more records in one dataset than in the other: to pair records by position, join them after ZipWithIndex")
	n := Whole(at, Types{left.Value, right.Value}, func(p *Partition) error {
		// The right side runs in a coroutine, and a switch costs more than most records do.
		rights, size := newStash(p.In[1].Value, p.Out.Value), batchSize(p.In[1])
		pull, stop := iter.Pull(func(yield func(count int) bool) {
			count := 0
			p.Each(1, func() bool {
				rights.Put(count)
				if count++; count < size {
					return true
				}
				count = 0
				return yield(size)
			})
			if count > 0 {
				yield(count)
			}
		})
		defer stop()
		var used, held int
		another := func() bool {
			if used == held {
				held, _ = pull()
				used = 0
			}
			return held > 0
		}
		moveKey, even := codec.Copier(p.Out.Key, p.In[0].Value), true
		p.Each(0, func() bool {
			if even = another(); even {
				moveKey()
				rights.Get(used)
				used++
				p.Next()
			}
			return even
		})
		if !even || another() {
			return plan.Fatal(errUneven)
		}
		return nil
	}, left, right)
	n.Impure = true // parts of the two sides would not line up
	return n
}

// Cartesian adds a node that pairs each record of left with each of right.
func Cartesian(at plan.Place, left, right *plan.Node) *plan.Node {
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
			t.Read(n, &s.Parents[1], true, held.Adopt)
			pair := func(_, payload []byte) {
				t.Check()
				t.Must(n, coder.DecodePayload(payload))
				next()
			}
			outer.Run(func() { held.Scan(pair) })
		}}
	}
	return n
}

// numbered adds a node that gives records the keys first, first+step, and so on.
func numbered(at plan.Place, parent *plan.Node, firsts func(d plan.Driver, parent *plan.Layout) (first []int64, step int64, err error)) *plan.Node {
	n := add(at, Types{reflect.TypeFor[int64](), parent.Value}, parent)
	n.Settle = func(d plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		first, step, err := firsts(d, parents[0])
		l, splits := over(parents, parents[0].Partitions)
		l.Identity = fmt.Append(nil, first)
		l.Split = func(i int, d *plan.Draft) plan.Split {
			return plan.Split{Partition: i, Data: binary.AppendVarint(numberData(first[i]), step), Parents: []plan.Split{splits[0](i, d)}}
		}
		return l, err
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		in := parent.Open(t, &s.Parents[0])
		number, size := binary.Varint(s.Data)
		step, _ := binary.Varint(s.Data[size:])
		return plan.Stream{Key: &number, Value: in.Value, Run: func(next func()) {
			in.Run(func() { next(); number += step })
		}}
	}
	return n
}

// ZipWithIndex adds a node that numbers records from zero. It caches them, so
// that those it numbers are those it counted.
func ZipWithIndex(at plan.Place, parent *plan.Node) *plan.Node {
	return numbered(at, Cache(at, parent), func(d plan.Driver, parent *plan.Layout) ([]int64, int64, error) {
		counts, err := d.Count(parent)
		var before int64
		for i, count := range counts {
			counts[i], before = before, before+count
		}
		return counts, 1, err
	})
}

// ZipWithUniqueID adds a node that numbers records with gaps, and so needs no count.
func ZipWithUniqueID(at plan.Place, parent *plan.Node) *plan.Node {
	return numbered(at, parent, func(_ plan.Driver, parent *plan.Layout) ([]int64, int64, error) {
		first := make([]int64, parent.Partitions)
		for i := range first {
			first[i] = int64(i)
		}
		return first, int64(len(first)), nil
	})
}

// PartitionedLike adds a node that claims for its parent's pairs the partitioner
// of an ancestor with the same partitions. It checks each key, since one out of
// place would silently miss its joins. A task cannot check against ByFunc, whose
// function may be another job's, so that one is not claimed.
func PartitionedLike(at plan.Place, parent, ancestor *plan.Node) *plan.Node {
	errMoved := errors.New("it gave a key that belongs in another partition: to change keys, call MapPartitions on Entries")
	var n *plan.Node
	n = Filter(at, parent, func(l *Link) func() {
		fact := l.Task.Facts[n.ID]
		if fact == nil {
			return l.Next
		}
		by, err := codec.Unmarshal[plan.Partitioner](fact)
		l.Task.Must(n, err)
		key := plan.BindKey(l.In.Key)
		return func() {
			if by.Partition(key.Bytes()) != l.Partition {
				l.Task.Must(n, plan.Fatal(errMoved))
			}
			l.Next()
		}
	})
	n.Settle = func(d plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		l := plan.Narrow(parents[0])
		before, err := d.Layout(ancestor)
		if err == nil && before.Partitioner != nil && before.Partitioner.Scheme != plan.ByFunc {
			l.Partitioner = before.Partitioner
			l.Fact, err = codec.Marshal(*l.Partitioner)
		}
		return l, err
	}
	return n
}
