package ops

import (
	"golang.org/x/text/encoding"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Reading is how a source reads its files. Zero values are the defaults.
type Reading struct {
	Path       string
	Format     files.ReadFormat
	Partitions int
	SplitSize  int64
	Encoding   encoding.Encoding
	MaxRecord  int
	MaxBad     int64
	Filters    []files.FolderFilter
}

// Read adds a source of the records in files.
func Read(at plan.Place, types Types, how Reading) *plan.Node {
	how.Format.Splittable = how.Format.Splittable && how.Encoding == nil
	n := add(at, types)
	n.Params = how.Path
	n.Settle = func(d plan.Driver, _ []*plan.Layout) (*plan.Layout, error) {
		l, err := layOutFiles(d, how)
		if err != nil {
			return nil, at.Blame(err)
		}
		return l, nil
	}
	var bad *badRecords
	if how.MaxBad > 0 {
		bad = countBadRecords(at, how)
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		slot := plan.NewSlot(types.Value)
		return plan.Stream{Value: slot, Run: func(next func()) {
			split, err := codec.Unmarshal[files.Split](s.Data)
			t.Must(n, err)
			if size := split.Size(); t.SampleWindows > 0 && size > 0 {
				split = split.Sample(how.Format, t.SampleWindows)
				t.SampledFraction = float64(split.Size()) / float64(size)
			}
			r := t.Reader()
			r.Encoding, r.MaxRecord, r.MaxBad = how.Encoding, how.MaxRecord, how.MaxBad
			if bad != nil && t.SampleWindows == 0 {
				defer func() { bad.add(s.Partition, r.Skipped) }()
			}
			t.Must(n, r.Read(t.Context, split, how.Format, slot, func() { t.Check(); next() }))
		}}
	}
	return n
}

func layOutFiles(d plan.Driver, how Reading) (*plan.Layout, error) {
	found, err := d.Files().Input(d.Context(), how.Path, how.Filters)
	if err != nil {
		return nil, err
	}
	splits, err := files.Cut(found, files.Sizing{
		Splittable: how.Format.Splittable,
		Partitions: how.Partitions, SplitSize: how.SplitSize, TaskBytes: d.TaskBytes,
	})
	if err != nil {
		return nil, err
	}
	encoded := make([][]byte, len(splits))
	l := &plan.Layout{Partitions: len(splits), Split: func(i int, d *plan.Draft) plan.Split {
		d.Inputs = append(d.Inputs, splits[i])
		return plan.Split{Partition: i, Data: encoded[i]}
	}}
	for i, split := range splits {
		if encoded[i], err = codec.Marshal(split); err != nil {
			return nil, err
		}
		hash := wire.HashOf(encoded[i])
		l.Identity = append(l.Identity, hash[:]...)
	}
	for _, f := range found {
		l.Bytes += f.PlainSize()
	}
	return l, nil
}
