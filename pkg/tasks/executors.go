package tasks

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/wire"
)

// maxStrikes is how many tasks may fail on an executor and then succeed on
// another before it is dismissed.
const maxStrikes = 2

type executor struct {
	id     string
	cores  int
	memory int64 // for each core

	usable    bool // it is in Scheduler.usable
	retiring  bool
	dismissed bool
	removed   bool
	death     *wire.Failure

	seq       int64 // of its newest report; zero before the first
	heard     time.Duration
	idle      int           // cores
	idleSince time.Duration // since when it has found no task for them
	tasks     map[int64]*task
	requests  cost.Requests
	strikes   int
}

// stillborn counts the executors in a row that died before their first report.
type stillborn struct {
	deaths    int
	lastDeath *wire.Failure
}

func (e *executor) admits(needs wire.Needs) bool { return needs.Admit(e.id, e.cores, e.memory) }

// ExecutorAdded says that an executor is starting, with memory for each core.
// Tasks are queued for it at once, so that it finds them on arrival.
func (s *Scheduler) ExecutorAdded(id string, cores int, memory int64) {
	if s.executors[id] == nil {
		e := s.executor(id)
		e.cores, e.memory = cores, memory
		s.setUsable(e, true)
	}
}

func (s *Scheduler) executor(id string) *executor {
	e := s.executors[id]
	if e == nil {
		e = &executor{id: strings.Clone(id), heard: s.now, tasks: map[int64]*task{}}
		s.executors[e.id] = e
	}
	return e
}

func (s *Scheduler) setUsable(e *executor, usable bool) {
	switch {
	case usable && !e.usable:
		s.usable = append(s.usable, e)
		s.cores += e.cores
	case !usable && e.usable:
		s.usable = without(s.usable, e)
		s.cores -= e.cores
	}
	e.usable = usable
}

// ExecutorRemoved says that an executor has ended: with a failure, unless it
// left by itself. Its last reports may be yet to come.
func (s *Scheduler) ExecutorRemoved(id string, death *wire.Failure) {
	e := s.executor(id)
	e.removed, e.death, e.heard = true, death, s.now
	s.setUsable(e, false)
	if death == nil {
		return
	}
	if death.Kind == wire.Fatal {
		s.emit(Stalled{Err: fmt.Errorf("executor %s cannot run: %w", id, death)})
		return
	}
	if e.seq == 0 {
		s.deaths++
		s.lastDeath = death
	}
	for _, id := range slices.Sorted(maps.Keys(e.tasks)) {
		if t := s.tasks[id]; t != nil {
			s.lose(t, death)
		}
	}
}

// Requests sums the calls to AWS that executors have reported.
func (s *Scheduler) Requests() cost.Requests { return s.requests }

// Starved gives the likely reason why no executor comes.
func (s *Scheduler) Starved(reason string) { s.starved = reason }

// NoLargerExecutor fails the tasks that wait for more memory.
func (s *Scheduler) NoLargerExecutor() {
	_, _, most := s.Demand()
	for _, p := range s.parked {
		if p.queued && p.memory > 0 && p.memory == most {
			s.abort(p, fmt.Errorf("it does not fit in memory, and no executor has more than %d MiB for each core; "+
				"use more partitions or a larger function: %w", p.memory>>20, p.failure))
		}
	}
}

// Heartbeat takes the state in a report. Its endings go to Ended afterwards.
func (s *Scheduler) Heartbeat(r *wire.Report) {
	e := s.executor(r.Executor)
	e.heard = s.now
	s.stillborn = stillborn{}
	if r.Seq > e.seq {
		if e.idle == 0 || len(r.Ended) > 0 || r.Idle < e.idle {
			e.idleSince = s.now
		}
		s.requests, e.requests = s.requests.Plus(r.Requests.Minus(e.requests)), r.Requests
		s.setUsable(e, e.usable && e.cores == r.Cores)
		e.seq, e.idle, e.retiring, e.cores, e.memory = r.Seq, r.Idle, r.Retiring, r.Cores, r.Memory
		s.setUsable(e, !e.retiring && !e.dismissed && !e.removed)
	}
	for _, id := range r.Running {
		switch t := s.tasks[id]; {
		case t == nil:
			// In a report that was overtaken, the task has simply ended since.
			if r.Seq == e.seq {
				s.stop(id, "")
			}
		case t.owner == nil || t.owner == e:
			s.claim(t, e)
			if e.death != nil && e.death.Kind != wire.Fatal {
				s.lose(t, e.death)
			}
		default:
			s.stop(id, t.owner.id)
		}
	}
}

// claim records that an executor is running a task.
func (s *Scheduler) claim(t *task, e *executor) {
	t.heard = s.now
	s.progress = s.now
	if t.owner == e {
		return
	}
	if t.owner == nil {
		t.started = s.now
		s.emit(Started{Task: t.Task, Executor: e.id})
	} else {
		delete(t.owner.tasks, t.ID)
	}
	t.owner, e.tasks[t.ID] = e, t
	if t.sends > 1 {
		s.stop(t.ID, e.id)
	}
}

// blame counts a strike against executors where a partition failed before it
// succeeded on another.
func (s *Scheduler) blame(p *slot, winner *executor) {
	for _, id := range p.failedOn {
		e := s.executors[id]
		if e == nil || e == winner || !e.usable {
			continue
		}
		// A task that fails now and then strikes every executor in time, so each
		// success takes a strike away.
		if e.strikes++; e.strikes >= maxStrikes {
			e.dismissed, s.changed = true, true
			s.setUsable(e, false)
			s.emit(Warn{Message: fmt.Sprintf("executor %s is excluded: tasks failed there and succeeded elsewhere", id)})
		}
	}
}

// stop is an entry of wire.Control.
type stop struct {
	except string
	until  time.Duration
}

// stop lists a task in wire.Control. If it is listed already and has gone on for
// a while, the order may have been lost, and is given again.
func (s *Scheduler) stop(id int64, except string) {
	if old, listed := s.stops[id]; !listed || old.except != except || s.now-s.ordered > warnAfter {
		s.changed = true
	}
	s.stops[id] = stop{except, s.now + recall}
}

// stopUnstarted lists a task whose message may wait in the queue for long, as
// when most of the executors that it was sent for were throttled.
func (s *Scheduler) stopUnstarted(id int64) {
	s.stop(id, "")
	s.stops[id] = stop{until: s.now + recallUnstarted}
}

// Control returns what executors must stop, if that has changed since the last
// call.
func (s *Scheduler) Control() (c wire.Control, changed bool) {
	if !s.changed {
		return c, false
	}
	s.changed, s.ordered = false, s.now
	c.Stop = make(map[int64]string, len(s.stops))
	for id, stop := range s.stops {
		c.Stop[id] = stop.except
	}
	for id, e := range s.executors {
		if e.dismissed {
			c.Dismissed = append(c.Dismissed, id)
		}
	}
	slices.Sort(c.Dismissed)
	return c, true
}
