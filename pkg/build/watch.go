package build

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A watch is something that job code reads and that vet cannot prove to be the
// same in every process.
type watch struct {
	complaint string
	value     func() any
}

// watches is sorted, since packages initialise in another order on another
// platform. It does not change after package initialisation.
var watches []watch

func add(complaint string, value func() any) {
	i, _ := slices.BinarySearchFunc(watches, complaint, func(w watch, c string) int { return strings.Compare(w.complaint, c) })
	watches = slices.Insert(watches, i, watch{complaint, value})
}

// Watch adds the package variable at ptr, which job code reads at the given
// file and line, to those that are compared.
func Watch(name, readAt string, ptr any) {
	add(fmt.Sprintf("%s: job code reads %s, which has another value on the executor than on the driver: "+
		"pass the value in the job's argument, or mark the variable with //mayfly:allow if it may differ", readAt, name),
		func() any { return ptr })
}

// WatchEnv is Watch for an environment variable.
func WatchEnv(key, readAt string) {
	add(fmt.Sprintf("%s: job code reads the environment variable %s, which has another value on the executor than on the driver: "+
		"send it with --env %[2]s, or pass the value in the job's argument", readAt, key),
		func() any { return os.Getenv(key) })
}

// Snapshot returns a digest of each watched value as it is now. A driver takes
// one for every job that it runs on a remote master.
func Snapshot() []uint64 {
	var digests []uint64
	for _, w := range watches {
		digests = append(digests, digest(reflect.ValueOf(w.value())))
	}
	return digests
}

// initial is what an executor compares. Tasks may fill caches later.
var initial = sync.OnceValue(Snapshot)

// Compare returns an error that names each value on which the driver's Snapshot
// and this process disagree. An executor calls it before it runs any job code,
// and again for each stage. An empty snapshot agrees with anything.
func Compare(driver []uint64) error {
	if len(driver) == 0 {
		return nil
	}
	own := initial()
	if len(own) != len(driver) {
		return errors.New("driver and executor were built from different source")
	}
	var errs []error
	for i, w := range watches {
		if own[i] != driver[i] {
			errs = append(errs, errors.New(w.complaint))
		}
	}
	return errors.Join(errs...)
}
