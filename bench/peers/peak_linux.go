package peers

import (
	"os"
	"syscall"
)

func peak(s *os.ProcessState) int64 { return s.SysUsage().(*syscall.Rusage).Maxrss << 10 }
