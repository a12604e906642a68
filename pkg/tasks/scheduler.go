// Package tasks is the task scheduler: a pure state machine that decides when
// the partitions of open stages run, where, and how often they are tried.
package tasks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/wire"
)

// Config is fixed for an application.
type Config struct {
	Mode  string // "FIFO", which is the default, or "FAIR"
	Pools []Pool
	// Horizon is how much work to queue for each core when tasks are shorter
	// than that: enough to hide the round trip from a report to the next task.
	Horizon time.Duration
}

// Set describes one attempt at a stage, as Spark's TaskSet does.
type Set struct {
	Stage       int
	Job         int
	Pool        string
	Cores       int    // for each task
	MaxTasks    int    // at once; zero for no cap
	Capped      string // if not empty, the tasks of all sets with the same count towards MaxTasks
	MaxFailures int    // of one partition
	Speculate   bool
	Terms       wire.Terms // that each partition starts with
	// SideEffects rules out all that can run a task twice when nothing is wrong:
	// copies, and waiting at one executor until another takes the task over.
	SideEffects bool
}

// set manages a Set's tasks.
type set struct {
	Set
	pool  *pool
	index int // in pool.ready, or -1
	slots map[int]*slot
	queue []*slot // in launch order; entries that are no longer queued are skipped

	queued   int    // slots, those in Scheduler.parked included
	launched int    // tasks
	rivals   []*set // the other open ones with the same Capped
	demand   int    // its part of Scheduler.demand

	durations []time.Duration // of the winners
	sorted    int             // durations[:sorted] is in order
	recent    time.Duration   // their moving average
	futile    int             // speculative copies that have not won, or not yet
}

// slot is a partition's history in a set.
type slot struct {
	set       *set
	partition int
	preferred string
	queued    bool    // it waits for a task
	tasks     []*task // launched and not ended: two when one is speculative

	attempts int
	copies   int // speculative ones
	failures int // those that count
	excused  int // those that do not
	crashes  int // of executors while they ran it
	terms    wire.Terms
	memory   int64    // if not zero, it needs more than this for each core
	failedOn []string // executors
	failure  *wire.Failure
}

type task struct {
	Task
	slot    *slot
	load    int
	sends   int
	sent    time.Duration
	owner   *executor // the first to report that it runs it
	started time.Duration
	heard   time.Duration
}

// Scheduler takes events through its methods, and queues its decisions for
// Drain. It does no I/O, reads no clock and is not safe for concurrent use.
type Scheduler struct {
	config Config
	fair   bool
	now    time.Duration

	pools  []*pool // those with open sets
	sets   map[int]*set
	tasks  map[int64]*task
	parked []*slot // queued, but no executor is large enough
	lastID int64
	load   int // of all tasks
	demand int
	widths map[int]int // the number of open sets, by their cores for each task

	executors map[string]*executor
	usable    []*executor // in the order they came
	cores     int         // of the usable executors
	requests  cost.Requests
	wasted    int // the free cores of those that live but are retiring or silent

	stops   map[int64]stop
	changed bool          // Control has changed
	ordered time.Duration // when Control was last taken

	progress time.Duration // when a task last ran, or there was none to run
	warned   bool
	starved  string
	stillborn
	actions []Action
}

// New returns a Scheduler with no executors.
func New(c Config) (*Scheduler, error) {
	mode := strings.ToUpper(cmp.Or(c.Mode, "FIFO"))
	if mode != "FIFO" && mode != "FAIR" {
		return nil, fmt.Errorf("unknown scheduling mode %q: use FIFO or FAIR", c.Mode)
	}
	for i, p := range c.Pools {
		if p.Weight < 0 || p.MinShare < 0 {
			return nil, fmt.Errorf("pool %q: its weight and minimum share must not be negative", p.Name)
		}
		if slices.ContainsFunc(c.Pools[:i], func(o Pool) bool { return o.Name == p.Name }) {
			return nil, fmt.Errorf("pool %q is defined twice", p.Name)
		}
	}
	return &Scheduler{
		config:    c,
		fair:      mode == "FAIR",
		sets:      map[int]*set{},
		tasks:     map[int64]*task{},
		widths:    map[int]int{},
		executors: map[string]*executor{},
		stops:     map[int64]stop{},
	}, nil
}

// Drain returns the decisions made since the last call.
func (s *Scheduler) Drain() []Action {
	actions := s.actions
	s.actions = nil
	return actions
}

func (s *Scheduler) emit(a Action) { s.actions = append(s.actions, a) }

// Open adds a set with no partitions.
func (s *Scheduler) Open(description Set) {
	t := &set{Set: description, pool: s.pool(description.Pool), index: -1, slots: map[int]*slot{}}
	if t.Capped != "" {
		for _, other := range s.sets {
			if other.Capped == t.Capped {
				t.rivals, other.rivals = append(t.rivals, other), append(other.rivals, t)
			}
		}
	}
	t.pool.sets++
	s.widths[t.Cores]++
	s.sets[t.Stage] = t
}

// Close removes a set, none of whose partitions is queued or running.
func (s *Scheduler) Close(stage int) {
	t := s.sets[stage]
	delete(s.sets, stage)
	t.queue = nil
	t.place()
	for _, rival := range t.rivals {
		rival.rivals = without(rival.rivals, t)
	}
	if s.widths[t.Cores]--; s.widths[t.Cores] == 0 {
		delete(s.widths, t.Cores)
	}
	if t.pool.sets--; t.pool.sets == 0 {
		s.pools = without(s.pools, t.pool)
	}
}

// Add queues a partition, which prefers the given executor if that is not empty.
func (s *Scheduler) Add(stage, partition int, preferred string) {
	t := s.sets[stage]
	p := t.slots[partition]
	if p == nil {
		p = &slot{set: t, partition: partition, terms: t.Terms}
		t.slots[partition] = p
	}
	if !t.SideEffects {
		p.preferred = preferred
	}
	s.enqueue(p)
}

// Withdraw stops a partition's tasks. If it is added again, its history counts.
func (s *Scheduler) Withdraw(stage, partition int) {
	if p := s.sets[stage].slots[partition]; p != nil {
		s.clear(p, "no job needs it any more")
	}
}

// enqueue has a task launched for the slot. Retries and copies go first, so
// that a task that always fails ends its job early.
func (s *Scheduler) enqueue(p *slot) {
	if p.queued {
		return
	}
	p.queued = true
	p.set.queued++
	if p.failure != nil || len(p.tasks) > 0 {
		p.set.queue = slices.Insert(p.set.queue, 0, p)
	} else {
		p.set.queue = append(p.set.queue, p)
	}
	s.update(p.set)
}

func (s *Scheduler) dequeue(p *slot) {
	if p.queued {
		p.queued = false
		p.set.queued--
		s.update(p.set)
	}
}

// clear leaves a slot with no task, queued or launched.
func (s *Scheduler) clear(p *slot, reason string) {
	s.dequeue(p)
	for len(p.tasks) > 0 {
		t := p.tasks[0]
		s.end(t, wire.Ending{Failure: &wire.Failure{Kind: wire.Killed, Message: reason}})
		if t.owner == nil {
			s.stopUnstarted(t.ID)
		} else {
			s.stop(t.ID, "")
		}
	}
}

// end stops tracking a task. Whatever is reported of it later is stale.
func (s *Scheduler) end(t *task, ending wire.Ending) {
	p := t.slot
	delete(s.tasks, t.ID)
	p.tasks = without(p.tasks, t)
	p.set.launched--
	p.set.pool.cores -= p.set.Cores
	s.load -= t.load
	s.update(p.set)
	if _, twice := s.stops[t.ID]; twice || t.sends > 1 {
		s.stop(t.ID, "")
	}
	ended := Ended{Task: t.Task, Ending: ending}
	if t.owner != nil {
		delete(t.owner.tasks, t.ID)
		ended.Executor = t.owner.id
	}
	s.emit(ended)
}

// update follows a change in a set's counts.
func (s *Scheduler) update(t *set) {
	tasks := t.queued + t.launched
	if t.MaxTasks > 0 {
		tasks = min(tasks, t.MaxTasks)
	}
	s.demand += tasks*t.Cores - t.demand
	t.demand = tasks * t.Cores
	t.place()
	for _, rival := range t.rivals {
		rival.place()
	}
}

// Demand returns the cores that the tasks could use now, the most that one task
// occupies, and the memory for each core that some task has found too little.
func (s *Scheduler) Demand() (cores, taskCores int, memory int64) {
	for width := range s.widths {
		taskCores = max(taskCores, width)
	}
	for _, p := range s.parked {
		if p.queued {
			memory = max(memory, p.memory)
		}
	}
	if s.demand > 0 {
		cores = s.demand + s.wasted
	}
	return cores, taskCores, memory
}

// Describe has a line for each of the first few open stages.
func (s *Scheduler) Describe(name func(stage int) string) string {
	const most = 10
	var text strings.Builder
	for i, stage := range slices.Sorted(maps.Keys(s.sets)) {
		if i == most {
			fmt.Fprintf(&text, "\n  and %d more", len(s.sets)-most)
			break
		}
		t := s.sets[stage]
		fmt.Fprintf(&text, "\n  stage %d (%s): %d done, %d sent, %d waiting", stage, name(stage), len(t.durations), t.launched, t.queued)
	}
	return text.String()
}

// without removes the first occurrence of item, if any.
func without[T comparable](items []T, item T) []T {
	if i := slices.Index(items, item); i >= 0 {
		return slices.Delete(items, i, i+1)
	}
	return items
}
