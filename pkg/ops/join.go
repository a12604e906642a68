package ops

import (
	"fmt"
	"reflect"

	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Joined is what a JoinStep works with.
type Joined struct {
	Values [2]any      // the slots of the left and the right value
	Found  [2]bool     // whether each holds one; otherwise it holds zero
	Out    plan.Stream // only its slots; the key is in place
	Next   func()
}

// JoinStep returns the function to call for each joined row.
type JoinStep func(j *Joined) (each func())

// Join adds a node that joins two parents by key. It keeps the unmatched
// records of the sides that keep names.
func Join(at plan.Place, left, right *plan.Node, value reflect.Type, keep [2]bool, how Shuffling, step JoinStep) *plan.Node {
	n := exchange(at, Types{left.Key, value}, how, left, right)
	want := how.in(at.Graph)
	n.Settle = func(d plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		return d.Join(n, want, parents, keep)
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		side := plan.JoinSide(s.Data[0])
		j := &joiner{task: t, node: n, keep: keep, built: int(side & plan.BuildRight)}
		j.probed = 1 - j.built
		j.builtIn, j.probedIn = openInput(t, n, s, j.built), openInput(t, n, s, j.probed)
		j.probe = j.probedIn.stream(true)
		j.Out = plan.Stream{Key: j.probe.Key, Value: plan.NewSlot(value)}
		j.Values[j.probed], j.Values[j.built] = j.probe.Value, plan.NewSlot(j.builtIn.types.Value)
		if side&plan.BuildOnce != 0 {
			j.Out.Run = func(next func()) {
				j.Next = next
				j.each = step(&j.Joined)
				j.hashJoin(j.sharedTable())
			}
			return j.Out
		}
		share := t.Claim(n)
		j.Out.Run = func(next func()) {
			defer share.Release()
			j.Next = next
			j.each = step(&j.Joined)
			j.run(share)
		}
		return j.Out
	}
	return n
}

// joiner joins one partition: by hashing one side if that fits in memory, and
// otherwise by sorting both. Once the probed side has run, its slots are free.
type joiner struct {
	Joined
	task              *plan.Task
	node              *plan.Node
	keep              [2]bool
	built, probed     int // sides
	builtIn, probedIn input
	probe             plan.Stream
	each              func()
}

func (j *joiner) slots(side int) plan.Stream {
	return plan.Stream{Key: j.Out.Key, Value: j.Values[side]}
}

// missing returns a function that empties a side.
func (j *joiner) missing(side int) func() {
	value := reflect.ValueOf(j.Values[side]).Elem()
	return func() {
		value.SetZero()
		j.Found[side] = false
	}
}

func (j *joiner) sharedTable() *spill.Table {
	var identity []byte
	for _, input := range j.builtIn.split.Reads {
		for _, b := range j.task.Execution.Task.Inputs[input] {
			identity = fmt.Appendln(identity, b.Key, b.Offset, b.Length)
		}
	}
	table, err := j.task.Host.Share(wire.HashOf(append(identity, "join"...)), func() (any, int64, error) {
		table := &spill.Table{}
		j.builtIn.each(table.Add)
		return table, table.Bytes(), nil
	})
	j.task.Must(j.node, err)
	return table.(*spill.Table)
}

func (j *joiner) run(share *spill.Share) {
	table, half := &spill.Table{}, share.Part(2)
	var sorted *spill.Sorter
	j.builtIn.each(func(key, payload []byte) {
		if sorted != nil {
			sorted.Add(key, payload)
			return
		}
		if table.Add(key, payload); 4*table.Bytes() > 3*share.Limit() {
			sorted = spill.NewSorter(half)
			table.Drain(func(number int32, key []byte) {
				table.Payloads(number, func(payload []byte) { sorted.Add(key, payload) })
			})
			table = nil
		}
	})
	if sorted == nil {
		j.hashJoin(table)
		return
	}
	defer sorted.Reset()
	other := spill.NewSorter(half)
	defer other.Reset()
	j.probedIn.sortInto(other)
	j.mergeJoin(newGroup(j.task, j.node, other, j.slots(j.probed)), newGroup(j.task, j.node, sorted, j.slots(j.built)))
}

func (j *joiner) hashJoin(table *spill.Table) {
	// While the probed side runs, a key in a payload must not overwrite its own.
	key, coder := plan.BindKey(j.Out.Key), plan.NewCoder(plan.Stream{Key: plan.NewSlot(j.node.Key), Value: j.Values[j.built]}, true)
	match := func(payload []byte) {
		j.task.Check()
		j.task.Must(j.node, coder.DecodePayload(payload))
		j.each()
	}
	var matched []bool
	if j.keep[j.built] {
		matched = make([]bool, table.Len())
	}
	noMatch := j.missing(j.built)
	j.Found[j.probed] = true
	j.probe.Run(func() {
		if number := table.Find(key.Bytes()); number >= 0 {
			if j.Found[j.built] = true; matched != nil {
				matched[number] = true
			}
			table.Payloads(number, match)
		} else if j.keep[j.probed] {
			noMatch()
			j.each()
		}
	})
	if matched == nil {
		return
	}
	j.missing(j.probed)()
	j.Found[j.built], coder = true, plan.NewCoder(j.slots(j.built), true)
	table.Drain(func(number int32, key []byte) {
		if !matched[number] {
			table.Payloads(number, func(payload []byte) {
				j.task.Must(j.node, coder.DecodeKey(key, payload))
				match(payload)
			})
		}
	})
}

// mergeJoin reads the inner group again for each outer value, so neither need fit in memory.
func (j *joiner) mergeJoin(outer, inner *Group) {
	noOuter, noInner := j.missing(j.probed), j.missing(j.built)
	row := func() bool { j.each(); return true }
	rows := func() bool { inner.Each(inner.Epoch, row); return true }
	mergeGroups([]*Group{outer, inner}, func() {
		j.Found = [2]bool{true, true}
		switch {
		case outer.present && inner.present:
			outer.Each(outer.Epoch, rows)
		case outer.present && j.keep[j.probed]:
			noInner()
			outer.Each(outer.Epoch, row)
		case inner.present && j.keep[j.built]:
			noOuter()
			rows()
		}
	})
}
