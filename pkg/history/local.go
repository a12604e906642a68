package history

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/adrg/xdg"

	"github.com/mayfly/mayfly/pkg/store"
)

// What a local history keeps.
const (
	keptApps  = 100
	keptBytes = 256 << 20
)

// Variable says where applications on the local master are recorded: in the
// folder that it names, in the user's state folder for "on", or nowhere for "off".
const Variable = "MAYFLY_HISTORY"

// Folder returns the folder that a value of Variable means, or "" for none.
func Folder(setting string) string {
	switch setting {
	case "off":
		return ""
	case "on":
		return filepath.Join(xdg.StateHome, "mayfly", "history")
	}
	return setting
}

// CreateFolder returns the history in a folder. One that it makes is private to
// the user, since logs may hold their data.
func CreateFolder(folder string) store.Store {
	_ = os.MkdirAll(folder, 0o700) // if this fails, so does the first write
	return store.NewFolder(folder)
}

// Prune removes the applications that were last written longest ago, until at
// most 100 remain, in at most 256 MiB. It spares any that may still be running.
// A stack's history needs no pruning: its bucket expires it.
func Prune(ctx context.Context, history store.Store) error {
	type app struct {
		summary string
		written time.Time
		bytes   int64
		keys    []string
	}
	// Only what has a summary is touched, since the folder may hold other files.
	apps := map[string]*app{}
	for object, err := range history.List(ctx, appsPrefix) {
		if err != nil {
			return err
		}
		if id := summaryApp(object.Key); id != "" {
			apps[id] = &app{summary: object.Key, written: object.Modified, bytes: object.Size}
		}
	}
	for _, prefix := range []string{"events/", "logs/"} {
		for object, err := range history.List(ctx, prefix) {
			if err != nil {
				return err
			}
			id, _, _ := strings.Cut(object.Key[len(prefix):], "/")
			if a := apps[id]; a != nil {
				a.bytes += object.Size
				a.keys = append(a.keys, object.Key)
			}
		}
	}
	var bytes int64
	newestFirst := func(a, b *app) int { return b.written.Compare(a.written) }
	for i, a := range slices.SortedFunc(maps.Values(apps), newestFirst) {
		if bytes += a.bytes; i < keptApps && bytes <= keptBytes {
			continue
		}
		if summary, err := ReadSummary(ctx, history, a.summary); err != nil || summary.State() == Running {
			continue
		}
		if err := history.Delete(ctx, append(a.keys, a.summary)...); err != nil {
			return err
		}
	}
	return nil
}
