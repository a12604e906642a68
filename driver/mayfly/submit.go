package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/driver/program"
	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/pkg/build"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/history"
)

// settings are the flags that only set a variable for the driver, which checks
// their values.
var settings = []struct{ flag, variable, usage string }{
	{"name", "MAYFLY_NAME", "the application's `NAME`"},
	{"memory", "MAYFLY_MEMORY", "memory for each task slot, a `SIZE` such as 512MiB"},
	{"cores", "MAYFLY_CORES", "use at most `N` cores of the stack"},
	{"max-cost", "MAYFLY_MAX_COST", "stop after spending `DOLLARS`, or none"},
}

func submitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit [flags] PROGRAM [-- ARGS]",
		Short: "Run a program as the driver",
		Long: `Submit runs PROGRAM with ARGS. PROGRAM is a Go package, which is vetted and
built first, or the output of mayfly build.

Results go to standard output, and progress to standard error. Ctrl-C cancels
the job and cleans up; a second one ends the driver at once.`,
		Example: `  mayfly submit . -- input.txt out
  mayfly submit --master aws://Mayfly --env API_URL ./wordcount -- s3://bucket/in s3://bucket/out`,
		Args: cobra.MinimumNArgs(1),
	}
	master := masterFlag(cmd, "local")
	send := cmd.Flags().StringArray("env", nil, "send an environment variable to executors, as `KEY[=VALUE]` ("+envVariable+")")
	quiet := cmd.Flags().BoolP("quiet", "q", false, "show no progress (MAYFLY_PROGRESS=off)")
	for _, s := range settings {
		cmd.Flags().String(s.flag, "", s.usage+" ("+s.variable+")")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s := submission{master: *master, sent: sentEnv(), env: os.Environ()}
		if err := s.send(*send); err != nil {
			return err
		}
		s.set("MAYFLY_MASTER", *master)
		for _, setting := range settings {
			if f := cmd.Flag(setting.flag); f.Changed {
				s.set(setting.variable, f.Value.String())
			}
		}
		if *quiet {
			s.set("MAYFLY_PROGRESS", "off")
		}
		if os.Getenv(history.Variable) == "" {
			s.set(history.Variable, "on")
		}
		return s.run(cmd.Context(), args[0], args[1:])
	}
	return cmd
}

// A submission prepares and runs one driver.
type submission struct {
	master string
	sent   []string // the names of the variables that executors get
	env    []string // the driver's
}

func (s *submission) set(name, value string) { s.env = append(s.env, name+"="+value) }

func (s *submission) send(variables []string) error {
	for _, variable := range variables {
		name, value, given := strings.Cut(variable, "=")
		if name == "" || strings.Contains(name, ",") {
			return fmt.Errorf("--env takes one KEY or KEY=VALUE each time, and %q is not a key", name)
		}
		if given {
			s.set(name, value)
		} else if _, ok := os.LookupEnv(name); !ok {
			return fmt.Errorf("--env %s: it is not set; give a value with --env %[1]s=VALUE", name)
		}
		s.sent = append(s.sent, name)
	}
	s.set(envVariable, strings.Join(s.sent, ","))
	return nil
}

func (s *submission) run(ctx context.Context, name string, args []string) (err error) {
	driver, err := s.prepare(ctx, name)
	if err != nil {
		return err
	}
	if s.master == cluster.Emulated {
		if _, up := cluster.LocalEndpoint(ctx); !up {
			stack, startErr := localstack.Start(ctx, localstack.Options{})
			if startErr != nil {
				return startErr
			}
			defer func() {
				if closeErr := stack.Close(); closeErr != nil {
					err = fmt.Errorf("stop the emulated stack: %w", closeErr)
				}
			}()
			s.set(cluster.LocalEndpointVariable, stack.Endpoint)
		}
	}
	return runDriver(ctx, driver, args, s.env)
}

// prepare returns the driver's path, having built it and its executors if name
// is source.
func (s *submission) prepare(ctx context.Context, name string) (string, error) {
	if info, err := os.Stat(name); err == nil && !info.IsDir() && filepath.Ext(name) != ".go" {
		return filepath.Abs(name)
	}
	vetted, err := vetOne(ctx, name, s.sent)
	if err != nil {
		return "", err
	}
	platforms, err := executorPlatforms(ctx, s.master)
	if err != nil {
		return "", err
	}
	for _, platform := range platforms {
		executor, err := vetted.Executor(ctx, platform)
		if err != nil {
			return "", err
		}
		s.set(build.ExecutorsVariable, filepath.Dir(executor))
	}
	return vetted.Driver(ctx)
}

// executorPlatforms returns those that need a binary other than the driver.
func executorPlatforms(ctx context.Context, master string) ([]string, error) {
	switch {
	case !strings.HasPrefix(master, "aws://"):
		return nil, nil
	case strings.Contains(master, ","):
		// The driver finds out which stack has room.
		return program.LambdaPlatforms, nil
	}
	stack, err := cluster.Connect(ctx, master)
	if err != nil {
		return nil, err
	}
	return []string{stack.Platform}, nil
}

// runDriver runs the driver to its end. The first interrupt asks it to stop, and
// the second kills it.
func runDriver(ctx context.Context, path string, args, env []string) error {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	again := make(chan os.Signal, 1)
	defer close(again)
	defer signal.Stop(again)
	cmd.Cancel = func() error {
		signal.Notify(again, os.Interrupt, syscall.SIGTERM)
		go func() {
			<-again
			_ = cmd.Process.Kill() // It may have ended.
		}()
		// Windows cannot send this, but its console has told the driver already.
		return cmd.Process.Signal(os.Interrupt)
	}
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exitError(exit.ExitCode())
	}
	if err != nil {
		return fmt.Errorf("run the driver: %w", err)
	}
	return nil
}
