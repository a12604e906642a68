package ops

import (
	"bytes"
	"math"
	"reflect"
	"slices"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Ranking orders records by a score.
type Ranking struct {
	Score reflect.Type
	// Step computes the score in Out's Value, and does not call Next. If it is
	// nil, a record is its own score.
	Step    Step
	Highest bool
}

type ranked struct{ Score, Record []byte }

// leaders keeps the best of what it is offered; among equals, the earliest.
type leaders struct {
	count int
	sign  int
	held  []ranked
	bar   *ranked // once set, only what beats it can be among the best
}

func (l *leaders) admits(score []byte) bool {
	return l.count > 0 && (l.bar == nil || l.sign*bytes.Compare(score, l.bar.Score) < 0)
}

// refuses reports whether the start of a score already rules it out.
func (l *leaders) refuses(head []byte) bool {
	return l.bar != nil && l.sign*bytes.Compare(head, l.bar.Score[:min(len(head), len(l.bar.Score))]) > 0
}

func (l *leaders) add(r ranked) {
	if l.held = append(l.held, r); len(l.held)/2 >= l.count {
		l.bar = new(l.best()[l.count-1])
	}
}

func (l *leaders) best() []ranked {
	slices.SortStableFunc(l.held, func(a, b ranked) int { return l.sign * bytes.Compare(a.Score, b.Score) })
	l.held = l.held[:min(l.count, len(l.held))]
	return l.held
}

// Top adds an action that gives the count best records, best first, as a slice of that type.
func Top(at plan.Place, parent *plan.Node, count int, by Ranking, slice reflect.Type) *plan.Value {
	checkRecords(at, parent, false)
	checkRange(at, "the number of records", count, 0, math.MaxInt)
	at.Reject(codec.CheckKey(by.Score))
	sign := 1
	if by.Highest {
		sign = -1
	}
	n := Whole(at, Types{Value: reflect.TypeFor[ranked]()}, func(p *Partition) error {
		in, slot, compute := p.In[0], p.In[0].Value, func() {}
		if by.Step != nil {
			slot = plan.NewSlot(by.Score)
			compute = by.Step(&Link{Task: p.Task, Partition: p.Index, In: in, Out: plan.Stream{Value: slot}})
		}
		score, coder, l := plan.BindKey(slot), plan.NewCoder(in, false), leaders{count: count, sign: sign}
		in.Run(func() {
			if compute(); l.refuses(score.Head()) {
				return
			}
			if s := score.Bytes(); l.admits(s) {
				_, record := coder.Encode()
				both := slices.Concat(s, record)
				l.add(ranked{both[:len(s)], both[len(s):]})
			}
		})
		for _, r := range l.best() {
			*p.Out.Value.(*ranked) = r
			p.Next()
		}
		return nil
	}, parent)
	n.Params = string(numberData(int64(count)))
	return action(at, n, func(d plan.Driver, layout *plan.Layout) (any, error) {
		var r ranked
		l := leaders{count: count, sign: sign}
		err := Gather(d, layout, nil, plan.Stream{Value: &r}, func(int) {
			if l.admits(r.Score) {
				l.add(r)
			}
		})
		if err != nil {
			return nil, err
		}
		best := newList(parent, slice)
		coder := plan.NewCoder(best.slots, false)
		for _, r := range l.best() {
			if err := coder.DecodePayload(r.Record); err != nil {
				return nil, err
			}
			best.add(len(l.held))
		}
		return best.items.Interface(), nil
	})
}
