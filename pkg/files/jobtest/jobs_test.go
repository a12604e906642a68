package jobtest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"strings"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

type paths struct{ In, Out string }

type file = mayfly.Pair[string, string]

var create = mayfly.Define("create", func(p *mayfly.Plan, files []file) mayfly.Value[int64] {
	return p.Parallelize(files, 0).MapPartitions(func(task *mayfly.Task, in iter.Seq[file], _ func(int)) error {
		for f := range in {
			w, err := task.Create(f.Key)
			if err != nil {
				return err
			}
			if _, err := io.WriteString(w, f.Value); err != nil {
				return err
			}
			if f.Value == "never closed" {
				continue
			}
			if err := w.Close(); err != nil {
				return err
			}
		}
		return nil
	}).Count()
})

var open = mayfly.Define("open", func(p *mayfly.Plan, name string) mayfly.Value[[]string] {
	return p.Range(0, 1, 1).MapPartitions(func(task *mayfly.Task, _ iter.Seq[int64], emit func(string)) error {
		r, err := task.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		data, err := io.ReadAll(r)
		emit(string(data))
		return err
	}).Collect()
})

var lines = mayfly.Define("lines", func(p *mayfly.Plan, in string) mayfly.Value[[]string] {
	return p.TextFile(in).Collect()
})

var partitionSizes = mayfly.Define("partition-sizes", func(p *mayfly.Plan, in string) mayfly.Value[[]int] {
	return mayfly.Glom(p.TextFile(in, mayfly.Partitions(10))).Map(func(lines []string) int { return len(lines) }).Collect()
})

// everySource gives "name:content" for each line or file.
var everySource = mayfly.Define("every-source", func(p *mayfly.Plan, in string) mayfly.Value[[]string] {
	named := p.TextFileWithNames(in, mayfly.SplitSize(3), mayfly.RecordDelimiter(";")).
		Map(func(name, line string) string { return path.Base(name) + ":" + line })
	whole := p.WholeFiles(in).Map(func(name string, data []byte) string { return path.Base(name) + ":" + string(data) })
	opened := p.Files(in).Repartition(1).MapPartitions(func(task *mayfly.Task, in iter.Seq[mayfly.File], emit func(string)) error {
		for f := range in {
			data, err := io.ReadAll(task.OpenFile(f))
			if err != nil {
				return err
			}
			emit(fmt.Sprintf("%s:%s:%d", path.Base(f.Path), data, f.Size))
		}
		return nil
	})
	return named.Union(whole, opened).Collect()
})

var sortLines = mayfly.Define("sort-lines", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	return p.TextFile(arg.In).SortBy(func(line string) string { return line }, mayfly.Partitions(12)).
		SaveAsTextFile(arg.Out, mayfly.Compress(mayfly.Zstd))
})

type saving struct {
	Lines     []string
	Out, Mode string
}

var saveByInitial = mayfly.Define("save-by-initial", func(p *mayfly.Plan, arg saving) mayfly.Value[mayfly.Saved] {
	opts := []mayfly.WriteOption{mayfly.PartitionByFunc("k", func(line string) string { return line[:1] })}
	modes := map[string]mayfly.WriteOption{"replace": mayfly.Replace(), "partitions": mayfly.ReplacePartitions(), "append": mayfly.Append()}
	if mode := modes[arg.Mode]; mode != nil {
		opts = append(opts, mode)
	}
	return p.Parallelize(arg.Lines, 2).SaveAsTextFile(arg.Out, opts...)
})

var pruned = mayfly.Define("pruned", func(p *mayfly.Plan, arg paths) mayfly.Value[[]string] {
	return p.TextFile(arg.In, mayfly.WhereFolder("k", func(k string) bool { return k == arg.Out })).Collect()
})

// failsLate has a save that succeeds, and then another action that fails.
var failsLate = mayfly.Define("fails-late", func(p *mayfly.Plan, out string) mayfly.Value[mayfly.Pair[mayfly.Saved, int64]] {
	numbers := p.Range(0, 1000, 4)
	failing := numbers.Repartition(2).Repartition(2).Filter(func(int64) bool { panic("on purpose") })
	return mayfly.Both(numbers.SaveAsTextFile(out), failing.Count())
})

var copyLines = mayfly.Define("copy-lines", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	return p.TextFile(arg.In).KeyBy(strings.ToUpper).SaveAsTextFile(arg.Out, mayfly.Replace())
})

var mistaken = mayfly.Define("mistaken", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	numbers := p.Range(0, 1, 1)
	switch arg.In {
	case "SplitSize is 0":
		p.TextFile("in", mayfly.SplitSize(0))
	case "not both":
		p.TextFile("in", mayfly.SplitSize(1), mayfly.Partitions(1))
	case "applies only to TextFile":
		p.WholeFiles("in", mayfly.RecordDelimiter(";"))
	case "only one of":
		return numbers.SaveAsTextFile(arg.Out, mayfly.Replace(), mayfly.Append())
	case "needs PartitionBy":
		return numbers.SaveAsTextFile(arg.Out, mayfly.ReplacePartitions())
	case "takes a string":
		return numbers.SaveAsTextFile(arg.Out, mayfly.PartitionByFunc("k", strings.ToUpper))
	case "no such column":
		return numbers.SaveAsTextFile(arg.Out, mayfly.PartitionBy("day"))
	case "would never run":
		numbers.SaveAsTextFile(arg.Out + "2")
	case "which overlap":
		return mayfly.Both(numbers.SaveAsTextFile(arg.Out), numbers.SaveAsTextFile(arg.Out+"/inner")).
			Then(func(both mayfly.Pair[mayfly.Saved, mayfly.Saved]) mayfly.Saved { return both.Key })
	}
	return numbers.SaveAsTextFile(arg.Out)
})

type row struct {
	Day  int
	Name string
}

type skipping struct {
	In, Out string
	Limit   int64
}

var copyGoodRows = mayfly.Define("copy-good-rows", func(p *mayfly.Plan, arg skipping) mayfly.Value[mayfly.Saved] {
	return p.JSON[row](arg.In, mayfly.SkipBadRecords(arg.Limit), mayfly.Partitions(4)).
		SortBy(func(r row) string { return r.Name }).
		SaveAsCSV(arg.Out, mayfly.PartitionBy("day"))
})

var countsTwice = mayfly.Define("counts-twice", func(p *mayfly.Plan, arg skipping) mayfly.Value[mayfly.Pair[int64, int64]] {
	rows := p.JSON[row](arg.In, mayfly.SkipBadRecords(arg.Limit), mayfly.Partitions(4))
	return mayfly.Both(rows.Distinct().Count(), rows.Union(rows).Count())
})

var rows = mayfly.Define("rows", func(p *mayfly.Plan, in string) mayfly.Value[[]row] { return p.CSV[row](in).Collect() })

type (
	order struct {
		ID int `csv:"order" parquet:"order"`
	}
	customer struct {
		ID int `csv:"customer" parquet:"customer"`
	}
	sale struct {
		order
		customer
	}
)

var saveSale = mayfly.Define("save-sale", func(p *mayfly.Plan, out string) mayfly.Value[mayfly.Pair[mayfly.Saved, mayfly.Saved]] {
	sales, by := p.Range(0, 1, 1).Map(func(int64) sale { return sale{order{1}, customer{2}} }), mayfly.PartitionBy("customer")
	return mayfly.Both(sales.SaveAsCSV(out+"/csv", by), sales.SaveAsParquet(out+"/parquet", by))
})

var sales = mayfly.Define("sales", func(p *mayfly.Plan, in string) mayfly.Value[[]string] {
	return p.CSV[sale](in + "/csv").Union(p.Parquet[sale](in + "/parquet")).Map(func(s sale) string { return fmt.Sprint(s) }).Collect()
})

var countLines = mayfly.Define("count-lines", func(p *mayfly.Plan, in string) mayfly.Value[int64] { return p.TextFile(in).Count() })

// diesUploading loses its executor once, after its upload has begun.
var diesUploading = mayfly.Define("dies-uploading", func(p *mayfly.Plan, out string) mayfly.Value[mayfly.Saved] {
	return p.Range(0, 1, 1).MapPartitions(func(task *mayfly.Task, _ iter.Seq[int64], emit func(string)) error {
		if task.Attempt() == 0 {
			for range 10 {
				emit(strings.Repeat("x", 1<<20))
			}
			os.Exit(3)
		}
		emit("second attempt")
		return nil
	}).SaveAsTextFile(out)
})

// diesCreating is like diesUploading, for a file that is no part of a save.
var diesCreating = mayfly.DefineFunc("dies-creating", func(task *mayfly.Task, path string) (int, error) {
	w, err := task.Create(path)
	if err != nil {
		return 0, err
	}
	n, err := w.Write(make([]byte, 10<<20))
	if task.Attempt() == 0 {
		os.Exit(3)
	}
	return n, errors.Join(err, w.Close())
})
