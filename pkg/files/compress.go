package files

import (
	"compress/bzip2"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Compression names a way to compress files.
type Compression string

// The zero Compression is the format's default: none for text.
const (
	Uncompressed Compression = "none"
	Gzip         Compression = "gzip"
	Zstd         Compression = "zstd"
	Bzip2        Compression = "bzip2"  // read only
	Snappy       Compression = "snappy" // only inside a format that compresses itself
)

// maxZstdWindow is the limit of the zstd command, too. A frame's header can
// ask for far more memory than a task has.
const maxZstdWindow = 128 << 20

// Compression tells from the file's name how it is compressed as a whole.
func (f File) Compression() Compression {
	switch strings.ToLower(path.Ext(f.Path)) {
	case ".gz", ".gzip":
		return Gzip
	case ".zst", ".zstd":
		return Zstd
	case ".bz2":
		return Bzip2
	}
	return Uncompressed
}

func decompress(c Compression, r io.Reader) (io.ReadCloser, error) {
	switch c {
	case Gzip:
		return gzip.NewReader(r)
	case Zstd:
		d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	default:
		return io.NopCloser(bzip2.NewReader(r)), nil
	}
}

// extension is what a file compressed as a whole adds to its name.
func (c Compression) extension() (string, error) {
	switch c {
	case "", Uncompressed:
		return "", nil
	case Gzip:
		return ".gz", nil
	case Zstd:
		return ".zst", nil
	}
	return "", fmt.Errorf("this format cannot be written with the compression %q: use Gzip or Zstd", c)
}

func compress(c Compression, w io.Writer) (io.WriteCloser, error) {
	if c == Gzip {
		return gzip.NewWriter(w), nil
	}
	return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
}
