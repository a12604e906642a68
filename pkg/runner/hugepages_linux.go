package runner

import (
	"runtime"
	"runtime/debug"

	"syscall"
)

// askForHugePages marks the addresses that the heap will grow into. Hash tables
// and sorts otherwise spend a fifth of their time on page faults and TLB misses,
// where the kernel gives huge pages only on request, as Ubuntu's does.
//
// The runtime has no such setting. But it never unmaps its heap, and reuses the
// lowest addresses first, so it is enough to mark some untouched memory and free it.
func askForHugePages(budget int64) {
	// A piece that overlaps used memory is cleared whole, which makes it resident.
	const piece, most = 8 << 20, 1 << 30
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for range min(budget/2, most) / piece {
		if syscall.Madvise(make([]byte, piece), syscall.MADV_HUGEPAGE) != nil {
			break // the kernel has none
		}
	}
	runtime.GC()
}
