package planner

import (
	"cmp"
	"math"
	"time"

	"github.com/mayfly/mayfly/pkg/plan"
)

const (
	maxBatchItems = 1 << 15
	// A batch's arguments fit in one message, unless that would leave calls idle.
	maxBatchBytes     = 512 << 10
	maxWideBatchBytes = 16 << 20
	// maxResultBytes bounds the results of one batch, and resultBudget those of
	// all that are out, give or take an item each.
	maxResultBytes = 4 << 20
	resultBudget   = 256 << 20

	// rounds is how many calls in turn a concurrent or paced task makes, so that
	// its ragged end is a small part of it.
	rounds       = 32
	longestSlice = time.Minute
	// pacedSlice makes the gap between two tasks a small loss of rate.
	pacedSlice = 2 * time.Second
	// headroom is how many more tasks share a rate than would just reach it.
	headroom = 1.5
)

// batching sizes a function's batches from what its calls have taken so far.
// None of its figures can change a result.
type batching struct {
	plan.Limits
	cores int // that the function may use at once
	// base is long enough to hide a task's round trip, and short enough for other
	// jobs to get their turn.
	base, tick time.Duration

	calls, seconds, bytes float64 // sums, in which older reports weigh less
}

func newBatching(limits plan.Limits, cores int, remote bool) batching {
	limits.Concurrency = max(1, limits.Concurrency)
	z := batching{Limits: limits, cores: min(cores, cmp.Or(limits.MaxTasks, cores)), base: 20 * time.Millisecond, tick: 50 * time.Millisecond}
	if remote {
		z.base, z.tick = 500*time.Millisecond, 250*time.Millisecond
	}
	return z
}

func (z *batching) observe(p *plan.Progress) {
	if calls := len(p.Done) + len(p.Failed); calls > 0 {
		z.calls = z.calls/2 + float64(calls)
		z.seconds = z.seconds/2 + p.Busy.Seconds()
		z.bytes = z.bytes/2 + float64(len(p.Values))
	}
}

// latency is the seconds that a call takes. Until one has ended it guesses long.
func (z *batching) latency() float64 {
	if z.calls == 0 {
		return 1
	}
	return max(z.seconds/z.calls, 1e-9)
}

// tasks is how many should run at once.
func (z *batching) tasks() int {
	if z.Rate == 0 {
		return z.cores
	}
	return int(min(float64(z.cores), math.Ceil(headroom*z.Rate*z.latency()/float64(z.Concurrency))))
}

// window is how many batches may be out. Without a cap, each core has a second one waiting.
func (z *batching) window() int {
	if z.Rate > 0 || z.MaxTasks > 0 {
		return z.tasks()
	}
	return 2 * z.cores
}

// share is the next batch's part of the rate limit.
func (z *batching) share() float64 { return z.Rate / float64(z.tasks()) }

// slice is how long a task should take.
func (z *batching) slice() time.Duration {
	slice := z.base
	if z.Rate > 0 {
		slice = pacedSlice
	}
	if z.Rate > 0 || z.Concurrency > 1 {
		slice = max(slice, seconds(min(rounds*z.latency(), longestSlice.Seconds())))
	}
	return slice
}

func (z *batching) resultBytes() int { return min(maxResultBytes, resultBudget/z.window()) }

// size is how many items the next batch should have, of those that wait.
func (z *batching) size(waiting int) int {
	perSecond, least := float64(z.Concurrency)/z.latency(), float64(z.Concurrency)
	if z.Rate > 0 {
		perSecond = min(perSecond, z.share())
		least = math.Ceil(perSecond * z.latency())
	}
	if z.calls == 0 {
		return int(least)
	}
	// The last items are spread over the tasks, unless they are very quick.
	spread := max(math.Ceil(float64(waiting)/float64(z.tasks())), perSecond*z.base.Seconds()/8)
	fits := float64(z.resultBytes()) * z.calls / max(z.bytes, 1)
	return int(max(least, min(perSecond*z.slice().Seconds(), spread, fits, maxBatchItems)))
}

// full reports whether a batch has all the arguments that it should carry.
func (z *batching) full(items, bytes int) bool {
	return bytes >= maxBatchBytes && (items >= z.Concurrency || bytes >= maxWideBatchBytes)
}

// spec describes a task of that many items.
func (z *batching) spec(items int) plan.Batch {
	spec := plan.Batch{
		Concurrency: min(z.Concurrency, items), Timeout: z.Timeout,
		Tick: z.tick, Slice: 2 * z.slice(), MaxBytes: z.resultBytes(),
	}
	if z.Rate > 0 {
		spec.Interval = seconds(1 / z.share())
	}
	return spec
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
