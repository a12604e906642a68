package formats

import (
	"errors"
	"fmt"
	"strings"
)

// FlushSize is how much text a writer gathers before it writes.
const FlushSize = 64 << 10

// ErrEncoding is the error for reading text that is not UTF-8.
var ErrEncoding = errors.New("not UTF-8; name the file's encoding with Encoding, as in Encoding(charmap.Windows1252)")

// NotUTF8 is the error for a string that other programs would refuse to read.
func NotUTF8(s string) error {
	return fmt.Errorf("%.60q is not UTF-8; read its source with Encoding, or mend it with strings.ToValidUTF8", s)
}

// Lines counts the line breaks in text: \n, \r\n and \r.
func Lines(text string) int64 {
	n := strings.Count(text, "\n")
	if returns := strings.Count(text, "\r"); returns > 0 {
		n += returns - strings.Count(text, "\r\n")
	}
	return int64(n)
}
