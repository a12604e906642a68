//go:build !unix

package store

import "io/fs"

func inode(fs.FileInfo) uint64 { return 0 }

func lockFolder(string) (unlock func()) { return func() {} }
