package worker

import (
	"bytes"
	"strings"
)

const (
	// tailBytes holds the stacks of a few hundred goroutines.
	tailBytes = 256 << 10
	// excerptBytes is how much of an executor's output an Exit carries.
	excerptBytes = 4 << 10
)

// tail keeps the end of the lines added to it.
type tail struct{ data []byte }

func (t *tail) add(line string) {
	t.data = append(append(t.data, '\n'), line...)
	if len(t.data) > 2*tailBytes {
		t.data = append(t.data[:0], t.data[len(t.data)-tailBytes:]...)
	}
}

// String returns the last lines. If Go's runtime reported a crash, it returns
// the first lines of that report instead, since those name the cause.
func (t *tail) String() string {
	start := max(0, len(t.data)-excerptBytes)
	for _, heading := range []string{"\npanic: ", "\nfatal error: "} {
		if i := bytes.LastIndex(t.data, []byte(heading)); i >= 0 {
			start = min(start, i)
		}
	}
	excerpt := t.data[start:min(len(t.data), start+excerptBytes)]
	return strings.TrimSpace(strings.ToValidUTF8(string(excerpt), "\uFFFD"))
}
