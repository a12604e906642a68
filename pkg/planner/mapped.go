package planner

import (
	"slices"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/wire"
)

// mapped is one parent's records, routed into buckets. The buckets lie in bands:
// one for a map stage, whose every task writes them all, and many for a relay,
// whose tasks each write one band.
type mapped struct {
	stage   *dag.Stage
	buckets int
	grain   int            // buckets between the offsets that tasks report
	band    int            // buckets in a band
	tasks   []int          // the first task of each band, and then their number
	outputs []*wire.Output // nil until measured
}

func (r *run) mapStage(n *plan.Node, parent *plan.Layout, routing plan.Routing, stride int) (*mapped, error) {
	s, err := r.stage(parent, plan.Spec{Sink: plan.ToBuckets, Routing: routing, Stride: stride, Reader: n.ID})
	return &mapped{stage: s, buckets: routing.Buckets, grain: stride, band: routing.Buckets, tasks: []int{0, parent.Partitions}}, err
}

// measure runs the stage for its sizes. A rerun may give others, which would
// only make the cut less even.
func (r *run) measure(m *mapped) (err error) {
	if m.outputs == nil {
		m.outputs, err = r.backend.Compute(r.ctx, backend.Request{Stage: m.stage, Advisory: true})
	}
	return err
}

// size estimates, before compression, the bytes in some of an output's grains.
func size(o *wire.Output, grains dag.Span) int64 {
	stored := o.Block(grains.Lo, grains.Hi).Length
	if stored == 0 {
		return 0
	}
	return 1 + int64(float64(stored)*float64(o.Bytes)/float64(o.Ends[len(o.Ends)-1]))
}

func (m *mapped) bytes() (total int64) {
	for _, o := range m.outputs {
		total += o.Bytes
	}
	return total
}

// reads names the buckets [lo, hi), which must start and end on a grain.
func (m *mapped) reads(lo, hi int) (reads []dag.Read) {
	for b := lo / m.band; b*m.band < hi; b++ {
		first := b * m.band
		reads = append(reads, dag.Read{
			Stage:   m.stage,
			Maps:    dag.Span{Lo: m.tasks[b], Hi: m.tasks[b+1]},
			Buckets: dag.Span{Lo: max(0, lo-first) / m.grain, Hi: ceilDiv(min(m.band, hi-first), m.grain)},
		})
	}
	return reads
}

// sizes returns what each of a read's map tasks has for it.
func (m *mapped) sizes(read dag.Read) []int64 {
	sizes := make([]int64, 0, read.Maps.Hi-read.Maps.Lo)
	for _, o := range m.outputs[read.Maps.Lo:read.Maps.Hi] {
		sizes = append(sizes, size(o, read.Buckets))
	}
	return sizes
}

// between is the size of the buckets [lo, hi).
func (m *mapped) between(lo, hi int) (total int64) {
	for _, read := range m.reads(lo, hi) {
		for _, o := range m.outputs[read.Maps.Lo:read.Maps.Hi] {
			total += size(o, read.Buckets)
		}
	}
	return total
}

// divide cuts a read into about n, each from neighbouring map tasks.
func (m *mapped) divide(read dag.Read, n int) (parts []dag.Read) {
	first, ends := read.Maps.Lo, cut(m.sizes(read), n)
	read.Maps.Hi = first
	for _, end := range ends {
		read.Maps = dag.Span{Lo: read.Maps.Hi, Hi: first + end}
		parts = append(parts, read)
	}
	return parts
}

// relay adds the second level of a shuffle. Each task takes one grain from
// neighbouring map tasks, so records keep their order, and reports every bucket.
func (r *run) relay(m *mapped) (*mapped, error) {
	if err := r.measure(m); err != nil {
		return nil, err
	}
	next := &mapped{buckets: m.buckets, grain: 1, band: m.grain}
	taskBytes := r.Sizing.taskBytes(m.bytes())
	var reads []dag.Read
	var spans []dag.Span
	for lo := 0; lo < m.buckets; lo += m.grain {
		hi := min(m.buckets, lo+m.grain)
		next.tasks = append(next.tasks, len(reads))
		reads = append(reads, m.divide(m.reads(lo, hi)[0], int(max(1, (m.between(lo, hi)+taskBytes/2)/taskBytes)))...)
	}
	next.tasks = append(next.tasks, len(reads))
	for _, read := range reads {
		spans = append(spans, read.Maps)
	}
	next.stage = &dag.Stage{
		ID:   wire.HashOf(slices.Concat(m.stage.ID[:], encode(spans))),
		Kind: dag.ShuffleMap, Name: "relay for " + m.stage.Name, Partitions: len(reads), Cores: 1,
		Parents: []*dag.Stage{m.stage},
		Blobs:   []wire.Blob{wire.NewBlob(encode(plan.Spec{Sink: plan.ToRelay}))},
	}
	buckets, grain := m.buckets, m.grain
	describe(next.stage, func(i int, d *plan.Draft) plan.Split {
		first := reads[i].Buckets.Lo * grain
		return plan.Split{Partition: i, Reads: d.Read(reads[i]), Data: encode(plan.RelayRange{First: first, Buckets: min(grain, buckets-first)})}
	})
	return next, nil
}
