package formats

import (
	"errors"
	"fmt"
)

// ErrAmbiguous marks a value with two readings. Such a value is not a bad
// record to be skipped: its whole column needs an option.
var ErrAmbiguous = errors.New("ambiguous")

// ErrMissing is the error for no value where a field needs one.
var ErrMissing = errors.New(`no value; make the field a pointer, or tag it ",omitzero" to read zero`)

// ErrEncoding is the error for reading text that is not UTF-8.
var ErrEncoding = errors.New("not UTF-8; name the file's encoding with Encoding, as in Encoding(charmap.Windows1252)")

// NotUTF8 is the error for a string that other programs would refuse to read.
func NotUTF8(s string) error {
	return fmt.Errorf("%.60q is not UTF-8; read its source with Encoding, or mend it with strings.ToValidUTF8", s)
}
