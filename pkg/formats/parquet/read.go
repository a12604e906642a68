package parquet

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// Column chunks up to smallChunk are fetched whole, and in one request with
	// neighbours no further than maxGap. Larger ones are streamed side by side.
	smallChunk  = 1 << 20
	maxGap      = 16 << 10
	maxRequests = 16

	// headerSlack makes up for old writers that left the dictionary page's header
	// out of a chunk's size.
	headerSlack = 100
)

// Reader returns the format that reads Parquet.
func Reader(n formats.Notation) files.ReadFormat {
	read := func(in *files.Input, slot any, next func()) error {
		r := &reader{in: in, notation: n}
		return r.read(slot, next)
	}
	return files.ReadFormat{Tag: tag, Splittable: true, Read: read}
}

// reader reads the row groups whose middle lies in one piece.
type reader struct {
	in       *files.Input
	notation formats.Notation
	tail     []byte // the end of the file
	columns  []*column
	// failure is set just before the panic that leaves the closures of a row.
	failure error

	// Of the row being assembled:
	bad    *files.BadRecord
	weight int // bytes of list and map entries
}

func (r *reader) read(slot any, next func()) error {
	footer, err := r.readFooter()
	if err != nil {
		return err
	}
	root, leaves, err := parseSchema(footer.Schema)
	if err != nil {
		return r.fatal(err)
	}
	assemble, err := r.compileRecord(root, slot)
	if err != nil {
		return r.fatal(err)
	}
	var row int64
	for i := range footer.RowGroups {
		group := &footer.RowGroups[i]
		if len(group.Columns) != leaves {
			return r.fatal(corruptf("a row group has %d columns of %d", len(group.Columns), leaves))
		}
		if middle := min(max(group.middle(), 0), r.in.Size-1); r.in.Start <= middle && middle < r.in.End && group.NumRows > 0 {
			if err := r.readGroup(group, row, assemble, next); err != nil {
				return err
			}
		}
		row += group.NumRows
	}
	return nil
}

func (r *reader) fatal(err error) error { return wire.Fatalf("%s: %v", r.in.Path, err) }

func (r *reader) fetch(start, end int64) ([]byte, error) {
	if tailStart := r.in.Size - int64(len(r.tail)); start >= tailStart {
		return r.tail[start-tailStart : end-tailStart], nil
	}
	data := make([]byte, end-start)
	_, err := r.in.ReadAt(data, start)
	return data, err
}

func (r *reader) readGroup(group *rowGroup, firstRow int64, assemble, next func()) (err error) {
	defer func() {
		for _, c := range r.columns {
			c.close()
		}
		if r.failure != nil { // any other panic is the task's
			_, err = recover(), r.failure
		}
	}()
	if err := r.openChunks(group); err != nil {
		return err
	}
	for row := range group.NumRows {
		if row%batchSize == 0 {
			if err := r.in.Context().Err(); err != nil {
				return err
			}
		}
		r.weight = 0
		if assemble(); r.bad == nil {
			next()
			continue
		}
		bad := *r.bad
		bad.Row, r.bad = firstRow+row+1, nil
		if err := r.in.Bad(bad); err != nil {
			return err
		}
	}
	for _, c := range r.columns {
		if c.more() {
			c.fail(corruptf("more values than its row group has rows"))
		}
	}
	return nil
}

// openChunks gives each wanted column the bytes of its chunk.
func (r *reader) openChunks(group *rowGroup) error {
	type span struct {
		*column
		start, end int64
	}
	var small, large []span
	for _, c := range r.columns {
		chunk := &group.Columns[c.leaf]
		start, size := chunk.MetaData.start(), chunk.MetaData.TotalCompressedSize
		switch {
		case chunk.Crypto.Valid:
			c.fail(errEncrypted)
		case chunk.FilePath != "":
			c.fail(errors.New("values kept in another file are not supported"))
		case start < 0 || size < 0 || size > r.in.Size-start:
			c.fail(corruptf("its chunk lies outside the file"))
		}
		c.reset(&chunk.MetaData)
		if s := (span{c, start, min(start+size+headerSlack, r.in.Size)}); size <= smallChunk {
			small = append(small, s)
		} else {
			large = append(large, s)
		}
	}
	var requests errgroup.Group
	requests.SetLimit(maxRequests)
	for _, s := range large {
		requests.Go(func() error {
			body, err := r.in.Range(s.start, s.end-s.start)
			if err == nil {
				s.body = &watched{ReadCloser: body}
				s.open(bufio.NewReaderSize(s.body, 16<<10))
			}
			return err
		})
	}
	slices.SortFunc(small, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for len(small) > 0 {
		n, start, end := 1, small[0].start, small[0].end
		for ; n < len(small) && small[n].start <= end+maxGap; n++ {
			end = max(end, small[n].end)
		}
		neighbours := small[:n]
		small = small[n:]
		requests.Go(func() error {
			data, err := r.fetch(start, end)
			for _, s := range neighbours {
				s.open(bytes.NewReader(data[s.start-start : s.end-start]))
			}
			return err
		})
	}
	return requests.Wait()
}

func (c *column) open(source io.Reader) {
	c.source, c.headers = source, thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(source))
}

// watched tells a failed download, which is worth another attempt, from a
// corrupt page.
type watched struct {
	io.ReadCloser
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}
