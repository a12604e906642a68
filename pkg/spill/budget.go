// Package spill holds records as bytes within a memory budget: a key index, a
// sorter that moves to disk when it must, and the budget itself.
package spill

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// minShare keeps a task with very many operators moving.
const minShare = 16 << 10

// Budget is one task's working memory and spill files. The operators that are
// open divide the memory equally. It depends on no other task, so a task that
// runs again spills at the same records and writes the same output.
type Budget struct {
	Bytes   int64
	Dir     string
	Spilled int64 // bytes written to disk so far

	shares int64
	files  map[*File]struct{}
}

// Claim adds an operator to those that divide the budget. A disk error goes to
// fail, which must not return.
func (b *Budget) Claim(fail func(error)) *Share {
	b.shares++
	return &Share{budget: b, fail: fail, parts: 1}
}

// Close removes the files that are left.
func (b *Budget) Close() {
	for f := range b.files {
		f.Close()
	}
}

// Share is one operator's part of a Budget.
type Share struct {
	budget *Budget
	fail   func(error)
	parts  int64
}

// Limit is the number of bytes that the operator may hold now.
func (s *Share) Limit() int64 { return max(minShare, s.budget.Bytes/max(1, s.budget.shares)/s.parts) }

// Part returns one nth of the share. Only the whole is released.
func (s *Share) Part(n int) *Share { return &Share{s.budget, s.fail, s.parts * int64(n)} }

// Release gives the memory back to the other operators.
func (s *Share) Release() { s.budget.shares-- }

func (s *Share) check(err error) {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		s.fail(fmt.Errorf("the spill disk is full (%w): free space in %s, point TMPDIR at a larger disk, or make tasks smaller with Partitions or SplitSize", err, s.budget.Dir))
	case err != nil:
		s.fail(fmt.Errorf("spilling to disk: %w", err))
	}
}

// File is an append-only spill file.
type File struct {
	share *Share
	file  *os.File
	size  int64
}

// Extent is a run of bytes in a File.
type Extent struct{ Offset, Length int64 }

// NewFile creates a file that lasts until it or the Budget is closed.
func (s *Share) NewFile() *File {
	file, err := os.CreateTemp(s.budget.Dir, "spill-")
	s.check(err)
	f := &File{share: s, file: file}
	if s.budget.files == nil {
		s.budget.files = map[*File]struct{}{}
	}
	s.budget.files[f] = struct{}{}
	return f
}

// Append writes data at the end of the file.
func (f *File) Append(data []byte) Extent {
	_, err := f.file.Write(data)
	f.share.check(err)
	e := Extent{f.size, int64(len(data))}
	f.size += e.Length
	f.share.budget.Spilled += e.Length
	return e
}

// ReadAt fills data from the file.
func (f *File) ReadAt(data []byte, offset int64) {
	_, err := f.file.ReadAt(data, offset)
	f.share.check(err)
}

// Close removes the file.
func (f *File) Close() {
	delete(f.share.budget.files, f)
	// Whatever cannot be removed now goes with the executor's scratch folder.
	_ = f.file.Close()
	_ = os.Remove(f.file.Name())
}
