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

const storeOutage = 10 * time.Second

// blob is a wire.Blob that goes through the store. It has no lineage, so the
// driver keeps its data to upload it again.
type blob struct {
	wire.Blob
	refs   int // stages and pins
	upload *upload
	since  int64 // tasks up to this ID were launched before the upload began
}

type upload struct {
	done chan struct{}
	err  error
}

func (u *upload) wait(ctx context.Context) error {
	select {
	case <-u.done:
		return u.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Pin puts a blob in the store, where tasks can ask for it by its hash alone,
// and keeps it there until release.
func (b *Backend) Pin(ctx context.Context, data wire.Blob) (release func(), err error) {
	var pinned *blob
	var upload *upload
	if !b.call(func() { pinned = b.acquire(data); upload = pinned.upload }) {
		return nil, b.err()
	}
	release = sync.OnceFunc(func() { b.post(func() { b.release(pinned) }) })
	if err := upload.wait(ctx); err != nil {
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
		upload := blob.upload
		b.background(func() func() {
			<-upload.done
			return func() {
				if b.blobs[blob.Hash] == nil {
					b.garbage = append(b.garbage, blob.Key())
				}
			}
		})
	}
}

// renew has a blob uploaded again because a task missed it, unless that has
// been arranged since the task was launched.
func (b *Backend) renew(blob *blob, task int64) {
	if task <= blob.since {
		return
	}
	blob.since = b.lastTask
	u := &upload{done: make(chan struct{})}
	blob.upload = u
	b.helpers.Go(func() {
		defer close(u.done)
		if err := b.put(blob.Key(), blob.Data); err != nil {
			u.err = fmt.Errorf("storing a value of %d bytes for executors: %w", len(blob.Data), err)
		}
	})
}

// persist rides out a short failure of the store. A full disk will not pass, so
// the local master does not wait.
func (b *Backend) persist(try func() error) error {
	if !b.services.Remote {
		return try()
	}
	return queue.Persist(b.ctx, storeOutage, try)
}

func (b *Backend) put(key string, data []byte) error {
	return b.persist(func() error {
		_, err := b.services.Store.Put(b.ctx, key, data, store.Condition{})
		return err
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
		err := b.persist(func() error { return b.services.Store.Delete(b.ctx, keys...) })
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
		err := b.put(wire.ControlKey, wire.Seal(control))
		return func() {
			if b.ordering = false; err != nil {
				b.warn("executors cannot be told to stop tasks: " + err.Error())
			}
		}
	})
}
