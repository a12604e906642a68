package mayfly

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path"
	"strconv"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/monitor"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	defaultMaxCost   = 10
	progressVariable = "MAYFLY_PROGRESS"
)

// ErrOverBudget is in the error of every job that meets the cap of [MaxCost].
var ErrOverBudget = monitor.ErrOverBudget

// MaxCost stops an application on a stack once its estimated cost reaches that
// many dollars (MAYFLY_MAX_COST). The default is 10. math.Inf(1), or "none" in
// the variable, lifts the cap.
func MaxCost(dollars float64) Option { return option(func(s *settings.App) { s.MaxCost = dollars }) }

// Progress shows stages, warnings and a closing summary on w, or nothing if w is
// nil (MAYFLY_PROGRESS, "on" or "off"). The default is standard error under
// [Main], and nothing under [Open].
func Progress(w io.Writer) Option { return option(func(s *settings.App) { s.Progress = w }) }

// History records an application on the local master in a folder, for `mayfly
// ui` and `mayfly logs` (MAYFLY_HISTORY). "on" means the folder where they look
// by default, and "off" means none. A stack records all its applications.
func History(folder string) Option { return option(func(s *settings.App) { s.History = folder }) }

// Listen adds a listener, which hears every event of the application. It must
// be quick, and must not call the App.
func Listen(listener event.Listener) Option {
	return option(func(s *settings.App) { s.Listeners = append(s.Listeners, listener) })
}

// withProgress gives a program's options the default of Main.
func withProgress(opts []Option) []Option {
	if os.Getenv(progressVariable) != "" {
		return opts
	}
	return append([]Option{Progress(os.Stderr)}, opts...)
}

func monitorVariables(s *settings.App) error {
	s.MaxCost, s.History = defaultMaxCost, os.Getenv(history.Variable)
	return cmp.Or(
		variable("MAYFLY_MAX_COST", &s.MaxCost, func(text string) (float64, error) {
			if text == "none" {
				return math.Inf(1), nil
			}
			if dollars, err := strconv.ParseFloat(text, 64); err == nil {
				return dollars, nil
			}
			return 0, errors.New("give a number of dollars, such as 25 or 0.5, or none")
		}),
		variable(progressVariable, &s.Progress, func(text string) (io.Writer, error) {
			switch text {
			case "on":
				return os.Stderr, nil
			case "off":
				return nil, nil
			}
			return nil, errors.New("give on or off")
		}))
}

func checkMaxCost(dollars float64) error {
	if dollars > 0 { // which NaN is not
		return nil
	}
	return fmt.Errorf("the spending cap is %v dollars, and must be more than 0; MAYFLY_MAX_COST=none lifts it", dollars)
}

// logTo gives the monitor the logs of tasks that run in this process.
func (a *App) logTo(newRunner executor.NewRunner) executor.NewRunner {
	return func(r *executor.Resources) (executor.Runner, func()) {
		run, closeRunner := newRunner(r)
		return func(ctx context.Context, e *executor.Execution) (*wire.Output, error) {
			e.Log = func() *slog.Logger { return a.monitor.Log(e.Task) }
			return run(ctx, e)
		}, closeRunner
	}
}

// openBackend starts the application's monitor, and a backend that reports to it.
func (a *App) openBackend(services *backend.Services, s *settings.App) (*backend.Backend, error) {
	config := monitor.Config{
		App:       event.App{ID: services.App, Name: s.Name, Master: s.Master},
		Listeners: s.Listeners, Progress: s.Progress,
	}
	c, onStack := services.Cluster.(*cluster.Cluster)
	if onStack {
		config.History, config.App.Master = c.Stack.History(), c.Stack.Master
		// Only a stand-in such as LocalStack serves every service at one address.
		config.App.Emulated = c.Stack.Master == cluster.Emulated || os.Getenv("AWS_ENDPOINT_URL") != ""
	} else if folder := history.Folder(s.History); folder != "" {
		config.History, config.Prune = history.CreateFolder(folder), true
	}
	a.monitor = monitor.Start(config)
	s.Backend.Listener = a.monitor.Emit
	b, err := backend.Open(services, s.Backend)
	if err != nil {
		a.monitor.Close(err)
		return nil, err
	}
	if onStack {
		a.monitor.Meter(monitor.Budget{
			Arch:     path.Base(c.Stack.Platform),
			Cap:      s.MaxCost,
			Requests: func() cost.Requests { return c.Stack.Meter.Requests().Plus(b.Requests()) },
			Stop: func(reason error) {
				b.Abort(reason)
				c.Kill(reason)
			},
		})
	}
	return b, nil
}
