package mayfly_test

import (
	"fmt"
	"path/filepath"

	"golang.org/x/text/encoding/charmap"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

func ExamplePlan_TextFile() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.TextFile("testdata/notes/*.txt").Collect()
	})
	// Output: [buy figs buy pears bake]
}

func ExamplePlan_TextFileWithNames() {
	printResult(func(p *mayfly.Plan) mayfly.Value[map[string]int64] {
		return mayfly.CountByValue(p.TextFileWithNames("testdata/notes").Keys().Map(filepath.Base))
	})
	// Output: map[monday.txt:2 tuesday.txt:1]
}

func ExampleEncoding() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.TextFile("testdata/windows.txt", mayfly.Encoding(charmap.Windows1252)).Collect()
	})
	// Output: [café €2]
}

func ExamplePlan_WholeFiles() {
	printResult(func(p *mayfly.Plan) mayfly.Value[[]string] {
		return p.WholeFiles("testdata/notes").
			Map(func(path string, data []byte) string { return fmt.Sprintf("%s %q", filepath.Base(path), data) }).
			Collect()
	})
	// Output: [monday.txt "buy figs\nbuy pears\n" tuesday.txt "bake\n"]
}

func ExamplePlan_Files() {
	printResult(func(p *mayfly.Plan) mayfly.Value[int64] {
		return mayfly.Sum(p.Files("testdata/notes").Map(func(f mayfly.File) int64 { return f.Size }))
	})
	// Output: 24
}

var saveNumbers = mayfly.Define("save-numbers", func(p *mayfly.Plan, out string) mayfly.Value[mayfly.Saved] {
	return p.Range(1, 4, 2).SaveAsTextFile(out)
})

func ExampleRDD_SaveAsTextFile() {
	inTempFolder(func(out string) { printParts(runOnFiles(saveNumbers, out)) })
	// Output:
	// 1
	// 2
	// 3
}

var saveSales = mayfly.Define("save-sales", func(p *mayfly.Plan, out string) mayfly.Value[mayfly.Saved] {
	return sales(p).SortByKey().SaveAsTextFile(out, mayfly.Replace())
})

func ExamplePairs_SaveAsTextFile() {
	inTempFolder(func(out string) { printParts(runOnFiles(saveSales, out)) })
	// Output:
	// fig	1
	// pear	3
	// pear	2
}
