package ops

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Batches adds the only node of a function's plan. A task's Split holds a
// plan.Batch, and its records are the plan.Progress of one attempt at each item.
func Batches(at plan.Place, arg, result reflect.Type, f Function) *plan.Value {
	n := add(at, Types{Value: reflect.TypeFor[plan.Progress]()})
	n.Impure, n.Effects = true, true
	n.Open = func(t *plan.Task, s *plan.Split) plan.Stream {
		slot := new(plan.Progress)
		return plan.Stream{Value: slot, Run: func(next func()) {
			spec, err := codec.Unmarshal[plan.Batch](s.Data)
			t.Must(n, err)
			b := &batch{Batch: spec, task: t, arg: arg, result: result, f: f, items: codec.Bytes(spec.Items), start: time.Now()}
			if spec.Interval > 0 {
				b.pacer, b.turn = &pacer{interval: spec.Interval}, make(chan struct{}, 1)
			}
			all := b.run()
			t.Check()
			t.Must(n, context.Cause(t.Context))
			for _, *slot = range all {
				next()
			}
		}}
	}
	return &plan.Value{Place: at, Node: n}
}

// batch is a task's state. Its lanes make the calls, so that the task's own
// goroutine is free to report while a slow one runs.
type batch struct {
	plan.Batch
	task        *plan.Task
	arg, result reflect.Type
	f           Function
	start       time.Time
	pacer       *pacer
	turn        chan struct{} // held while waiting for the pacer, so only one item is claimed early
	lanes       sync.WaitGroup

	mu     sync.Mutex
	items  []byte // not started
	news   plan.Progress
	values []byte // of news
	bytes  int    // of all results
}

func (b *batch) run() (all []plan.Progress) {
	for range b.Concurrency {
		b.lanes.Go(b.lane)
	}
	done := make(chan struct{})
	go func() {
		b.lanes.Wait()
		close(done)
	}()
	for tick := time.Tick(b.Tick); ; {
		select {
		case <-done:
			return append(all, b.takeNews())
		case <-tick:
			if news := b.takeNews(); len(news.Done) > 0 || len(news.Failed) > 0 || news.GivesBack {
				all = append(all, news)
				b.task.Execution.Note(plan.Bind(&news).Append(nil))
			}
		}
	}
}

func (b *batch) takeNews() plan.Progress {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.start) > b.Slice {
		b.giveBack()
	}
	news := b.news
	news.Values, news.Owed = codec.String(b.values), b.pacer.owed()
	b.news, b.values = plan.Progress{}, nil
	return news
}

func (b *batch) giveBack() {
	if len(b.items) > 0 {
		first, _ := plan.NextItem(b.items)
		b.items, b.news.GivesBack, b.news.Rest = nil, true, first.Position
	}
}

// claim returns the next item once it may start.
func (b *batch) claim() (item plan.Item, ok bool) {
	if b.pacer != nil {
		b.turn <- struct{}{}
		defer func() { <-b.turn }()
	}
	b.mu.Lock()
	if ok = len(b.items) > 0 && b.task.Err() == nil; ok {
		item, b.items = plan.NextItem(b.items)
	}
	b.mu.Unlock()
	return item, ok && b.pacer.wait(b.task.Context) == nil
}

func (b *batch) lane() {
	item, calling := b.claim()
	began := time.Since(b.start)
	defer func() {
		if calling {
			b.finish(item, nil, errGoexit, time.Since(b.start)-began)
			b.lanes.Go(b.lane)
		}
	}()
	for w := (*caller)(nil); calling; {
		if w == nil {
			w = b.newCaller()
		}
		w.input = item.Arg
		c := &Call{Context: b.task.Context, Task: b.task, Index: item.Index, Attempt: item.Attempt}
		var err error
		if b.Timeout > 0 {
			err = c.isolate(b.Timeout, w.call)
		} else {
			err = c.run(w.call)
		}
		ended := time.Since(b.start)
		if b.finish(item, w, err, ended-began); err != nil && b.Timeout > 0 {
			w = nil
		}
		item, calling = b.claim()
		if began = ended; b.pacer != nil {
			began = time.Since(b.start)
		}
	}
}

// caller turns an encoded argument into an encoded result.
type caller struct {
	input, output []byte
	call          func(*Call) error
}

func (b *batch) newCaller() *caller {
	w, arg, result := &caller{}, plan.NewSlot(b.arg), plan.NewSlot(b.result)
	decoder, encoder := plan.Bind(arg), plan.Bind(result)
	w.call = func(c *Call) error {
		if _, err := decoder.Decode(w.input); err != nil {
			return err
		}
		if err := b.f(c, arg, result); err != nil {
			return err
		}
		if w.output = encoder.Append(w.output[:0]); int64(len(w.output)) > b.MaxResult {
			return plan.Fatal(fmt.Errorf("the result has %d bytes, and the limit is %d: write it to a file with Task.Create", len(w.output), b.MaxResult))
		}
		return nil
	}
	return w
}

func (b *batch) finish(item plan.Item, w *caller, err error, took time.Duration) {
	var failure *plan.ItemError
	if err != nil {
		failure = itemError(b.task, err, item.Attempt+1)
		if b.task.Err() != nil || b.task.Context.Err() != nil {
			return // an interrupted call has not failed
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.news.Busy += took
	if failure != nil {
		b.news.Failed = append(b.news.Failed, plan.FailedItem{Position: item.Position, Err: failure})
		b.bytes += len(failure.Message) + len(failure.Stack)
	} else {
		b.news.Done, b.values = append(b.news.Done, int32(item.Position)), append(b.values, w.output...)
		b.bytes += len(w.output)
	}
	if b.bytes > b.MaxBytes {
		b.giveBack()
	}
}
