// Workloads times the example programs beside Spark and DuckDB, checks that all
// give the same output, and prints a table. Run it in the checkout:
//
//	go run ./bench/workloads [-scale 1] [-seed 1] [-only sort,join]
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/bench/peers"
	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/store"
)

var (
	//go:embed Workloads.scala
	sparkSource string
	//go:embed workloads.py
	duckSource string

	data  = flag.String("data", "", "a `folder` in which to keep the inputs; those that it has are used as they are")
	scale = flag.Float64("scale", 1, "the size of the inputs; 1 is 3.6 GB in all")
	seed  = flag.Uint64("seed", 1, "the seed of the inputs")
	runs  = flag.Int("runs", 3, "how often to run each engine; the best time counts")
	only  = flag.String("only", "", "workloads to run, with commas between them")
)

type workload struct {
	name            string
	inputs          []string
	local, emulated float64 // targets, in times Spark; zero for none
	sql             bool
	sorted, floats  bool
}

var workloads = []workload{
	{name: "wordcount", inputs: []string{"text.txt"}, local: 6, emulated: 2, sql: true},
	{name: "sort", inputs: []string{"records.txt"}, local: 5, emulated: 1, sql: true, sorted: true},
	{name: "aggregate", inputs: []string{"visits.csv"}, local: 8, emulated: 2, sql: true},
	{name: "join", inputs: []string{"visits.csv", "rankings.csv"}, local: 7, emulated: 2, sql: true},
	{name: "pagerank", inputs: []string{"edges.txt"}, local: 12, floats: true},
	{name: "kmeans", inputs: []string{"points.txt"}, local: 1.3, floats: true},
	{name: "tasks", local: 10},
}

func main() {
	localstack.Init()
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	work, err := os.MkdirTemp("", "mayfly-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if *data == "" {
		*data = work
	}
	if _, err := peers.Measure(exec.CommandContext(ctx, "go", "build", "-o", work, "./driver/mayfly", "./examples/...")); err != nil {
		return err
	}
	fmt.Println("| Workload | Engine | Seconds | Times Spark | Target | Peak MB |\n|---|---|--:|--:|--:|--:|")
	for _, w := range workloads {
		if *only != "" && !slices.Contains(strings.Split(*only, ","), w.name) {
			continue
		}
		b := &bench{workload: w, work: work, out: filepath.Join(work, "out")}
		if err := b.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

// bench runs one workload on each engine.
type bench struct {
	workload
	work, out string
	paths     []string // of the inputs
	spark     float64
	want      answer
}

var disk = store.NewFolder("")

func (b *bench) run(ctx context.Context) error {
	for _, name := range b.inputs {
		path, err := generate(*data, name, *scale, *seed)
		if err != nil {
			return err
		}
		b.paths = append(b.paths, path)
	}
	args := append([]string{b.name, strconv.Itoa(*runs), b.out}, b.paths...)
	peer := func(name string, r peers.Result, err error) error {
		best, err := peers.Best(r, err)
		if err != nil {
			return err
		}
		r.Seconds = best[b.name].Seconds
		return errors.Join(b.report(ctx, name, r, 0, disk, b.out+"/0"), os.RemoveAll(b.out))
	}
	r, err := peers.Spark(ctx, "Workloads", sparkSource, args...)
	if err := peer("Spark", r, err); err != nil {
		return err
	}
	if b.sql {
		r, err := peers.DuckDB(ctx, duckSource, args...)
		if err := peer("DuckDB", r, err); err != nil {
			return err
		}
	}
	if b.name == "kmeans" {
		err := b.best(ctx, "a bare Go loop", 0, disk, b.out, func() (peers.Result, error) {
			start := time.Now()
			err := bareKMeans(b.paths[0], b.out)
			return peers.Result{Seconds: time.Since(start).Seconds()}, err
		})
		if err != nil {
			return err
		}
	}
	err = b.best(ctx, "**Mayfly, local**", b.local, disk, b.out, func() (peers.Result, error) {
		return peers.Measure(exec.CommandContext(ctx, filepath.Join(b.work, b.name), append(slices.Clone(b.paths), b.out)...))
	})
	if err != nil {
		return err
	}
	return b.runEmulated(ctx)
}

// runEmulated times whole `mayfly submit` commands on a running stack that has the inputs.
func (b *bench) runEmulated(ctx context.Context) (err error) {
	const bucketName = "bench"
	stack, err := localstack.Start(ctx, localstack.Options{Buckets: []string{bucketName}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stack.Close()) }()
	bucket := aws.Emulated(stack.Endpoint).Bucket(bucketName)
	args := []string{"submit", "--master", "emulated", "./examples/" + b.name, "--"}
	for i, name := range b.inputs {
		if err := upload(ctx, bucket, name, b.paths[i]); err != nil {
			return err
		}
		args = append(args, "s3://"+bucketName+"/"+name)
	}
	return b.best(ctx, "Mayfly, emulated", b.emulated, bucket, "out", func() (peers.Result, error) {
		cmd := exec.CommandContext(ctx, filepath.Join(b.work, "mayfly"), append(slices.Clone(args), "s3://"+bucketName+"/out")...)
		cmd.Env = append(os.Environ(), cluster.LocalEndpointVariable+"="+stack.Endpoint, "MAYFLY_HISTORY=off")
		r, err := peers.Measure(cmd)
		r.Peak = 0 // it would be the driver's alone
		return r, err
	})
}

func upload(ctx context.Context, s store.Store, key, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	object, err := s.Create(ctx, key)
	if err != nil {
		return err
	}
	defer object.Abort()
	if _, err := io.Copy(object, file); err != nil {
		return err
	}
	return object.Close()
}

// best reports the least time and the most memory of several runs that write a folder.
func (b *bench) best(ctx context.Context, engine string, target float64, s store.Store, folder string, once func() (peers.Result, error)) error {
	var best peers.Result
	for run := range *runs {
		if err := store.DeleteAll(ctx, s, folder+"/"); err != nil {
			return err
		}
		r, err := once()
		if err != nil {
			return err
		}
		if best.Peak = max(best.Peak, r.Peak); run == 0 || r.Seconds < best.Seconds {
			best.Seconds = r.Seconds
		}
	}
	return errors.Join(b.report(ctx, engine, best, target, s, folder), store.DeleteAll(ctx, s, folder+"/"))
}

// report checks an output against the first, which is Spark's, and prints a row.
func (b *bench) report(ctx context.Context, engine string, r peers.Result, target float64, s store.Store, folder string) error {
	got, err := readAnswer(ctx, b.workload, s, folder)
	if err != nil {
		return err
	}
	if b.spark == 0 {
		b.spark, b.want = r.Seconds, got
	}
	if !got.equal(b.want) {
		return fmt.Errorf("the output of %s (%d lines) differs from Spark's (%d lines)", engine, got.lines, b.want.lines)
	}
	var goal, memory string
	if target > 0 {
		if goal = fmt.Sprint(target); b.spark/r.Seconds < target {
			goal += ", missed"
		}
	}
	if r.Peak > 0 {
		memory = fmt.Sprint(r.Peak / 1e6)
	}
	fmt.Printf("| %s | %s | %.2f | %.1f | %s | %s |\n", b.name, engine, r.Seconds, b.spark/r.Seconds, goal, memory)
	return nil
}
