//go:build !linux

package peers

import "os"

// peak is measured on Linux only.
func peak(*os.ProcessState) int64 { return 0 }
