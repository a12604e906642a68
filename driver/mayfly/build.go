package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/driver/program"
)

const envVariable = "MAYFLY_ENV"

func buildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build -o OUT PACKAGE",
		Short: "Build one file that runs as a driver with no Go and no source",
		Long: `Build vets PACKAGE and writes a static program that carries its executors for
both of Lambda's architectures. Run it by itself, with MAYFLY_MASTER set, or
with mayfly submit.`,
		Args: cobra.ExactArgs(1),
	}
	out := cmd.Flags().StringP("output", "o", "", "the file to write")
	platform := cmd.Flags().String("platform", cmp.Or(os.Getenv("GOOS"), runtime.GOOS)+"/"+cmp.Or(os.Getenv("GOARCH"), runtime.GOARCH),
		"the driver's GOOS/GOARCH")
	env := promisedEnvFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !strings.Contains(*platform, "/") {
			return fmt.Errorf("--platform %q is not GOOS/GOARCH, such as linux/arm64", *platform)
		}
		vetted, err := vetOne(cmd.Context(), args[0], *env)
		if err != nil {
			return err
		}
		return vetted.Bundle(cmd.Context(), *out, *platform)
	}
	return cmd
}

func vetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "vet [PACKAGE...]",
		Short: "Find job code that would see other values on an executor",
		Long: `Vet finds job code that reads what only the driver has: a flag, the
environment, or a package variable that main sets. A //mayfly:allow comment on
the line, or on the variable, accepts a finding. Submit and build run vet too.`,
	}
	env := promisedEnvFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, patterns []string) error {
		if len(patterns) == 0 {
			patterns = []string{"."}
		}
		var errs []error
		for _, pattern := range patterns {
			programs, err := program.Load(cmd.Context(), pattern)
			errs = append(errs, err)
			for _, p := range programs {
				_, err := p.Vet(cmd.Context(), *env)
				errs = append(errs, err)
			}
		}
		return errors.Join(errs...)
	}
	return cmd
}

func promisedEnvFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringSlice("env", sentEnv(), "accept reads of the environment variable `KEY`, which will be sent to executors ("+envVariable+")")
}

// sentEnv returns the names of the variables that the environment asks a driver
// to send to its executors.
func sentEnv() []string {
	return strings.FieldsFunc(os.Getenv(envVariable), func(r rune) bool { return r == ',' })
}

func vetOne(ctx context.Context, pattern string, env []string) (*program.Vetted, error) {
	programs, err := program.Load(ctx, pattern)
	if err != nil {
		return nil, err
	}
	if len(programs) > 1 {
		return nil, fmt.Errorf("%s matches %d programs: name one", pattern, len(programs))
	}
	return programs[0].Vet(ctx, env)
}
