package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Memory is a Store that holds its objects in memory. It starts no goroutine.
type Memory struct {
	mu      sync.Mutex
	objects map[string]memoryObject
	uploads map[string]*memoryUpload // by ID
	serial  int                      // the last ID or ETag given out
}

type memoryObject struct {
	Object
	data []byte // never changed
}

// NewMemory returns an empty store.
func NewMemory() *Memory {
	return &Memory{objects: map[string]memoryObject{}, uploads: map[string]*memoryUpload{}}
}

func (m *Memory) find(ctx context.Context, key string) (memoryObject, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	o, ok := m.objects[key]
	if !ok && ctx.Err() == nil {
		return o, fmt.Errorf("%s: %w", key, ErrNotFound)
	}
	return o, ctx.Err()
}

func (m *Memory) nextID() string {
	m.serial++
	return strconv.Itoa(m.serial)
}

func (m *Memory) set(key, etag string, data []byte) {
	m.objects[key] = memoryObject{Object{Key: key, Size: int64(len(data)), ETag: etag, Modified: time.Now()}, data}
}

// Get implements Store.
func (m *Memory) Get(ctx context.Context, key string, r Range) (io.ReadCloser, error) {
	o, err := m.find(ctx, key)
	if err != nil {
		return nil, err
	}
	if r.ETag != "" && r.ETag != o.ETag {
		return nil, fmt.Errorf("%s: %w", key, ErrConflict)
	}
	offset, length := r.clip(o.Size)
	return memoryRange{bytes.NewReader(o.data[offset : offset+length])}, nil
}

type memoryRange struct{ *bytes.Reader }

func (r memoryRange) Remaining() int64 { return int64(r.Len()) }
func (memoryRange) Close() error       { return nil }

// Stat implements Store.
func (m *Memory) Stat(ctx context.Context, key string) (Object, error) {
	o, err := m.find(ctx, key)
	return o.Object, err
}

// Put implements Store.
func (m *Memory) Put(ctx context.Context, key string, data []byte, c Condition) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !c.holds(m.objects[key].ETag) {
		return "", fmt.Errorf("%s: %w", key, ErrConflict)
	}
	etag := m.nextID()
	m.set(key, etag, bytes.Clone(data))
	return etag, nil
}

type memoryUpload struct {
	ctx     context.Context
	store   *Memory
	key, id string
	data    []byte
	staged  bool
}

// Create implements Store.
func (m *Memory) Create(ctx context.Context, key string) (Upload, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	u := &memoryUpload{ctx: ctx, store: m, key: key, id: m.nextID()}
	m.uploads[u.id] = u
	return u, nil
}

func (u *memoryUpload) OnBegin(f func(Staged) error) error { return f(Staged{Key: u.key, ID: u.id}) }

func (u *memoryUpload) Write(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	u.data = append(u.data, p...)
	return len(p), nil
}

func (u *memoryUpload) Close() error {
	defer u.Abort()
	return u.store.Complete(u.ctx, Staged{Key: u.key, ID: u.id})
}

func (u *memoryUpload) Stage() (Staged, error) {
	if err := u.ctx.Err(); err != nil {
		u.Abort()
		return Staged{}, err
	}
	u.staged = true
	return Staged{Key: u.key, ID: u.id, Size: int64(len(u.data))}, nil
}

func (u *memoryUpload) Abort() {
	if !u.staged {
		_ = u.store.Abort(context.WithoutCancel(u.ctx), Staged{Key: u.key, ID: u.id})
	}
}

// Complete implements Store.
func (m *Memory) Complete(ctx context.Context, s Staged) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if u := m.uploads[s.ID]; u != nil && u.key == s.Key {
		delete(m.uploads, s.ID)
		m.set(s.Key, s.ID, u.data)
	} else if m.objects[s.Key].ETag != s.ID {
		return fmt.Errorf("upload of %s: %w", s.Key, ErrNotFound)
	}
	return nil
}

// Abort implements Store.
func (m *Memory) Abort(ctx context.Context, s Staged) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.uploads, s.ID)
	return nil
}

// Uploads implements Store.
func (m *Memory) Uploads(ctx context.Context, prefix string) iter.Seq2[Staged, error] {
	return snapshot(ctx, m, m.uploads, prefix, func(u *memoryUpload) (string, Staged) {
		return u.key, Staged{Key: u.key, ID: u.id}
	})
}

// List implements Store.
func (m *Memory) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return snapshot(ctx, m, m.objects, prefix, func(o memoryObject) (string, Object) { return o.Key, o.Object })
}

// snapshot lists a map of m in key order, without holding the lock meanwhile.
func snapshot[V, T any](ctx context.Context, m *Memory, from map[string]V, prefix string, view func(V) (string, T)) iter.Seq2[T, error] {
	type keyed struct {
		key  string
		item T
	}
	return func(yield func(T, error) bool) {
		if err := ctx.Err(); err != nil {
			yield(*new(T), err)
			return
		}
		var found []keyed
		m.mu.Lock()
		for _, v := range from {
			if key, item := view(v); strings.HasPrefix(key, prefix) {
				found = append(found, keyed{key, item})
			}
		}
		m.mu.Unlock()
		slices.SortFunc(found, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
		for _, f := range found {
			if !yield(f.item, nil) {
				return
			}
		}
	}
}

// Delete implements Store.
func (m *Memory) Delete(ctx context.Context, keys ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		delete(m.objects, key)
	}
	return nil
}
