// Command mayfly builds, checks and runs Mayfly programs, and operates the
// stacks that they run on.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/localstack"
)

func main() {
	localstack.Init()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rootCommand().ExecuteContext(ctx)
	stop()
	if status, ok := errors.AsType[exitError](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mayfly:", err)
		os.Exit(1)
	}
}

// An exitError ends the command with no message, when the cause has been shown.
type exitError int

func (s exitError) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "mayfly",
		Short:         "Run Spark-style Go programs on this machine or on AWS Lambda",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		initCommand(),
		submitCommand(),
		buildCommand(),
		vetCommand(),
	)
	root.AddCommand(localCommand(), appsCommand(), workersCommand(), killCommand(), workerCommand())
	root.AddCommand(logsCommand(), uiCommand(), doctorCommand())
	return root
}

// masterFlag gives cmd the --master flag, which defaults to MAYFLY_MASTER and
// then to fallback.
func masterFlag(cmd *cobra.Command, fallback string) *string {
	return cmd.Flags().String("master", cmp.Or(os.Getenv("MAYFLY_MASTER"), fallback),
		"where jobs run: local, local[N], emulated or aws://STACK (MAYFLY_MASTER)")
}
