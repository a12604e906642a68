package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// batchSize is how many entries a column decodes at once. It keeps a row's
// columns in the cache, and bounds what a few bytes of runs can expand to.
const batchSize = 512

// column is a cursor over the entries of one leaf. An entry has two levels, and
// a value if its definition level is the leaf's own.
type column struct {
	*node
	reader *reader

	// The batch. Entry i is next, of n, and so is value v.
	i, n, v    int
	defs, reps [batchSize]uint8
	values

	// The page.
	pageLeft         int // entries not yet in a batch
	defRuns, repRuns runs
	decodeValues     func(n int) error
	stored, plain    []byte // buffers to use again

	// The chunk.
	chunkLeft  int64 // entries not yet in a page
	codec      format.CompressionCodec
	dictionary values
	source     io.Reader
	headers    *thrift.Decoder
	body       *watched // if the chunk is streamed
}

func (c *column) reset(chunk *chunkMetaData) {
	c.i, c.n, c.pageLeft = 0, 0, 0
	c.chunkLeft, c.codec, c.dictionary = chunk.NumValues, chunk.Codec, values{}
}

func (c *column) close() {
	if c.body != nil {
		c.body.Close()
		c.body = nil
	}
}

// fail abandons the row group.
func (c *column) fail(err error) {
	r := c.reader
	if r.failure = r.fatal(fmt.Errorf("column %q: %w", c.path, err)); c.body != nil && c.body.err != nil {
		r.failure = c.body.err
	}
	panic(r.failure)
}

func (c *column) more() bool { return c.i < c.n || c.pageLeft > 0 || c.chunkLeft > 0 }

// peek makes sure that the next entry is in the batch, and gives its place.
func (c *column) peek() int {
	if c.i == c.n {
		c.refill()
	}
	return c.i
}

func (c *column) refill() {
	for c.pageLeft == 0 {
		if err := guarded(c.readPage); err != nil {
			c.fail(err)
		}
	}
	c.i, c.v, c.n = 0, 0, min(c.pageLeft, batchSize)
	c.pageLeft -= c.n
	present := c.n
	if c.rep > 0 && !decodeRuns(&c.repRuns, c.reps[:c.n]) {
		c.fail(corruptf("a page lacks repetition levels"))
	}
	if c.def > 0 {
		if !decodeRuns(&c.defRuns, c.defs[:c.n]) {
			c.fail(corruptf("a page lacks definition levels"))
		}
		present = bytes.Count(c.defs[:c.n], []byte{c.def})
	}
	if err := c.decodeValues(present); err != nil {
		c.fail(err)
	}
}

func (c *column) readPage() error {
	if c.chunkLeft <= 0 {
		return corruptf("fewer values than its row group has rows")
	}
	var h format.PageHeader
	if err := c.headers.Decode(&h); err != nil {
		return corruptf("page header: %v", err)
	}
	if size := max(h.CompressedPageSize, h.UncompressedPageSize); int(size) > c.maxPage() {
		return fmt.Errorf("a page of %d bytes is over the limit of %d, which is eight times MaxRecordSize", size, c.maxPage())
	}
	c.stored = slices.Grow(c.stored[:0], int(h.CompressedPageSize))[:h.CompressedPageSize]
	if _, err := io.ReadFull(c.source, c.stored); err != nil {
		return corruptf("a page is cut short")
	}
	if h.CRC != 0 && crc32.ChecksumIEEE(c.stored) != uint32(h.CRC) {
		return corruptf("a page fails its checksum")
	}
	switch {
	case h.Type == format.DictionaryPage && h.DictionaryPageHeader.Valid:
		data, err := c.expand(c.codec, c.stored, h.UncompressedPageSize)
		if err != nil {
			return err
		}
		return c.plainValues(&c.dictionary, data)(int(h.DictionaryPageHeader.V.NumValues))
	case h.Type == format.DataPage && h.DataPageHeader.Valid:
		return c.startPage(&h)
	case h.Type == format.DataPageV2 && h.DataPageHeaderV2.Valid:
		return c.startPageV2(&h)
	case h.Type == format.IndexPage:
		return nil
	}
	return fmt.Errorf("pages of type %d are not supported", h.Type)
}

func (c *column) maxPage() int { return 8 * c.reader.in.MaxRecord() }

// expand decompresses a page. Strings are views of it, so a page of them gets
// memory that is never written again.
func (c *column) expand(codec format.CompressionCodec, stored []byte, size int32) ([]byte, error) {
	if c.holdsStrings() || cap(c.plain) < int(size) {
		c.plain = make([]byte, size)
	}
	return c.plain[:size], decompress(codec, c.plain[:size:size], stored)
}

func (c *column) startPage(h *format.PageHeader) error {
	data, err := c.expand(c.codec, c.stored, h.UncompressedPageSize)
	if err != nil {
		return err
	}
	page := &h.DataPageHeader.V
	if data, err = cutLevels(&c.repRuns, c.rep, page.RepetitionLevelEncoding, data); err != nil {
		return err
	}
	if data, err = cutLevels(&c.defRuns, c.def, page.DefinitionLevelEncoding, data); err != nil {
		return err
	}
	return c.startValues(page.Encoding, page.NumValues, data)
}

// cutLevels takes the levels, if there are any, from the front of a page.
func cutLevels(levels *runs, highest uint8, encoding format.Encoding, data []byte) (rest []byte, err error) {
	if highest == 0 {
		return data, nil
	}
	if encoding != format.RLE {
		return nil, fmt.Errorf("levels in the encoding %s are not supported", encoding)
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	*levels = runs{data: data[4:end], width: bits.Len8(highest)}
	return data[end:], nil
}

func (c *column) startPageV2(h *format.PageHeader) error {
	page := &h.DataPageHeaderV2.V
	reps, levels := page.RepetitionLevelsByteLength, page.RepetitionLevelsByteLength+page.DefinitionLevelsByteLength
	c.repRuns = runs{data: c.stored[:reps], width: bits.Len8(c.rep)}
	c.defRuns = runs{data: c.stored[reps:levels], width: bits.Len8(c.def)}
	codec := c.codec
	if page.IsCompressed.Valid && !page.IsCompressed.V {
		codec = format.Uncompressed
	}
	data, err := c.expand(codec, c.stored[levels:], h.UncompressedPageSize-levels)
	if err != nil {
		return err
	}
	return c.startValues(page.Encoding, page.NumValues, data)
}

func (c *column) startValues(encoding format.Encoding, entries int32, data []byte) (err error) {
	if entries < 0 || int64(entries) > c.chunkLeft {
		return corruptf("a page has more values than its chunk")
	}
	c.pageLeft = int(entries)
	c.chunkLeft -= int64(entries)
	c.decodeValues, err = c.decoder(encoding, data)
	return err
}
