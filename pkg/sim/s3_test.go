package sim

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wait"
)

// These follow the SDK's retries of a throttle, as the adapter sets them up.
const (
	maxAttempts  = 8
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Second
)

var errSlowDown = errors.New("503 SlowDown")

// bucket holds the small objects. The bulk data of a job is only timed.
type bucket struct {
	*store.Memory
	reads, writes quota
	inputs        []store.Object // listed, but never read
}

func newBucket() *bucket {
	return &bucket{Memory: store.NewMemory(), reads: quota{limit: s3ReadRate}, writes: quota{limit: s3WriteRate}}
}

// quota admits a number of requests in each second.
type quota struct {
	mu          sync.Mutex
	limit, used int
	second      int64
}

func (q *quota) admit() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now := time.Now().Unix(); now != q.second {
		q.second, q.used = now, 0
	}
	q.used++
	return q.used <= q.limit
}

// request sends a body until the bucket admits it. Every attempt is billed.
func (m *machine) request(ctx context.Context, q *quota, operation string, body int64) error {
	for attempt := range maxAttempts {
		m.meter.Count("S3", operation)
		if body > 0 {
			_ = sleepUntil(ctx, m.carry(body)) // the next line notices
		}
		if ctx.Err() != nil || q.admit() {
			return ctx.Err()
		}
		m.throttled.Add(1)
		if err := wait.For(ctx, s3Read.median+m.upTo(min(firstBackoff<<attempt, maxBackoff))); err != nil {
			return err
		}
	}
	return errSlowDown
}

// open returns at the first byte of a read.
func (m *machine) open(ctx context.Context, b *bucket) error {
	return cmp.Or(m.request(ctx, &b.reads, "GetObject", 0), wait.For(ctx, m.draw(s3Read)))
}

func (m *machine) get(ctx context.Context, b *bucket, bytes int64) error {
	if err := m.open(ctx, b); err != nil || bytes == 0 {
		return err
	}
	return sleepUntil(ctx, m.carry(bytes))
}

func (m *machine) put(ctx context.Context, b *bucket, bytes int64) error {
	return cmp.Or(m.request(ctx, &b.writes, "PutObject", bytes), wait.For(ctx, m.draw(s3Write)))
}

// putPart is put, repeated as the adapter does if the answer is slow.
func (m *machine) putPart(ctx context.Context, b *bucket, bytes int64) error {
	if m.noRepeatedWrites {
		return m.put(ctx, b, bytes)
	}
	began := time.Now()
	if err := m.request(ctx, &b.writes, "PutObject", bytes); err != nil {
		return err
	}
	return race(ctx, max(aws.SlowWrite, time.Since(began)),
		func(ctx context.Context) error { return wait.For(ctx, m.draw(s3Write)) },
		func(ctx context.Context) error { return m.put(ctx, b, bytes) })
}

// race starts second if first takes too long, and returns when either succeeds.
func race(ctx context.Context, after time.Duration, first, second func(context.Context) error) error {
	both, stop := context.WithCancel(ctx)
	defer stop()
	defer time.AfterFunc(after, func() {
		if second(both) == nil {
			stop()
		}
	}).Stop()
	if err := first(both); both.Err() == nil {
		return err
	}
	return ctx.Err()
}

// s3 is a machine's view of a bucket.
type s3 struct {
	*bucket
	m *machine
}

func (s s3) Get(ctx context.Context, key string, r store.Range) (io.ReadCloser, error) {
	object, _ := s.Stat(ctx, key)
	if err := s.m.get(ctx, s.bucket, object.Size); err != nil {
		return nil, err
	}
	return s.Memory.Get(ctx, key, r)
}

func (s s3) Put(ctx context.Context, key string, data []byte, c store.Condition) (string, error) {
	if err := s.m.put(ctx, s.bucket, int64(len(data))); err != nil {
		return "", err
	}
	return s.Memory.Put(ctx, key, data, c)
}

func (s s3) Complete(ctx context.Context, staged store.Staged) error {
	return s.m.put(ctx, s.bucket, int64(100*len(staged.Parts)))
}

func (s s3) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		for i, object := range s.inputs {
			if i%1000 == 0 {
				_ = s.m.put(ctx, s.bucket, 0) // a page
			}
			if strings.HasPrefix(object.Key, prefix) && !yield(object, nil) {
				return
			}
		}
		s.Memory.List(ctx, prefix)(yield)
	}
}
