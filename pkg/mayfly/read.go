package mayfly

import (
	"errors"
	"fmt"

	"golang.org/x/text/encoding"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
	"github.com/mayfly/mayfly/pkg/formats/csv"
	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// TextFile is the lines of the files that path names: a file, a folder or a
// glob, local or s3://. Lines end at \n, \r\n or \r. Files are decompressed
// according to their names.
func (p *Plan) TextFile(path string, opts ...ReadOption) RDD[string] {
	return RDD[string]{p.readFiles("TextFile", path, opts, records[string](), func(c *readConfig, _ any) (files.ReadFormat, error) {
		return files.LineFormat(c.delimiter), nil
	})}
}

// TextFileWithNames is like TextFile, and pairs each line with the path of its file.
func (p *Plan) TextFileWithNames(path string, opts ...ReadOption) Pairs[string, string] {
	n := p.readFiles("TextFileWithNames", path, opts, records[Pair[string, string]](), func(c *readConfig, _ any) (files.ReadFormat, error) {
		format := files.LineFormat(c.delimiter)
		format.Read = func(in *files.Input, slot any, next func()) error {
			pair := slot.(*Pair[string, string])
			pair.Key = in.Path
			return in.Lines(c.delimiter, &pair.Value, next)
		}
		return format, nil
	})
	return Pairs[string, string]{ops.Unpack(n.Place, n)}
}

// WholeFiles pairs the path of each file with its bytes, decompressed. For files
// over [MaxRecordSize], see Files.
func (p *Plan) WholeFiles(path string, opts ...ReadOption) Pairs[string, []byte] {
	n := p.readFiles("WholeFiles", path, opts, records[Pair[string, []byte]](), func(*readConfig, any) (files.ReadFormat, error) {
		return files.ReadFormat{Read: func(in *files.Input, slot any, next func()) error {
			data, err := in.Bytes()
			if err == nil {
				*slot.(*Pair[string, []byte]) = Pair[string, []byte]{in.Path, data}
				next()
			}
			return err
		}}, nil
	})
	return Pairs[string, []byte]{ops.Unpack(n.Place, n)}
}

// File is one version of a file, which [Task.OpenFile] reads on any master.
type File struct {
	Path string // absolute, or s3://bucket/key
	Size int64

	listed files.File
}

// Files lists files without reading them. Partitions hold about equal numbers of bytes.
func (p *Plan) Files(path string, opts ...ReadOption) RDD[File] {
	return RDD[File]{p.readFiles("Files", path, opts, records[File](), func(*readConfig, any) (files.ReadFormat, error) {
		return files.ReadFormat{Lazy: true, Read: func(in *files.Input, slot any, next func()) error {
			*slot.(*File) = File{in.Path, in.Size, in.File}
			next()
			return nil
		}}, nil
	})}
}

// readFiles adds a source. The slot that format gets only shows the records' type.
func (p *Plan) readFiles(op, path string, opts []ReadOption, types ops.Types, format func(c *readConfig, slot any) (files.ReadFormat, error)) *plan.Node {
	c := &readConfig{at: p.graph.At(op)}
	c.Path = path
	for _, o := range opts {
		o.applyRead(c)
	}
	if c.Partitions > 0 && c.SplitSize > 0 {
		c.at.Reject(errors.New("give Partitions or SplitSize, not both"))
	}
	var err error
	c.Format, err = format(c, plan.NewSlot(types.Value))
	c.at.Reject(err)
	return ops.Read(c.at, types, c.Reading)
}

// ReadOption applies to a source of files. [Partitions] is one too.
type ReadOption interface{ applyRead(*readConfig) }

type readConfig struct {
	ops.Reading

	at        plan.Place
	delimiter files.Delimiter
	csv       csv.Options
	notation  formats.Notation
}

func (c *readConfig) atLeast(option string, n, least int64) {
	if n < least {
		c.at.Reject(fmt.Errorf("%s is %d, and must be at least %d", option, n, least))
	}
}

type readOption func(*readConfig)

func (f readOption) applyRead(c *readConfig) { f(c) }

func (o PartitionsOption) applyRead(c *readConfig) {
	ops.CheckPartitions(c.at, o.n)
	c.Partitions = o.n
}

// SplitSize gives each task that many stored bytes to read. By default the
// size comes from the input and the cores.
func SplitSize(bytes int64) ReadOption {
	return readOption(func(c *readConfig) {
		c.atLeast("SplitSize", bytes, 1)
		c.SplitSize = bytes
	})
}

// RecordDelimiter ends the records of a text file at the delimiter instead of at line ends.
func RecordDelimiter(delimiter string) ReadOption {
	return readOption(func(c *readConfig) {
		c.atLeast("the length of RecordDelimiter", int64(len(delimiter)), 1)
		onlyFor(c.at, "RecordDelimiter", "TextFile", "TextFileWithNames")
		c.delimiter = files.Delimiter(delimiter)
	})
}

// Encoding decodes text that has no byte-order mark, as in
// Encoding(charmap.Windows1252). Such files are not split.
func Encoding(e encoding.Encoding) ReadOption {
	return readOption(func(c *readConfig) { c.Encoding = e })
}

// MaxRecordSize sets the bytes past which a line, a record or a whole file is
// refused. The default is 32 MiB.
func MaxRecordSize(bytes int) ReadOption {
	return readOption(func(c *readConfig) {
		c.atLeast("MaxRecordSize", int64(bytes), 1)
		c.MaxRecord = min(bytes, 1<<50) // so that sums with it cannot overflow
	})
}

// SkipBadRecords leaves out up to limit records that cannot be decoded, instead
// of failing the job. A warning gives their number, and samples.
func SkipBadRecords(limit int64) ReadOption {
	return readOption(func(c *readConfig) {
		c.atLeast("SkipBadRecords", limit, 0)
		c.MaxBad = limit
	})
}

// WhereFolder reads only the files under a key=value folder whose value keep
// accepts. It runs on the driver, and sees a null as "".
func WhereFolder(key string, keep func(value string) bool) ReadOption {
	return readOption(func(c *readConfig) { c.Filters = append(c.Filters, files.FolderFilter{Key: key, Keep: keep}) })
}
