package simulate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing/iotest"
	"time"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wait"
)

// ErrInjected is the error of every call that fails on purpose.
var ErrInjected = errors.New("injected fault: 503 Service Unavailable")

// Faults are the chances that things go wrong.
type Faults struct {
	Latency time.Duration // the most that a call takes

	// For each message.
	Duplicate, Delay, Drop float64
	// For each poll for tasks: one that nobody waits for takes a message first.
	Abandon float64
	// For each call: it fails before it has any effect, or after some or all.
	Refuse, LoseResponse float64
	// For each read of an application's object: its body ends early or has a
	// wrong bit, or the object has expired.
	Cut, Corrupt, Expire float64
	// For each invocation.
	Throttle, Kill, Freeze float64

	Within time.Duration // of its start, an executor is killed or frozen
	Skew   time.Duration // the most that an executor's clock is off
}

// RandomFaults turns on about half of the faults, each to its own degree, since
// a fault that is always there hides others.
func RandomFaults(r *rand.Rand) Faults {
	some := func(most float64) float64 { return float64(r.IntN(2)) * r.Float64() * most }
	return Faults{
		Latency:   time.Duration(1+r.IntN(60)) * time.Millisecond,
		Duplicate: some(0.6), Delay: some(0.3), Drop: some(0.1), Abandon: some(0.15),
		Refuse: some(0.03), LoseResponse: some(0.03),
		Cut: some(0.02), Corrupt: some(0.01), Expire: some(0.02),
		Throttle: some(0.9), Kill: some(0.5), Freeze: some(0.3),
		Within: time.Duration(1+r.IntN(10)) * time.Second,
		Skew:   time.Duration(some(20)) * time.Second,
	}
}

type dice struct {
	mu   sync.Mutex
	rand *rand.Rand
}

func newDice(seed uint64) *dice { return &dice{rand: rand.New(rand.NewPCG(seed, 1))} }

func (d *dice) float() float64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rand.Float64()
}

func (d *dice) roll(chance float64) bool { return chance > 0 && d.float() < chance }

func (d *dice) upTo[N ~int | ~int64](n N) N { return N(d.float() * float64(n)) }

// travel is the way to a service or back. A dead process gets nowhere.
func (p *process) travel(ctx context.Context, chance float64) error {
	p.mu.Lock()
	frozen := max(0, time.Until(p.thaw))
	p.mu.Unlock()
	if err := errors.Join(wait.For(ctx, frozen+p.dice.upTo(p.config.Faults.Latency/2)), p.ctx.Err()); err != nil {
		return err
	}
	if p.dice.roll(chance) {
		return ErrInjected
	}
	return nil
}

// call makes a request, which may fail on its way there or back.
func (p *process) call(ctx context.Context, request func() error) error {
	if err := p.travel(ctx, p.config.Faults.Refuse); err != nil {
		return err
	}
	err := request()
	if lost := p.travel(ctx, p.config.Faults.LoseResponse); lost != nil {
		return lost
	}
	return err
}

func (p *process) fetch[T any](ctx context.Context, request func() (T, error)) (T, error) {
	var result, none T
	if err := p.call(ctx, func() (err error) { result, err = request(); return err }); err != nil {
		return none, err
	}
	return result, nil
}

type faultyQueue struct {
	inner queue.Queue
	*process
}

func (q faultyQueue) Send(ctx context.Context, bodies ...[]byte) error {
	faults := q.config.Faults
	return q.call(ctx, func() error {
		if err := queue.CheckBodies(bodies); err != nil {
			return err
		}
		var partial error
		for _, body := range bodies {
			if len(bodies) > 1 && q.dice.roll(faults.Refuse) {
				partial = ErrInjected
				continue
			}
			q.deliver(body)
			if q.dice.roll(faults.Duplicate) {
				q.deliver(body)
			}
		}
		return partial
	})
}

func (q faultyQueue) deliver(body []byte) {
	var delay time.Duration
	switch faults := q.config.Faults; {
	case q.dice.roll(faults.Drop):
		return
	case q.dice.roll(faults.Delay):
		delay = time.Millisecond << q.dice.upTo(16) // up to half a minute
	}
	ctx := q.Cluster.ctx
	q.routines.Go(func() {
		if wait.For(ctx, delay) == nil {
			_ = q.inner.Send(ctx, body) // fails only as the cluster closes
		}
	})
}

func (q faultyQueue) Receive(ctx context.Context, limit int, wait time.Duration) ([]queue.Message, error) {
	if q.inner == q.tasks && q.dice.roll(q.config.Faults.Abandon) {
		q.routines.Go(func() { _, _ = q.inner.Receive(q.Cluster.ctx, 1, wait) })
	}
	return q.fetch(ctx, func() ([]queue.Message, error) { return q.inner.Receive(ctx, limit, wait) })
}

func (q faultyQueue) Delete(ctx context.Context, receipts ...string) error {
	return q.call(ctx, func() error { return q.inner.Delete(ctx, receipts...) })
}

// faultyStore leaves listings alone.
type faultyStore struct {
	*store.Memory
	p *process
}

func (s faultyStore) Get(ctx context.Context, key string, r store.Range) (io.ReadCloser, error) {
	dice, faults := s.p.dice, s.p.config.Faults
	// Only the engine's own objects have checksums and a lineage.
	own := s.Memory == s.p.Objects
	data, err := s.p.fetch(ctx, func() ([]byte, error) {
		// A note matters only while its save's tasks may run, which is days before it expires.
		if own && !strings.HasPrefix(key, files.NotesPrefix) && dice.roll(faults.Expire) {
			_ = s.Memory.Delete(ctx, key) // fails only if the read will too
		}
		return store.Read(ctx, s.Memory, key, r)
	})
	if err != nil {
		return nil, err
	}
	switch {
	case len(data) == 0:
	case dice.roll(faults.Cut):
		return io.NopCloser(io.MultiReader(bytes.NewReader(data[:dice.upTo(len(data))]), iotest.ErrReader(ErrInjected))), nil
	case own && dice.roll(faults.Corrupt):
		data[dice.upTo(len(data))] ^= 1 << dice.upTo(8)
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

func (s faultyStore) Stat(ctx context.Context, key string) (store.Object, error) {
	return s.p.fetch(ctx, func() (store.Object, error) { return s.Memory.Stat(ctx, key) })
}

func (s faultyStore) Put(ctx context.Context, key string, data []byte, c store.Condition) (string, error) {
	return s.p.fetch(ctx, func() (string, error) { return s.Memory.Put(ctx, key, data, c) })
}

func (s faultyStore) Create(ctx context.Context, key string) (store.Upload, error) {
	upload, err := s.p.fetch(ctx, func() (store.Upload, error) { return s.Memory.Create(ctx, key) })
	if err != nil {
		return nil, err
	}
	return faultyUpload{upload, ctx, s.p}, nil
}

func (s faultyStore) Complete(ctx context.Context, staged store.Staged) error {
	return s.p.call(ctx, func() error { return s.Memory.Complete(ctx, staged) })
}

func (s faultyStore) Abort(ctx context.Context, staged store.Staged) error {
	return s.p.call(ctx, func() error { return s.Memory.Abort(ctx, staged) })
}

func (s faultyStore) Delete(ctx context.Context, keys ...string) error {
	return s.p.call(ctx, func() error { return s.Memory.Delete(ctx, keys...) })
}

type faultyUpload struct {
	store.Upload
	ctx context.Context
	p   *process
}

func (u faultyUpload) Close() error { return u.p.call(u.ctx, u.Upload.Close) }

func (u faultyUpload) Stage() (store.Staged, error) { return u.p.fetch(u.ctx, u.Upload.Stage) }

// Abort leaves the upload of a killed executor where it is.
func (u faultyUpload) Abort() {
	if u.p.ctx.Err() == nil {
		u.Upload.Abort()
	}
}
