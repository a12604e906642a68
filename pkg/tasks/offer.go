package tasks

import (
	"slices"
	"time"

	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// fullLoad is the load of a task that occupies one core for the Horizon or
	// longer. Shorter tasks weigh less, down to 1, so more of them are sent.
	fullLoad = 512
	// packLoad is the most load in a message for any executor. With several for
	// each core, the next is already queued when an executor asks.
	packLoad = fullLoad / 3
	// localWaves is how many tasks for each core may wait at the executor that
	// they prefer. They go in one message, because routing is dear.
	localWaves = 32
)

// Offer launches queued tasks until the executors have enough. The task queue
// stays this shallow so that order and cancellation remain the driver's.
func (s *Scheduler) Offer() {
	s.unpark()
	for s.load < s.cores*fullLoad {
		t := s.next()
		if t == nil {
			return
		}
		s.offer(t)
	}
}

// offer launches one message's worth of a set's tasks.
func (s *Scheduler) offer(t *set) {
	load := s.loadOf(t)
	// The last tasks of a stage must not all go to one executor.
	room := max(1, min(packLoad/load, t.queued/(2*s.cores)))
	if t.SideEffects {
		room = 1
	}
	var pack Launch
	for len(pack.Tasks) < room && t.index >= 0 {
		p := t.queue[0]
		t.queue = t.queue[1:]
		t.place()
		if !p.queued {
			continue
		}
		needs, ok := s.needs(p)
		switch e := s.executors[p.preferred]; {
		case !ok:
			s.parked = append(s.parked, p)
		case e != nil && e.usable && len(s.usable) > 1 && e.admits(needs):
			room--
			weight := load
			if len(s.pools) == 1 { // or else it would take other pools' shares
				weight = max(1, load/localWaves)
			}
			s.emit(Launch{Tasks: []Task{s.launch(p, weight).Task}, Executor: e.id, Terms: p.terms})
		case p.attempts > 0 || p.failure != nil:
			room--
			s.emit(Launch{Tasks: []Task{s.launch(p, load).Task}, Needs: needs, Terms: p.terms})
		default:
			pack.Tasks, pack.Needs, pack.Terms = append(pack.Tasks, s.launch(p, load).Task), needs, p.terms
		}
	}
	if len(pack.Tasks) > 0 {
		s.emit(pack)
	}
}

func (s *Scheduler) loadOf(t *set) int {
	if len(t.durations) == 0 || t.recent >= s.config.Horizon {
		return t.Cores * fullLoad
	}
	return t.Cores * max(1, int(t.recent*fullLoad/s.config.Horizon))
}

// needs says which executors may take a slot's task, or returns false if none is
// large enough. It avoids those where the partition has failed or is running,
// unless there is no other.
func (s *Scheduler) needs(p *slot) (wire.Needs, bool) {
	needs := p.size()
	needs.Avoid = slices.Clone(p.failedOn)
	for _, t := range p.tasks {
		if t.owner != nil {
			needs.Avoid = append(needs.Avoid, t.owner.id)
		}
	}
	if s.anyAdmits(needs) {
		return needs, true
	}
	return s.lenient(p), s.anyAdmits(p.size())
}

func (p *slot) size() wire.Needs { return wire.Needs{Cores: p.set.Cores, Memory: p.memory} }

// lenient avoids only dismissed executors, which poll until they hear of it.
func (s *Scheduler) lenient(p *slot) wire.Needs {
	needs := p.size()
	for _, id := range p.failedOn {
		if e := s.executors[id]; e != nil && e.dismissed {
			needs.Avoid = append(needs.Avoid, id)
		}
	}
	return needs
}

func (s *Scheduler) anyAdmits(needs wire.Needs) bool {
	return slices.ContainsFunc(s.usable, func(e *executor) bool { return e.admits(needs) })
}

// unpark queues again the slots for which there now is an executor.
func (s *Scheduler) unpark() {
	s.parked = slices.DeleteFunc(s.parked, func(p *slot) bool {
		if p.queued && !s.anyAdmits(p.size()) {
			return false
		}
		if p.queued {
			s.dequeue(p)
			s.enqueue(p)
		}
		return true
	})
}

func (s *Scheduler) launch(p *slot, load int) *task {
	s.lastID++
	t := &task{slot: p, load: load, sends: 1, sent: s.now}
	t.Task = Task{ID: s.lastID, Stage: p.set.Stage, Partition: p.partition, Attempt: p.attempts, Speculative: len(p.tasks) > 0}
	s.tasks[t.ID] = t
	s.load += load
	p.attempts++
	p.tasks = append(p.tasks, t)
	p.set.launched++
	p.set.pool.cores += p.set.Cores
	p.set.pool.served = t.ID
	s.dequeue(p)
	return t
}

// observe records a winner's duration. The average rises at once and falls
// slowly, because packing long tasks costs more than not packing short ones.
func (t *set) observe(d time.Duration) {
	switch {
	case len(t.durations) == 0:
		t.recent = d
	case d > t.recent:
		t.recent += (d - t.recent) / 2
	default:
		t.recent += (d - t.recent) / 8
	}
	t.durations = append(t.durations, d)
}
