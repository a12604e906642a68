package history

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/mayfly/mayfly/pkg/store"
)

const (
	// gather is how long a record waits for others to share its segment.
	gather = time.Second
	// fullSegment is the number of records that are written without waiting.
	fullSegment = 20_000
	// maxUnsent is how many segments wait in memory while the store fails.
	maxUnsent = 64
	// writeTimeout bounds one flush, so that a dead store cannot hold up an exit.
	writeTimeout = 20 * time.Second
)

// appender writes records as segments in the background, so that adding one
// costs a lock and a copy. It makes no request while there is nothing to write.
type appender[T any] struct {
	store  store.Store
	prefix string
	puts   *rate.Limiter // bounds what a log costs, however long it lasts
	// after runs at the end of each flush, and every heartbeat. It may be nil.
	after func(ctx context.Context) error

	mu      sync.Mutex
	pending []T

	added, full chan struct{}
	stop        context.CancelFunc
	stopped     chan struct{}

	// Only the goroutine that flushes uses these.
	unsent  [][]byte
	written int
	lost    error
}

func (a *appender[T]) start() {
	a.added, a.full, a.stopped = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
	ctx, stop := context.WithCancel(context.Background())
	a.stop = stop
	go a.run(ctx)
}

func (a *appender[T]) add(record T) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pending = append(a.pending, record)
	switch len(a.pending) {
	case 1:
		signal(a.added)
	case fullSegment:
		signal(a.full)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (a *appender[T]) run(ctx context.Context) {
	defer close(a.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeat):
		case <-a.added:
			select {
			case <-ctx.Done():
				return
			case <-a.full:
			case <-time.After(max(gather, a.puts.Reserve().Delay())):
			}
		}
		_ = a.flush() // what fails stays in unsent, and close reports it
	}
}

func (a *appender[T]) flush() error {
	a.mu.Lock()
	records := a.pending
	a.pending = nil
	a.mu.Unlock()

	for len(records) > 0 {
		segment, n, err := encodeSegment(records)
		if err == nil && len(a.unsent) == maxUnsent {
			err = fmt.Errorf("%s is incomplete: the store failed for too long", a.prefix)
		}
		if err != nil {
			a.lost = err
			break
		}
		a.unsent, records = append(a.unsent, segment), records[n:]
	}
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	for len(a.unsent) > 0 {
		// A retry sends the same bytes, since a reader may have seen the first try.
		key := fmt.Sprintf("%s%08d.jsonl.gz", a.prefix, a.written)
		if _, err := a.store.Put(ctx, key, a.unsent[0], store.Condition{}); err != nil {
			return fmt.Errorf("write %s: %w", key, err)
		}
		a.unsent[0] = nil
		a.unsent = a.unsent[1:]
		a.written++
	}
	if a.after != nil {
		return a.after(ctx)
	}
	return nil
}

// halt ends the background writing.
func (a *appender[T]) halt() {
	a.stop()
	<-a.stopped
}

// close writes what is left, and reports whether anything is missing.
func (a *appender[T]) close() error {
	a.halt()
	if err := a.flush(); err != nil {
		return err
	}
	return a.lost
}

// encodeSegment encodes as many records as fit in a segment, and says how many.
func encodeSegment[T any](records []T) (segment []byte, n int, err error) {
	var plain, packed bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(header{version})
	for ; err == nil && n < len(records) && plain.Len() < maxSegment-maxRecord; n++ {
		err = encoder.Encode(&records[n])
	}
	// With a valid level and a buffer to write to, gzip cannot fail.
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = zipper.Write(plain.Bytes())
	_ = zipper.Close()
	return packed.Bytes(), n, err
}
