package files

import "io"

// ReadFormat turns the bytes of files into records.
type ReadFormat struct {
	// Tag is the struct tag that names columns. It also matches the keys of
	// key=value folders to fields. It is empty if records have no fields.
	Tag string
	// Splittable says that Read copes with a piece that starts and ends on any
	// byte. Compressed files are whole regardless.
	Splittable bool
	// Sampleable says that reading a small piece takes little time.
	Sampleable bool
	// Lazy says that Read does not read the file, so it is not fetched ahead.
	Lazy bool
	// Read decodes one piece. It stores each record in slot, a pointer that is
	// the same for all pieces of a task, and calls next, which may panic to end
	// the task. Every record of a file belongs to exactly one of its pieces.
	Read func(in *Input, slot any, next func()) error
}

// WriteFormat turns records into the bytes of files.
type WriteFormat struct {
	// Tag is the struct tag that names columns, and so partition folders.
	Tag string
	// Extension ends the name of a file, as in ".csv".
	Extension string
	// CompressesItself says that the format applies Output.Compression inside
	// its files. Otherwise the whole file is compressed and named accordingly.
	CompressesItself bool
	// NewWriter starts a file of the records that will be stored in slot.
	NewWriter func(out Output, slot any) (RecordWriter, error)
}

// Output is one file being written.
type Output struct {
	// Writer does not buffer: write tens of kilobytes at a time.
	io.Writer
	Compression Compression
	// Omit names the columns that the file's folders carry, and which the file
	// therefore leaves out.
	Omit []string
	// Memory is how many bytes the RecordWriter may hold back.
	Memory int64
}

// RecordWriter encodes the records of one file. After a failure it is dropped
// without Close, so it must own nothing but memory.
type RecordWriter interface {
	// Write adds the record that is in the slot.
	Write() error
	// Close writes out what was held back.
	Close() error
}
