package queue

import (
	"container/list"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"
)

// Memory is a Service within one process. It starts no goroutine, and a timer
// only for a Receive that has to wait. A queue's address is its name.
type Memory struct {
	queues sync.Map // name to *memoryQueue
}

// NewMemory returns a service with no queues.
func NewMemory() *Memory { return &Memory{} }

// Create implements Service.
func (m *Memory) Create(ctx context.Context, name string) (string, error) {
	m.queues.LoadOrStore(name, &memoryQueue{
		receipts: map[string]*list.Element{},
		wake:     make(chan struct{}, 1),
		removed:  make(chan struct{}),
	})
	return name, ctx.Err()
}

// Open implements Service.
func (m *Memory) Open(address string) Queue { return memoryHandle{m, address} }

// Remove implements Service.
func (m *Memory) Remove(_ context.Context, name string) error {
	if q, ok := m.queues.LoadAndDelete(name); ok {
		close(q.(*memoryQueue).removed)
	}
	return nil
}

type memoryQueue struct {
	wake    chan struct{} // holds a token when a waiting receiver should look again
	removed chan struct{}

	mu       sync.Mutex
	ready    [][]byte
	hidden   list.List // of delivery, earliest due first
	receipts map[string]*list.Element
	serial   int64
}

type delivery struct {
	Message
	due time.Time
}

type memoryHandle struct {
	service *Memory
	name    string
}

func (h memoryHandle) find(ctx context.Context) (*memoryQueue, error) {
	q, ok := h.service.queues.Load(h.name)
	if !ok {
		return nil, fmt.Errorf("%s: %w", h.name, ErrNotFound)
	}
	return q.(*memoryQueue), ctx.Err()
}

func (h memoryHandle) Send(ctx context.Context, bodies ...[]byte) error {
	q, err := h.find(ctx)
	if err != nil {
		return err
	}
	if err := CheckBodies(bodies); err != nil {
		return err
	}
	q.mu.Lock()
	q.ready = append(q.ready, bodies...)
	q.mu.Unlock()
	q.signal()
	return nil
}

func (q *memoryQueue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (h memoryHandle) Receive(ctx context.Context, limit int, wait time.Duration) ([]Message, error) {
	now := time.Now()
	deadline := now.Add(wait)
	for ; ; now = time.Now() {
		q, err := h.find(ctx)
		if err != nil {
			return nil, err
		}
		messages, due := q.take(min(max(limit, 1), MaxReceive), now)
		if len(messages) > 0 || !now.Before(deadline) {
			return messages, nil
		}
		timer := time.NewTimer(min(deadline.Sub(now), due.Sub(now)))
		select {
		case <-q.wake:
			if ctx.Err() != nil {
				q.signal()
			}
		case <-timer.C:
		case <-q.removed:
		case <-ctx.Done():
		}
		timer.Stop()
	}
}

// take hides and returns up to limit messages. It also returns the earliest
// time at which a hidden message can come back.
func (q *memoryQueue) take(limit int, now time.Time) ([]Message, time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	due := now.Add(Visibility)
	for q.hidden.Len() > 0 {
		d := q.hidden.Front().Value.(*delivery)
		if d.due.After(now) {
			due = d.due
			break
		}
		q.unhide(q.hidden.Front())
		q.ready = append(q.ready, d.Body)
	}
	messages := make([]Message, min(limit, len(q.ready)))
	for i := range messages {
		q.serial++
		messages[i] = Message{Body: q.ready[i], Receipt: strconv.FormatInt(q.serial, 36)}
		q.receipts[messages[i].Receipt] = q.hidden.PushBack(&delivery{messages[i], now.Add(Visibility)})
		q.ready[i] = nil
	}
	if q.ready = q.ready[len(messages):]; len(q.ready) > 0 {
		q.signal()
	}
	return messages, due
}

func (q *memoryQueue) unhide(e *list.Element) {
	delete(q.receipts, q.hidden.Remove(e).(*delivery).Receipt)
}

func (h memoryHandle) Delete(ctx context.Context, receipts ...string) error {
	q, err := h.find(ctx)
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, receipt := range receipts {
		if e := q.receipts[receipt]; e != nil {
			q.unhide(e)
		}
	}
	return nil
}
