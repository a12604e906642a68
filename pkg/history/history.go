// Package history stores what outlives an application: its summary, its event
// log and its tasks' logs. All three can be read while it runs.
//
// A history is a store.Store with these keys:
//
//	apps/COUNTDOWN-APP.json              the Summary; the newest sorts first
//	events/APP/NUMBER.jsonl.gz           segments of the event log
//	logs/APP/EXECUTOR/NUMBER.jsonl.gz    segments of an executor's task log
//
// Objects cannot be appended to, so a log is a series of segments. Each is
// gzipped JSON, one value to a line: a header with the version, then records.
package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/store"
)

// version is the format that this code writes, and the newest that it reads.
// New fields and kinds of event do not change it: readers pass over them.
const version = 1

const (
	appsPrefix = "apps/"
	// heartbeat is how often a running application rewrites its summary at least.
	heartbeat = 30 * time.Second
	// silence is how long after that it counts as lost. It allows for clocks that disagree.
	silence = 5 * time.Minute
	// parallelReads is how many objects a reader fetches at once.
	parallelReads = 16
)

func eventsPrefix(app string) string { return "events/" + app + "/" }
func logsPrefix(app string) string   { return "logs/" + app + "/" }

func summaryKey(s *Summary) string {
	const lastMilli = 9_999_999_999_999
	return fmt.Sprintf("%s%013d-%s.json", appsPrefix, lastMilli-s.Started.UnixMilli(), s.App.ID)
}

// summaryApp is the inverse of summaryKey. It gives "" for a stray key.
func summaryApp(key string) string {
	const head, tail = len(appsPrefix) + 14, len(".json")
	if len(key) <= head+tail {
		return ""
	}
	return key[head : len(key)-tail]
}

// Summary describes an application as of its last write.
type Summary struct {
	Version int          `json:"version"`
	App     event.App    `json:"app"`
	Started time.Time    `json:"started"`
	Updated time.Time    `json:"updated"`
	Ended   bool         `json:"ended"`
	Failure string       `json:"failure,omitzero"`
	Totals  event.Totals `json:"totals"`
}

// State says how an application stands.
type State string

// The states of an application.
const (
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Lost      State = "lost" // its driver stopped writing without ending it
)

// State says how the application stands now.
func (s *Summary) State() State {
	switch {
	case s.Failure != "":
		return Failed
	case s.Ended:
		return Succeeded
	case time.Since(s.Updated) > silence:
		return Lost
	}
	return Running
}

// ErrNoApp means that a history has no such application.
var ErrNoApp = errors.New("no such application")

// Index lists a history's applications. It fetches a summary again only if it
// has changed, and is for one goroutine at a time.
type Index struct {
	store  store.Store
	cached map[store.Object]Summary
}

// NewIndex returns the index of a history.
func NewIndex(history store.Store) *Index { return &Index{store: history} }

// Recent returns up to n applications, newest first.
func (x *Index) Recent(ctx context.Context, n int) ([]Summary, error) {
	var objects []store.Object
	for object, err := range x.store.List(ctx, appsPrefix) {
		if err != nil {
			return nil, err
		}
		if objects = append(objects, object); len(objects) == n {
			break
		}
	}
	fetched := make([]Summary, len(objects))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, object := range objects {
		var ok bool
		if fetched[i], ok = x.cached[object]; !ok {
			group.Go(func() (err error) {
				if fetched[i], err = ReadSummary(ctx, x.store, object.Key); errors.Is(err, store.ErrNotFound) {
					return nil // it expired after the listing
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	x.cached = make(map[store.Object]Summary, len(objects))
	summaries := make([]Summary, 0, len(objects))
	for i, summary := range fetched {
		if summary.Version != 0 {
			x.cached[objects[i]] = summary
			summaries = append(summaries, summary)
		}
	}
	return summaries, nil
}

// Find returns the key of an application's summary, or of the newest one's if
// app is empty.
func Find(ctx context.Context, history store.Store, app string) (string, error) {
	for object, err := range history.List(ctx, appsPrefix) {
		if err != nil || app == "" || app == summaryApp(object.Key) {
			return object.Key, err
		}
	}
	return "", ErrNoApp
}

// ReadSummary reads the summary under a key that Find gave.
func ReadSummary(ctx context.Context, history store.Store, key string) (Summary, error) {
	var s Summary
	data, err := store.Read(ctx, history, key, store.Range{Length: maxRecord})
	if err == nil {
		err = checkVersion(data)
	}
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err != nil {
		return Summary{}, fmt.Errorf("read %s: %w", key, err)
	}
	return s, nil
}

type header struct {
	Version int `json:"version"`
}

// checkVersion looks at the version alone, since a newer format may have
// changed everything else.
func checkVersion(data []byte) error {
	var h header
	switch err := json.Unmarshal(data, &h); {
	case err != nil:
		return err
	case h.Version < 1:
		return errors.New("it has no format version")
	case h.Version > version:
		return fmt.Errorf("it has format version %d, and this mayfly reads up to %d: upgrade mayfly", h.Version, version)
	}
	return nil
}
