package mayfly

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/runner"
	"github.com/mayfly/mayfly/pkg/store"
)

const (
	maxLocalCores = 4096
	// maxDefaultMemory is where more memory for a core stops making jobs faster.
	maxDefaultMemory = 2 << 30
)

func openLocal(s *settings.App) (*backend.Services, error) {
	cores := runtime.GOMAXPROCS(0)
	if count := strings.TrimPrefix(s.Master, "local"); count != "" && count != "[*]" {
		var err error
		if cores, err = strconv.Atoi(strings.Trim(count, "[]")); err != nil || count != fmt.Sprintf("[%d]", cores) {
			return nil, unknownMaster(s.Master)
		}
	}
	if cores = min(cores, cmp.Or(s.Cores, cores)); cores < s.TaskCores || cores > maxLocalCores {
		return nil, fmt.Errorf("the master %s has %d cores, and must have from %d to %d", s.Master, cores, s.TaskCores, maxLocalCores)
	}
	memory := s.Memory
	if memory == 0 {
		// Half is left for the driver, and for the page cache, which holds the shuffle.
		total, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		if err != nil {
			return nil, fmt.Errorf("finding this machine's memory: %w: set MAYFLY_MEMORY", err)
		}
		memory = int64(min(maxDefaultMemory, total/2/uint64(cores)))
	}
	buckets := lazyBuckets()
	services, err := backend.Local(cores, memory, func(r *executor.Resources) (executor.Runner, func()) {
		r.Buckets, r.Env = buckets, s.Env
		return s.NewRunner(r)
	})
	if err == nil {
		services.Store, services.Buckets = forgetting{services.Store, services.App}, buckets
	}
	return services, err
}

// lazyBuckets spares a job on local files the SDK's set-up.
func lazyBuckets() store.Buckets {
	load := sync.OnceValues(func() (*aws.Clients, error) { return aws.Load(context.Background()) })
	return func(ctx context.Context, bucket string) (store.Store, error) {
		clients, err := load()
		if err != nil {
			return nil, err
		}
		return clients.OpenBucket(ctx, bucket)
	}
}

// forgetting frees the memory of a deleted block at once, since a local executor
// lives as long as its application.
type forgetting struct {
	store.Store
	app string
}

func (f forgetting) Delete(ctx context.Context, keys ...string) error {
	runner.Forget(f.app, keys...)
	return f.Store.Delete(ctx, keys...)
}
