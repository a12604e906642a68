//go:build !linux

package peers

import "os"

func forgetPeak() error { return nil }

// peak is measured on Linux only.
func peak(*os.ProcessState) int64 { return 0 }
