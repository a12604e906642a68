package tasks

import (
	"slices"
	"time"
)

const (
	// A task straggles once it has run for minStraggle, and for a multiple of the
	// median winner's time: lateFactor when half of the stage is done and the rest
	// is launched, and earlyFactor before that, when a copy displaces other work.
	minStraggle = 500 * time.Millisecond
	lateFactor  = 1.5
	earlyFactor = 3
	minWinners  = 3 // for an early copy
	maxCopies   = 2 // of one partition
)

// speculate queues a copy of a straggler. A task may be slow for its data's
// sake, and then a copy only costs money. So copies that do not win are
// rationed: to a tenth of the stage's tasks, and to one among the early ones.
func (s *Scheduler) speculate(t *task) {
	p, set := t.slot, t.slot.set
	winners, open := len(set.durations), len(set.slots)
	factor := lateFactor
	switch {
	case p.queued || len(p.tasks) > 1 || p.copies >= maxCopies || set.futile >= max(2, (winners+open)/10):
		return
	case winners >= open && set.queued <= set.futile:
	case winners >= minWinners && set.futile <= 0 && len(s.usable) > 1:
		factor = earlyFactor
	default:
		return
	}
	if float64(s.now-t.started) > factor*float64(set.median()) {
		p.copies++
		set.futile++
		s.enqueue(p)
	}
}

// median sorts again only after a tenth more winners, to stay cheap in a large
// stage.
func (t *set) median() time.Duration {
	if len(t.durations) > t.sorted+t.sorted/10 {
		slices.Sort(t.durations)
		t.sorted = len(t.durations)
	}
	return t.durations[t.sorted/2]
}
