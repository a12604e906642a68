package mayfly

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/runner"
	"github.com/mayfly/mayfly/pkg/tasks"
)

// Option sets up an [App]. It wins over the MAYFLY_* variable for the same thing.
type Option interface{ Apply(*settings.App) }

func option(f func(*settings.App)) Option { return settings.Func(f) }

// Master says where tasks run (MAYFLY_MASTER): "local", the default;
// "local[N]"; "emulated"; or "aws://STACK", with fall-backs after commas.
func Master(master string) Option { return option(func(s *settings.App) { s.Master = master }) }

// Name names the application (MAYFLY_NAME). The default is the program's name.
func Name(name string) Option { return option(func(s *settings.App) { s.Name = name }) }

// Cores caps the cores that the application uses at once (MAYFLY_CORES).
func Cores(n int) Option { return option(func(s *settings.App) { s.Cores = n }) }

// TaskCoresOption is both an [Option] and a [TaskOption].
type TaskCoresOption interface {
	Option
	TaskOption
}

// TaskCores makes a task occupy n cores, and gives it their memory. It is for job
// code that is parallel itself. Given to an App (MAYFLY_TASK_CORES), it is the
// least for every task; given to an operator, for the tasks that run it.
func TaskCores(n int) TaskCoresOption {
	return struct {
		Option
		TaskOption
	}{
		option(func(s *settings.App) { s.TaskCores = n }),
		newLimit("TaskCores", n, 1, maxLocalCores, func(l *plan.Limits) { l.Cores = n }),
	}
}

// Memory sets the bytes of memory for each core (MAYFLY_MEMORY, as in 256MiB).
// The default comes from the machine, its cgroup, or the function.
func Memory(bytes int64) Option { return option(func(s *settings.App) { s.Memory = bytes }) }

// MaxResult sets the most bytes that one action may bring to the driver
// (MAYFLY_MAX_RESULT). The default is 1 GiB.
func MaxResult(bytes int64) Option { return option(func(s *settings.App) { s.MaxResult = bytes }) }

// Consolidate asks a stack for few large executors instead of many small ones,
// which have more network between them (MAYFLY_CONSOLIDATE).
func Consolidate() Option { return option(func(s *settings.App) { s.Consolidate = true }) }

// StandingOnly runs tasks only on machines that `mayfly worker` has joined to the
// stack, which have no timeout (MAYFLY_STANDING_ONLY).
func StandingOnly() Option { return option(func(s *settings.App) { s.StandingOnly = true }) }

// Env sends a setting to the executors, where [Task.Env] reads it. So does
// naming a variable in mayfly submit --env. It is not for secrets.
func Env(name, value string) Option { return option(func(s *settings.App) { s.Env[name] = value }) }

// Speculation says whether a slow task may be run a second time beside itself
// (MAYFLY_SPECULATION). By default it may, except in stages meant for side effects.
func Speculation(on bool) Option { return option(func(s *settings.App) { s.Backend.Speculation = on }) }

// MaxFailures sets how many failures of one task end its job
// (MAYFLY_MAX_FAILURES). The default is 4, and 1 on a local master.
func MaxFailures(n int) Option { return option(func(s *settings.App) { s.Backend.MaxFailures = n }) }

// Scheduling sets how concurrent jobs share cores (MAYFLY_SCHEDULING): "FIFO",
// the default, or "FAIR".
func Scheduling(mode string) Option { return option(func(s *settings.App) { s.Backend.Mode = mode }) }

// FairPool adds a pool for [InPool], and turns on FAIR scheduling. Pools get
// their minimum share of cores first, and the rest by weight.
func FairPool(name string, weight, minShare int) Option {
	return option(func(s *settings.App) {
		s.Backend.Mode = "FAIR"
		s.Backend.Pools = append(s.Backend.Pools, tasks.Pool{Name: name, Weight: weight, MinShare: minShare})
	})
}

// minMemory leaves room for a task's buffers, and catches a size given without its unit.
const minMemory = 1 << 20

func loadSettings(opts []Option) (*settings.App, error) {
	s := &settings.App{
		Master: cmp.Or(os.Getenv("MAYFLY_MASTER"), "local"),
		Name:   cmp.Or(os.Getenv("MAYFLY_NAME"), filepath.Base(os.Args[0])),
		Backend: backend.Config{
			Mode:        os.Getenv("MAYFLY_SCHEDULING"),
			Speculation: true,
		},
		MaxResult: 1 << 30, TaskCores: 1, NewRunner: runner.New, Env: map[string]string{},
	}
	for name := range strings.SplitSeq(os.Getenv("MAYFLY_ENV"), ",") {
		if value, set := os.LookupEnv(name); set {
			s.Env[name] = value
		}
	}
	err := cmp.Or(
		monitorVariables(s),
		variable("MAYFLY_CORES", &s.Cores, strconv.Atoi),
		variable("MAYFLY_TASK_CORES", &s.TaskCores, strconv.Atoi),
		variable("MAYFLY_MAX_FAILURES", &s.Backend.MaxFailures, strconv.Atoi),
		variable("MAYFLY_MEMORY", &s.Memory, parseBytes),
		variable("MAYFLY_MAX_RESULT", &s.MaxResult, parseBytes),
		variable("MAYFLY_CONSOLIDATE", &s.Consolidate, strconv.ParseBool),
		variable("MAYFLY_STANDING_ONLY", &s.StandingOnly, strconv.ParseBool),
		variable("MAYFLY_SPECULATION", &s.Backend.Speculation, strconv.ParseBool),
	)
	for _, o := range opts {
		o.Apply(s)
	}
	err = cmp.Or(err, checkNoSecrets(s))
	switch {
	case err != nil:
		return nil, err
	case s.Memory != 0 && s.Memory < minMemory:
		return nil, fmt.Errorf("the memory for each core is %d bytes, and must be at least 1MiB", s.Memory)
	case s.Cores < 0 || s.Backend.MaxFailures < 0 || s.TaskCores < 1 || s.MaxResult < 1:
		return nil, fmt.Errorf("cores (%d), task cores (%d), failures (%d) and the result limit (%d) must be positive",
			s.Cores, s.TaskCores, s.Backend.MaxFailures, s.MaxResult)
	}
	return s, checkMaxCost(s.MaxCost)
}

func variable[T any](name string, to *T, parse func(string) (T, error)) (err error) {
	if text := os.Getenv(name); text != "" {
		if *to, err = parse(text); err != nil {
			return fmt.Errorf("%s=%s: %w", name, text, err)
		}
	}
	return nil
}

func parseBytes(text string) (int64, error) {
	n, err := humanize.ParseBytes(text)
	return int64(min(n, 1<<55)), err
}

// RunOption applies to one [Job.Run], [Func.Map] or [Func.Call].
type RunOption interface{ applyRun(*runConfig) }

type runConfig struct {
	pool   string
	limits limitConfig
}

func runConfigOf(opts []RunOption) (c runConfig) {
	for _, o := range opts {
		o.applyRun(&c)
	}
	return c
}

type runOption func(*runConfig)

func (f runOption) applyRun(c *runConfig) { f(c) }

// InPool runs the job in a pool made by [FairPool].
func InPool(name string) RunOption { return runOption(func(c *runConfig) { c.pool = name }) }
