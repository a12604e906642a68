// Package cluster connects an application to a stack, deployed or emulated.
package cluster

import (
	"context"
	"errors"

	"github.com/mayfly/mayfly/pkg/backend"
	"github.com/mayfly/mayfly/pkg/executor"
)

// Config describes the application to open.
type Config struct {
	// Master is "emulated", or "aws://STACK" with fall-backs after commas.
	Master string
	Name   string
	// MaxCores caps the application. Zero takes the stack's default cap.
	MaxCores int
	// Memory is the least, in bytes, that each core must have. Zero takes the
	// stack's default function.
	Memory int64
	// Consolidate packs cores into few large executors, instead of spreading
	// them over many small ones.
	Consolidate bool
	// Env is added to executors' environment.
	Env map[string]string
	// Binary returns the path of this program built for a GOOS/GOARCH.
	Binary func(platform string) (string, error)
}

// Open registers an application with the first of its stacks that answers.
func Open(ctx context.Context, c Config) (*backend.Services, error) {
	return nil, errors.ErrUnsupported
}

// Executor serves as the executor that wire.LaunchVariable describes.
func Executor(ctx context.Context, newRunner executor.NewRunner) error {
	return errors.ErrUnsupported
}
