//go:build !unix

package backend

import (
	"errors"
	"io"
)

func lockFolder(string) (io.Closer, error) { return nil, errors.ErrUnsupported }
