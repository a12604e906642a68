package parquet

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mayfly/mayfly/pkg/codec"
)

// values holds decoded values, in the one slice that suits their column. Floats
// are there as their bits.
type values struct {
	numbers []int64
	strings []string
}

func (n *node) holdsStrings() bool {
	return n.Type.V == format.ByteArray || n.Type.V == format.FixedLenByteArray || n.Type.V == format.Int96
}

func resize[T any](s *[]T, n int) []T {
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

var errFewValues = corruptf("a page has fewer values than it claims")

// decoder returns a function that puts the page's next n values in the batch.
func (c *column) decoder(encoding format.Encoding, data []byte) (func(n int) error, error) {
	isInteger := c.Type.V == format.Int32 || c.Type.V == format.Int64
	switch {
	case encoding == format.Plain || len(data) == 0: // a page of nulls may have no bytes
		return c.plainValues(&c.values, data), nil
	case encoding == format.PlainDictionary || encoding == format.RLEDictionary: //nolint:staticcheck // files still use the old name
		return c.dictionaryValues(&runs{data: data[1:], width: int(data[0])}), nil
	case encoding == format.RLE && c.Type.V == format.Boolean:
		return c.booleans(&c.values, &runs{data: data[4:], width: 1}), nil
	case encoding == format.ByteStreamSplit && c.width() > 1:
		plain, err := new(bytestreamsplit.Encoding).DecodeFixedLenByteArray(nil, data, c.width())
		return c.plainValues(&c.values, plain), err
	case encoding == format.DeltaBinaryPacked && isInteger:
		return c.deltaIntegers(data)
	case (encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray) && c.holdsStrings():
		return c.deltaStrings(encoding, data)
	}
	return nil, fmt.Errorf("the encoding %s (%d) is not supported for %s", encoding, encoding, c.Type.V)
}

func (c *column) plainValues(out *values, data []byte) func(n int) error {
	if c.Type.V == format.Boolean {
		return c.booleans(out, &runs{packed: data, left: 8 * len(data), width: 1})
	}
	width := c.width()
	return func(n int) error {
		if n < 0 || n > len(data)/cmp.Or(width, 4) { // a string has at least its length
			return errFewValues
		}
		switch {
		case c.Type.V == format.ByteArray:
			return plainStrings(resize(&out.strings, n), &data)
		case c.holdsStrings():
			for i := range resize(&out.strings, n) {
				out.strings[i] = codec.String(data[i*width : (i+1)*width])
			}
		case width == 4:
			for i := range resize(&out.numbers, n) {
				out.numbers[i] = int64(int32(binary.LittleEndian.Uint32(data[4*i:])))
			}
		default:
			for i := range resize(&out.numbers, n) {
				out.numbers[i] = int64(binary.LittleEndian.Uint64(data[8*i:]))
			}
		}
		data = data[n*width:]
		return nil
	}
}

func plainStrings(out []string, data *[]byte) error {
	rest := *data
	for i := range out {
		if len(rest) < 4 {
			return errFewValues
		}
		end := 4 + int(binary.LittleEndian.Uint32(rest))
		if end > len(rest) {
			return errFewValues
		}
		out[i], rest = codec.String(rest[4:end]), rest[end:]
	}
	*data = rest
	return nil
}

func (c *column) booleans(out *values, bits *runs) func(n int) error {
	return func(n int) error {
		if n > c.maxPage()/8 || !decodeRuns(bits, resize(&out.numbers, n)) {
			return errFewValues
		}
		return nil
	}
}

func (c *column) dictionaryValues(indexes *runs) func(n int) error {
	return func(n int) error {
		var batch [batchSize]uint32
		if indexes.width > 32 || !decodeRuns(indexes, batch[:n]) {
			return errFewValues
		}
		if c.holdsStrings() {
			return lookUp(resize(&c.strings, n), c.dictionary.strings, batch[:n])
		}
		return lookUp(resize(&c.numbers, n), c.dictionary.numbers, batch[:n])
	}
}

func lookUp[T any](out, dictionary []T, indexes []uint32) error {
	for i, index := range indexes {
		if int(index) >= len(dictionary) {
			return corruptf("a value is not in the dictionary")
		}
		out[i] = dictionary[index]
	}
	return nil
}

// checkDeltaCount vets the count in a delta header, by which the library allocates.
func (c *column) checkDeltaCount(data []byte) error {
	var count uint64
	for range 3 { // block size, miniblocks, count
		var n int
		count, n = binary.Uvarint(data)
		data = data[max(n, 0):]
	}
	if limit := min(c.pageLeft, c.maxPage()/8); count > uint64(limit) {
		return fmt.Errorf("a delta-encoded page claims %d values, and may have %d", count, limit)
	}
	return nil
}

func (c *column) deltaIntegers(data []byte) (func(n int) error, error) {
	err := c.checkDeltaCount(data)
	var all []int64
	if err == nil && c.Type.V == format.Int64 {
		all, err = new(delta.BinaryPackedEncoding).DecodeInt64(nil, data)
	} else if err == nil {
		var narrow []int32
		narrow, err = new(delta.BinaryPackedEncoding).DecodeInt32(nil, data)
		for i := range resize(&all, len(narrow)) {
			all[i] = int64(narrow[i])
		}
	}
	return func(n int) error {
		if n > len(all) {
			return errFewValues
		}
		all = all[copy(resize(&c.numbers, n), all):]
		return nil
	}, err
}

func (c *column) deltaStrings(encoding format.Encoding, data []byte) (func(n int) error, error) {
	if err := c.checkDeltaCount(data); err != nil {
		return nil, err
	}
	decode := new(delta.LengthByteArrayEncoding).DecodeByteArray
	if prefixed := new(delta.ByteArrayEncoding); encoding == format.DeltaByteArray {
		if size := prefixed.EstimateDecodeByteArraySize(data); size > c.maxPage() {
			return nil, fmt.Errorf("a page expands to %d bytes, over the limit of %d", size, c.maxPage())
		}
		decode = prefixed.DecodeByteArray
	}
	text, offsets, err := decode(nil, data, nil)
	for i := 1; i < len(offsets); i++ {
		size := int(offsets[i]) - int(offsets[i-1])
		if size < 0 || int(offsets[i]) > len(text) || c.width() > 0 && size != c.width() {
			return nil, corruptf("a value has an impossible length")
		}
	}
	return func(n int) error {
		if n > 0 && n >= len(offsets) {
			return errFewValues
		}
		for i := range resize(&c.strings, n) {
			c.strings[i] = codec.String(text[offsets[i]:offsets[i+1]])
		}
		offsets = offsets[n:]
		return nil
	}, err
}

// runs is a cursor in the format's hybrid of repeated and bit-packed runs.
// Unlike parquet-go's decoder it can stop in the middle of a run.
type runs struct {
	data  []byte // the runs that follow the current one
	width int    // bits in a value, at most 32
	left  int    // values in the current run
	// A run is either packed, from bit on, or repeats value.
	packed []byte
	bit    int
	value  uint32
}

// decodeRuns fills out, and reports whether there were enough values.
func decodeRuns[T uint8 | uint32 | int64](r *runs, out []T) bool {
	mask := uint64(1)<<r.width - 1
	for len(out) > 0 {
		if r.left == 0 && !r.nextRun() {
			return false
		}
		part := out[:min(r.left, len(out))]
		out, r.left = out[len(part):], r.left-len(part)
		if r.packed == nil {
			for i := range part {
				part[i] = T(r.value)
			}
			continue
		}
		packed, bit, width := r.packed, uint(r.bit), uint(r.width)
		for i := range part {
			var word uint64
			if rest := packed[bit/8:]; len(rest) >= 8 {
				word = binary.LittleEndian.Uint64(rest)
			} else {
				word = littleEndian(rest)
			}
			part[i] = T(word >> (bit % 8) & mask)
			bit += width
		}
		r.bit = int(bit)
	}
	return true
}

func (r *runs) nextRun() bool {
	header, n := binary.Uvarint(r.data)
	if n <= 0 || header > math.MaxUint32 {
		return false
	}
	count, data := int(header>>1), r.data[n:]
	if header&1 == 0 {
		size := (r.width + 7) / 8
		if size > len(data) {
			return false
		}
		r.left, r.packed, r.value, r.data = count, nil, uint32(littleEndian(data[:size])), data[size:]
		return true
	}
	// Some writers leave off the padding of the last group of eight.
	size := min(count*r.width, len(data))
	if r.left = 8 * count; r.width > 0 {
		r.left = 8 * size / r.width
	}
	r.packed, r.bit, r.data = data, 0, data[size:]
	return true
}

func littleEndian(short []byte) uint64 {
	var word [8]byte
	copy(word[:], short)
	return binary.LittleEndian.Uint64(word[:])
}
