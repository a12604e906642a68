package tasks

import (
	"fmt"
	"slices"

	"github.com/mayfly/mayfly/pkg/wire"
)

// maxExcused is how many of a partition's failures may go uncounted, so that
// even those cannot go on for ever.
const maxExcused = 100

// Ended takes one ending from an executor's report. The first success of a
// partition wins, and everything repeated or stale changes nothing.
func (s *Scheduler) Ended(executor string, ending wire.Ending) {
	e, t := s.executor(executor), s.tasks[ending.Task]
	switch {
	case t == nil:
		if stop, listed := s.stops[ending.Task]; listed {
			stop.until = min(stop.until, s.now+recall)
			s.stops[ending.Task] = stop
		}
		if ending.Output != nil && ending.Output.Stored {
			s.emit(Discard{Key: ending.Output.Key})
		}
	case ending.Output != nil:
		s.win(t, e, ending)
	case t.owner == nil || t.owner == e:
		if kind := ending.Failure.Kind; kind != wire.Returned && kind != wire.Killed {
			s.claim(t, e)
		}
		s.fail(t, ending, false)
	}
}

func (s *Scheduler) win(t *task, e *executor, ending wire.Ending) {
	p := t.slot
	s.claim(t, e)
	// Twins end first, so that the winner is the last that is heard of the slot.
	p.tasks = without(p.tasks, t)
	s.clear(p, "another attempt succeeded")
	if t.Speculative {
		p.set.futile--
	}
	p.set.observe(ending.Metrics.Duration)
	delete(p.set.slots, p.partition)
	e.strikes = max(0, e.strikes-1)
	s.blame(p, e)
	s.end(t, ending)
}

// Unsent says that tasks could not be put on the queue.
func (s *Scheduler) Unsent(id int64, cause error) {
	if t := s.tasks[id]; t != nil && t.owner == nil {
		s.stop(id, "")
		s.fail(t, wire.Ending{Failure: &wire.Failure{Message: "it could not be sent: " + cause.Error()}}, false)
	}
}

// Recall takes back a task that was launched and then not sent, because an
// input is missing. The partition has no task afterwards.
func (s *Scheduler) Recall(id int64) {
	t := s.tasks[id]
	if t.sends == 1 {
		t.slot.attempts--
	}
	s.clear(t.slot, "an input was lost")
	if t.sends == 1 {
		delete(s.stops, id)
	}
}

// Tracks reports whether a task has been launched and has not ended.
func (s *Scheduler) Tracks(id int64) bool { return s.tasks[id] != nil }

// StageOf returns the stage of a task that it tracks, or zero.
func (s *Scheduler) StageOf(id int64) int {
	if t := s.tasks[id]; t != nil {
		return t.Stage
	}
	return 0
}

// lose fails a running task whose executor died or fell silent. If the executor
// could have been running others, this one may be innocent.
func (s *Scheduler) lose(t *task, cause *wire.Failure) {
	s.stop(t.ID, "")
	s.fail(t, wire.Ending{Failure: cause}, t.owner.cores > t.slot.set.Cores && !t.slot.terms.Alone)
}

func (s *Scheduler) fail(t *task, ending wire.Ending, shared bool) {
	p, f := t.slot, ending.Failure
	s.end(t, ending)
	counts := false
	switch f.Kind {
	case wire.Fatal:
		s.abort(p, f)
		return
	case wire.FetchFailed:
		if p.excused++; p.excused > maxExcused {
			s.abort(p, fmt.Errorf("its inputs were lost %d times: %w", maxExcused, f))
			return
		}
		s.clear(p, "an input was lost")
		s.emit(Blocked{Task: t.Task, Failure: f})
		return
	case wire.Returned, wire.Killed:
		if t.owner == nil && t.Attempt == p.attempts-1 {
			p.attempts-- // it never ran
		}
	case wire.BlobMissing:
	case wire.OutOfTime:
		// The executor says Fatal instead if the task had all the time there is.
		counts = p.terms.Fresh
		p.terms.Fresh = true
	case wire.OutOfMemory:
		if shared {
			p.terms.Alone = true
		} else if t.owner != nil {
			p.memory = max(p.memory, t.owner.memory)
		}
	case wire.Lost:
		counts = !shared
		p.crashes++
		p.terms.Alone = p.terms.Alone || shared && p.crashes > 1
	case wire.Failed:
		counts = true
		if t.owner != nil && !slices.Contains(p.failedOn, t.owner.id) {
			p.failedOn = append(p.failedOn, t.owner.id)
		}
	}
	if f.Kind == wire.Lost || f.Kind == wire.OutOfMemory {
		p.terms.Confirm = true
	}
	if p.failure = f; counts || p.excused >= maxExcused {
		p.failures++
	} else {
		p.excused++
	}
	switch {
	case len(p.tasks) > 0: // its twin may yet succeed
	case p.failures < p.set.MaxFailures:
		s.enqueue(p)
	case p.failures == 1:
		s.abort(p, f)
	default:
		s.abort(p, fmt.Errorf("failed %d times, the last time with: %w", p.failures, f))
	}
}

func (s *Scheduler) abort(p *slot, err error) {
	s.clear(p, "another attempt failed for good")
	delete(p.set.slots, p.partition)
	s.emit(Aborted{Stage: p.set.Stage, Partition: p.partition, Err: err})
}
