package sim

import (
	"cmp"
	"context"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/internal/simulate"
	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/store"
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
	// s3Factor multiplies S3's rates, as on a bucket that has seen load before.
	s3Factor float64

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

// pipe serves work in turn.
type pipe struct {
	mu   sync.Mutex
	free time.Time
}

// serve returns when work that is ready at that time is done.
func (p *pipe) serve(ready time.Time, takes time.Duration) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = later(p.free, ready).Add(takes)
	return p.free
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func sleepUntil(ctx context.Context, t time.Time) error { return simulate.Sleep(ctx, time.Until(t)) }

// machine is the driver or one function's environment.
type machine struct {
	*model
	network pipe
}

// transfer returns when bytes have crossed the network, if they start now. Their
// latency overlaps with the bytes of other requests.
func (m *machine) transfer(bytes int64, firstByte time.Time) time.Time {
	takes := seconds(float64(bytes) / networkRate)
	return later(m.network.serve(time.Now(), takes), firstByte.Add(takes))
}

// bucket holds the small objects. The bulk data of a job is only timed.
type bucket struct {
	*store.Memory
	reads, writes pipe
	inputs        []store.Object // listed, but never read
}

// get returns when a read that starts now has ended. Past the bucket's rate,
// requests queue, which stands for 503s and their retries.
func (m *machine) get(b *bucket, bytes int64, latency time.Duration) time.Time {
	m.meter.Count("S3", "GetObject")
	return m.transfer(bytes, b.reads.serve(time.Now(), seconds(1/(s3ReadRate*m.s3Factor))).Add(latency))
}

func (m *machine) put(b *bucket, bytes int64) time.Time {
	m.meter.Count("S3", "PutObject")
	return m.transfer(bytes, b.writes.serve(time.Now(), seconds(1/(s3WriteRate*m.s3Factor))).Add(m.draw(s3Write)))
}

// s3 is a machine's view of a bucket.
type s3 struct {
	*bucket
	m *machine
}

func (s s3) Get(ctx context.Context, key string, r store.Range) (io.ReadCloser, error) {
	object, _ := s.Stat(ctx, key)
	if err := sleepUntil(ctx, s.m.get(s.bucket, object.Size, s.m.draw(s3Read))); err != nil {
		return nil, err
	}
	return s.Memory.Get(ctx, key, r)
}

func (s s3) Put(ctx context.Context, key string, data []byte, c store.Condition) (string, error) {
	if err := sleepUntil(ctx, s.m.put(s.bucket, int64(len(data)))); err != nil {
		return "", err
	}
	return s.Memory.Put(ctx, key, data, c)
}

func (s s3) Complete(ctx context.Context, staged store.Staged) error {
	return sleepUntil(ctx, s.m.put(s.bucket, int64(100*len(staged.Parts))))
}

func (s s3) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		for i, object := range s.inputs {
			if i%1000 == 0 {
				_ = sleepUntil(ctx, s.m.put(s.bucket, 0)) // a page
			}
			if strings.HasPrefix(object.Key, prefix) && !yield(object, nil) {
				return
			}
		}
		s.Memory.List(ctx, prefix)(yield)
	}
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
	return sleepUntil(ctx, q.m.transfer(int64(size), time.Now().Add(q.m.draw(sqsCall))))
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
