package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mayfly/mayfly/pkg/codec"
)

const (
	maxDictionary = 1 << 20
	// entryOverhead is roughly what a dictionary's map spends on each value.
	entryOverhead = 48
	// maxBound keeps long values out of the footer.
	maxBound = 256
)

// chunk gathers one column of a row group.
type chunk struct {
	*node
	names []string // its path

	// The page being filled. Values are in the plain encoding, but that a boolean
	// takes a byte.
	entries    int
	defs, reps []uint8
	plain      []byte

	finished
}

// finished is what a chunk knows of its finished pages.
type finished struct {
	pages [][]byte
	held  int // bytes of memory
	meta  format.ColumnMetaData

	// Pages use the dictionary for as long as it pays, and none does after that.
	index        map[string]int32 // nil from then on
	dictionary   []byte
	dictionaryOf int // values

	least, greatest []byte // nil before the first value
	unordered       bool   // there is a NaN
}

func (c *chunk) addLevels(rep, def uint8) {
	c.entries++
	if c.def > 0 {
		c.defs = append(c.defs, def)
	}
	if c.rep > 0 {
		c.reps = append(c.reps, rep)
	}
}

// cutValue splits the first value, with any length before it, from the others.
func cutValue(plain []byte, width int) (value, rest []byte) {
	if width == 0 {
		width = 4 + int(binary.LittleEndian.Uint32(plain))
	}
	return plain[:width], plain[width:]
}

func (c *chunk) endPage(e *pageEncoder) (err error) {
	if len(c.plain) > math.MaxInt32/2 {
		return fmt.Errorf("one row has %d bytes in it, and the limit is 1 GiB", len(c.plain))
	}
	e.body = e.body[:0]
	if err := e.appendLevels(c.reps, c.rep); err != nil {
		return err
	}
	if err := e.appendLevels(c.defs, c.def); err != nil {
		return err
	}
	encoding := format.Plain
	switch {
	case c.Type.V == format.Boolean:
		e.appendBits(c.plain)
	case c.indexPage(e):
		encoding = format.RLEDictionary
		if e.runs, err = new(rle.DictionaryEncoding).EncodeInt32(e.runs, e.indexes); err != nil {
			return err
		}
		e.body = append(e.body, e.runs...)
	default:
		c.widenBounds(c.plain)
		e.body = append(e.body, c.plain...)
	}
	page, err := c.encodePage(e, e.body, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(c.entries), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	})})
	c.pages = append(c.pages, page)
	c.held += len(page)
	c.meta.NumValues += int64(c.entries)
	c.meta.Statistics.NullCount += int64(len(c.defs) - bytes.Count(c.defs, []byte{c.def}))
	c.entries, c.defs, c.reps, c.plain = 0, c.defs[:0], c.reps[:0], c.plain[:0]
	return err
}

func (e *pageEncoder) appendLevels(levels []uint8, highest uint8) (err error) {
	if highest > 0 {
		e.runs, err = (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(e.runs, levels)
		e.body = append(binary.LittleEndian.AppendUint32(e.body, uint32(len(e.runs))), e.runs...)
	}
	return err
}

func (e *pageEncoder) appendBits(booleans []byte) {
	for i, b := range booleans {
		if i%8 == 0 {
			e.body = append(e.body, 0)
		}
		e.body[len(e.body)-1] |= b << (i % 8)
	}
}

// indexPage puts the page's values in the dictionary and their numbers in
// e.indexes, and reports whether the page is to be written that way.
func (c *chunk) indexPage(e *pageEncoder) bool {
	if len(c.plain) == 0 {
		return false
	}
	if c.least == nil {
		c.index = map[string]int32{}
	}
	if c.index == nil {
		return false
	}
	e.indexes = e.indexes[:0]
	before, width := len(c.dictionary), c.width()
	for rest := c.plain; len(rest) > 0; {
		var value []byte
		value, rest = cutValue(rest, width)
		i, ok := c.index[string(value)]
		if !ok {
			// Appending never changes the bytes that earlier keys are views of.
			i, c.dictionary = int32(len(c.index)), append(c.dictionary, value...)
			c.index[codec.String(c.dictionary[len(c.dictionary)-len(value):])] = i
		}
		e.indexes = append(e.indexes, i)
	}
	added := c.dictionary[before:]
	if len(added)+len(e.indexes)*bits.Len(uint(len(c.index)))/8 >= len(c.plain) {
		c.index, c.dictionary = nil, c.dictionary[:before]
		return false
	}
	c.widenBounds(added)
	c.held += len(added) + entryOverhead*(len(c.index)-c.dictionaryOf)
	if c.dictionaryOf = len(c.index); len(c.dictionary) > maxDictionary {
		c.index = nil
	}
	return true
}

func (c *chunk) encodePage(e *pageEncoder, body []byte, h format.PageHeader) (page []byte, err error) {
	if e.compressed, err = e.codec.Encode(e.compressed[:cap(e.compressed)], body); err != nil {
		return nil, err
	}
	h.UncompressedPageSize, h.CompressedPageSize = int32(len(body)), int32(len(e.compressed))
	h.CRC = int32(crc32.ChecksumIEEE(e.compressed))
	page, err = thrift.Marshal(new(thrift.CompactProtocol), &h)
	c.meta.TotalUncompressedSize += int64(len(page) + len(body))
	c.meta.TotalCompressedSize += int64(len(page) + len(e.compressed))
	return append(page, e.compressed...), err
}

// end gives the chunk's pages, to be written at offset, and starts the next chunk.
func (c *chunk) end(e *pageEncoder, offset int64) (format.ColumnMetaData, [][]byte, error) {
	m := &c.meta
	m.Type, m.PathInSchema, m.Codec, m.DataPageOffset = c.Type.V, c.names, e.codec.CompressionCodec(), offset
	m.Encoding = []format.Encoding{format.Plain, format.RLE}
	pages := c.pages
	if c.dictionaryOf > 0 {
		page, err := c.encodePage(e, c.dictionary, format.PageHeader{Type: format.DictionaryPage,
			DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(c.dictionaryOf), Encoding: format.Plain})})
		if err != nil {
			return *m, nil, err
		}
		m.DictionaryPageOffset, m.DataPageOffset = offset, offset+int64(len(page))
		m.Encoding = append(m.Encoding, format.RLEDictionary)
		pages = append([][]byte{page}, pages...)
	}
	m.Statistics.MinValue, m.Statistics.MaxValue = c.bounds()
	meta := *m
	c.finished = finished{}
	return meta, pages, nil
}

// widenBounds takes values into the statistics by which readers skip row groups.
func (c *chunk) widenBounds(plain []byte) {
	le, width := binary.LittleEndian, c.width()
	switch {
	case c.Type.V == format.ByteArray:
		widen(c, plain, width, func(b []byte) string { return codec.String(b[4:]) })
	case c.Type.V == format.FixedLenByteArray:
		widen(c, plain, width, codec.String)
	case c.Type.V == format.Double:
		widen(c, plain, width, func(b []byte) float64 { return math.Float64frombits(le.Uint64(b)) })
	case c.Type.V == format.Float:
		widen(c, plain, width, func(b []byte) float32 { return math.Float32frombits(le.Uint32(b)) })
	case c.unsigned():
		widen(c, plain, width, littleEndian)
	case width == 4:
		widen(c, plain, width, func(b []byte) int32 { return int32(le.Uint32(b)) })
	default:
		widen(c, plain, width, func(b []byte) int64 { return int64(le.Uint64(b)) })
	}
}

func widen[T int32 | int64 | uint64 | float32 | float64 | string](c *chunk, plain []byte, width int, decode func([]byte) T) {
	if len(plain) == 0 {
		return
	}
	if c.least == nil {
		c.least, _ = cutValue(plain, width)
		c.greatest = c.least
	}
	low, high := decode(c.least), decode(c.greatest)
	for len(plain) > 0 {
		var value []byte
		value, plain = cutValue(plain, width)
		switch v := decode(value); {
		case v < low:
			low, c.least = v, value
		case v > high:
			high, c.greatest = v, value
		case v != v: //nolint:gocritic // true of a NaN
			c.unordered = true
		}
	}
	c.least, c.greatest = bytes.Clone(c.least), bytes.Clone(c.greatest)
}

func (c *chunk) bounds() (least, greatest []byte) {
	if c.least == nil || c.unordered || max(len(c.least), len(c.greatest)) > maxBound {
		return nil, nil
	}
	switch c.Type.V {
	case format.ByteArray:
		return c.least[4:], c.greatest[4:]
	case format.Float, format.Double:
		// The format asks that a bound of zero take in both zeros.
		last := c.width() - 1
		isZero := func(b []byte) bool { return littleEndian(b[:last]) == 0 && b[last]&0x7f == 0 }
		if isZero(c.least) {
			c.least[last] = 0x80
		}
		if isZero(c.greatest) {
			c.greatest[last] = 0
		}
	default:
	}
	return c.least, c.greatest
}
