package peers

import (
	"fmt"
	"strings"
)

// Timing is one run of a case. Its checksum is zero if the output shows its answer.
type Timing struct {
	Seconds  float64
	Checksum int64
}

// Keep takes the other's place if that is quicker, or the first.
func (t *Timing) Keep(other Timing) {
	if t.Seconds == 0 || other.Seconds < t.Seconds {
		*t = other
	}
}

// Best gives the quickest run of each case, from a line for each run with its
// case, seconds and checksum. So start-up and warm-up do not count.
func Best(r Result, err error) (map[string]Timing, error) {
	if err != nil {
		return nil, err
	}
	all := map[string]Timing{}
	for line := range strings.Lines(r.Output) {
		var name string
		var t Timing
		if _, err := fmt.Sscan(line, &name, &t.Seconds, &t.Checksum); err != nil {
			return nil, fmt.Errorf("%q: %w", line, err)
		}
		best, seen := all[name]
		if seen && best.Checksum != t.Checksum {
			return nil, fmt.Errorf("%s gave the checksums %d and %d", name, best.Checksum, t.Checksum)
		}
		best.Keep(t)
		all[name] = best
	}
	return all, nil
}
