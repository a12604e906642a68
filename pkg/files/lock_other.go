//go:build !unix

package files

import (
	"errors"
	"io"
)

func lockFolder(string) (io.Closer, error) { return nil, errors.ErrUnsupported }
