package parquet

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/wire"
)

// All columns start a new page together, and a row group is what a task can be
// given, so neither grows large even where memory allows.
const (
	maxPageRows   = 20_000
	pageSize      = 1 << 20
	maxGroupRows  = 1_000_000
	maxGroupBytes = 64 << 20
)

// Writer returns the format that writes Parquet.
func Writer() files.WriteFormat {
	return files.WriteFormat{Tag: tag, Extension: ".parquet", CompressesItself: true, NewWriter: newWriter}
}

type writer struct {
	out    *bufio.Writer // remembers its first error, for Flush
	offset int64
	memory int
	pages  pageEncoder

	schema []*format.SchemaElement
	chunks []*chunk
	shred  shredder
	err    error // a value that cannot be written

	pageRows, groupRows int64
	footer              format.FileMetaData
}

func newWriter(out files.Output, slot any) (files.RecordWriter, error) {
	codec, ok := compressors()[out.Compression]
	if !ok {
		return nil, wire.Fatalf("Parquet cannot be compressed with %s; use snappy, zstd or gzip", out.Compression)
	}
	fields, err := formats.Fields(slot, tag, out.Omit)
	if err != nil {
		return nil, err
	}
	w := &writer{out: bufio.NewWriterSize(out, formats.FlushSize), memory: int(min(out.Memory, maxGroupBytes)), pages: pageEncoder{codec: codec}}
	root := &node{SchemaElement: &format.SchemaElement{Name: "schema"}}
	w.schema = append(w.schema, root.SchemaElement)
	if w.shred, err = w.shredGroup(root, fields, []reflect.Type{reflect.TypeOf(slot)}); err != nil {
		return nil, wire.Fatalf("%v", err)
	}
	w.footer = format.FileMetaData{Version: 1, CreatedBy: "mayfly version 1", RowGroups: []format.RowGroup{}}
	for _, element := range w.schema {
		w.footer.Schema = append(w.footer.Schema, *element)
	}
	for i, path := range leafPaths(root, nil) {
		w.chunks[i].names = path
		w.footer.ColumnOrders = append(w.footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	w.put([]byte(magic))
	return w, nil
}

func leafPaths(n *node, path []string) (paths [][]string) {
	if len(n.children) == 0 {
		return [][]string{path}
	}
	for _, child := range n.children {
		paths = append(paths, leafPaths(child, append(path[:len(path):len(path)], child.Name))...)
	}
	return paths
}

func (w *writer) reject(f formats.Field, err error) {
	if err != nil && w.err == nil {
		w.err = wire.Fatalf("write the field %s as Parquet: %v", f.GoName, err)
	}
}

func (w *writer) put(data []byte) {
	n, _ := w.out.Write(data)
	w.offset += int64(n)
}

func (w *writer) Write() error {
	if w.shred(0); w.err != nil {
		return w.err
	}
	w.pageRows++
	w.groupRows++
	largest, held := 0, 0
	for _, c := range w.chunks {
		page := len(c.plain) + len(c.defs) + len(c.reps)
		largest, held = max(largest, page), held+page+c.held
	}
	switch {
	case held >= w.memory || w.groupRows == maxGroupRows:
		return w.endGroup()
	case largest >= pageSize || w.pageRows == maxPageRows:
		return w.endPages()
	}
	return nil
}

func (w *writer) endPages() error {
	if w.pageRows == 0 {
		return nil
	}
	w.pageRows = 0
	for _, c := range w.chunks {
		if err := c.endPage(&w.pages); err != nil {
			return wire.Fatalf("write the Parquet column %q: %v", c.path, err)
		}
	}
	return nil
}

func (w *writer) endGroup() error {
	if err := w.endPages(); err != nil || w.groupRows == 0 {
		return err
	}
	group := format.RowGroup{NumRows: w.groupRows, FileOffset: w.offset, Ordinal: int16(len(w.footer.RowGroups))}
	for _, c := range w.chunks {
		meta, pages, err := c.end(&w.pages, w.offset)
		if err != nil {
			return err
		}
		for _, page := range pages {
			w.put(page)
		}
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: meta})
		group.TotalByteSize += meta.TotalUncompressedSize
		group.TotalCompressedSize += meta.TotalCompressedSize
	}
	w.footer.RowGroups = append(w.footer.RowGroups, group)
	w.footer.NumRows += w.groupRows
	w.groupRows = 0
	return w.out.Flush()
}

func (w *writer) Close() error {
	if err := w.endGroup(); err != nil {
		return err
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &w.footer)
	if err != nil {
		return fmt.Errorf("encode the Parquet footer: %w", err)
	}
	w.put(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
	return w.out.Flush()
}

// pageEncoder holds the buffers that a file's chunks use in turn.
type pageEncoder struct {
	codec                  compress.Codec
	body, runs, compressed []byte
	indexes                []int32
}
