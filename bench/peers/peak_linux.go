package peers

import (
	"os"
	"runtime/debug"
	"syscall"
)

// forgetPeak shrinks this process's peak memory, which a child's starts from.
func forgetPeak() error {
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

func peak(s *os.ProcessState) int64 { return s.SysUsage().(*syscall.Rusage).Maxrss << 10 }
