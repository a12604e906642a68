package mayfly

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/build"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/monitor"
	"github.com/mayfly/mayfly/pkg/planner"
	"github.com/mayfly/mayfly/pkg/runner"
	"github.com/mayfly/mayfly/pkg/wire"
)

// App is a running application: a driver and its executors. Many goroutines may
// run jobs on it at once.
type App struct {
	planner *planner.Planner
	monitor *monitor.Monitor
	closing sync.Once
	closed  error
}

// Main is a program's whole main function. On an executor it serves tasks.
// Otherwise it opens an App, calls run with the program's arguments, and closes
// the App. An interrupt cancels ctx. If run fails, Main prints the error and
// exits with status 1.
func Main(run func(ctx context.Context, app *App, args []string) error, opts ...Option) {
	Init()
	exitIfFailed(drive(run, opts))
}

func drive(run func(ctx context.Context, app *App, args []string) error, opts []Option) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	app, err := Open(ctx, withProgress(opts)...)
	if err != nil {
		return err
	}
	err = errors.New("the driver panicked") // unless run returns
	defer func() {
		if closed := app.close(err); err == nil {
			err = closed
		}
	}()
	return run(ctx, app, os.Args[1:])
}

func exitIfFailed(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "mayfly:", err)
		os.Exit(1)
	}
}

// Init comes first in a main function that does not call [Main]. On an executor
// it serves tasks and never returns. Elsewhere it does nothing.
func Init() {
	if os.Getenv(wire.LaunchVariable) == "" {
		return
	}
	exitIfFailed(cluster.Executor(context.Background(), runner.New))
	os.Exit(0)
}

// Open starts an application, which lasts until Close.
func Open(ctx context.Context, opts ...Option) (*App, error) {
	if os.Getenv(wire.LaunchVariable) != "" {
		return nil, errors.New("this process is an executor, and cannot open an App: call mayfly.Init first in main")
	}
	s, err := loadSettings(opts)
	if err != nil {
		return nil, err
	}
	a := &App{}
	s.NewRunner = a.logTo(s.NewRunner)
	services, err := openServices(ctx, s)
	if err != nil {
		return nil, err
	}
	b, err := a.openBackend(services, s)
	if err != nil {
		return nil, err
	}
	p := &planner.Planner{
		Backend: b, Services: services, Sizing: planner.SizingFor(services, s.TaskCores),
		MaxResult: s.MaxResult, TaskCores: s.TaskCores,
	}
	if s.Resize != nil {
		s.Resize(&p.Sizing)
	}
	a.planner = p
	return a, nil
}

func openServices(ctx context.Context, s *settings.App) (*backend.Services, error) {
	switch master := s.Master; {
	case s.Services != nil:
		return s.Services, nil
	case master == "local" || strings.HasPrefix(master, "local["):
		return openLocal(s)
	case master == "emulated" || strings.HasPrefix(master, "aws://"):
		return cluster.Open(ctx, cluster.Config{
			Master: master, Name: s.Name, MaxCores: s.Cores, Memory: s.Memory,
			Consolidate: s.Consolidate, StandingOnly: s.StandingOnly, Env: s.Env, Binary: build.Executor,
		})
	default:
		return nil, unknownMaster(master)
	}
}

func unknownMaster(master string) error {
	return fmt.Errorf("unknown master %q: use local, local[N], emulated or aws://STACK", master)
}

// Close cancels running jobs, ends the executors and removes all that the
// application stored, apart from saved output. Calling it again is harmless.
func (a *App) Close() error { return a.close(nil) }

func (a *App) close(failure error) error {
	a.closing.Do(func() {
		a.closed = a.planner.Backend.Close(failure)
		a.monitor.Close(failure)
		runner.Unpublish(a.planner.Services.App)
	})
	return a.closed
}
