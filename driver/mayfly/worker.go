package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/worker"
)

// minCoreMemory is the least in which a Go program can run a task.
const minCoreMemory = 64 << 20

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Join this machine to a stack, for tasks longer than Lambda allows",
		Long: `Worker offers this machine's cores to a stack's applications until it is
interrupted. It runs their programs as this user, with this environment and its
credentials, so join only a stack whose users you trust.`,
		Args: cobra.NoArgs,
	}
	master := masterFlag(cmd, cluster.Emulated)
	cores := cmd.Flags().Int("cores", runtime.GOMAXPROCS(0), "the cores to offer")
	size := cmd.Flags().String("memory", "", "the memory to offer in all, a `SIZE` such as 16GiB (default: three quarters of the machine's)")
	parent := cmd.Flags().String("dir", os.TempDir(), "the `FOLDER` under which binaries and spills go")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		memory, err := workerMemory(*size)
		if err != nil {
			return fmt.Errorf("--memory: %w", err)
		}
		if *cores < 1 || memory/int64(*cores) < minCoreMemory {
			return fmt.Errorf("a worker needs at least one core, and %d MiB for each", minCoreMemory>>20)
		}
		s, err := cluster.Connect(cmd.Context(), *master)
		if err != nil {
			return err
		}
		host, err := os.Hostname()
		if err != nil {
			return err
		}
		dir, err := os.MkdirTemp(*parent, "mayfly-worker-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		env := os.Environ()
		if s.Master == cluster.Emulated { // Not even a profile or an endpoint may lead to the user's account.
			env = slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, "AWS_") })
		}
		w, err := worker.New(worker.Config{
			Registry: s.Registry, Store: s.Store, Bucket: s.Bucket, Host: host, Dir: dir, Env: append(env, s.Env...),
		})
		if err != nil {
			return err
		}
		standing := worker.Standing{Registry: s.Registry, Host: host, Platform: worker.Platform, Cores: *cores, Memory: memory, Run: w.Run}
		return standing.Serve(cmd.Context())
	}
	return cmd
}

func workerMemory(size string) (int64, error) {
	if size == "" {
		total, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		return int64(total / 4 * 3), err
	}
	bytes, err := humanize.ParseBytes(size)
	return int64(min(bytes, 1<<55)), err
}
