package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/pkg/cluster"
)

func workersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "workers", Short: "List a stack's standing workers and running executors", Args: cobra.NoArgs}
	return reportCommand(cmd, func(s *cluster.Stack, _ []string) (report, error) {
		workers, err := s.Workers(cmd.Context())
		rows := [][]any{{"ID", "HOST", "PLATFORM", "CORES", "MEMORY", "APP", "HEARTBEAT"}}
		for _, w := range workers {
			rows = append(rows, []any{
				w.ID, w.Host, w.Platform, w.Cores, fmt.Sprintf("%d MiB", w.Memory>>20), cmp.Or(w.App, "-"), w.Heartbeat.Local().Format(time.TimeOnly),
			})
		}
		return report{workers, rows}, err
	})
}
