package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/progress"
	"github.com/mayfly/mayfly/pkg/store"
)

// sortedLines are put in order of time together. More would take unbounded memory.
const sortedLines = 200_000

// logQuery selects lines of an application's task logs.
type logQuery struct {
	app              string // empty for the latest
	stage, partition int
	follow           bool
}

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs [APP]",
		Short: "Print what an application's tasks logged and printed",
		Long: "Logs prints the lines of the application with an ID that `mayfly apps` or `mayfly ui` lists, or else of the latest.\n" +
			"A task is shown as PARTITION.ATTEMPT.",
		Args: cobra.MaximumNArgs(1),
	}
	master := masterFlag(cmd, "local")
	var q logQuery
	cmd.Flags().IntVar(&q.stage, "stage", history.Any, "only this stage")
	cmd.Flags().IntVar(&q.partition, "task", history.Any, "only this partition, in all its attempts")
	cmd.Flags().BoolVarP(&q.follow, "follow", "f", false, "print new lines until the application ends")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, err := openSource(cmd.Context(), *master)
		if err != nil {
			return err
		}
		q.app = strings.Join(args, "")
		err = q.print(cmd.Context(), source.History, cmd.OutOrStdout(), cmd.ErrOrStderr())
		switch {
		case errors.Is(err, history.ErrNoApp) && q.app == "":
			return fmt.Errorf("%s has recorded no application: run one with `mayfly submit`, or give --master", source.Master)
		case errors.Is(err, history.ErrNoApp):
			return fmt.Errorf("%s has no record of the application %q: check the ID and --master", source.Master, q.app)
		case q.follow && cmd.Context().Err() != nil:
			return nil
		}
		return err
	}
	return cmd
}

func (q logQuery) print(ctx context.Context, records store.Store, stdout, stderr io.Writer) error {
	key, err := history.Find(ctx, records, q.app)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(stdout)
	var tail *history.Tail[history.Line]
	var lines []history.Line
	printed := 0
	flush := func() {
		slices.SortStableFunc(lines, func(a, b history.Line) int { return a.Time.Compare(b.Time) })
		for _, l := range lines {
			fmt.Fprintf(out, "%s %s\n", l.Time.Local().Format("15:04:05.000"), progress.Printable(l.Source()+": "+l.Text))
		}
		printed += len(lines)
		lines = lines[:0]
	}
	for {
		// The summary comes first: an application ends after its executors.
		summary, err := history.ReadSummary(ctx, records, key)
		if err != nil {
			return err
		}
		if tail == nil {
			tail = history.TailLines(records, summary.App.ID)
		}
		err = tail.Next(ctx, func(l history.Line) {
			if !l.From(q.stage, q.partition) {
				return
			}
			if lines = append(lines, l); len(lines) == sortedLines {
				flush()
			}
		})
		flush()
		if err := errors.Join(err, out.Flush()); err != nil {
			return err
		}
		if !q.follow || summary.State() != history.Running {
			if printed == 0 {
				fmt.Fprintf(stderr, "mayfly: no such lines in %s (%s)\n", progress.Printable(summary.App.ID), summary.State())
			}
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}
