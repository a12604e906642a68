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
		switch address, ok := s.route(p); {
		case !ok:
			s.parked = append(s.parked, p)
		case address == nil && p.terms == wire.Terms{}:
			pack.Tasks = append(pack.Tasks, s.launch(p, load).Task)
		default:
			if address != nil && address.id == p.preferred && len(s.pools) == 1 {
				s.send(s.launch(p, max(1, load/localWaves)), address)
			} else {
				s.send(s.launch(p, load), address)
			}
			room--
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

// route picks the executor for a slot's task, or nil if any will do. It returns
// false if none is large enough.
func (s *Scheduler) route(p *slot) (*executor, bool) {
	if e := s.executors[p.preferred]; e != nil && e.usable && len(s.usable) > 1 && e.suits(p) {
		return e, true
	}
	if p.set.Cores == 1 && p.memory == 0 && len(p.failedOn) == 0 && len(p.tasks) == 0 {
		return nil, true
	}
	var best *executor
	suited := 0
	for _, e := range s.usable {
		if !e.fits(p) {
			continue
		}
		if e.suits(p) {
			suited++
		}
		if best == nil || e.suits(p) && !best.suits(p) || e.suits(p) == best.suits(p) && e.spare() > best.spare() {
			best = e
		}
	}
	// Where it has failed may be an executor that is dismissed but still polls.
	if len(p.failedOn) == 0 && (suited == len(s.usable) || len(s.usable) == 1) {
		return nil, best != nil
	}
	return best, best != nil
}

// unpark queues again the slots for which there now is an executor.
func (s *Scheduler) unpark() {
	s.parked = slices.DeleteFunc(s.parked, func(p *slot) bool {
		if p.queued && !slices.ContainsFunc(s.usable, func(e *executor) bool { return e.fits(p) }) {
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

// send launches a task by itself.
func (s *Scheduler) send(t *task, address *executor) {
	t.readdress(address)
	launch := Launch{Tasks: []Task{t.Task}, Terms: t.slot.terms}
	launch.Terms.Confirm = launch.Terms.Confirm || t.sends > 1
	if address != nil {
		launch.Executor = address.id
	}
	s.emit(launch)
}

func (t *task) readdress(e *executor) {
	if t.address != nil {
		t.address.addressed--
	}
	if t.address = e; e != nil {
		e.addressed++
	}
}

// observe records a winner's duration. The average rises at once and falls
// slowly, because packing long tasks costs more than not packing short ones.
func (t *set) observe(d time.Duration) {
	if len(t.durations) == 0 {
		t.recent = d
	} else if d > t.recent {
		t.recent += (d - t.recent) / 2
	} else {
		t.recent += (d - t.recent) / 8
	}
	t.durations = append(t.durations, d)
}
