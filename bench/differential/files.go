package main

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

var save = mayfly.Define("save", func(p *mayfly.Plan, in input) result {
	d := datasetsOf(p, in)
	text := mayfly.Both(d.s.SaveAsTextFile(in.Folder+"/text", mayfly.Compress(mayfly.Gzip)), d.kv.SaveAsTextFile(in.Folder+"/pairs"))
	tables := mayfly.Both(d.table.SaveAsCSV(in.Folder+"/csv"), d.table.SaveAsParquet(in.Folder+"/parquet"))
	return of(mayfly.Both(mayfly.Both(text, tables), d.table.Filter(finite).SaveAsJSON(in.Folder+"/json")))
})

// writeFiles writes what Spark will read: Mayfly's saves, and text with each line end.
func writeFiles(ctx context.Context, app *mayfly.App, in input) error {
	if err := os.MkdirAll(in.Folder+"/raw", 0o700); err != nil {
		return err
	}
	for name, end := range map[string]string{"lf": "\n", "crlf": "\r\n", "cr": "\r", "_hidden": "\n"} {
		if err := os.WriteFile(filepath.Join(in.Folder, "raw", name), []byte(strings.Join(in.Words, end)), 0o600); err != nil {
			return err
		}
	}
	_, err := save.Run(ctx, app, in)
	return err
}

// Each side reads what the other wrote.
var fileOperations = []comparison{
	{"TextFile", anyOrder, `sc.textFile(folder + "/raw").collect()`, func(d *datasets) result { return of(d.p.TextFile(d.Folder+"/raw", mayfly.SplitSize(1000)).Collect()) }},
	{"TextFileWithNames", anyOrder, `spark.read.text(folder + "/raw").select("_metadata.file_name", "value").collect()`, func(d *datasets) result {
		return of(d.p.TextFileWithNames(d.Folder + "/raw").MapToPair(func(path, line string) (string, string) { return filepath.Base(path), line }).Collect())
	}},
	{"WholeFiles", anyOrder, `sc.wholeTextFiles(folder + "/raw").map(lambda p: (os.path.basename(p[0]), p[1])).collect()`, func(d *datasets) result {
		return of(d.p.WholeFiles(d.Folder + "/raw").MapToPair(func(path string, data []byte) (string, string) { return filepath.Base(path), string(data) }).Collect())
	}},
	{"Files", anyOrder, `sc.binaryFiles(folder + "/raw").map(lambda p: (os.path.basename(p[0]), len(p[1]))).collect()`, func(d *datasets) result {
		return of(d.p.Files(d.Folder + "/raw").MapToPair(func(f mayfly.File) (string, int64) { return filepath.Base(f.Path), f.Size }).Collect())
	}},
	{"SaveAsTextFile", anyOrder, `sc.textFile(folder + "/text").collect()`, func(d *datasets) result { return of(d.s.Collect()) }},
	{"Pairs.SaveAsTextFile", anyOrder, `sc.textFile(folder + "/pairs").map(lambda l: l.split("\t")).map(lambda p: (p[0], int(p[1]))).collect()`, func(d *datasets) result { return of(d.kv.Collect()) }},
	{"SaveAsCSV", anyOrder, `spark.read.csv(folder + "/csv", SCHEMA, header=True, escape='"').collect()`, rows},
	{"SaveAsJSON", anyOrder, `spark.read.json(folder + "/json", SCHEMA).collect()`, func(d *datasets) result { return of(d.table.Filter(finite).Collect()) }},
	{"SaveAsJSON of any float", inOrder, `table().write.json(folder + "/spark-floats") or len(rows)`, func(d *datasets) result {
		return d.table.SaveAsJSON(d.Folder + "/floats").Then(func(s mayfly.Saved) any { return s.Records })
	}},
	{"SaveAsParquet", anyOrder, `spark.read.parquet(folder + "/parquet").collect()`, rows},
	{"CSV", anyOrder, `table().write.csv(folder + "/spark-csv", header=True, ignoreLeadingWhiteSpace=False, ignoreTrailingWhiteSpace=False) or rows`, func(d *datasets) result {
		return of(d.p.CSV[row](d.Folder+"/spark-csv", mayfly.BackslashEscapes(), mayfly.KeepSpaces()).Collect())
	}},
	{"JSON", anyOrder, `table().write.json(folder + "/spark-json") or rows`, func(d *datasets) result { return of(d.p.JSON[row](d.Folder + "/spark-json").Collect()) }},
	{"Parquet", anyOrder, `table().write.parquet(folder + "/spark-parquet") or rows`, func(d *datasets) result { return of(d.p.Parquet[row](d.Folder + "/spark-parquet").Collect()) }},
}

func rows(d *datasets) result { return of(d.table.Collect()) }

func finite(r row) bool { return math.Abs(r.Real) <= math.MaxFloat64 }
