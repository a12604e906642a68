package ops

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
)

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
