package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/pkg/cluster"
)

func appsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "apps", Short: "List a stack's applications, oldest first", Args: cobra.NoArgs}
	return reportCommand(cmd, func(s *cluster.Stack, _ []string) (report, error) {
		apps, err := s.Apps(cmd.Context())
		return report{apps, appRows(apps...)}, err
	})
}

func appRows(apps ...cluster.AppStatus) [][]any {
	rows := [][]any{{"ID", "NAME", "STATE", "CORES", "STARTED", "DURATION", "REASON"}}
	for _, a := range apps {
		rows = append(rows, []any{
			a.ID, a.Name, a.State, a.Cores, a.Started.Local().Format(time.DateTime), time.Duration(a.Seconds) * time.Second, a.Reason,
		})
	}
	return rows
}
