package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/internal/script"
	"github.com/mayfly/mayfly/pkg/wire"
)

func TestScripts(t *testing.T) {
	script.Run(t, func(t *testing.T) script.Machine {
		s, err := New(Config{Horizon: 200 * time.Millisecond})
		if err != nil {
			t.Fatal(err)
		}
		return (&machine{T: t, s: s, reports: map[string]*wire.Report{}}).play
	})
}

type machine struct {
	*testing.T
	s       *Scheduler
	reports map[string]*wire.Report // the state of each executor that sends heartbeats
	said    []string
	stops   map[int64]string
}

var kinds = map[string]wire.FailureKind{
	"error": wire.Failed, "fatal": wire.Fatal, "fetch": wire.FetchFailed, "blob": wire.BlobMissing,
	"memory": wire.OutOfMemory, "time": wire.OutOfTime, "lost": wire.Lost, "returned": wire.Returned,
}

func failure(kind string) *wire.Failure {
	if kind == "" {
		return nil
	}
	return &wire.Failure{Kind: kinds[kind], Message: kind}
}

func (m *machine) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		m.Fatal(err)
	}
	return d
}

func (m *machine) play(e script.Event) []string {
	s := m.s
	m.said = nil
	word := func(i int) string { return slices.Concat(e.Words, []string{"", "", ""})[i] }
	switch e.Verb {
	case "pool":
		s.fair = true
		s.config.Pools = append(s.config.Pools, Pool{word(0), e.Int("weight", 0), e.Int("min", 0)})
	case "executor":
		cores, memory := e.Int("cores", 1), int64(e.Int("memory", 1024))<<20
		s.ExecutorAdded(word(0), cores, memory)
		if !e.Has("starting") {
			m.reports[word(0)] = &wire.Report{Executor: word(0), Cores: cores, Memory: memory}
			m.heartbeat(word(0))
		}
	case "removed":
		s.ExecutorRemoved(word(0), failure(word(1)))
		delete(m.reports, word(0))
	case "silent":
		delete(m.reports, word(0))
	case "retires":
		m.reports[word(0)].Retiring = true
		m.heartbeat(word(0))
	case "stage":
		stage := e.Numbers(word(0))[0]
		s.Open(Set{
			Stage: stage, Job: e.Int("job", stage), Pool: e.Options["pool"], Cores: e.Int("cores", 1),
			MaxTasks: e.Int("max", 0), MaxFailures: e.Int("failures", 4), Speculate: e.Has("speculate"),
			SideEffects: e.Has("effects"),
		})
		preferred := strings.Split(e.Options["prefer"], ",")
		for p := range e.Int("tasks", 1) {
			s.Add(stage, p, preferred[p%len(preferred)])
		}
	case "add":
		s.Add(e.Int("stage", 1), e.Int("partition", 0), "")
	case "withdraw":
		s.Withdraw(e.Int("stage", 1), e.Int("partition", 0))
	case "starts", "succeeds", "fails", "forgets":
		for _, id := range e.Numbers(word(1)) {
			m.report(e, word(0), int64(id), failure(word(2)))
		}
	case "unsent":
		s.Unsent(int64(e.Numbers(word(0))[0]), errors.New("no network"))
	case "no-larger":
		s.NoLargerExecutor()
	case "demand":
		cores, taskCores, memory := s.Demand()
		m.said = append(m.said, fmt.Sprintf("%d cores, %d for a task, over %d MiB", cores, taskCores, memory>>20))
	case "wait":
		for end := s.now + m.duration(word(0)); s.now < end; m.settle() {
			s.Advance(s.now + 100*time.Millisecond)
			if s.now%(5*time.Second) == 0 {
				for _, id := range slices.Sorted(maps.Keys(m.reports)) {
					m.heartbeat(id)
				}
			}
			s.Tick()
		}
	default:
		m.Fatalf("unknown event %q", e.Verb)
	}
	m.settle()
	return m.said
}

func (m *machine) heartbeat(id string, endings ...wire.Ending) {
	r := m.reports[id]
	r.Seq, r.Idle, r.Ended = r.Seq+1, max(0, r.Cores-len(r.Running)), endings
	m.s.Heartbeat(r)
	for _, ending := range endings {
		m.s.Ended(id, ending)
	}
}

func (m *machine) report(e script.Event, executor string, task int64, f *wire.Failure) {
	if m.reports[executor] == nil { // a late report, from one that is gone
		m.reports[executor] = &wire.Report{Executor: executor, Cores: 1}
		defer delete(m.reports, executor)
	}
	r := m.reports[executor]
	r.Running = without(r.Running, task)
	ending := wire.Ending{Task: task, Failure: f}
	switch e.Verb {
	case "starts":
		r.Running = append(r.Running, task)
		m.heartbeat(executor)
	case "succeeds":
		ending.Output = &wire.Output{Key: fmt.Sprint(task, " from ", executor), Stored: true}
		ending.Metrics.Duration = m.duration(cmp.Or(e.Options["in"], "1s"))
		fallthrough
	case "fails":
		m.heartbeat(executor, ending)
	}
}

func (m *machine) settle() {
	m.s.Offer()
	for _, a := range m.s.Drain() {
		if text := describe(a); text != "" {
			m.said = append(m.said, text)
		}
	}
	if control, changed := m.s.Control(); changed {
		for _, id := range slices.Sorted(maps.Keys(control.Stop)) {
			if old, listed := m.stops[id]; !listed || old != control.Stop[id] {
				m.said = append(m.said, strings.TrimSuffix(fmt.Sprintf("stop %d except on %s", id, control.Stop[id]), " except on "))
			}
		}
		m.stops = control.Stop
	}
	m.checkInvariants()
}

func describe(action Action) string {
	switch a := action.(type) {
	case Launch:
		t := a.Tasks[0]
		text := fmt.Sprintf("launch %d: stage %d, partition %d", t.ID, t.Stage, t.Partition)
		for _, note := range []struct {
			applies bool
			text    string
		}{
			{len(a.Tasks) > 1, fmt.Sprintf("and %d more", len(a.Tasks)-1)},
			{t.Attempt > 0, fmt.Sprint("attempt ", t.Attempt)}, {t.Speculative, "speculative"},
			{a.Executor != "", "to " + a.Executor},
			{len(a.Needs.Avoid) > 0, "not to " + strings.Join(a.Needs.Avoid, " or ")},
			{a.Needs.Cores > 1, fmt.Sprint(a.Needs.Cores, " cores")},
			{a.Needs.Memory > 0, fmt.Sprintf("over %d MiB", a.Needs.Memory>>20)},
			{a.Terms.Confirm, "confirmed"}, {a.Terms.Alone, "alone"}, {a.Terms.Fresh, "fresh"},
		} {
			if note.applies {
				text += ", " + note.text
			}
		}
		return text
	case Ended:
		if a.Ending.Output != nil {
			return fmt.Sprintf("%d wins on %s", a.Task.ID, a.Executor)
		}
		return fmt.Sprintf("%d ends: %v", a.Task.ID, a.Ending.Failure)
	case Blocked:
		return fmt.Sprint("blocked: partition ", a.Task.Partition)
	case Aborted:
		return fmt.Sprintf("abort partition %d: %v", a.Partition, a.Err)
	case Discard:
		return "discard the output of " + a.Key
	case Warn:
		return "warn: " + a.Message
	case Stalled:
		return "stalled: " + a.Err.Error()
	}
	return ""
}

func (m *machine) checkInvariants() {
	s := m.s
	load, launched := 0, map[*set]int{}
	for _, t := range s.tasks {
		load += t.load
		launched[t.slot.set]++
		if !slices.Contains(t.slot.tasks, t) || t.owner != nil && t.owner.tasks[t.ID] != t {
			m.Errorf("task %d is adrift", t.ID)
		}
	}
	for _, set := range s.sets {
		queued := 0
		for _, p := range set.slots {
			if p.queued {
				queued++
			}
			if p.queued && !slices.Contains(set.queue, p) && !slices.Contains(s.parked, p) {
				m.Errorf("partition %d will never be launched", p.partition)
			}
		}
		if queued != set.queued || launched[set] != set.launched {
			m.Errorf("stage %d is miscounted", set.Stage)
		}
	}
	cores := 0
	for _, e := range s.usable {
		cores += e.cores
	}
	if load != s.load || cores != s.cores {
		m.Error("the load or the cores are miscounted")
	}
}

func TestBadConfigs(t *testing.T) {
	for want, config := range map[string]Config{
		`unknown scheduling mode "LIFO"`: {Mode: "LIFO"},
		"must not be negative":           {Pools: []Pool{{Name: "a", Weight: -1}}},
		`pool "a" is defined twice`:      {Pools: []Pool{{Name: "a"}, {Name: "a"}}},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
