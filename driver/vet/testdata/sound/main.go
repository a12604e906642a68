package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/mayfly/mayfly/driver/vet/testdata/settings"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

type config struct{ N int }

var (
	word     = regexp.MustCompile(`\w+`)
	stop     = map[string]bool{"a": true}
	squares  []int
	errEmpty = errors.New("empty")
	defaults = config{N: 1}
	loaded   config

	lazyOnce sync.Once
	lazy     map[string]int
	memo     sync.Map

	output  string
	verbose = flag.Bool("v", false, "")

	//mayfly:allow It only changes what is logged.
	debug = os.Getenv("DEBUG") != ""
	level int //mayfly:allow
	after = 1
)

func init() {
	flag.StringVar(&output, "o", os.Getenv("OUTPUT"), "")
	for i := range 10 {
		squares = append(squares, i*i)
	}
}

func lookUp(key string) int {
	lazyOnce.Do(func() { lazy = map[string]int{"a": 1} })
	return lazy[key]
}

func upper(s string) string {
	v, _ := memo.LoadOrStore(s, strings.ToUpper(s))
	return v.(string)
}

type result struct{ n int64 }

// String runs on the driver alone.
func (r result) String() string { return fmt.Sprint(r.n, *verbose) }

var job = mayfly.Define("job", func(p *mayfly.Plan, path string) mayfly.Value[result] {
	return p.TextFile(path).Filter(func(line string) bool {
		if debug || level > after {
			log.Print(line, errEmpty)
			fmt.Fprintln(os.Stderr, os.Getenv("HOSTNAME")) //mayfly:allow
		}
		settings.Log(line)
		settings.Buffer()
		line = upper(line) + settings.Separator
		return word.MatchString(line) && !stop[line] && squares[defaults.N] > lookUp(line)+loaded.N
	}).Map(func(string) result { return result{1} }).Count().Then(func(n int64) result {
		fmt.Println(output, os.Getenv("USER"))
		return result{n}
	})
})

func pick(string) *mayfly.Job[string, result] { return job }

func main() {
	flag.Parse()
	level = 2
	settings.SetVerbose()
	settings.Release(nil)
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		mine := defaults
		mine.N = len(args)
		more := stop
		more = maps.Clone(more)
		more["the"] = true
		// Only the comparison at run time can tell whether this changes anything.
		_ = json.Unmarshal([]byte(args[0]), &loaded)
		r, err := pick(flag.Arg(0)).Run(ctx, app, upper(args[0]))
		fmt.Println(r, lookUp("a"), word.String(), mine)
		return err
	})
}
