package runner

import (
	"math"
	"runtime/debug"
	"testing"
)

func TestPacingStaysUnderTheProgramsLimitAndEnds(t *testing.T) {
	t.Setenv("GOGC", "")
	const budget = 1 << 30
	for _, own := range []int64{math.MaxInt64, budget / 2} {
		defer debug.SetGCPercent(debug.SetGCPercent(77))
		defer debug.SetMemoryLimit(debug.SetMemoryLimit(own))
		paceCollector(budget)
		if got := debug.SetMemoryLimit(-1); got != min(own, budget) {
			t.Errorf("the limit is %d, and the program's own was %d", got, own)
		}
		paceCollector(-budget)
		if percent, limit := debug.SetGCPercent(77), debug.SetMemoryLimit(-1); percent != 77 || limit != own {
			t.Errorf("left at %d%% and %d bytes", percent, limit)
		}
	}
}
