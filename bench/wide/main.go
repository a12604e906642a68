// Wide times the operators beside Spark, on four shapes of key and record, with
// uniform and skewed keys. The engines' checksums must agree.
//
//	go run ./bench/wide [-rows 1000,1000000] [-run REGEXP] [-spark=false]
//
// Each of Mayfly's cases has a process of its own, so that its peak memory is
// known, and takes MAYFLY_MEMORY from the environment.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/bench/peers"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

var (
	//go:embed Wide.scala
	sparkSource string

	sizes     = flag.String("rows", "1000,1000000", "the sizes of input, with commas between them")
	pattern   = flag.String("run", "", "only cases that match, of the form OPERATOR/SHAPE/uniform or skewed")
	runs      = flag.Int("runs", 2, "how often to run each case; the best time counts")
	withSpark = flag.Bool("spark", true, "time Spark too")
	child     = flag.String("case", "", "run this one case, and print its time")
)

func main() {
	mayfly.Init()
	flag.Parse()
	for size := range strings.SplitSeq(*sizes, ",") {
		rows, err := strconv.ParseInt(size, 10, 64)
		if err == nil && *child != "" {
			err = runCase(context.Background(), *child, rows)
		} else if err == nil {
			err = compare(context.Background(), size)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

// runCase prints what Wide.scala does: for each run the case, its seconds and its checksum.
func runCase(ctx context.Context, name string, rows int64) error {
	app, err := mayfly.Open(ctx, mayfly.History("off"))
	if err != nil {
		return err
	}
	defer app.Close()
	parts := strings.Split(name, "/")
	for run := range *runs {
		start := time.Now()
		sum, err := wide.Run(ctx, app, input{parts[0], parts[1], parts[2] == "skewed", rows, run})
		if err != nil {
			return err
		}
		fmt.Println(name, time.Since(start).Seconds(), sum)
	}
	return nil
}

func cases(wanted *regexp.Regexp) (names []string) {
	for _, operator := range slices.Sorted(maps.Keys(ints.operators())) {
		for _, shape := range []string{"int", "string", "struct", "pointers"} {
			for _, keys := range []string{"uniform", "skewed"} {
				if name := operator + "/" + shape + "/" + keys; wanted.MatchString(name) {
					names = append(names, name)
				}
			}
		}
	}
	return names
}

func compare(ctx context.Context, rows string) error {
	wanted, err := regexp.Compile(*pattern)
	if err != nil {
		return err
	}
	names, spark := cases(wanted), map[string]peers.Timing{}
	if *withSpark {
		spark, err = peers.Best(peers.Spark(ctx, "Wide", sparkSource, append([]string{strconv.Itoa(*runs), rows}, names...)...))
		if err != nil {
			return err
		}
	}
	fmt.Println("\n| Case | Rows | Mayfly, s | Peak MB | Spark, s | Times Spark |\n|---|--:|--:|--:|--:|--:|")
	for _, name := range names {
		r, err := peers.Measure(exec.CommandContext(ctx, os.Args[0], "-case", name, "-rows", rows, "-runs", strconv.Itoa(*runs)))
		best, err := peers.Best(r, err)
		if err != nil {
			return err
		}
		ours, theirs := best[name], spark[name]
		if *withSpark && math.Abs(float64(ours.Checksum-theirs.Checksum)) > tolerance(name)*float64(theirs.Checksum) {
			return fmt.Errorf("%s: Mayfly's checksum is %d, and Spark's %d", name, ours.Checksum, theirs.Checksum)
		}
		fmt.Printf("| %s | %s | %.3f | %d | %.3f | %.1f |\n", name, rows, ours.Seconds, r.Peak/1e6, theirs.Seconds, theirs.Seconds/ours.Seconds)
	}
	return nil
}

// tolerance is zero but for the operators whose answers are random or estimated.
func tolerance(name string) float64 {
	if strings.HasPrefix(name, "sample/") || strings.HasPrefix(name, "countApproxDistinct/") {
		return 0.2
	}
	return 0
}
