package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/compress"
	gzipcodec "github.com/parquet-go/parquet-go/compress/gzip"
	snappycodec "github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/compress/uncompressed"
	zstdcodec "github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/mayfly/mayfly/pkg/files"
)

// compressors are shared because each pools its state.
var compressors = sync.OnceValue(func() map[files.Compression]compress.Codec {
	return map[files.Compression]compress.Codec{
		"":                 &snappycodec.Codec{},
		files.Snappy:       &snappycodec.Codec{},
		files.Zstd:         &zstdcodec.Codec{},
		files.Gzip:         &gzipcodec.Codec{Level: gzipcodec.DefaultCompression},
		files.Uncompressed: &uncompressed.Codec{},
	}
})

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// decompress fills page, whose size the header gave. parquet-go's own codecs
// grow their output past that size, as far as corrupt data asks.
func decompress(codec format.CompressionCodec, page, stored []byte) (err error) {
	if len(page) == 0 {
		return nil
	}
	var n int
	switch codec {
	case format.Uncompressed:
		n = copy(page, stored)
	case format.Snappy:
		if n, err = snappy.DecodedLen(stored); n == len(page) {
			_, err = snappy.Decode(page, stored)
		}
	case format.Zstd:
		var d *zstd.Decoder
		if d, err = zstdDecoder(); err == nil {
			var out []byte
			out, err = d.DecodeAll(stored, page[:0])
			n = copy(page, out)
		}
	case format.Gzip:
		var z *gzip.Reader
		if z, err = gzip.NewReader(bytes.NewReader(stored)); err == nil {
			n, err = io.ReadFull(z, page)
		}
	case format.Brotli:
		n, err = io.ReadFull(brotli.NewReader(bytes.NewReader(stored)), page)
	case format.Lz4, format.Lz4Raw:
		// Writers disagree on whether the older name means Hadoop's framing.
		if codec == format.Lz4 && hadoopLZ4(page, stored) {
			return nil
		}
		n, err = lz4.UncompressBlock(stored, page)
	default:
		return fmt.Errorf("the compression %s (%d) is not supported", codec, codec)
	}
	if err != nil {
		return corruptf("%s: %v", codec, err)
	} else if n != len(page) {
		return corruptf("a page has %d bytes, and claims %d", n, len(page))
	}
	return nil
}

// hadoopLZ4 reads blocks that each follow their two sizes.
func hadoopLZ4(page, stored []byte) bool {
	for len(stored) >= 8 {
		size, end := int(binary.BigEndian.Uint32(stored)), 8+int(binary.BigEndian.Uint32(stored[4:]))
		if size > len(page) || end > len(stored) {
			return false
		}
		if n, err := lz4.UncompressBlock(stored[8:end], page[:size]); err != nil || n != size {
			return false
		}
		page, stored = page[size:], stored[end:]
	}
	return len(page) == 0 && len(stored) == 0
}
