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

// Joining is what a join needs to know of the user's types and function.
type Joining struct {
	Value reflect.Type
	Keep  [2]bool // the sides whose unmatched records are kept
	Step  JoinStep
	// NewStash, for the keys and for each side's values:
	Keys   func(from, to any) Stash
	Values [2]func(from, to any) Stash
}

// Join adds a node that joins two parents by key.
func Join(at plan.Place, left, right *plan.Node, how Shuffling, with Joining) *plan.Node {
	n := exchange(at, Types{left.Key, with.Value}, how, left, right)
	want := how.in(at.Graph)
	n.Settle = func(d plan.Driver, parents []*plan.Layout) (*plan.Layout, error) {
		return d.Join(n, want, parents, with.Keep)
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		side := plan.JoinSide(s.Data[0])
		j := &joiner{task: t, node: n, with: with, built: int(side & plan.BuildRight)}
		j.probed = 1 - j.built
		j.builtIn, j.probedIn = openInput(t, n, s, j.built), openInput(t, n, s, j.probed)
		j.probe = j.probedIn.stream(true)
		j.Out, j.Values = typesOf(n).slots(), [2]any{plan.NewSlot(left.Value), plan.NewSlot(right.Value)}
		if side&plan.BuildOnce != 0 {
			j.Out.Run = func(next func()) {
				j.Next = next
				j.each = with.Step(&j.Joined)
				j.hashJoin(j.sharedTable())
			}
			return j.Out
		}
		share := t.Claim(n)
		j.Out.Run = func(next func()) {
			defer share.Release()
			j.Next = next
			j.each = with.Step(&j.Joined)
			j.run(share)
		}
		return j.Out
	}
	return n
}

// joiner joins one partition: by hashing one side if that fits in memory, and
// otherwise by sorting both.
type joiner struct {
	Joined
	task              *plan.Task
	node              *plan.Node
	with              Joining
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
		table.Flush()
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
			table.Flush()
			table.Drain(func(number int32, key []byte) {
				table.Payloads(number, func(payload []byte) { sorted.Add(key, payload) })
			})
			table = nil
		}
	})
	if sorted == nil {
		table.Flush()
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
	coder := plan.NewCoder(j.slots(j.built), true)
	match := func(payload []byte) {
		j.task.Check()
		j.task.Must(j.node, coder.DecodePayload(payload))
		j.each()
	}
	var matched []bool
	if j.with.Keep[j.built] {
		matched = make([]bool, table.Len())
	}
	noMatch := j.missing(j.built)
	j.Found[j.probed] = true
	keys, values := j.with.Keys(j.probe.Key, j.Out.Key), j.with.Values[j.probed](j.probe.Value, j.Values[j.probed])
	var batch spill.Batch
	flush := func() {
		for i, number := range table.FindAll(&batch) {
			if number < 0 && !j.with.Keep[j.probed] {
				continue
			}
			keys.Get(i)
			values.Get(i)
			if number < 0 {
				noMatch()
				j.each()
				continue
			}
			if j.Found[j.built] = true; matched != nil {
				matched[number] = true
			}
			table.Payloads(number, match)
		}
	}
	key, size := plan.BindKey(j.probe.Key), batchSize(j.probe)
	j.probe.Run(func() {
		waiting := batch.Add(key.Bytes())
		keys.Put(waiting - 1)
		if values.Put(waiting - 1); waiting == size {
			flush()
		}
	})
	flush()
	if matched == nil {
		return
	}
	j.missing(j.probed)()
	j.Found[j.built] = true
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
		case outer.present && j.with.Keep[j.probed]:
			noInner()
			outer.Each(outer.Epoch, row)
		case inner.present && j.with.Keep[j.built]:
			noOuter()
			rows()
		}
	})
}
