package mayfly

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats/csv"
	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
)

// Saved describes what a save added to its folder.
type Saved struct {
	Path    string // absolute, with a final slash
	Files   int
	Records int64
	Bytes   int64 // as stored
}

// SaveAsTextFile writes a line for each record, to files in the folder path.
// A string goes as it is, and a struct as its fields with tabs between them.
// The files appear together, once all of the job's actions have succeeded.
func (r RDD[T]) SaveAsTextFile[_ onUse](path string, opts ...WriteOption) Value[Saved] {
	return saveText(r.node, path, opts)
}

// SaveAsTextFile writes a line for each pair: the key, a tab and the value.
// See [RDD.SaveAsTextFile].
func (r Pairs[K, V]) SaveAsTextFile[_ onUse](path string, opts ...WriteOption) Value[Saved] {
	return saveText(ops.Pack(at(r.node, "SaveAsTextFile"), r.node, reflect.TypeFor[Pair[K, V]]()), path, opts)
}

func saveText(n *plan.Node, path string, opts []WriteOption) Value[Saved] {
	return saveFiles("SaveAsTextFile", n, path, opts, func(*writeConfig, any) (files.WriteFormat, error) { return files.TextFormat, nil })
}

// saveFiles adds a save. The slot that format gets only shows the records' type.
func saveFiles(op string, n *plan.Node, path string, opts []WriteOption, format func(c *writeConfig, slot any) (files.WriteFormat, error)) Value[Saved] {
	c := &writeConfig{at: at(n, op), record: n.Value}
	for _, o := range opts {
		o.applyWrite(c)
	}
	if c.mode == files.ReplacePartitions && len(c.columns) == 0 {
		c.at.Reject(errors.New("ReplacePartitions needs PartitionBy or PartitionByFunc"))
	}
	slot := plan.NewSlot(n.Value)
	f, err := format(c, slot)
	sink := func(slot any) files.Sink {
		return files.Sink{Slot: slot, Format: f, Compression: c.compression, Columns: c.columns}
	}
	if err == nil {
		err = sink(slot).Check()
	}
	c.at.Reject(err)
	return Value[Saved]{ops.Save(c.at, n, path, c.mode, sink, func(folder string, parts []files.Part) any {
		saved := Saved{Path: folder, Files: len(parts)}
		for _, part := range parts {
			saved.Records, saved.Bytes = saved.Records+part.Records, saved.Bytes+part.Upload.Size
		}
		return saved
	})}
}

// WriteOption applies to a save. Without [Replace], [ReplacePartitions] or
// [Append], a save fails if its folder holds anything.
type WriteOption interface{ applyWrite(*writeConfig) }

type writeConfig struct {
	at          plan.Place
	record      reflect.Type
	mode        files.Mode
	compression Compression
	columns     []files.Column
	csv         csv.Options
}

type writeOption func(*writeConfig)

func (f writeOption) applyWrite(c *writeConfig) { f(c) }

func inMode(mode files.Mode) WriteOption {
	return writeOption(func(c *writeConfig) {
		if !slices.Contains([]files.Mode{files.FailIfExists, mode}, c.mode) {
			c.at.Reject(errors.New("give only one of Replace, ReplacePartitions and Append"))
		}
		c.mode = mode
	})
}

// Replace removes all that the folder held, once the new files are there.
func Replace() WriteOption { return inMode(files.Replace) }

// ReplacePartitions is like [Replace], for only the key=value folders that the save writes to.
func ReplacePartitions() WriteOption { return inMode(files.ReplacePartitions) }

// Append adds to the files that the folder holds.
func Append() WriteOption { return inMode(files.Append) }

// Compression is a way to compress saved files.
type Compression = files.Compression

// The compressions. Snappy is for Parquet only.
const (
	Uncompressed = files.Uncompressed
	Gzip         = files.Gzip
	Zstd         = files.Zstd
	Snappy       = files.Snappy
)

// Compress compresses each file.
func Compress(compression Compression) WriteOption {
	return writeOption(func(c *writeConfig) { c.compression = compression })
}

// PartitionBy saves each record under column=value folders, outermost first,
// and leaves those columns out of the files.
func PartitionBy(columns ...string) WriteOption {
	return writeOption(func(c *writeConfig) {
		for _, key := range columns {
			c.columns = append(c.columns, files.Column{Key: key})
		}
	})
}

// PartitionByFunc saves each record under a key=value folder whose value it
// computes. The records of [Pairs] are of the type [Pair].
func PartitionByFunc[T any](key string, value func(T) string) WriteOption {
	return writeOption(func(c *writeConfig) {
		if t := reflect.TypeFor[T](); t != c.record {
			c.at.Reject(fmt.Errorf("the function of PartitionByFunc takes a %v, and the records are of type %v", t, c.record))
		}
		c.columns = append(c.columns, files.Column{Key: key, Value: func(slot any) string { return value(*slot.(*T)) }})
	})
}
