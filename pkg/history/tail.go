package history

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/store"
)

const (
	maxSegment = 32 << 20 // bytes, unpacked
	maxRecord  = 16 << 20 // the room that a writer leaves for a segment's last record
)

// Tail follows a log as it grows. It is for one goroutine at a time.
type Tail[T any] struct {
	store  store.Store
	prefix string
	valid  func(T) bool
	seen   map[string]bool
}

// TailEvents follows an application's event log. Each event has the field that
// its kind calls for.
func TailEvents(history store.Store, app string) *Tail[event.Event] {
	return &Tail[event.Event]{history, eventsPrefix(app), complete, map[string]bool{}}
}

// TailLines follows an application's task logs. Lines are in order for each executor.
func TailLines(history store.Store, app string) *Tail[Line] {
	return &Tail[Line]{history, logsPrefix(app), func(Line) bool { return true }, map[string]bool{}}
}

// Next calls each with the records that have been written since the last call.
// After an error, the next call resumes at the segment that caused it.
func (t *Tail[T]) Next(ctx context.Context, each func(T)) error {
	var keys []string
	for object, err := range t.store.List(ctx, t.prefix) {
		if err != nil {
			return err
		}
		if !t.seen[object.Key] {
			keys = append(keys, object.Key)
		}
	}
	for batch := range slices.Chunk(keys, parallelReads) {
		segments, errs := make([][]T, len(batch)), make([]error, len(batch))
		var group sync.WaitGroup
		for i, key := range batch {
			group.Go(func() { segments[i], errs[i] = t.read(ctx, key) })
		}
		group.Wait()
		for i, key := range batch {
			if errs[i] != nil && !errors.Is(errs[i], store.ErrNotFound) {
				return fmt.Errorf("read %s: %w", key, errs[i])
			}
			t.seen[key] = true
			for _, record := range segments[i] {
				each(record)
			}
		}
	}
	return nil
}

func (t *Tail[T]) read(ctx context.Context, key string) ([]T, error) {
	packed, err := store.Read(ctx, t.store, key, store.Range{Length: maxSegment})
	if err != nil {
		return nil, err
	}
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(unzipper, maxSegment+1))
	if err != nil {
		return nil, err
	}
	if len(plain) > maxSegment {
		return nil, fmt.Errorf("it holds more than the %d MiB that a segment may", maxSegment>>20)
	}
	return decodeSegment(plain, t.valid)
}

func decodeSegment[T any](plain []byte, valid func(T) bool) ([]T, error) {
	head, rest, _ := bytes.Cut(plain, []byte("\n"))
	if err := checkVersion(head); err != nil {
		return nil, err
	}
	var records []T
	for line := range bytes.Lines(rest) {
		var record T
		err := json.Unmarshal(line, &record)
		if err == nil && !valid(record) {
			err = errors.New("the record is incomplete")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", len(records)+2, err)
		}
		records = append(records, record)
	}
	return records, nil
}

func complete(e event.Event) bool {
	switch e.Kind {
	case event.AppStarted, event.AppEnded:
		return e.App != nil
	case event.JobStarted, event.JobEnded:
		return e.Job != nil
	case event.StageSubmitted, event.StageEnded:
		return e.Stage != nil
	case event.TaskStarted, event.TaskEnded:
		return e.Task != nil
	case event.ExecutorAdded, event.ExecutorRemoved:
		return e.Executor != nil
	case event.Spent:
		return e.Usage != nil
	default:
		return true
	}
}
