package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/driver/ui"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/store"
)

func uiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ui", Short: "Serve web pages that show applications, live and past", Args: cobra.NoArgs}
	master := masterFlag(cmd, "local")
	port := cmd.Flags().Int("port", 0, "the port on 127.0.0.1 (default: any free one)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		source, err := openSource(cmd.Context(), *master)
		if err != nil {
			return err
		}
		server, err := ui.Listen(source, *port)
		if err != nil {
			return err
		}
		cmd.PrintErrf("Showing %s until Ctrl-C. Open this address, and keep it to yourself:\n", source.Master)
		fmt.Fprintln(cmd.OutOrStdout(), server.URL())
		return server.Serve(cmd.Context())
	}
	return cmd
}

// openSource finds what a master has recorded of its applications.
func openSource(ctx context.Context, master string) (ui.Source, error) {
	if master == "local" || strings.HasPrefix(master, "local[") {
		folder := cmp.Or(history.Folder(os.Getenv(history.Variable)), history.Folder("on"))
		return ui.Source{Master: "local", History: store.NewFolder(folder)}, nil
	}
	s, err := cluster.Connect(ctx, master)
	if err != nil {
		return ui.Source{}, err
	}
	return ui.Source{Master: s.Master, History: s.History(), Stack: s}, nil
}
