package main

import (
	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/pkg/cluster"
)

func killCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kill APP",
		Short: "End an application and its executors",
		Long:  "Kill ends the application with an ID that `mayfly apps` lists. One that has already ended stays as it is.",
		Args:  cobra.ExactArgs(1),
	}
	return reportCommand(cmd, func(s *cluster.Stack, args []string) (report, error) {
		app, err := s.Kill(cmd.Context(), args[0])
		return report{app, appRows(app)}, err
	})
}
