// Command rebuild generates a job with many record types, each of which goes
// through several operations, and times its build after one-line edits.
//
//	go run ./bench/rebuild [-types N] [-edits N] [-- BUILD FLAGS]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/mayfly/mayfly/bench/peers"
)

const head = `package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

var job = mayfly.Define("rebuild", func(p *mayfly.Plan, n int64) mayfly.Value[int64] {
	numbers := p.Range(0, n, 2).Filter(func(i int64) bool { return i != %d }) // the edit
	return %s.Count()
})

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, _ []string) error {
		count, err := job.Run(ctx, app, 100)
		fmt.Println(count)
		return err
	})
}
`

// Each record has a field of its own, or the compiler would share their code.
const step = `
type record# struct {
	ID     int64
	Name   string
	Field# float64
}

func step#(in mayfly.RDD[int64]) mayfly.RDD[int64] {
	keyed := in.Map(func(i int64) record# { return record#{ID: i, Name: fmt.Sprint(i % 10)} }).
		Filter(func(r record#) bool { return r.ID >= 0 }).
		KeyBy(func(r record#) string { return r.Name })
	totals := keyed.ReduceByKey(func(a, b record#) record# { a.Field# += b.Field#; return a })
	return keyed.Join(totals, func(_ string, r, total record#) record# { r.Field# = total.Field#; return r }).
		GroupByKey().
		MapValues(func(_ string, all iter.Seq[record#]) (last record#) {
			for last = range all {
			}
			return last
		}).
		Values().
		SortBy(func(r record#) int64 { return r.ID }).
		Map(func(r record#) int64 { return r.ID })
}
`

func generate(types int) string {
	chain, steps := "numbers", ""
	for i := range types {
		chain = fmt.Sprintf("step%d(%s)", i, chain)
		steps += strings.ReplaceAll(step, "#", fmt.Sprint(i))
	}
	return fmt.Sprintf(head, time.Now().UnixNano(), chain) + steps
}

func main() {
	types := flag.Int("types", 20, "the number of record types")
	edits := flag.Int("edits", 3, "the number of edits")
	flag.Parse()
	if err := run(context.Background(), *types, *edits, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, types, edits int, buildFlags []string) error {
	folder, err := os.MkdirTemp("", "rebuild")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	source, binary := filepath.Join(folder, "main.go"), filepath.Join(folder, "job")
	for edit := range edits + 1 {
		if err := os.WriteFile(source, []byte(generate(types)), 0o600); err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, "go", append(append([]string{"build", "-o", binary}, buildFlags...), source)...)
		built, err := peers.Measure(cmd)
		if err != nil {
			return err
		}
		if edit > 0 { // the first build may compile the library too
			fmt.Printf("edit %d: %.2f s, %.2f s of CPU\n", edit, built.Seconds, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
		}
	}
	_, err = peers.Measure(exec.CommandContext(ctx, binary))
	return err
}
