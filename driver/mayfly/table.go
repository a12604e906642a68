package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/pkg/cluster"
)

// A report is a command's result, for programs and for people.
type report struct {
	value any
	rows  [][]any // the first is the heading
}

// reportCommand completes a command that asks a stack for a report.
func reportCommand(cmd *cobra.Command, ask func(s *cluster.Stack, args []string) (report, error)) *cobra.Command {
	master := masterFlag(cmd, cluster.Emulated)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := cluster.Connect(cmd.Context(), *master)
		if err != nil {
			return err
		}
		r, err := ask(s, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return json.MarshalEncode(jsontext.NewEncoder(cmd.OutOrStdout(), jsontext.WithIndent("  ")), r.value)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		for _, row := range r.rows {
			cells := make([]string, len(row))
			for i, value := range row {
				cells[i] = cell(fmt.Sprint(value))
			}
			fmt.Fprintln(table, strings.Join(cells, "\t"))
		}
		return table.Flush()
	}
	return cmd
}

// cell keeps a user's text to one line, and from steering the terminal.
func cell(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, line)
}
