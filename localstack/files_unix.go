//go:build unix

package localstack

import "syscall"

// limitFiles gives this process and its children Lambda's limit on open files
// and sockets.
func limitFiles() {
	_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1024, Max: 1024}) // It fails only if the limit is lower.
}
