// Sessions turns web server logs, in the common or combined format, into a
// Parquet table of visits with a folder for each day. A visit is a client's
// requests up to a pause of more than half an hour.
//
//	go run ./examples/sessions LOGS OUT
//
// Running it again replaces the days that the logs cover, and keeps the others.
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

const pause = 30 * time.Minute

type request struct {
	At    time.Time
	Page  string
	Bytes int64
}

type session struct {
	Day      string    `parquet:"day"` // of Start, in UTC
	Client   string    `parquet:"client"`
	Start    time.Time `parquet:"start"`
	End      time.Time `parquet:"end"`
	Landing  string    `parquet:"landing"`
	Requests int64     `parquet:"requests"`
	Bytes    int64     `parquet:"bytes"`
}

var logLine = regexp.MustCompile(`^(\S+) \S+ \S+ \[([^]]+)] "\S+ (\S+)[^"]*" \d{3} (\d+|-)`)

func parse(line string) (client string, r request, ok bool) {
	m := logLine.FindStringSubmatch(line)
	if m == nil {
		return "", r, false
	}
	at, err := time.Parse("02/Jan/2006:15:04:05 -0700", m[2])
	size, _ := strconv.ParseInt(m[4], 10, 64) // "-" is no bytes
	return m[1], request{at.UTC(), m[3], size}, err == nil
}

// split cuts one client's requests, which come in order of time, into sessions.
func split(client string, requests iter.Seq[request], emit func(session)) {
	var s session
	for r := range requests {
		if s.Requests > 0 && r.At.Sub(s.End) > pause {
			emit(s)
			s.Requests = 0
		}
		if s.Requests == 0 {
			s = session{Day: r.At.Format(time.DateOnly), Client: client, Start: r.At, Landing: r.Page}
		}
		s.End, s.Requests, s.Bytes = r.At, s.Requests+1, s.Bytes+r.Bytes
	}
	emit(s)
}

type paths struct{ Logs, Out string }

var sessions = mayfly.Define("sessions", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Pair[mayfly.Saved, int64]] {
	unparsed := p.Counter("lines not understood")
	saved := p.TextFile(arg.Logs).
		FlatMapToPair(func(line string, emit func(string, request)) {
			if client, r, ok := parse(line); ok {
				emit(client, r)
			} else {
				unparsed.Add(1)
			}
		}).
		GroupByKey().
		SortValuesBy(func(r request) time.Time { return r.At }).
		FlatMapValues(split).
		Values().
		SaveAsParquet(arg.Out, mayfly.PartitionBy("day"), mayfly.ReplacePartitions())
	return mayfly.Both(saved, unparsed.Value())
})

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		if len(args) != 2 {
			return errors.New("usage: sessions LOGS OUT")
		}
		result, err := sessions.Run(ctx, app, paths{args[0], args[1]})
		if err != nil {
			return err
		}
		fmt.Printf("saved %d sessions to %s; %d lines were not understood\n", result.Key.Records, result.Key.Path, result.Value)
		return nil
	})
}
