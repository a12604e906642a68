//go:build unix

package worker

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

// OwnGroup starts a process in a new session and group, out of reach of the
// terminal's signals.
func OwnGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// KillGroup kills what is left of the group that p was started in by OwnGroup.
func KillGroup(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // It fails only if nothing is left.
}

// residentBytes returns the memory of a process, or zero where there is no /proc.
func residentBytes(pid int) int64 {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, resident, shared int64
	_, _ = fmt.Sscan(string(data), &size, &resident, &shared)
	// Shared pages are files, which the kernel can drop.
	return (resident - shared) * int64(os.Getpagesize())
}

// killedAt returns the peak memory of a process that SIGKILL ended, else zero.
func killedAt(state *os.ProcessState) int64 {
	status, _ := state.Sys().(syscall.WaitStatus)
	usage, ok := state.SysUsage().(*syscall.Rusage)
	if !ok || status.Signal() != syscall.SIGKILL {
		return 0
	}
	peak := int64(usage.Maxrss) //nolint:unconvert // It has 32 bits on some platforms.
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}
