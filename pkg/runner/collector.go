package runner

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// collector paces the garbage collector while the process has executors. Tasks
// make a stream of short-lived chunks beside a small live heap, so the default
// would collect hundreds of times a second; and near the budget it would double
// the heap. A fixed memory limit would mend only the second, and would stall a
// driver that holds more than its executors' budget.
var collector struct {
	sync.Mutex
	budget   int64 // of the executors that are open
	percent  int   // the program's own settings
	limit    int64
	watching bool
}

const (
	// roomyGarbage is how much may build up between collections if the budget allows.
	roomyGarbage = 96 << 20
	leastGarbage = 16 << 20
	// smallestHeap is the goal that the runtime uses at 100%, however little is live.
	smallestHeap = 4 << 20
)

// paceCollector adds to the budget, which may be negative. GOGC turns it off.
func paceCollector(budget int64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	collector.Lock()
	defer collector.Unlock()
	if collector.budget == 0 {
		collector.percent, collector.limit = debug.SetGCPercent(100), debug.SetMemoryLimit(-1)
	}
	if collector.budget += budget; collector.budget == 0 {
		debug.SetGCPercent(collector.percent)
		debug.SetMemoryLimit(collector.limit)
		return
	}
	setPace()
	if !collector.watching {
		collector.watching = true
		watchNextCollection()
	}
}

func watchNextCollection() {
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		collector.Lock()
		defer collector.Unlock()
		if collector.watching = collector.budget > 0; collector.watching {
			setPace()
			watchNextCollection()
		}
	}, struct{}{})
}

func setPace() {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(sample)
	live, stacks := max(smallestHeap, int64(sample[0].Value.Uint64())), int64(sample[1].Value.Uint64())
	// Cached blocks and tables have no pointers, so they make a collection no dearer.
	work := min(live, 2*int64(sample[2].Value.Uint64()))
	garbage := max(live/4, min(max(roomyGarbage, work), max(collector.budget*7/8-live, leastGarbage)))
	debug.SetGCPercent(int(100 * garbage / live))
	// This runs some time after a collection. Until it does, a percentage meant
	// for a small heap may apply to a large one, and only the limit holds.
	debug.SetMemoryLimit(min(collector.limit, max(collector.budget, 2*(live+stacks+leastGarbage))))
}
