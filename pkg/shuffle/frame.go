// Package shuffle writes a task's output as one object of checksummed frames,
// bucket after bucket, and reads ranges of such objects back.
package shuffle

import (
	"encoding/binary"
	"errors"

	"github.com/minio/minlz"
	"github.com/zeebo/xxh3"
)

// Frame is whole records of one bucket, as stored:
//
//	checksum  8 bytes, of all that follows
//	bucket    4 bytes
//	length    4 bytes, of the body; the top bit says that it is compressed
//	body
//
// A frame says which bucket it is in, so a relay can regroup frames unopened.
type Frame []byte

const (
	headerBytes = 16
	compressed  = 1 << 31
)

var errCorrupt = errors.New("its checksum does not match")

// seal fills in the header of a frame whose body is in place.
func (f Frame) seal(bucket int, flags uint32) {
	binary.LittleEndian.PutUint32(f[8:], uint32(bucket))
	binary.LittleEndian.PutUint32(f[12:], uint32(len(f)-headerBytes)|flags)
	binary.LittleEndian.PutUint64(f, xxh3.Hash(f[8:]))
}

func (f Frame) checksum() uint64 { return binary.LittleEndian.Uint64(f) }
func (f Frame) bucket() int      { return int(binary.LittleEndian.Uint32(f[8:])) }
func (f Frame) compressed() bool { return binary.LittleEndian.Uint32(f[12:])&compressed != 0 }
func (f Frame) intact() bool     { return f.checksum() == xxh3.Hash(f[8:]) }

// size needs only the header.
func (f Frame) size() int { return headerBytes + int(binary.LittleEndian.Uint32(f[12:])&^compressed) }

// Records returns the body, in the form that spill.NextRecord reads.
func (f Frame) Records() ([]byte, error) {
	if f.compressed() {
		return minlz.Decode(nil, f[headerBytes:])
	}
	return f[headerBytes:], nil
}

func (f Frame) recordBytes() (int, error) {
	if f.compressed() {
		return minlz.DecodedLen(f[headerBytes:])
	}
	return len(f) - headerBytes, nil
}
