package sim

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/wait"
)

// The model's figures. docs/simulation.md says where each comes from.
const (
	networkRate  = 78e6 // bytes a second for each machine, in and out together
	s3ReadRate   = 5500 // requests a second for each bucket
	s3WriteRate  = 3500
	scalingRate  = 100 // new environments a second, after a burst of
	scalingBurst = 1000
	binarySize   = 25e6
	functionMB   = 1769
	timeout      = 15 * time.Minute
)

// latency is a log-normal time to the first byte, with a chance of a stall.
type latency struct {
	median time.Duration
	sigma  float64
	stalls float64 // for 0.5 to 3 s more
}

var (
	s3Read    = latency{30 * time.Millisecond, 0.6, 0.001}
	s3Write   = latency{60 * time.Millisecond, 0.6, 0.001}
	sqsCall   = latency{15 * time.Millisecond, 0.5, 0.0001}
	dynamo    = latency{6 * time.Millisecond, 0.4, 0.0001}
	invoke    = latency{30 * time.Millisecond, 0.4, 0}
	coldStart = latency{250 * time.Millisecond, 0.3, 0.001}
)

// model is what all machines share.
type model struct {
	meter cost.Meter
	// These take away what the real runner does, to show what it gains.
	noRepeatedReads, noRepeatedWrites, noOverlap bool
	throttled                                    atomic.Int64 // requests to S3

	mu   sync.Mutex
	rand *rand.Rand
}

func (m *model) draw(l latency) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	d := float64(l.median) * math.Exp(l.sigma*m.rand.NormFloat64())
	if m.rand.Float64() < l.stalls {
		d += (0.5 + 2.5*m.rand.Float64()) * float64(time.Second)
	}
	return time.Duration(d)
}

func (m *model) upTo(d time.Duration) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Duration(m.rand.Int64N(int64(d)))
}

// pipe serves work in turn.
type pipe struct {
	mu   sync.Mutex
	free time.Time
}

// serve returns when work that is ready now is done.
func (p *pipe) serve(takes time.Duration) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = later(p.free, time.Now()).Add(takes)
	return p.free
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func sleepUntil(ctx context.Context, t time.Time) error { return wait.For(ctx, time.Until(t)) }

// machine is the driver or one function's environment.
type machine struct {
	*model
	network pipe
}

// carry returns when bytes that start now will have crossed the network.
func (m *machine) carry(bytes int64) time.Time {
	return m.network.serve(seconds(float64(bytes) / networkRate))
}

// sqs is a machine's view of the queues, and of one of them.
type sqs struct {
	queue.Service
	queue.Queue
	m *machine
}

func (q sqs) Create(ctx context.Context, name string) (string, error) {
	time.Sleep(time.Second)
	return q.Service.Create(ctx, name)
}

func (q sqs) Open(address string) queue.Queue { return sqs{Queue: q.Service.Open(address), m: q.m} }

// call times one request, which carries bodies as base64 and is billed by the 64 KB.
func (q sqs) call(ctx context.Context, bodies ...[]byte) error {
	size := 0
	for _, body := range bodies {
		size += len(body) * 4 / 3
	}
	for range 1 + size>>16 {
		q.m.meter.Count("SQS", "")
	}
	return sleepUntil(ctx, q.m.carry(int64(size)).Add(q.m.draw(sqsCall)))
}

func (q sqs) Send(ctx context.Context, bodies ...[]byte) error {
	var group errgroup.Group
	group.SetLimit(16)
	for batch := range slices.Chunk(bodies, 10) {
		group.Go(func() error { return cmp.Or(q.call(ctx, batch...), q.Queue.Send(ctx, batch...)) })
	}
	return group.Wait()
}

func (q sqs) Receive(ctx context.Context, limit int, wait time.Duration) ([]queue.Message, error) {
	messages, err := q.Queue.Receive(ctx, limit, wait)
	var bodies [][]byte
	for _, m := range messages {
		bodies = append(bodies, m.Body)
	}
	return messages, cmp.Or(err, q.call(ctx, bodies...))
}

func (q sqs) Delete(ctx context.Context, receipts ...string) error {
	return cmp.Or(q.call(ctx), q.Queue.Delete(ctx, receipts...))
}

// table is DynamoDB.
type table struct {
	registry.Table
	*model
}

func (t table) call(operation string) {
	t.meter.Count("DynamoDB", operation)
	time.Sleep(t.draw(dynamo))
}

func (t table) Get(ctx context.Context, kind, id string) (registry.Row, time.Time, error) {
	t.call("GetItem")
	return t.Table.Get(ctx, kind, id)
}

func (t table) List(ctx context.Context, kind, prefix string) ([]registry.Row, time.Time, error) {
	t.call("Query")
	return t.Table.List(ctx, kind, prefix)
}

func (t table) Put(ctx context.Context, row registry.Row, previous string) error {
	t.call("PutItem")
	return t.Table.Put(ctx, row, previous)
}
