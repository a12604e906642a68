package dag

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/internal/script"
	"github.com/mayfly/mayfly/pkg/wire"
)

func TestScripts(t *testing.T) {
	script.Run(t, func(t *testing.T) script.Machine {
		m := &machine{T: t, s: New(), stages: map[string]*Stage{}, names: map[int]string{}, executions: map[string]int{}}
		t.Cleanup(m.checkNothingIsLeft)
		return m.play
	})
}

type machine struct {
	*testing.T
	s          *Scheduler
	stages     map[string]*Stage
	names      map[int]string
	executions map[string]int
}

// newStage reads one block from each cached parent, and one bucket from every
// output of the others.
func newStage(name string, kind Kind, partitions int, parents ...*Stage) *Stage {
	return &Stage{
		ID: wire.HashOf([]byte(name)), Name: name, Kind: kind, Partitions: partitions, Parents: parents,
		Reads: func(p int) (reads []Read) {
			for _, parent := range parents {
				read := Read{parent, Span{0, parent.Partitions}, Span{p, p + 1}}
				if parent.Kind == Cached {
					read = Read{parent, Span{p, p + 1}, Span{0, 1}}
				}
				reads = append(reads, read)
			}
			return reads
		},
	}
}

func (m *machine) play(e script.Event) []string {
	s, run, job := m.s, e.Int("run", 1), e.Int("job", 1)
	var stage *Stage
	var number int
	var partitions []int
	if len(e.Words) > 0 {
		stage = m.stages[e.Words[0]]
	}
	if stage != nil && s.nodes[stage.ID] != nil {
		number = s.nodes[stage.ID].number
	}
	if len(e.Words) > 1 && e.Words[1][0] <= '9' {
		partitions = e.Numbers(e.Words[1])
	}
	var said []string
	switch e.Verb {
	case "shuffle", "cached", "result":
		var parents []*Stage
		for name := range strings.FieldsSeq(strings.ReplaceAll(e.Options["reads"], ",", " ")) {
			parents = append(parents, m.stages[name])
		}
		kind := map[string]Kind{"shuffle": ShuffleMap, "cached": Cached, "result": Result}[e.Verb]
		m.stages[e.Words[0]] = newStage(e.Words[0], kind, e.Int("partitions", 2), parents...)
	case "submit":
		s.Submit(Job{ID: job, Run: run, Stage: stage, Partitions: partitions, Advisory: e.Has("advisory")})
	case "succeed":
		for _, p := range partitions {
			if !s.numbered[number].parts[p].launched {
				m.Fatalf("%s %d is not running", stage.Name, p)
			}
			s.Succeeded(number, p, m.output(stage, p, e.Int("digest", 0)), e.Options["on"])
		}
	case "fail":
		s.Failed(number, partitions[0], errors.New("it failed"))
	case "fetch-failed":
		s.Lost(e.Options["key"])
		s.Blocked(number, partitions[0])
	case "lost":
		s.Lost(e.Words[0])
	case "unreadable":
		s.Unread(run, e.Words[0])
		s.Lost(e.Words[0])
	case "inputs":
		inputs, ok := s.Inputs(number, partitions[0])
		said = []string{"missing"}
		if ok {
			said = []string{fmt.Sprint(keysOf(slices.Concat(inputs...), func(b wire.Block) string { return b.Key }))}
		}
	case "cancel":
		s.Cancel(job, errors.New("cancelled"))
	case "keep":
		if e.Has("cut") {
			stage = newStage(stage.Name, stage.Kind, stage.Partitions)
			m.stages[stage.Name] = stage
		}
		s.Keep(run, stage)
	case "unkeep":
		s.Unkeep(run, stage.ID)
	case "forget":
		s.Forget(run, stage.ID)
	case "end":
		s.EndRun(run)
	case "count":
		for _, a := range s.Accums(run) {
			said = append(said, fmt.Sprint(keysOf(a.Accums, func(a wire.Accum) string { return a.Name })))
		}
	default:
		m.Fatalf("unknown event %q", e.Verb)
	}
	s.Plan()
	for _, a := range s.Drain() {
		said = append(said, m.describe(a)...)
	}
	m.checkInvariants()
	return said
}

// output has a key such as a0' for the second execution of partition 0 of a.
func (m *machine) output(stage *Stage, partition, digest int) *wire.Output {
	key := stage.Name + strconv.Itoa(partition)
	m.executions[key]++
	key += strings.Repeat("'", m.executions[key]-1)
	return &wire.Output{Key: key, Stored: true, Ends: []int64{1, 2, 3, 4}, Digest: uint64(digest), Accums: []wire.Accum{{Name: key}}}
}

func keysOf[T any](items []T, key func(T) string) (keys []string) {
	for _, item := range items {
		keys = append(keys, key(item))
	}
	return keys
}

func (m *machine) describe(action Action) []string {
	var text string
	switch a := action.(type) {
	case Open:
		m.names[a.Number] = a.Stage.Name
		text = fmt.Sprintf("open %s, attempt %d", a.Stage.Name, a.Attempt)
	case Launch:
		text = "launch " + m.names[a.Number] + " " + strings.Join(keysOf(a.Partitions, func(p Placement) string {
			return strings.TrimSuffix(fmt.Sprint(p.Partition, "@", p.Preferred), "@")
		}), ",")
	case Withdraw:
		text = fmt.Sprint("withdraw ", m.names[a.Number], " ", a.Partition)
	case Close:
		text = "close " + m.names[a.Number]
	case Deliver:
		text = fmt.Sprintf("job %d gets %v", a.Job, keysOf(a.Outputs, func(o *wire.Output) string { return o.Key }))
		if a.Err != nil {
			reason, _, _ := strings.Cut(a.Err.Error(), " depends on")
			text = fmt.Sprintf("job %d fails: %s", a.Job, reason)
		}
	case Delete:
		text = "delete " + a.Key
	case Release:
		return nil
	}
	return []string{text}
}

func (m *machine) checkInvariants() {
	s, outputs, idleBytes := m.s, 0, int64(0)
	for _, n := range s.nodes {
		missing := 0
		for p, part := range n.parts {
			if part.output == nil {
				missing++
			}
			if part.launched && (part.output != nil || !n.awaited(p) || !n.open) {
				m.Errorf("%s runs for nothing", n.describe(p))
			}
		}
		if n.idle != nil {
			idleBytes += n.bytes
		}
		outputs += len(n.parts) - missing
		if missing != n.missing || !n.held() && n.idle == nil && (missing < len(n.parts) || len(n.children) == 0) {
			m.Errorf("stage %s is miscounted or has leaked", n.stage.Name)
		}
	}
	if outputs != len(s.winners) || idleBytes != s.idleBytes {
		m.Error("the outputs are miscounted")
	}
	for _, j := range s.jobs {
		advances := slices.ContainsFunc(j.waits, func(w *wait) bool {
			return slices.ContainsFunc(w.node.parts, func(p part) bool { return p.launched })
		})
		if !advances {
			m.Errorf("job %d hangs", j.ID)
		}
	}
}

func (m *machine) checkNothingIsLeft() {
	s := m.s
	for id := range s.runs {
		s.EndRun(id)
	}
	for _, n := range slices.Collect(maps.Values(s.nodes)) {
		for len(n.keepers) > 0 {
			s.Unkeep(n.keepers[0], n.stage.ID)
		}
	}
	for s.idle.Len() > 0 {
		s.evict(s.idle.Front().Value.(*node))
	}
	if left := cmp.Or(len(s.nodes), len(s.numbered), len(s.winners), len(s.jobs)); left > 0 {
		m.Errorf("%d things are left", left)
	}
}

func TestDeepLineage(t *testing.T) {
	stage := newStage("source", ShuffleMap, 1)
	for i := range 10_000 {
		stage = newStage(strconv.Itoa(i), ShuffleMap, 1, stage)
	}
	s := New()
	s.Submit(Job{ID: 1, Run: 1, Stage: stage})
	s.Plan()
	if actions := s.Drain(); len(actions) != 2 || actions[0].(Open).Stage.Name != "source" {
		t.Errorf("got %v", actions)
	}
	if s.EndRun(1); len(s.nodes) > 0 {
		t.Errorf("%d stages are left", len(s.nodes))
	}
}

func TestIdleOutputsAreBounded(t *testing.T) {
	for bytes, want := range map[int64]int{1: maxIdleStages, maxIdleBytes / 3: 2, 2 * maxIdleBytes: 0} {
		s := New()
		for i := 1; i <= 100; i++ {
			s.Submit(Job{ID: i, Run: i, Stage: newStage(strconv.Itoa(i), ShuffleMap, 1)})
			s.Plan()
			s.Succeeded(i, 0, &wire.Output{Key: strconv.Itoa(i), Stored: true, Ends: []int64{bytes}}, "")
			s.Plan()
			s.EndRun(i)
		}
		if len(s.nodes) != want || s.Wins("100") != (want > 0) {
			t.Errorf("with outputs of %d bytes, %d stages are left; want the newest %d", bytes, len(s.nodes), want)
		}
	}
}
