package mayfly_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

type Sale struct {
	Product   string
	UnitPrice float64
	Day       time.Time `csv:"sold on" parquet:",date"`
}

// germanSales reads an export with a title, semicolons and German numbers and dates.
func germanSales(p *mayfly.Plan) mayfly.RDD[Sale] {
	return p.CSV[Sale]("testdata/sales.csv", mayfly.DecimalComma(), mayfly.DayFirst())
}

var readSales = mayfly.Define("read-sales", func(p *mayfly.Plan, _ struct{}) mayfly.Value[[]Sale] {
	return germanSales(p).Collect()
})

func ExamplePlan_CSV() {
	for _, sale := range runOnFiles(readSales, struct{}{}) {
		fmt.Println(sale.Day.Format("2 January"), sale.Product, sale.UnitPrice)
	}
	// Output:
	// 3 April Tea 3.5
	// 4 April Cake; lemon 1200
}

type Click struct {
	UserID   int
	Page     string
	Referrer *string // may be null or missing
}

var readClicks = mayfly.Define("read-clicks", func(p *mayfly.Plan, path string) mayfly.Value[[]Click] {
	return p.JSON[Click](path).Collect()
})

func ExamplePlan_JSON() {
	for _, click := range runOnFiles(readClicks, "testdata/clicks.json") {
		fmt.Println(click.UserID, click.Page, click.Referrer != nil)
	}
	// Output:
	// 1 /home false
	// 2 /shop true
}

var salesToCSV = mayfly.Define("sales-to-csv", func(p *mayfly.Plan, out string) mayfly.Value[mayfly.Saved] {
	return germanSales(p).SaveAsCSV(out)
})

func ExampleRDD_SaveAsCSV() {
	inTempFolder(func(out string) { printParts(runOnFiles(salesToCSV, out)) })
	// Output:
	// Product,UnitPrice,sold on
	// Tea,3.5,2026-04-03T00:00:00Z
	// Cake; lemon,1200,2026-04-04T00:00:00Z
}

var salesToJSON = mayfly.Define("sales-to-json", func(p *mayfly.Plan, out string) mayfly.Value[mayfly.Saved] {
	return germanSales(p).SaveAsJSON(out)
})

func ExampleRDD_SaveAsJSON() {
	inTempFolder(func(out string) { printParts(runOnFiles(salesToJSON, out)) })
	// Output:
	// {"Product":"Tea","UnitPrice":3.5,"Day":"2026-04-03T00:00:00Z"}
	// {"Product":"Cake; lemon","UnitPrice":1200,"Day":"2026-04-04T00:00:00Z"}
}

var salesToParquet = mayfly.Define("sales-to-parquet", func(p *mayfly.Plan, out string) mayfly.Value[mayfly.Saved] {
	return germanSales(p).SaveAsParquet(out, mayfly.PartitionBy("Day"), mayfly.Compress(mayfly.Zstd))
})

func ExampleRDD_SaveAsParquet() {
	inTempFolder(func(out string) {
		runOnFiles(salesToParquet, out)
		parts, _ := filepath.Glob(filepath.Join(out, "*", "*.parquet"))
		for _, part := range parts {
			fmt.Println(filepath.Base(filepath.Dir(part)))
		}
	})
	// Output:
	// Day=2026-04-03
	// Day=2026-04-04
}

var productsSold = mayfly.Define("products-sold", func(p *mayfly.Plan, table string) mayfly.Value[[]string] {
	type sold struct { // the prices are never fetched
		Product string
		Day     time.Time
	}
	return p.Parquet[sold](table).Map(func(s sold) string { return s.Day.Weekday().String() + ": " + s.Product }).Collect()
})

func ExamplePlan_Parquet() {
	inTempFolder(func(table string) {
		runOnFiles(salesToParquet, table)
		fmt.Println(strings.Join(runOnFiles(productsSold, table), "\n"))
	})
	// Output:
	// Friday: Tea
	// Saturday: Cake; lemon
}

func runOnFiles[A, R any](job *mayfly.Job[A, R], arg A) R {
	app, err := mayfly.Open(context.Background())
	if err != nil {
		log.Panic(err)
	}
	defer app.Close()
	result, err := job.Run(context.Background(), app, arg)
	if err != nil {
		log.Panic(err)
	}
	return result
}

func inTempFolder(f func(path string)) {
	path, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(path)
	f(path)
}

func printParts(saved mayfly.Saved) {
	parts, _ := filepath.Glob(filepath.Join(saved.Path, "part-*"))
	for _, part := range parts {
		text, _ := os.ReadFile(part)
		fmt.Print(string(text))
	}
}
