package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
)

// binary is the program for one platform. It has no lineage, so the driver
// keeps its bytes in case a lifecycle rule removes the stored copy.
type binary struct {
	data []byte
	hash string

	// uploaded holds the time of the last upload, except during one.
	uploaded chan time.Time
}

func newBinary(data []byte) *binary {
	sum := sha256.Sum256(data)
	b := &binary{data: data, hash: hex.EncodeToString(sum[:]), uploaded: make(chan time.Time, 1)}
	b.uploaded <- time.Time{}
	return b
}

// ensure uploads the binary unless the store has it.
func (b *binary) ensure(ctx context.Context, s store.Store) error {
	_, err := s.Stat(ctx, stack.BinaryKey(b.hash))
	if errors.Is(err, store.ErrNotFound) {
		return b.upload(ctx, s, time.Now())
	}
	return err
}

// upload stores the binary, which was missing at some time after since. Of the
// many executors that miss it together, only the first costs an upload.
func (b *binary) upload(ctx context.Context, s store.Store, since time.Time) error {
	last := <-b.uploaded
	defer func() { b.uploaded <- last }()
	if last.After(since) {
		return nil
	}
	upload, err := s.Create(ctx, stack.BinaryKey(b.hash))
	if err == nil {
		defer upload.Abort()
		if _, err = upload.Write(b.data); err == nil {
			err = upload.Close()
		}
	}
	if err != nil {
		return fmt.Errorf("uploading the program: %w", err)
	}
	last = time.Now()
	return nil
}

func (c *Cluster) program(b *binary) registry.Program {
	return registry.Program{SHA256: b.hash, TaskQueue: c.taskQueue, StatusQueue: c.statusQueue, Env: c.config.Env}
}

// newPlatforms returns the platforms of workers that the caller must publish.
func (c *Cluster) newPlatforms(workers []registry.Worker) (platforms []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range workers {
		if time.Now().After(c.nextPublish[w.Platform]) && c.published[w.Platform] == nil && !slices.Contains(platforms, w.Platform) {
			c.nextPublish[w.Platform] = time.Now().Add(time.Minute)
			platforms = append(platforms, w.Platform)
		}
	}
	return platforms
}

// publish lets standing workers of a platform run the application. If it
// cannot, the application does without them, and says why if it starves.
func (c *Cluster) publish(ctx context.Context, platform string) {
	b, err := c.binaryFor(ctx, platform)
	if err == nil {
		_, err = c.Stack.Registry.UpdateApp(ctx, c.app, func(a *registry.App, now time.Time) {
			if a.Programs == nil {
				a.Programs = map[string]registry.Program{}
			}
			if a.Live(now) {
				a.Programs[platform] = c.program(b)
			}
		})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.standingTrouble = fmt.Sprintf("those on %s cannot be used: %v", platform, err)
		return
	}
	c.published[platform] = b
	c.changed()
}

func (c *Cluster) binaryFor(ctx context.Context, platform string) (*binary, error) {
	if platform == c.Stack.Platform {
		return c.binary, nil
	}
	data, err := c.config.Binary(platform)
	if err != nil {
		return nil, err
	}
	b := newBinary(data)
	return b, b.ensure(ctx, c.Stack.Store)
}
