package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

// inlineBlobs is the most bytes of a stage's blobs that ride in each message.
const inlineBlobs = 32 << 10

// blob is a wire.Blob that goes through the store. It has no lineage, so the
// driver keeps its data to upload it again.
type blob struct {
	wire.Blob
	refs   int          // stages and pins
	upload func() error // does its work once, off the loop
	since  int64        // tasks up to this ID were launched before upload was made
}

// Pin puts a blob in the store, where tasks can ask for it by its hash alone,
// and keeps it there until release.
func (b *Backend) Pin(ctx context.Context, data wire.Blob) (release func(), err error) {
	var pinned *blob
	done := make(chan error, 1)
	if !b.call(func() {
		pinned = b.acquire(data)
		upload := pinned.upload
		b.helpers.Go(func() { done <- upload() })
	}) {
		return nil, b.err()
	}
	release = sync.OnceFunc(func() { b.post(func() { b.release(pinned) }) })
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (b *Backend) acquire(data wire.Blob) *blob {
	known := b.blobs[data.Hash]
	if known == nil {
		known = &blob{Blob: data, since: -1}
		b.blobs[data.Hash] = known
		b.renew(known, 0)
	}
	known.refs++
	return known
}

func (b *Backend) release(blob *blob) {
	if blob.refs--; blob.refs == 0 {
		delete(b.blobs, blob.Hash)
		b.garbage = append(b.garbage, blob.Key())
	}
}

// renew has a blob uploaded again because a task missed it, unless that has
// been arranged since the task was launched.
func (b *Backend) renew(blob *blob, task int64) {
	if task <= blob.since {
		return
	}
	blob.since = b.lastTask
	blob.upload = sync.OnceValue(func() error {
		if _, err := b.services.Store.Put(b.ctx, blob.Key(), blob.Data, store.Condition{}); err != nil {
			return fmt.Errorf("storing a value of %d bytes for executors: %w", len(blob.Data), err)
		}
		return nil
	})
}

// attach returns a stage's blobs as they go in a message.
func (b *Backend) attach(s *stage) []wire.Blob {
	blobs := slices.Clone(s.Blobs)
	room := inlineBlobs
	for i, blob := range blobs {
		if len(blob.Data) <= room {
			room -= len(blob.Data)
			continue
		}
		b.need(s, blob)
		blobs[i].Data = nil
	}
	return blobs
}

// need has the stage's messages wait for the blob's upload.
func (b *Backend) need(s *stage, data wire.Blob) {
	if !slices.ContainsFunc(s.blobs, func(b *blob) bool { return b.Hash == data.Hash }) {
		s.blobs = append(s.blobs, b.acquire(data))
	}
}

// lost drops an output that could not be read. Outputs tend to go together, so
// it also looks for the stage's others, rather than learn of them one by one.
func (b *Backend) lost(key string) {
	number, siblings := b.dag.Siblings(key)
	b.dag.Lost(key)
	if len(siblings) == 0 || b.auditing[number] {
		return
	}
	b.auditing[number] = true
	b.background(func() func() {
		var group errgroup.Group
		group.SetLimit(storeWorkers)
		for i, key := range siblings {
			group.Go(func() error {
				if _, err := b.services.Store.Stat(b.ctx, key); !errors.Is(err, store.ErrNotFound) {
					siblings[i] = ""
				}
				return nil
			})
		}
		_ = group.Wait()
		return func() {
			delete(b.auditing, number)
			for _, key := range siblings {
				b.dag.Lost(key)
			}
		}
	})
}

// sweep deletes the garbage, one batch at a time. What it cannot delete goes
// with the rest of the application's objects, at the end.
func (b *Backend) sweep() {
	if b.sweeping || len(b.garbage) == 0 {
		return
	}
	keys := b.garbage
	b.garbage, b.sweeping = nil, true
	b.background(func() func() {
		err := queue.Persist(b.ctx, 10*time.Second, func() error { return b.services.Store.Delete(b.ctx, keys...) })
		return func() {
			if b.sweeping = false; err != nil {
				b.warn(fmt.Sprintf("%d objects stay until the application ends: %v", len(keys), err))
			}
		}
	})
}

// order writes what executors must stop, one version at a time.
func (b *Backend) order() {
	if b.ordering {
		return
	}
	control, changed := b.tasks.Control()
	if !changed {
		return
	}
	b.ordering = true
	b.background(func() func() {
		err := queue.Persist(b.ctx, outage, func() error {
			_, err := b.services.Store.Put(b.ctx, wire.ControlKey, wire.Seal(control), store.Condition{})
			return err
		})
		return func() {
			if b.ordering = false; err != nil {
				b.warn("executors cannot be told to stop tasks: " + err.Error())
			}
		}
	})
}
