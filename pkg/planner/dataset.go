package planner

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/wire"
)

// dataset is blocks that outlive the Run that made them.
type dataset struct {
	stage       *dag.Stage
	partitioner *plan.Partitioner
	bytes       int64
	elastic     bool
	release     func()
}

// layout reads each block in the task of the same partition.
func (d *dataset) layout() *plan.Layout {
	s := d.stage
	return &plan.Layout{
		Partitions: s.Partitions, Bytes: d.bytes, Elastic: d.elastic, Partitioner: d.partitioner, Stages: []*dag.Stage{s},
		Split: func(i int, draft *plan.Draft) plan.Split {
			return plan.Split{Partition: i, Reads: draft.Read(dag.Read{Stage: s, Maps: dag.Span{Lo: i, Hi: i + 1}, Buckets: dag.Span{Hi: 1}})}
		},
	}
}

// blocks describes l's partitions as blocks, which they may be already.
func (r *run) blocks(l *plan.Layout) (d *dataset, err error) {
	d = &dataset{partitioner: l.Partitioner, bytes: l.Bytes, elastic: l.Elastic}
	if l.Cached {
		d.stage = l.Stages[0]
	} else {
		d.stage, err = r.stage(l, plan.Spec{Sink: plan.ToCache})
	}
	return d, err
}

// Cache implements plan.Driver.
func (r *run) Cache(l *plan.Layout) (*plan.Layout, error) {
	d, err := r.blocks(l)
	if err != nil {
		return nil, err
	}
	cached := d.layout()
	cached.Cached = true
	return cached, nil
}

// Count implements plan.Driver.
func (r *run) Count(cached *plan.Layout) ([]int64, error) {
	outputs, err := r.backend.Compute(r.ctx, backend.Request{Stage: cached.Stages[0]})
	counts := make([]int64, len(outputs))
	for i, o := range outputs {
		counts[i] = o.Records
	}
	return counts, err
}

// Keep implements plan.Driver.
func (r *run) Keep(l *plan.Layout, cutLineage bool) (string, error) {
	d, err := r.blocks(l)
	if err != nil {
		return "", err
	}
	outputs, err := r.backend.Compute(r.ctx, backend.Request{Stage: d.stage})
	if err != nil {
		return "", err
	}
	d.bytes = 0
	for _, o := range outputs {
		d.bytes += o.Bytes
	}
	if cutLineage {
		s := d.stage
		d.stage = &dag.Stage{
			ID: s.ID, Kind: s.Kind, Name: s.Name, Partitions: s.Partitions, Cores: 1,
			Blobs: []wire.Blob{wire.NewBlob(encode(plan.Spec{Sink: plan.ToNowhere}))},
		}
		describe(d.stage, func(int, *plan.Draft) plan.Split { return plan.Split{} })
	}
	d.release = r.backend.Keep(d.stage)
	name := r.newName()
	r.kept.Store(name, d)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.datasets = append(r.datasets, name)
	return name, nil
}

func (p *Planner) dataset(name string) (*dataset, error) {
	if d, found := p.kept.Load(name); found {
		return d.(*dataset), nil
	}
	return nil, errors.New("the dataset has been released, or belongs to another App")
}

// Kept implements plan.Driver.
func (r *run) Kept(name string) (*plan.Layout, error) {
	d, err := r.dataset(name)
	if err != nil {
		return nil, err
	}
	return d.layout(), nil
}

// Release lets go of a kept dataset. Doing so again is harmless.
func (p *Planner) Release(name string) error {
	if name != "" && !strings.HasPrefix(name, p.Services.App+"/") {
		return errors.New("the dataset belongs to another App")
	}
	if d, found := p.kept.LoadAndDelete(name); found {
		d.(*dataset).release()
	}
	return nil
}

// Scan yields a kept dataset's records, holding one partition at a time.
func (p *Planner) Scan(ctx context.Context, name string, yield func(key, payload []byte) error) (err error) {
	d, err := p.dataset(name)
	if err != nil {
		return err
	}
	b, err := p.Backend.Begin("read "+d.stage.Name, "")
	if err != nil {
		return err
	}
	defer func() { b.End(nil, nil) }()
	for i := range d.stage.Partitions {
		records, err := p.fetch(ctx, b, backend.Request{Stage: d.stage, Partitions: []int{i}, Limit: p.resultLimit(d.stage, 0)})
		if err != nil {
			return err
		}
		if err := eachRecord(records, yield); err != nil {
			return err
		}
	}
	return nil
}

func (p *Planner) newName() string {
	return p.Services.App + "/" + strconv.FormatInt(p.serial.Add(1), 10)
}
