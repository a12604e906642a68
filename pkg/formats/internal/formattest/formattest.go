// Package formattest runs a format over bytes in memory, cut into pieces.
package formattest

import (
	"bytes"
	"cmp"
	"reflect"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/store"
)

// Name is the file's name, unless Read is given another.
const Name = "/data/table"

// File is a file's bytes, and how a job reads them.
type File struct {
	Name      string
	Data      []byte
	SplitSize int           // zero reads it whole
	Reader    *files.Reader // limits, and what was skipped
	Filled    []string
}

// Read gives the records of each of the file's pieces in turn, up to any error.
func Read[T any](t testing.TB, format files.ReadFormat, f File) ([]T, error) {
	t.Helper()
	disk, name := store.NewMemory(), cmp.Or(f.Name, Name)
	etag, err := disk.Put(t.Context(), name, f.Data, store.Condition{})
	if err != nil {
		t.Fatal(err)
	}
	reader := cmp.Or(f.Reader, &files.Reader{})
	reader.FS = &files.FS{Disk: disk}
	file := files.File{Path: name, Size: int64(len(f.Data)), ETag: etag}
	step := cmp.Or(int64(f.SplitSize), file.Size+1)
	var slot T
	var records []T
	for start := int64(0); start == 0 || start < file.Size; start += step {
		in := reader.Open(t.Context(), files.Piece{File: file, Start: start, End: min(start+step, file.Size)})
		in.Filled = f.Filled
		if err := format.Read(in, &slot, func() { records = append(records, slot) }); err != nil {
			return records, err
		}
	}
	return records, nil
}

// Write encodes records as one file. It sets out's Writer.
func Write[T any](format files.WriteFormat, out files.Output, records []T) ([]byte, error) {
	var file bytes.Buffer
	var slot T
	out.Writer, out.Memory = &file, cmp.Or(out.Memory, 64<<20)
	w, err := format.NewWriter(out, &slot)
	if err != nil {
		return nil, err
	}
	for _, slot = range records {
		if err := w.Write(); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return file.Bytes(), err
}

// Equal fails the test at the first record that differs.
func Equal[T any](t testing.TB, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("record %d is\n%#v, want\n%#v", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d records, want %d", len(got), len(want))
	}
}

// Mentions fails the test unless err holds every one of the phrases.
func Mentions(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got the error %v, want one that says %s", err, phrase)
		}
	}
}
