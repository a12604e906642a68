//go:build !unix

package worker

import (
	"os"
	"syscall"
)

// OwnGroup does nothing where there are no process groups.
func OwnGroup() *syscall.SysProcAttr { return nil }

// KillGroup kills p alone where there are no process groups.
func KillGroup(p *os.Process) {
	_ = p.Kill() // It fails only if p has ended.
}

func residentBytes(int) int64 { return 0 }

func killedAt(*os.ProcessState) int64 { return 0 }
