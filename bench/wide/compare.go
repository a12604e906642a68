package main

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/bench/peers"
)

//go:embed Wide.scala
var sparkSource string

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
	names, ours, peaks := cases(wanted), map[string]peers.Timing{}, map[string]int64{}
	args := []string{strconv.Itoa(*runs), rows}
	for _, name := range names {
		r, err := peers.Measure(exec.CommandContext(ctx, os.Args[0], "-case", name, "-rows", rows, "-runs", strconv.Itoa(*runs)))
		best, err := peers.Best(r, err)
		if err != nil {
			return err
		}
		ours[name], peaks[name] = best[name], r.Peak
		args = append(args, fmt.Sprintf("%s=%.3f", name, *patience*best[name].Seconds))
	}
	spark, stopped, err := timeSpark(ctx, args)
	if err != nil {
		return err
	}
	fmt.Println("\n| Case | Rows | Checksum | Mayfly, s | Peak MB | Spark, s | Times Spark |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, name := range names {
		t := ours[name]
		fmt.Printf("| %s | %s | %d | %.3f | %d | ", name, rows, t.Checksum, t.Seconds, peaks[name]/1e6)
		theirs, finished := spark[name]
		if finished {
			fmt.Printf("%.3f | %.2f |\n", theirs.Seconds, theirs.Seconds/t.Seconds)
		} else {
			// The shape does not change the answer, so the case on integers stands in for Spark.
			fmt.Printf("%s | |\n", stopped[name])
			parts := strings.Split(name, "/")
			theirs, finished = ours[parts[0]+"/int/"+parts[2]]
			finished = finished && parts[0] != "top" // which depends on the order of the shape
		}
		if finished && math.Abs(float64(t.Checksum-theirs.Checksum)) > tolerance(name)*float64(theirs.Checksum) {
			return fmt.Errorf("%s: the checksum is %d, and should be %d", name, t.Checksum, theirs.Checksum)
		}
	}
	return nil
}

// timeSpark gives the cases that finished, and says how far the others got.
func timeSpark(ctx context.Context, args []string) (finished map[string]peers.Timing, stopped map[string]string, err error) {
	if !*withSpark {
		return nil, nil, nil
	}
	r, err := peers.Spark(ctx, "Wide", sparkSource, args...)
	line, stopped := regexp.MustCompile(`(?m)^stopped (\S+) (\S+) (\d+) (\d+)\n`), map[string]string{}
	for _, m := range line.FindAllStringSubmatch(r.Output, -1) {
		stopped[m[1]] = fmt.Sprintf("over %s, with %s of %s tasks done", m[2], m[3], m[4])
	}
	r.Output = line.ReplaceAllString(r.Output, "")
	finished, err = peers.Best(r, err)
	return finished, stopped, err
}

// tolerance is zero but for the operators whose answers are random or estimated.
func tolerance(name string) float64 {
	if strings.HasPrefix(name, "sample/") || strings.HasPrefix(name, "countApproxDistinct/") {
		return 0.2
	}
	return 0
}
