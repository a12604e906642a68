package simulate

import (
	"flag"
	"fmt"
	"testing"
)

var seeds = flag.Int("seeds", 0, "how many seeds each fault simulation tries, instead of its default")

// EachSeed runs a subtest for each of n seeds, or as many as -seeds says, or a
// fifth of them with -short. A seed fixes the job and the chances of faults, but
// not the order of goroutines, so repeating a failure may take several tries.
func EachSeed(t *testing.T, n int, test func(t *testing.T, seed uint64)) {
	if *seeds > 0 {
		n = *seeds
	} else if testing.Short() {
		n /= 5
	}
	for seed := range uint64(n) {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) }) {
			t.Logf("to repeat: go test -run '^%s$/^%d$' -seeds %d -count 20", t.Name(), seed, seed+1)
		}
	}
}
