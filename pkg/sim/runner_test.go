package sim

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/shuffle"
	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// Bytes a second that one core gets through.
	mapRate    = 300e6 // parsing and routing
	relayRate  = 1000e6
	reduceRate = 300e6 // taking records in, and again for giving them out in order
	diskRate   = 200e6

	// These follow the real runner.
	operatorShare = 0.4 // of a task's memory; the rest of its data is spilled
	parallelReads = 16
	repeatAfter   = 250 * time.Millisecond

	// hotShare of the bytes under hotFolder have one key.
	hotShare  = 0.3
	hotFolder = "/skewed/"
)

type hotKey struct {
	bucket int
	bytes  int64
}

// task takes as long as a real one would, and describes an output of the right
// sizes, which it does not store. Nothing compresses.
type task struct {
	*machine
	*executor.Execution
	account   *account
	ctx       context.Context
	resources *executor.Resources
	spec      plan.Spec
	split     plan.Split
	cpu       pipe
}

func (a *account) newRunner(m *machine) executor.NewRunner {
	return func(r *executor.Resources) (executor.Runner, func()) {
		var decoded wire.Hash
		var spec plan.Spec
		return func(ctx context.Context, e *executor.Execution) (*wire.Output, error) {
			if decoded == (wire.Hash{}) {
				a.countWorking()
			}
			if blob := e.Task.Blobs[0]; blob.Hash != decoded {
				data, err := r.Blob(ctx, blob)
				if err != nil {
					return nil, err
				}
				decoded, spec = blob.Hash, decode[plan.Spec](data)
				spec.Routing.Bounds = nil // or a thousand copies would count as the driver's memory
				spec = decode[plan.Spec](must(codec.Marshal(spec)))
			}
			t := &task{machine: m, Execution: e, account: a, ctx: ctx, resources: r, spec: spec, split: decode[plan.Split](e.Task.Split)}
			output := t.run()
			return output, ctx.Err()
		}, func() {}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func decode[T any](data []byte) T { return must(codec.Unmarshal[T](data)) }

func (t *task) run() *wire.Output {
	switch t.spec.Sink {
	case plan.ToSample:
		return t.sample()
	case plan.ToBuckets:
		input, hot := decode[files.Split](t.split.Data), hotKey{bucket: t.spec.Routing.Buckets / 3}
		var ranges []int64
		for _, piece := range input {
			ranges = append(ranges, piece.End-piece.Start)
		}
		if strings.Contains(input[0].Path, hotFolder) {
			hot.bytes = int64(hotShare * float64(input.Size()))
		}
		return t.shuffle(t.stream(ranges), 0, t.spec.Routing.Buckets, t.spec.Stride, hot)
	case plan.ToRelay:
		span := decode[plan.RelayRange](t.split.Data)
		var hot hotKey
		for _, block := range t.Task.Inputs[0] {
			if found, ok := t.account.hot.Load(block.Key); ok {
				if h := found.(*hotKey); h.bucket >= span.First && h.bucket < span.First+span.Buckets {
					hot = hotKey{h.bucket, hot.bytes + h.bytes}
				}
			}
		}
		return t.shuffle(t.readBlocks(relayRate), span.First, span.Buckets, 1, hot)
	default:
		return t.save(t.readBlocks(reduceRate))
	}
}

func (t *task) wait(until time.Time) { _ = sleepUntil(t.ctx, until) }

// stream reads pieces of input in turn, each while it computes on it.
func (t *task) stream(sizes []int64) (total int64) {
	for _, size := range sizes {
		latency := t.draw(s3Read)
		total += size
		t.wait(later(t.get(t.account.data, size, latency), time.Now().Add(latency+t.work(size, total, mapRate))))
	}
	return total
}

// readBlocks fetches the inputs some at a time, and consumes them in order.
func (t *task) readBlocks(rate float64) (total int64) {
	var window []time.Time // when each block is consumed
	for _, block := range slices.Concat(t.Task.Inputs...) {
		if len(window) == parallelReads {
			t.wait(window[0])
			window = window[1:]
		}
		if t.ctx.Err() != nil {
			return 0
		}
		latency := t.draw(s3Read)
		if latency > repeatAfter {
			t.get(t.account.objects, 0, 0)
			latency = min(latency, repeatAfter+t.draw(s3Read))
		}
		total += block.Length
		window = append(window, t.cpu.serve(t.get(t.account.objects, block.Length, latency), t.work(block.Length, total, rate)))
	}
	t.wait(t.cpu.free)
	return total
}

// work is the time to handle bytes, when the task holds that many in all.
func (t *task) work(bytes, held int64, rate float64) time.Duration {
	spilled := min(float64(bytes), max(0, float64(held)-operatorShare*float64(t.resources.Memory)))
	return seconds(float64(bytes)/rate + spilled/diskRate)
}

// upload sends bytes in the adapter's parts, and returns how many those were.
func (t *task) upload(b *bucket, bytes int64, rate float64) (parts int) {
	type part struct {
		size int64
		done time.Time
	}
	var sending []part
	var inFlight int64
	t.wait(t.put(b, 0))
	for left := bytes; left > 0 && t.ctx.Err() == nil; parts++ {
		size := min(left, int64(aws.PartSize(parts)))
		t.wait(time.Now().Add(t.work(size, left, rate)))
		for len(sending) > 0 && inFlight+size > aws.MaxInFlight {
			t.wait(sending[0].done)
			sending, inFlight = sending[1:], inFlight-sending[0].size
		}
		sending, inFlight, left = append(sending, part{size, t.put(b, size)}), inFlight+size, left-size
		slices.SortFunc(sending, func(a, b part) int { return a.done.Compare(b.done) })
	}
	for _, p := range sending {
		t.wait(p.done)
	}
	return parts
}

// shuffle writes bytes evenly over buckets, but for those of a hot key.
func (t *task) shuffle(bytes int64, first, buckets, stride int, hot hotKey) *wire.Output {
	t.upload(t.account.objects, bytes, relayRate)
	t.wait(t.put(t.account.objects, 0))
	output := &wire.Output{Key: t.Key, Stored: true, Bytes: bytes}
	for lo := 0; lo < buckets; lo += stride {
		hi := min(buckets, lo+stride)
		end := (bytes - hot.bytes) * int64(hi) / int64(buckets)
		if first+hi > hot.bucket {
			end += hot.bytes
		}
		output.Ends = append(output.Ends, end)
	}
	if hot.bytes > 0 {
		t.account.hot.Store(t.Key, &hot)
	}
	return output
}

// save stages a file as large as what the task has read.
func (t *task) save(bytes int64) *wire.Output {
	target := decode[files.Target](t.Task.Blobs[len(t.Task.Blobs)-1].Data)
	parts := t.upload(t.account.data, bytes, reduceRate)
	// A part's checksum and ETag take 43 bytes.
	staged := store.Staged{ID: strings.Repeat("u", 128), Size: bytes, Parts: slices.Repeat([]string{strings.Repeat("e", 43)}, parts)}
	part := files.Part{Name: fmt.Sprintf("part-%05d-%s", t.Task.Partition, target.Job), Upload: staged}
	return t.result(func(add func(key, payload []byte)) { add(nil, must(codec.Marshal(part))) })
}

func (t *task) sample() *wire.Output {
	var sizes []int64
	for _, piece := range decode[files.Split](t.split.Data).Sample(files.LineFormat(""), t.spec.Windows) {
		sizes = append(sizes, piece.End-piece.Start)
	}
	t.stream(sizes)
	keys := rand.NewPCG(uint64(t.Task.Partition), 0)
	return t.result(func(add func(key, payload []byte)) {
		for range t.spec.Samples {
			add(binary.AppendUvarint(nil, keys.Uint64()), binary.LittleEndian.AppendUint64(nil, math.Float64bits(1)))
		}
	})
}

// result writes real records, for the driver to read.
func (t *task) result(records func(add func(key, payload []byte))) *wire.Output {
	budget := spill.Budget{Bytes: 1 << 20}
	target := shuffle.Target{Store: t.resources.Store, Key: t.Key, Buckets: 1, Stride: 1}
	w := shuffle.NewWriter(context.WithoutCancel(t.ctx), target, budget.Claim(func(err error) { panic(err) }))
	records(func(key, payload []byte) { must(0, w.Add(0, key, payload)) })
	output := must(w.Close())
	if output.Stored {
		t.wait(t.put(t.account.objects, output.Bytes))
	}
	return output
}
