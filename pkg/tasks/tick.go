package tasks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// silence is how long a running task or an executor may go unmentioned. It
	// covers a frozen executor and a last report that never arrives alike. It is
	// longer than a swallowed report stays hidden.
	silence = 45 * time.Second
	// recall is how long stopped tasks and removed executors are remembered.
	recall          = 2 * time.Minute
	recallUnstarted = time.Hour

	// patience is how long a task may fail to start while a core is idle. It is
	// both the wait for a preferred executor and the cure for a swallowed message.
	// It doubles each time that a task is sent.
	patience = time.Second
	maxSends = 6

	warnAfter    = 15 * time.Second
	stallAfter   = 10 * time.Minute
	maxStillborn = 8
)

// Advance sets the time, which is measured from any origin.
func (s *Scheduler) Advance(now time.Duration) { s.now = now }

// Tick acts on what has taken too long. Call it every 100 ms.
func (s *Scheduler) Tick() {
	var silent, slow, unstarted []*task
	for _, t := range s.tasks {
		switch {
		case t.owner == nil:
			if s.now-t.sent >= t.patience() {
				unstarted = append(unstarted, t)
			}
		case s.now-t.heard > silence:
			silent = append(silent, t)
		case t.slot.set.Speculate && !t.slot.set.SideEffects && s.now-t.started >= minStraggle:
			slow = append(slow, t)
		}
	}
	for _, t := range byID(slow) {
		s.speculate(t)
	}
	for _, t := range byID(silent) {
		if s.Tracks(t.ID) {
			s.lose(t, &wire.Failure{Kind: wire.Lost, Message: fmt.Sprintf("executor %s has said nothing of it for %v", t.owner.id, silence)})
		}
	}
	s.resend(byID(unstarted))
	s.expire()
	s.watch()
}

// patience is longer where a second start would repeat a side effect.
func (t *task) patience() time.Duration {
	if t.slot.set.SideEffects {
		return max(4*patience, patience<<(t.sends-1))
	}
	return patience << (t.sends - 1)
}

func byID(tasks []*task) []*task {
	slices.SortFunc(tasks, func(a, b *task) int { return cmp.Compare(a.ID, b.ID) })
	return tasks
}

// resend sends overdue tasks again, for as many cores as have long been idle.
// A task keeps its ID, so whichever message arrives first starts it.
func (s *Scheduler) resend(overdue []*task) {
	for _, e := range s.usable {
		if len(overdue) == 0 {
			return
		}
		if e.idle == 0 || s.now-e.idleSince < patience {
			continue
		}
		room := e.idle * fullLoad
		overdue = slices.DeleteFunc(overdue, func(t *task) bool {
			if !s.Tracks(t.ID) {
				return true
			}
			if room <= 0 {
				return false
			}
			needs, _ := s.needs(t.slot)
			if s.now-t.sent > silence {
				// The executors where it has not failed are busy for too long.
				needs = s.lenient(t.slot)
			}
			if !e.admits(needs) {
				return false
			}
			room -= s.loadOf(t.slot.set)
			e.idleSince = s.now
			s.sendAgain(t, needs)
			return true
		})
	}
}

func (s *Scheduler) sendAgain(t *task, needs wire.Needs) {
	if t.sends == maxSends {
		s.Unsent(t.ID, fmt.Errorf("none of %d messages reached an executor", maxSends))
		return
	}
	t.sends++
	t.sent = s.now
	t.slot.preferred = ""
	terms := t.slot.terms
	terms.Confirm = true
	s.emit(Launch{Tasks: []Task{t.Task}, Needs: needs, Terms: terms})
}

func (s *Scheduler) expire() {
	maps.DeleteFunc(s.stops, func(_ int64, stop stop) bool { return s.now > stop.until })
	s.wasted = 0
	for id, e := range s.executors {
		if !e.usable && !e.removed {
			s.wasted += max(0, e.cores-len(e.tasks))
		}
		switch quiet := s.now - e.heard; {
		case quiet > recall && e.removed:
			delete(s.executors, id)
		case quiet > silence && e.seq > 0:
			s.setUsable(e, false)
		}
	}
}

// watch gives a warning, and then an error, while there are tasks and none runs.
func (s *Scheduler) watch() {
	if s.demand == 0 {
		s.stillborn, s.progress = stillborn{}, s.now
	}
	waited := s.now - s.progress
	s.warned = s.warned && waited >= warnAfter
	switch {
	case s.deaths >= maxStillborn && waited >= patience:
		s.emit(Stalled{Err: fmt.Errorf("%d executors in a row died as they started, the last with: %w", s.deaths, s.lastDeath)})
		s.stillborn = stillborn{}
	case waited >= stallAfter:
		s.emit(Stalled{Err: fmt.Errorf("no task has run for %v: %w", stallAfter, s.cause())})
		s.progress = s.now
	case waited >= warnAfter && !s.warned:
		s.warned = true
		s.emit(Warn{Message: fmt.Sprintf("no task has run for %v: %v", warnAfter, s.cause())})
	}
}

// cause is the likely reason why no task runs.
func (s *Scheduler) cause() error {
	reported := slices.ContainsFunc(s.usable, func(e *executor) bool { return e.seq > 0 })
	switch {
	case s.deaths > 0:
		return fmt.Errorf("executors die as they start: %w", s.lastDeath)
	case len(s.parked) > 0:
		return errors.New("no executor has the cores or the memory that a task needs")
	case len(s.usable) == 0 || !reported && s.starved != "":
		return errors.New("there is no executor: " + cmp.Or(s.starved, "other applications may hold all of the stack's cores"))
	case !reported:
		return errors.New("executors were started, but none has reported: see their logs")
	case slices.ContainsFunc(s.usable, func(e *executor) bool { return len(e.tasks) > 0 || e.idle > 0 }):
		return errors.New("messages between the driver and its executors are not arriving")
	}
	return errors.New("executors take no tasks: a task that was told to stop may be ignoring its context")
}
