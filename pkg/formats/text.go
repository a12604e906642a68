package formats

import "strings"

// FlushSize is how much text a writer gathers before it writes.
const FlushSize = 64 << 10

// Lines counts the line breaks in text: \n, \r\n and \r.
func Lines(text string) int64 {
	n := strings.Count(text, "\n")
	if returns := strings.Count(text, "\r"); returns > 0 {
		n += returns - strings.Count(text, "\r\n")
	}
	return int64(n)
}
