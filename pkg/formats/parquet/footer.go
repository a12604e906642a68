package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	tailSize  = 64 << 10 // read in the hope that it holds the footer
	maxFooter = 128 << 20
)

// footer is the part of parquet.thrift's FileMetaData that a scan needs. Every
// piece of a file decodes it, so the rest is passed over.
type footer struct {
	Schema    []format.SchemaElement `thrift:"2,required"`
	RowGroups []rowGroup             `thrift:"4,required"`
}

type rowGroup struct {
	Columns []columnChunk `thrift:"1,required"`
	NumRows int64         `thrift:"3,required"`
}

type columnChunk struct {
	FilePath string                `thrift:"1,optional"`
	MetaData chunkMetaData         `thrift:"3,optional"`
	Crypto   thrift.Null[struct{}] `thrift:"8,optional"`
}

type chunkMetaData struct {
	Codec                format.CompressionCodec `thrift:"4,required"`
	NumValues            int64                   `thrift:"5,required"`
	TotalCompressedSize  int64                   `thrift:"7,required"`
	DataPageOffset       int64                   `thrift:"9,required"`
	DictionaryPageOffset int64                   `thrift:"11,optional"`
}

func (m *chunkMetaData) start() int64 {
	if d := m.DictionaryPageOffset; d > 0 && d < m.DataPageOffset {
		return d
	}
	return m.DataPageOffset
}

func (g *rowGroup) middle() int64 {
	if len(g.Columns) == 0 {
		return 0
	}
	last := &g.Columns[len(g.Columns)-1].MetaData
	return (g.Columns[0].MetaData.start() + last.start() + last.TotalCompressedSize) / 2
}

func (r *reader) readFooter() (*footer, error) {
	const trailer = 4 + len(magic)
	r.tail = make([]byte, min(r.in.Size, tailSize))
	if _, err := r.in.ReadAt(r.tail, r.in.Size-int64(len(r.tail))); err != nil {
		return nil, err
	}
	switch {
	case bytes.HasSuffix(r.tail, []byte("PARE")):
		return nil, r.fatal(errEncrypted)
	case len(r.tail) < len(magic)+trailer || !bytes.HasSuffix(r.tail, []byte(magic)):
		return nil, r.fatal(errors.New("not a Parquet file, or one that was cut short: it does not end in " + magic))
	}
	size := int64(binary.LittleEndian.Uint32(r.tail[len(r.tail)-trailer:]))
	start := r.in.Size - int64(trailer) - size
	if start < 0 || size > maxFooter {
		return nil, r.fatal(fmt.Errorf("its footer claims %d bytes, more than the file or the limit of %d", size, maxFooter))
	}
	data, err := r.fetch(start, start+size)
	if err != nil {
		return nil, err
	}
	f := new(footer)
	source := boundedLists{new(thrift.CompactProtocol).NewReader(bytes.NewReader(data)), len(data)}
	if err := guarded(func() error { return thrift.NewDecoder(source).Decode(f) }); err != nil {
		return nil, r.fatal(corruptf("footer: %v", err))
	}
	return f, nil
}

var errEncrypted = errors.New("Parquet encryption is not supported") //nolint:staticcheck // a proper noun

// boundedLists keeps a corrupt count from becoming a huge allocation.
type boundedLists struct {
	thriftReader
	size int
}

// thriftReader can be embedded, which its own method Reader would forbid.
type thriftReader = thrift.Reader

func (b boundedLists) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	if int(list.Size) > b.size/2 {
		return thrift.List{}, fmt.Errorf("a list of %d items in %d bytes", list.Size, b.size)
	}
	return list, err
}
