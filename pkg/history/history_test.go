package history

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

// watchedStore counts Puts, and fails them while down.
type watchedStore struct {
	store.Store
	puts atomic.Int64
	down atomic.Bool
}

var errDown = errors.New("down")

func (s *watchedStore) Put(ctx context.Context, key string, data []byte, c store.Condition) (string, error) {
	if s.puts.Add(1); s.down.Load() {
		return "", errDown
	}
	return s.Store.Put(ctx, key, data, c)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func next[T any](t *testing.T, tail *Tail[T]) (records []T) {
	t.Helper()
	must(t, tail.Next(t.Context(), func(record T) { records = append(records, record) }))
	return records
}

func start(s store.Store, app string) *EventLog {
	log := NewEventLog(s, app)
	log.Record(event.Event{Kind: event.AppStarted, Time: time.Now(), App: &event.App{ID: app}})
	return log
}

func recent(t *testing.T, index *Index) (states []string) {
	t.Helper()
	summaries, err := index.Recent(t.Context(), 1000)
	must(t, err)
	for _, s := range summaries {
		states = append(states, fmt.Sprint(s.App.ID, " ", s.State()))
	}
	return states
}

// The file has every field of version 1. It must stay readable, and never change.
func TestVersion1(t *testing.T) {
	at := time.Date(2027, 1, 4, 12, 0, 0, 5, time.UTC)
	events := []event.Event{
		{Kind: event.AppStarted, App: &event.App{ID: "a", Name: "<n>", Master: "emulated", Emulated: true}},
		{Kind: event.ExecutorAdded, Executor: &event.Executor{ID: "1", Cores: 2, Memory: 3, Billed: 4}},
		{Kind: event.StageSubmitted, Stage: &event.Stage{ID: 1, Attempt: 2, Job: 3, Name: "s", Operators: []string{"Map"}, Parents: []int{0}, Partitions: 5, Tasks: 4, Batch: true}},
		{Kind: event.TaskEnded, Message: "m", Task: &event.Task{
			ID: 1, Stage: 2, Partition: 3, Attempt: 4, Executor: "1", Speculative: true, Won: true, Killed: true, Records: 5, Stack: "main.f()",
			Metrics: wire.Metrics{Duration: 1, InputBytes: 2, OutputBytes: 3, ShuffleRead: 4, ShuffleWrite: 5, SpillBytes: 6, CacheHits: 7, CacheMisses: 8},
		}},
		{Kind: event.JobEnded, Job: &event.Job{ID: 3, Name: "j", Pool: "p", Counters: map[string]int64{"c": 1}}},
		{Kind: event.Spent, Usage: &cost.Usage{GBSeconds: 1.5, Dollars: 0.25, Requests: cost.Requests{
			S3Reads: 1, S3Writes: 2, SQS: 3, DynamoReads: 4, DynamoWrites: 5, Invocations: 6,
		}}},
	}
	for i := range events {
		events[i].Time = at
	}
	stored, err := os.ReadFile("testdata/version1.jsonl")
	must(t, err)
	got, err := decodeSegment(stored, complete)
	must(t, err)
	if !reflect.DeepEqual(got, events) {
		t.Errorf("read %+v", got)
	}
}

func TestEventsCanBeReadLiveAndAfterwards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory()
		log, tail, index := start(s, "a"), TailEvents(s, "a"), NewIndex(s)
		time.Sleep(2 * gather)
		if got := next(t, tail); len(got) != 1 || !slices.Equal(recent(t, index), []string{"a running"}) {
			t.Fatalf("live: %v, %v", got, recent(t, index))
		}
		time.Sleep(2 * silence)
		if got := recent(t, index); got[0] != "a running" {
			t.Errorf("an idle application is %v", got)
		}
		log.Record(event.Event{Kind: event.TaskEnded, Message: "bad \xff", Task: &event.Task{Stack: strings.Repeat("s", 1<<20)}})
		log.Record(event.Event{Kind: event.AppEnded, Message: "why", App: &event.App{}})
		must(t, log.Close())
		got := next(t, tail)
		if len(got) != 2 || got[0].Message != "bad \uFFFD" || len(got[0].Task.Stack) > 2*maxText {
			t.Errorf("afterwards: %d events", len(got))
		}

		time.Sleep(time.Second)
		must(t, start(s, "b").Close())
		time.Sleep(time.Second)
		abandoned := start(s, "c")
		time.Sleep(2 * gather)
		abandoned.out.halt()
		time.Sleep(2 * silence)
		if got := recent(t, index); !slices.Equal(got, []string{"c lost", "b succeeded", "a failed"}) {
			t.Error(got)
		}
		for app, want := range map[string]string{"": "c", "a": "a", "nobody": ""} {
			if key, err := Find(t.Context(), s, app); summaryApp(key) != want || errors.Is(err, ErrNoApp) != (want == "") {
				t.Errorf("Find(%q) = %q, %v", app, key, err)
			}
		}
	})
}

func TestAnOutageLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &watchedStore{Store: store.NewMemory()}
		s.down.Store(true)
		log := start(s, "a")
		for i := range 10 {
			log.Record(event.Event{Kind: event.JobStarted, Job: &event.Job{ID: i}})
			time.Sleep(3 * gather)
		}
		s.down.Store(false)
		must(t, log.Close())
		got := next(t, TailEvents(s, "a"))
		if len(got) != 11 || !slices.IsSortedFunc(got[1:], func(a, b event.Event) int { return a.Job.ID - b.Job.ID }) {
			t.Errorf("%d events, or out of order", len(got))
		}

		s.down.Store(true)
		log = start(s, "b")
		for range 2 * maxUnsent {
			log.Record(event.Event{Kind: event.Warning})
			time.Sleep(3 * gather)
		}
		s.down.Store(false)
		if err := log.Close(); err == nil || !strings.Contains(err.Error(), "incomplete") {
			t.Errorf("after a long outage: %v", err)
		}
	})
}

func TestAFullEventLogKeepsFailuresAndTotals(t *testing.T) {
	s := store.NewMemory()
	log := start(s, "a")
	won := event.Event{Kind: event.TaskEnded, Task: &event.Task{Won: true}}
	failed := event.Event{Kind: event.TaskEnded, Task: &event.Task{}, Message: "failed"}
	for _, log.recorded = range []int{maxDetailed - 1, maxEvents} {
		log.Record(won)
		log.Record(won)
		log.Record(failed)
	}
	log.Record(event.Event{Kind: event.AppEnded, App: &event.App{}})
	must(t, log.Close())
	var got []string
	for _, e := range next(t, TailEvents(s, "a")) {
		got = append(got, string(e.Kind))
	}
	if want := "app-started task-ended warning task-ended warning app-ended"; strings.Join(got, " ") != want {
		t.Error(got)
	}
	if totals := log.summary.Totals; totals.Tasks != 4 || totals.FailedTasks != 2 {
		t.Errorf("%+v", totals)
	}
}

func TestAChattyTaskLogIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &watchedStore{Store: store.NewMemory()}
		must(t, NewTaskLog(s, "a", "silent").Close())
		if s.puts.Load() != 0 {
			t.Error("an empty log was written")
		}
		log := NewTaskLog(s, "a", "1")
		const lines = 9000
		for i := range lines {
			log.Add(fmt.Sprintf("%-1000d", i), Task{Stage: 1, Partition: i})
			time.Sleep(15 * time.Minute / lines)
		}
		must(t, log.Close())
		if n := s.puts.Load(); n > 85 {
			t.Errorf("%d PUTs in 15 minutes", n)
		}
		got := next(t, TailLines(s, "a"))
		kept := len(got) - 2
		if notice := got[len(got)-lastLines-1].Text; kept*1000 > maxLogBytes || !strings.Contains(notice, fmt.Sprint(lines-kept, " lines were dropped")) {
			t.Errorf("%d lines, and %.80q", kept, notice)
		}
		if last := got[len(got)-1]; !last.From(1, lines-1) || !last.From(1, Any) || last.From(2, Any) || last.From(Any, 0) {
			t.Errorf("the last line is from %v", last.Tasks)
		}
	})
}

func TestBadSegmentsAreRefusedByName(t *testing.T) {
	for want, content := range map[string]string{
		"format version 2":  `{"version":2}` + "\nanything",
		"no format version": "{}\n",
		"line 3":            `{"version":1}` + "\n{\"kind\":\"of the future\"}\n{",
		"incomplete":        `{"version":1}` + "\n{\"kind\":\"task-ended\"}",
		"32 MiB":            strings.Repeat(" ", maxSegment+1),
	} {
		var packed bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		_, _ = zipper.Write([]byte(content))
		must(t, zipper.Close())
		s := store.NewMemory()
		_, err := s.Put(t.Context(), "events/a/0", packed.Bytes(), store.Condition{})
		must(t, err)
		err = TailEvents(s, "a").Next(t.Context(), func(event.Event) {})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "events/a/0") {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestPrune(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory()
		_, err := s.Put(t.Context(), "logs/of/someone-else", nil, store.Condition{})
		must(t, err)
		running := start(s, "running")
		defer running.Close()
		time.Sleep(2 * gather)
		for i := range keptApps + 2 {
			must(t, start(s, fmt.Sprint(i)).Close())
			time.Sleep(time.Millisecond)
		}
		must(t, Prune(t.Context(), s))
		got := recent(t, NewIndex(s))
		if !slices.Equal(got[keptApps-1:], []string{"2 succeeded", "running running"}) || len(next(t, TailEvents(s, "1"))) > 0 {
			t.Errorf("by count: %v", got)
		}
		_, err = s.Stat(t.Context(), "logs/of/someone-else")
		must(t, err)

		must(t, Prune(t.Context(), inflated{s}))
		if got := recent(t, NewIndex(s)); len(got) != 3 {
			t.Errorf("by size: %v", got)
		}
	})
}

// inflated lists every object as a fifth of what a history may hold.
type inflated struct{ store.Store }

func (s inflated) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		for object, err := range s.Store.List(ctx, prefix) {
			if object.Size = keptBytes / 5; !yield(object, err) {
				return
			}
		}
	}
}

func FuzzDecodeSegment(f *testing.F) {
	stored, err := os.ReadFile("testdata/version1.jsonl")
	must(f, err)
	f.Add(stored)
	f.Add([]byte("{\"version\":1}\nnull\n"))
	f.Fuzz(func(t *testing.T, plain []byte) {
		events, err := decodeSegment(plain, complete)
		if err != nil && events != nil {
			t.Error("a bad segment gave events")
		}
		var totals event.Totals
		for _, e := range events {
			totals.Add(e) // panics on an incomplete event
		}
	})
}
