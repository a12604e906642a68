//go:build !linux

package runner

func askForHugePages(int64) {}
