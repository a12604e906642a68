package sim

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/shuffle"
	"github.com/mayfly/mayfly/pkg/spill"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// Bytes a second that one core gets through.
	mapRate    = 300e6 // parsing and routing
	relayRate  = 1000e6
	reduceRate = 300e6 // taking records in, and again for giving them out in order
	diskRate   = 200e6

	// These follow the real runner.
	operatorShare = 0.4       // of a task's memory; the rest of its data is spilled
	aheadShare    = 16        // of a task's memory, one part in this many holds blocks before their turn
	readPastEnd   = 128 << 10 // of a piece, to finish its last line
	repeatAfter   = 250 * time.Millisecond

	// hotShare of the bytes under hotFolder have one key.
	hotShare  = 0.3
	hotFolder = "skewed"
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
	fail      context.CancelCauseFunc
	resources *executor.Resources
	spec      plan.Spec
	split     plan.Split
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
			t := &task{machine: m, Execution: e, account: a, resources: r, spec: spec, split: decode[plan.Split](e.Task.Split)}
			t.ctx, t.fail = context.WithCancelCause(ctx)
			defer t.fail(nil)
			output := t.run()
			return output, context.Cause(t.ctx)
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
		pieces, hot := input(t.split), hotKey{bucket: t.spec.Routing.Buckets / 3}
		if strings.Contains(pieces[0].Path, hotFolder) {
			hot.bytes = int64(hotShare * float64(pieces.Size()))
		}
		return t.shuffle(t.stream(pieces, true), 0, t.spec.Routing.Buckets, t.spec.Stride, hot)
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
		// A broadcast join reads its small side in every task here, and in truth
		// once for each executor. A task that streams would also write as it reads.
		return t.save(t.readBlocks(reduceRate) + t.stream(input(t.split), false))
	}
}

// check ends the task if a request has failed for good.
func (t *task) check(err error) {
	if err != nil {
		t.fail(err)
	}
}

// consume handles bytes, of which the last are still to cross the network.
func (t *task) consume(work time.Duration, unread int64) {
	done := time.Now().Add(work)
	if arrived := t.carry(unread); t.noOverlap {
		done = arrived.Add(work)
	} else if unread > 0 {
		done = later(done, arrived)
	}
	t.check(sleepUntil(t.ctx, done))
}

// input returns the files that a task reads, if any.
func input(s plan.Split) files.Split {
	for _, parent := range s.Parents {
		if found := input(parent); found != nil {
			return found
		}
	}
	if len(s.Parents) > 0 || len(s.Data) == 0 {
		return nil
	}
	return decode[files.Split](s.Data)
}

// stream reads pieces of input in turn, each while it computes on it.
func (t *task) stream(pieces files.Split, spills bool) (total int64) {
	for _, piece := range pieces {
		size, held := piece.End-piece.Start, int64(0)
		if total += size; spills {
			held = total
		}
		t.check(t.open(t.ctx, t.account.data))
		t.consume(t.work(size, held, mapRate), min(size+readPastEnd, piece.Size-piece.Start))
	}
	return total
}

// readBlocks opens the inputs some at a time, and consumes them in order. Only
// the start of a block is fetched before its turn.
func (t *task) readBlocks(rate float64) (total int64) {
	blocks, width, ahead := slices.Concat(t.Task.Inputs...), shuffle.Window, t.resources.Memory/aheadShare
	if t.noOverlap {
		width, ahead = func([]wire.Block) int { return 1 }, 0
	}
	ahead /= int64(max(1, min(shuffle.ParallelReads, len(blocks))))
	open := func(ctx context.Context) error { return t.open(ctx, t.account.objects) }
	var window []chan struct{}
	for i, block := range blocks {
		for _, next := range blocks[i:][len(window):width(blocks[i:])] {
			fetched := make(chan struct{})
			window = append(window, fetched)
			go func() {
				defer close(fetched)
				if t.noRepeatedReads {
					t.check(open(t.ctx))
				} else {
					t.check(race(t.ctx, repeatAfter, open, open))
				}
				t.check(sleepUntil(t.ctx, t.carry(min(next.Length, ahead))))
			}()
		}
		if <-window[0]; t.ctx.Err() != nil {
			return 0
		}
		window, total = window[1:], total+block.Length
		t.consume(t.work(block.Length, total, rate), max(0, block.Length-ahead))
	}
	return total
}

// work is the time to handle bytes, when the task holds that many in all.
func (t *task) work(bytes, held int64, rate float64) time.Duration {
	spilled := min(float64(bytes), max(0, float64(held)-operatorShare*float64(t.resources.Memory)))
	return seconds(float64(bytes)/rate + spilled/diskRate)
}

// upload sends bytes in the adapter's parts, and returns how many those were.
func (t *task) upload(b *bucket, bytes int64, rate float64) (parts int) {
	room := semaphore.NewWeighted(aws.MaxInFlight)
	var senders sync.WaitGroup
	defer senders.Wait()
	t.check(t.put(t.ctx, b, 0))
	for left := bytes; left > 0; parts++ {
		size := min(left, int64(aws.PartSize(parts)))
		t.check(wait.For(t.ctx, t.work(size, left, rate)))
		if room.Acquire(t.ctx, size) != nil {
			break
		}
		left -= size
		senders.Go(func() {
			defer room.Release(size)
			t.check(t.putPart(t.ctx, b, size))
		})
	}
	return parts
}

// shuffle writes bytes evenly over buckets, but for those of a hot key.
func (t *task) shuffle(bytes int64, first, buckets, stride int, hot hotKey) *wire.Output {
	t.upload(t.account.objects, bytes, relayRate)
	t.check(t.put(t.ctx, t.account.objects, 0))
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
	t.stream(input(t.split).Sample(files.LineFormat(""), t.spec.Windows), false)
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
		t.check(t.putPart(t.ctx, t.account.objects, output.Bytes))
	}
	return output
}
