// Package settings is what mayfly's options set. The packages beside it use it
// to open an App with parts of their own, for tests and simulations.
package settings

import (
	"io"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/executor"
	"github.com/mayfly/mayfly/pkg/planner"
)

// App holds an application's settings.
type App struct {
	Name, Master string
	Backend      backend.Config
	Cores        int   // zero is the master's default
	TaskCores    int   // zero is one
	Memory       int64 // bytes for each core; zero is the master's default
	MaxResult    int64
	Consolidate  bool
	StandingOnly bool
	Env          map[string]string

	// NewRunner makes the Runner of a local executor.
	NewRunner executor.NewRunner
	// Services, if set, stand in for the master's.
	Services *backend.Services
	// Resize, if set, changes the planner's figures.
	Resize func(*planner.Sizing)

	MaxCost   float64 // dollars
	Progress  io.Writer
	History   string // a value of history.Variable
	Listeners []event.Listener
}

// Func is a mayfly.Option.
type Func func(*App)

// Apply implements mayfly.Option.
func (f Func) Apply(a *App) { f(a) }
