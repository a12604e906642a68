package runner

import (
	"context"
	"sync"

	"github.com/mayfly/mayfly/pkg/blocks"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/shuffle"
	"github.com/mayfly/mayfly/pkg/wire"
)

// maxShared bounds how many values an executor's tasks share, so that a long
// life of small jobs does not fill its memory with old arguments.
const maxShared = 64

// host is the state that an executor's tasks have in common. It implements plan.Host.
type host struct {
	resources *executor.Resources
	ctx       context.Context // ends with the executor
	cancel    context.CancelFunc
	reader    shuffle.Reader
	cached    *blocks.Cache[string, [][]byte] // records, by the key of their Output
	shared    *blocks.Cache[sharedKey, any]
	watched   *watchList // nil unless strict

	mu     sync.Mutex
	opened map[any]*resource
}

// sharedKey tells apart equal bytes that are decoded as different things.
type sharedKey struct {
	hash wire.Hash
	as   any
}

// hosts has this process's executors, by application.
var hosts sync.Map

var hugePages sync.Once

func newHost(r *executor.Resources) *host {
	memory := r.Memory * int64(r.Cores)
	h := &host{
		resources: r, reader: shuffle.Reader{Store: r.Store}, opened: map[any]*resource{},
		cached: blocks.NewCache[string, [][]byte](memory * cacheTenths / 10),
		shared: blocks.NewCache[sharedKey, any](memory * sharedTenths / 10),
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	if r.Remote {
		h.reader.Ahead = r.Memory / 16
	} else {
		hugePages.Do(func() { askForHugePages(memory) })
	}
	hosts.Store(r.App, h)
	paceCollector(memory)
	return h
}

func (h *host) close() {
	hosts.CompareAndDelete(h.resources.App, h)
	h.cancel()
	paceCollector(-h.resources.Memory * int64(h.resources.Cores))
	for _, r := range h.opened {
		if r.close != nil {
			r.close()
		}
	}
}

// Forget drops blocks from the memory of an application's executor in this
// process, if it has one.
func Forget(app string, keys ...string) {
	if h, found := hosts.Load(app); found {
		h.(*host).cached.Remove(keys...)
	}
}

// decodeShared decodes a blob once for all of the executor's tasks.
func decodeShared[T any](ctx context.Context, h *host, b wire.Blob, as any, decode func([]byte) (T, error)) (T, error) {
	value, err := h.share(sharedKey{b.Hash, as}, func() (any, int64, error) {
		data, err := h.resources.Blob(ctx, b)
		if err != nil {
			return nil, 0, err
		}
		value, err := decode(data)
		if err == nil && h.watched != nil {
			h.watched.add(value, b.Hash, as)
		}
		return value, 2 * int64(len(data)), err
	})
	decoded, _ := value.(T)
	return decoded, err
}

// share counts any one value as at most an eighth of the cache: those of a
// stage are all in use at once, and must not evict each other.
func (h *host) share(key sharedKey, load func() (any, int64, error)) (any, error) {
	return h.shared.Load(key, func() (any, int64, error) {
		value, size, err := load()
		return value, min(max(size, h.shared.Capacity()/maxShared), h.shared.Capacity()/8), err
	})
}

func (h *host) Share(key wire.Hash, load func() (any, int64, error)) (any, error) {
	return h.share(sharedKey{hash: key}, load)
}

type resource struct {
	mu    sync.Mutex
	ready bool
	value any
	close func()
}

func (h *host) Resource(key any, open func() (any, func(), error)) (_ any, err error) {
	h.mu.Lock()
	r := h.opened[key]
	if r == nil {
		r = &resource{}
		h.opened[key] = r
	}
	h.mu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ready {
		r.value, r.close, err = open()
		r.ready = err == nil
	}
	return r.value, err
}

func (h *host) Read(t *plan.Task, input int, cached bool, yield func(records []byte)) error {
	blocks, metrics := t.Execution.Task.Inputs[input], &t.Execution.Metrics
	var keep *keeper
	if cached && len(blocks) == 1 && blocks[0].Inline == nil {
		if frames, found := h.cached.Get(blocks[0].Key); found {
			metrics.CacheHits++
			for _, records := range frames {
				yield(records)
			}
			return nil
		}
		metrics.CacheMisses++
		keep = h.newKeeper()
	}
	err := h.reader.Read(t.Context, blocks, func(f shuffle.Frame) error {
		t.Check()
		metrics.ShuffleRead += int64(len(f))
		records, err := f.Records()
		if err != nil {
			return err
		}
		if keep != nil && keep.admits(records) {
			keep.frames = append(keep.frames, records)
		}
		yield(records)
		return nil
	})
	if err == nil && keep != nil {
		keep.put(blocks[0].Key)
	}
	return err
}

// keeper gathers a block for the cache, unless it proves too large.
type keeper struct {
	host   *host
	frames [][]byte
	size   int64
}

func (h *host) newKeeper() *keeper { return &keeper{host: h} }

// fits leaves room for another core's block, if there is another core.
func (k *keeper) fits() bool {
	return k.size <= k.host.cached.Capacity()/int64(min(2, k.host.resources.Cores))
}

func (k *keeper) admits(records []byte) bool {
	if k.size += int64(len(records)); !k.fits() {
		k.frames = nil
	}
	return k.fits()
}

func (k *keeper) put(key string) {
	if k.fits() {
		k.host.cached.Put(key, k.frames, k.size)
	}
}
