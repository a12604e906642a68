package ops

import (
	"reflect"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Save adds a Value that writes a node's records to files, through the sink for
// their slot. It commits only once all of the job's actions have succeeded, and
// gives what result makes of the folder and the files.
func Save(at plan.Place, parent *plan.Node, path string, mode files.Mode, sink func(slot any) files.Sink, result func(folder string, parts []files.Part) any) *plan.Value {
	var save *files.Save // on the driver, once the action has begun
	n := Whole(at, Types{Value: reflect.TypeFor[files.Part]()}, func(p *Partition) error {
		return writeFiles(p, sink(p.In[0].Value))
	}, parent)
	n.Params = path
	n.Settle = func(_ plan.Driver, parents []*plan.Layout) (_ *plan.Layout, err error) {
		l := plan.Narrow(parents[0])
		l.Fact, err = codec.Marshal(save.Target)
		return l, err
	}

	var parts []files.Part
	staged := &plan.Value{Place: at, Node: n, Action: func(d plan.Driver) (_ any, err error) {
		// The folder is checked first, since a layout may take whole stages to settle.
		if save, err = d.Files().Begin(d.Context(), path, mode); err != nil {
			return nil, at.Blame(err)
		}
		l, err := d.Layout(n)
		if err != nil {
			return nil, err
		}
		var part files.Part
		return nil, Gather(d, l, nil, plan.Stream{Value: &part}, func(int) { parts = append(parts, part) })
	}}
	committed := &plan.Value{Place: at, Parents: []*plan.Value{staged}, Derive: func(d plan.Driver, _ []any) (any, error) {
		if err := d.Files().Commit(d.Context(), save, parts); err != nil {
			return nil, at.Blame(err)
		}
		return result(save.Path, parts), nil
	}}
	at.Graph.Saves = append(at.Graph.Saves, committed)
	return committed
}

func writeFiles(p *Partition, sink files.Sink) error {
	t := p.Task
	target, err := codec.Unmarshal[files.Target](t.Facts[p.Node.ID])
	if err != nil {
		return err
	}
	share := t.Claim(p.Node)
	if sink.Streams() {
		share.Release()
	} else {
		defer share.Release()
	}
	parts := sink.Write(t.Context, files.Task{
		FS: t.FS(), Target: target, Partition: p.Index, Share: share, Fail: func(err error) { t.Must(p.Node, err) },
	}, func(next func()) {
		p.In[0].Run(next)
		t.Check() // the user's code may have recovered from an abort
	})
	for _, part := range parts {
		t.Execution.Metrics.OutputBytes += part.Upload.Size
		*p.Out.Value.(*files.Part) = part
		p.Next()
	}
	return nil
}
