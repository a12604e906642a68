//go:build unix

package store

import (
	"io/fs"
	"os"
	"syscall"
)

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// lockFolder keeps other processes' guarded writes out of dir. Where the file
// system cannot lock a folder, as NFS cannot, writes go ahead without.
func lockFolder(dir string) (unlock func()) {
	file, err := os.Open(dir)
	if err != nil {
		return func() {}
	}
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	return func() { _ = file.Close() }
}
