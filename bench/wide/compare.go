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

func compare(ctx context.Context, rows int64) error {
	wanted, err := regexp.Compile(*pattern)
	if err != nil {
		return err
	}
	names, ours, peaks := cases(wanted), map[string]peers.Timing{}, map[string]int64{}
	args := []string{strconv.Itoa(*runs), fmt.Sprint(rows)}
	for _, name := range names {
		if ours[name], peaks[name], err = timeMayfly(ctx, name, rows); err != nil {
			return err
		}
		args = append(args, fmt.Sprintf("%s=%.3f", name, *patience*ours[name].Seconds))
	}
	spark, stopped, err := timeSpark(ctx, args)
	if err != nil {
		return err
	}
	fmt.Println("\n| Case | Rows | Checksum | Mayfly, s | Peak MB | Spark, s | Times Spark |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, name := range names {
		t := ours[name]
		fmt.Printf("| %s | %d | %d | %.3f | %d | ", name, rows, t.Checksum, t.Seconds, peaks[name]/1e6)
		theirs, finished := spark[name]
		switch {
		case !*withSpark:
			fmt.Println("| |")
			continue
		case finished:
			fmt.Printf("%.3f | %.2f |\n", theirs.Seconds, theirs.Seconds/t.Seconds)
		default:
			fmt.Printf("%s | |\n", stopped[name])
			// Spark has an answer only for the hundredth of the rows on which it warmed up.
			theirs = spark[name+"/warm-up"]
			if t, _, err = timeMayfly(ctx, name, rows/100); err != nil {
				return err
			}
		}
		if math.Abs(float64(t.Checksum-theirs.Checksum)) > tolerance(name)*float64(theirs.Checksum) {
			return fmt.Errorf("%s: Mayfly's checksum is %d, and Spark's %d", name, t.Checksum, theirs.Checksum)
		}
	}
	return nil
}

func timeMayfly(ctx context.Context, name string, rows int64) (t peers.Timing, peak int64, err error) {
	r, err := peers.Measure(exec.CommandContext(ctx, os.Args[0], "-case", name, "-rows", fmt.Sprint(rows), "-runs", strconv.Itoa(*runs)))
	best, err := peers.Best(r, err)
	return best[name], r.Peak, err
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
