package planner

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/dag"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/shuffle"
	"github.com/mayfly/mayfly/pkg/wait"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	defaultAttempts = 4
	maxItemResult   = shuffle.MaxRecord / 2
	// pieces is how many batches the items of a failed task are cut into. Each
	// cut costs an executor if the cause is a crash, so there are few and wide ones.
	pieces = 16
	// maxFailedTasks in a row, with no word from any call, show that the fault is
	// no item's own. Going on would pay for several crashes for each item.
	maxFailedTasks = 1000
)

// Calls is a function's inputs, and where their results go.
type Calls struct {
	Count  int
	Limits plan.Limits
	// Load puts an input in the slot Arg.
	Arg  any
	Load func(index int)
	// Yield is called once for each input, until it returns false. Unless it is
	// given an error, the result is in the slot Result.
	Result any
	Yield  func(index int, err error) bool
}

// Refuse gives every input the same error.
func (c Calls) Refuse(err error) {
	for i := 0; i < c.Count && c.Yield(i, err); i++ {
	}
}

// Apply calls the function of a job made by ops.Batches. Each batch is a stage
// of one task, and only a few are out at once, so a slow Yield holds back the work.
func (p *Planner) Apply(ctx context.Context, job Job, calls Calls) {
	r := &run{Planner: p, Job: job, serial: p.serial.Add(1), fingerprint: job.Graph.Fingerprint()}
	template, err := r.stage(&plan.Layout{Partitions: 1, Node: job.Graph.Result.Node}, plan.Spec{Sink: plan.ToDriver})
	if err == nil {
		r.backend, err = p.Backend.Begin(job.Name, job.Pool)
	}
	if err != nil {
		calls.Refuse(err)
		return
	}
	template.Name, template.Operators, template.Input = job.Name, nil, nil
	template.Batch, template.MaxFailures = true, 1
	a := &applier{
		Calls: calls, run: r, template: template, sizes: newBatching(calls.Limits, p.Sizing.Cores, p.Services.Remote),
		arg: plan.Bind(calls.Arg), result: plan.Bind(calls.Result), wake: make(chan struct{}, 1),
	}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	defer func() {
		failure := context.Cause(a.ctx)
		a.cancel(nil)
		a.helpers.Wait()
		r.backend.End(map[string]int64{"succeeded": int64(a.succeeded), "failed": int64(a.failed)}, failure)
	}()
	a.loop()
}

// applier is one Apply. Its helpers do the waiting, and post what they learn to
// the caller's goroutine, which owns the rest.
type applier struct {
	Calls
	run         *run
	template    *dag.Stage
	arg, result *codec.Slot
	ctx         context.Context
	cancel      context.CancelCauseFunc
	helpers     sync.WaitGroup

	mu    sync.Mutex
	inbox []func()
	wake  chan struct{}

	// An input with no result is in one of these, in a batch, or in a back-off.
	fresh    int      // the first that was never sent
	again    []item   // to be batched like fresh ones
	suspects [][]item // to be sent as they are

	sizes     batching
	serial    uint64
	running   int       // batches
	rate      float64   // the shares in use
	nextStart time.Time // under a rate limit

	succeeded, failed int
	failedTasks       int // in a row
	left              bool
}

func (a *applier) loop() {
	for !a.left && (a.succeeded+a.failed < a.Count || a.running > 0) {
		if a.dispatch(); a.left || a.running == 0 && a.succeeded+a.failed == a.Count {
			return
		}
		<-a.wake // every helper posts soon after the context ends
		a.mu.Lock()
		inbox := a.inbox
		a.inbox = nil
		a.mu.Unlock()
		for _, f := range inbox {
			f()
		}
	}
}

// post never blocks, since the driver's loop calls it.
func (a *applier) post(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inbox = append(a.inbox, f)
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

func (a *applier) yield(index int, err error) {
	if a.left {
		return
	}
	if err == nil {
		a.succeeded++
	} else {
		a.failed++
	}
	a.left = !a.Yield(index, err)
}

// next takes the items for a batch. Suspects go last, so that items which kill
// executors do not hold up the others.
func (a *applier) next(size int) (items []item, suspect bool) {
	n := min(size, len(a.again))
	items = append(make([]item, 0, min(size, n+a.Count-a.fresh)), a.again[:n]...)
	for a.again = a.again[n:]; len(items) < cap(items); a.fresh++ {
		items = append(items, item{index: a.fresh})
	}
	if suspect = len(items) == 0 && len(a.suspects) > 0; suspect {
		items, a.suspects = a.suspects[0], a.suspects[1:]
	}
	return items, suspect
}

// dispatch sends as many batches as may be out, or fails what waits if the context has ended.
func (a *applier) dispatch() {
	for !a.left {
		stopped := context.Cause(a.ctx)
		const rounding = 1 + 1e-6
		if stopped == nil && (a.running >= a.sizes.window() || a.rate+a.sizes.share() > a.Limits.Rate*rounding) {
			return
		}
		items, suspect := a.next(a.sizes.size(len(a.again) + a.Count - a.fresh))
		switch {
		case len(items) == 0:
			return
		case stopped != nil:
			for _, item := range items {
				a.yield(item.index, stopped)
			}
		default:
			if b := a.pack(items, suspect); len(b.items) > 0 {
				a.launch(b)
			}
		}
	}
}

// pack encodes items, and puts back those that do not fit.
func (a *applier) pack(items []item, suspect bool) *batch {
	b := &batch{items: items[:0], suspect: suspect, rate: a.sizes.share()}
	var data, arg []byte
	encodeArg := func() error { arg = a.arg.Append(arg[:0]); return nil }
	for i, item := range items {
		if !suspect && a.sizes.full(len(b.items), len(data)) {
			a.again = append(a.again, items[i:]...)
			break
		}
		a.Load(item.index)
		if err := plan.Catch(encodeArg); err != nil {
			a.yield(item.index, &plan.ItemError{Message: "its argument: " + plan.NewItemError(err, 0).Message, Permanent: true})
			continue
		}
		data = plan.AppendItem(data, plan.Item{Position: len(b.items), Index: item.index, Attempt: int(item.attempts), Arg: arg})
		b.items = append(b.items, item)
	}
	b.spec, b.taken = a.sizes.spec(len(b.items)), make([]bool, len(b.items))
	b.spec.Items, b.spec.MaxResult = codec.String(data), min(a.run.MaxResult, maxItemResult)
	return b
}

func (a *applier) launch(b *batch) {
	a.serial++
	a.running++
	var delay time.Duration
	if a.rate += b.rate; b.rate > 0 {
		// Tasks that began together would make their calls in bursts.
		delay = max(0, time.Until(a.nextStart))
		a.nextStart = time.Now().Add(delay + seconds(1/a.Limits.Rate))
	}
	s := *a.template
	s.ID, s.Split = wire.HashOf(binary.AppendUvarint(s.ID[:], a.serial)), b.split
	s.Terms = wire.Terms{Confirm: b.suspect, Alone: b.suspect}
	s.OnNote = func(note []byte) { _, _ = a.hear(b, note) } // the output repeats it
	a.helpers.Go(func() {
		owed := b.spec.Interval
		err := wait.For(a.ctx, delay)
		if err == nil {
			var records [][]byte
			if records, err = a.run.fetch(a.ctx, a.run.backend, backend.Request{Stage: &s, Advisory: true}); err == nil {
				err = eachRecord(records, func(_, payload []byte) (err error) {
					owed, err = a.hear(b, payload)
					return err
				})
			}
			a.run.backend.Forget(&s)
		}
		rest := b.takeRest()
		a.post(func() { a.ended(b, rest, err) })
		if b.rate > 0 {
			_ = wait.For(a.ctx, owed) // the share comes back either way
			a.post(func() { a.rate -= b.rate })
		}
	})
}

// hear passes on what is news in an encoded plan.Progress.
func (a *applier) hear(b *batch, data []byte) (owed time.Duration, err error) {
	p, err := codec.Unmarshal[plan.Progress](data)
	if err != nil {
		return 0, err
	}
	if returned, news := b.take(&p); news {
		a.post(func() { a.progress(b, &p, returned) })
	}
	return p.Owed, nil
}

func (a *applier) progress(b *batch, p *plan.Progress, returned []item) {
	a.failedTasks = 0
	a.sizes.observe(p)
	a.again = append(a.again, returned...)
	values := codec.Bytes(p.Values)
	// A result that the caller keeps must not keep its whole batch.
	detach := !a.result.Flat() && len(p.Done) > 1
	for _, position := range p.Done {
		var err error
		if values, err = a.result.Decode(values); position == stale {
			continue
		}
		if detach && err == nil {
			a.result.Detach()
		}
		a.yield(b.items[position].index, err)
	}
	retries := map[int32][]item{}
	for _, f := range p.Failed {
		item := b.items[f.Position]
		if item.attempts++; f.Err.Permanent || a.exhausted(item) {
			a.yield(item.index, f.Err)
		} else {
			retries[item.attempts] = append(retries[item.attempts], item)
		}
	}
	for attempts, items := range retries {
		a.backOff(attempts, func() { a.again = append(a.again, items...) })
	}
}

func (a *applier) exhausted(item item) bool {
	return int(item.attempts) >= cmp.Or(a.Limits.Attempts, defaultAttempts)
}

func (a *applier) backOff(attempts int32, then func()) {
	a.helpers.Go(func() {
		_ = plan.BackOff(a.ctx, int(attempts)) // dispatch notices an ended context
		a.post(then)
	})
}

// ended deals with the items that a batch's task left unreported.
func (a *applier) ended(b *batch, rest []item, err error) {
	a.running--
	task, taskFailed := errors.AsType[*dag.PartitionError](err)
	if !taskFailed {
		if a.again = append(a.again, rest...); err != nil {
			a.cancel(err)
		}
		return
	}
	if a.failedTasks++; a.failedTasks >= maxFailedTasks+a.sizes.window() {
		a.cancel(fmt.Errorf("given up, because %d tasks in a row failed and finished no item, the last with: %w", a.failedTasks, task.Cause))
	}
	if len(b.items) == 1 && len(rest) == 1 {
		a.blame(rest[0], task.Cause)
	} else if len(rest) > 0 {
		a.suspects = slices.AppendSeq(a.suspects, slices.Chunk(rest, ceilDiv(len(rest), pieces)))
	}
}

// blame counts a task's failure against its only item. One crash proves nothing:
// the executor may have died of its next task before it reported this one.
func (a *applier) blame(suspect item, cause error) {
	suspect.attempts++
	e := plan.NewItemError(cause, int(suspect.attempts))
	f, _ := errors.AsType[*wire.Failure](cause)
	e.Crashed = f != nil && (f.Kind == wire.Lost || f.Kind == wire.OutOfMemory)
	if e.Permanent || a.exhausted(suspect) && (suspect.crashed || !e.Crashed) {
		if e.Crashed {
			e.Message = "the item killed its executor: " + e.Message
		}
		a.yield(suspect.index, e)
		return
	}
	suspect.crashed = suspect.crashed || e.Crashed
	a.backOff(suspect.attempts, func() { a.suspects = append(a.suspects, []item{suspect}) })
}
