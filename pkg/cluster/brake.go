package cluster

import (
	"slices"
	"time"
)

const (
	// probeInterval passes between a throttle and the next try for more, and
	// between the tries that follow.
	probeInterval = time.Second
	// maxInvocations is past any account's concurrency, so no limit at all.
	maxInvocations = 1 << 16
	// provenAge is well past the time that a worker gives a program to start.
	provenAge = time.Minute

	// An application ends after four rounds of executors that did not start. A
	// worker that died may have been killed by a task, so it counts for less.
	maxStrikes   = 16
	startStrikes = 4
	deathStrikes = 1
)

// brake limits an application's invocations to those that are working, after a
// throttle or a failure to start, and then lets their number grow again.
type brake struct {
	limit  *int // nil is none; a new limit is a new int, since claims share it
	reason string
	step   int       // what the limit grows by next
	hold   time.Time // when it does

	strikes int
	struck  time.Time
	trouble string // what the last strike was for
}

// throttled limits invocations to the number that remain.
func (b *brake) throttled(now time.Time, invocations int, reason string) {
	b.limit, b.reason = &invocations, reason
	b.step, b.hold = 1+invocations/8, now.Add(probeInterval)
}

// strike records an executor that failed without being known to have run a
// task. Those that started before the last strike belong to its round.
func (b *brake) strike(now, started time.Time, strikes, invocations int, trouble string) {
	if !started.Before(b.struck) {
		b.strikes, b.struck = b.strikes+strikes, now.Add(time.Nanosecond)
	}
	b.trouble = trouble
	if strikes == startStrikes || b.exhausted() {
		b.limit, b.reason = &invocations, "its executors fail to start: "+trouble
		b.step, b.hold = 1, now
	}
}

func (b *brake) exhausted() bool { return b.strikes >= maxStrikes }

// relax raises the limit, if it is time to.
func (b *brake) relax(now time.Time, running []*grantee) {
	if b.exhausted() {
		if len(running) == 0 || slices.ContainsFunc(running, func(g *grantee) bool { return now.Sub(g.started) < provenAge }) {
			return
		}
		b.strikes = 0 // Some executors do work.
	}
	if b.limit == nil || now.Before(b.hold) {
		return
	}
	b.limit, b.step, b.hold = new(*b.limit+b.step), 2*b.step, now.Add(probeInterval)
	if *b.limit > maxInvocations {
		b.limit = nil
	}
}
