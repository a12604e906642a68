// Package settings stands for a configuration library that keeps its values in
// a package variable.
package settings

import (
	"os"
	"sync"
)

type store struct{ values map[string]string }

func (s *store) set(key, value string) { s.values[key] = value }

var (
	global  = &store{values: map[string]string{}}
	buffers sync.Pool
	verbose bool

	Separator = ","
)

func Set(key, value string) { global.set(key, value) }
func Get(key string) string { return global.values[key] }
func Env(key string) string { return os.Getenv(key) }

func SetVerbose() { verbose = true }

func Log(text string) {
	if verbose {
		println(text)
	}
}

func Buffer() any   { return buffers.Get() }
func Release(b any) { buffers.Put(b) }
