package ops

import (
	"encoding/binary"
	"math/bits"
	"reflect"

	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/wire"
)

// boundary is where part i starts when total things are dealt into that many parts.
func boundary(total uint64, i, parts int) uint64 {
	hi, lo := bits.Mul64(total, uint64(i))
	at, _ := bits.Div64(hi, lo, uint64(parts))
	return at
}

// partitionsFor is the count that the user gave or, for zero, one for each core.
func partitionsFor(d plan.Driver, given int, items uint64) int {
	if given > 0 {
		return given
	}
	return int(max(1, min(uint64(d.Cores()), items)))
}

// Range adds a source of the numbers in [start, end).
func Range(at plan.Place, start, end int64, partitions int) *plan.Node {
	checkRange(at, "the number of partitions", partitions, 0, plan.MaxPartitions)
	count := uint64(max(start, end) - start)
	n := add(at, Types{Value: reflect.TypeFor[int64]()})
	n.Params = string(binary.AppendVarint(binary.AppendVarint(nil, start), end))
	n.Settle = func(d plan.Driver, _ []*plan.Layout) (*plan.Layout, error) {
		parts := partitionsFor(d, partitions, count)
		data := binary.AppendUvarint(nil, uint64(parts))
		return &plan.Layout{Partitions: parts, Bytes: 16 * int64(min(count, 1<<50)), Split: func(i int, _ *plan.Draft) plan.Split {
			return plan.Split{Partition: i, Data: data}
		}}, nil
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		parts, _ := binary.Uvarint(s.Data)
		from, to := start+int64(boundary(count, s.Partition, int(parts))), start+int64(boundary(count, s.Partition+1, int(parts)))
		number := new(int64)
		return plan.Stream{Value: number, Run: func(next func()) {
			for i := from; i < to; i++ {
				t.Check()
				*number = i
				next()
			}
		}}
	}
	return n
}

// Parallelize adds a source of a slice's items. The driver's slice is the one
// that counts: each task is sent its part.
func Parallelize(at plan.Place, slice any, partitions int) *plan.Node {
	items := reflect.ValueOf(slice)
	checkRange(at, "the number of partitions", partitions, 0, plan.MaxPartitions)
	n := add(at, Types{Value: items.Type().Elem()})
	checkRecords(at, n, false)
	n.Settle = func(d plan.Driver, _ []*plan.Layout) (*plan.Layout, error) {
		count := uint64(items.Len())
		parts := make([][]byte, partitionsFor(d, partitions, count))
		l := &plan.Layout{Partitions: len(parts), Split: func(i int, _ *plan.Draft) plan.Split {
			return plan.Split{Partition: i, Data: parts[i]}
		}}
		slots := typesOf(n).slots()
		item, coder := reflect.ValueOf(slots.Value).Elem(), plan.NewCoder(slots, false)
		for p := range parts {
			for i := boundary(count, p, len(parts)); i < boundary(count, p+1, len(parts)); i++ {
				item.Set(items.Index(int(i)))
				key, payload := coder.Encode()
				parts[p] = spill.AppendRecord(parts[p], key, payload)
			}
			hash := wire.HashOf(parts[p])
			l.Identity, l.Bytes = append(l.Identity, hash[:]...), l.Bytes+int64(len(parts[p]))
		}
		return l, nil
	}
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		return decoded(t, n, typesOf(n), false, func(yield func([]byte)) { yield(s.Data) })
	}
	return n
}

// decoded returns a stream of the records in frames.
func decoded(t *plan.Task, n *plan.Node, types Types, keyed bool, frames func(yield func(records []byte))) plan.Stream {
	out := types.slots()
	out.Fresh = true
	out.Run = func(next func()) {
		coder := plan.NewCoder(out, keyed)
		frames(func(records []byte) {
			for len(records) > 0 {
				t.Check()
				var key, payload []byte
				key, payload, records = spill.NextRecord(records)
				t.Must(n, coder.Decode(key, payload))
				next()
			}
		})
	}
	return out
}
