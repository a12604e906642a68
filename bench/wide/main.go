// Wide times the operators beside Spark, on four shapes of key and record, with
// uniform and skewed keys. The engines' checksums must agree.
//
//	go run ./bench/wide [-rows 1000,1000000] [-run REGEXP] [-spark=false] [-patience 1]
//
// Each of Mayfly's cases has a process of its own, so that its peak memory is
// known, and takes MAYFLY_MEMORY from the environment.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

var (
	sizes     = flag.String("rows", "1000,1000000", "the sizes of input, with commas between them")
	pattern   = flag.String("run", "", "only cases that match, of the form OPERATOR/SHAPE/uniform or skewed")
	runs      = flag.Int("runs", 2, "how often to run each case; the best time counts")
	withSpark = flag.Bool("spark", true, "time Spark too")
	patience  = flag.Float64("patience", 0, "stop Spark once it has taken this many times as long as Mayfly; 0 lets it finish")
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
			err = compare(context.Background(), rows)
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
