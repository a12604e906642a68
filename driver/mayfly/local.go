package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/pkg/cluster"
)

func localCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "local",
		Short: "Start or stop a stack on this machine, with no Docker and no account",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(localUpCommand(), localEnvCommand(), localDownCommand())
	return cmd
}

func localUpCommand() *cobra.Command {
	o := localstack.Options{Detached: true}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start the stack that --master emulated uses",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, up := cluster.LocalEndpoint(cmd.Context()); up {
				if cmd.Flags().NFlag() > 0 {
					return errors.New("a stack is already up: run `mayfly local down` before you start one with other settings")
				}
				fmt.Fprintln(cmd.ErrOrStderr(), "The stack is already up.")
				return nil
			}
			if _, err := localstack.Start(cmd.Context(), o); err != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "The stack is up. Run jobs with `mayfly submit --master emulated`, and stop it with `mayfly local down`.")
			return nil
		},
	}
	cmd.Flags().IntVar(&o.Cores, "cores", 0, "the cores that all applications share (default: this machine's)")
	cmd.Flags().IntVar(&o.Concurrency, "concurrency", 0, "throttle invocations beyond this many at once (default 1000)")
	cmd.Flags().IntVar(&o.TimeoutSeconds, "timeout", 0, "the functions' timeout in `seconds` (default 900)")
	cmd.Flags().StringSliceVar(&o.Buckets, "bucket", nil, "make an empty bucket with this `name`; may be repeated")
	return cmd
}

func localEnvCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "env",
		Short: "Print the variables that point the AWS CLI and SDKs at the stack",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			endpoint, up := cluster.LocalEndpoint(cmd.Context())
			if !up {
				return cluster.ErrNoLocalStack
			}
			for _, variable := range cluster.LocalEnv(endpoint) {
				fmt.Fprintln(cmd.OutOrStdout(), variable)
			}
			return nil
		},
	}
}

func localDownCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the stack, and discard everything in it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			endpoint, up := cluster.LocalEndpoint(cmd.Context())
			if !up {
				fmt.Fprintln(cmd.ErrOrStderr(), "No stack is up.")
				return nil
			}
			if err := localstack.Down(cmd.Context(), endpoint); err != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "The stack is down.")
			return nil
		},
	}
}
