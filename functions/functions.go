// Package functions holds the handlers of a stack's Lambda functions. The
// folders below it are their entry points; the emulated stack runs the same
// handlers from the mayfly command.
package functions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/worker"
)

// Worker serves invocations of a worker function, each of which runs one
// executor. It returns only if it cannot start.
func Worker(ctx context.Context) error {
	s, err := connect(ctx)
	if err != nil {
		return err
	}
	w, err := worker.New(worker.Config{
		Registry: s.Registry,
		Store:    s.Store,
		Bucket:   s.Bucket,
		Host:     lambdacontext.FunctionName,
		Dir:      filepath.Join(os.TempDir(), "mayfly"),
		// Only this process may take the function's invocations.
		Env: slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AWS_LAMBDA_RUNTIME_API=") }),
	})
	if err != nil {
		return err
	}
	lambda.StartHandlerFunc(func(ctx context.Context, r *worker.Request) (registry.Exit, error) {
		if r == nil {
			return registry.Exit{}, errors.New("the payload must be a worker's request")
		}
		exit := w.Run(ctx, r)
		slog.Info("executor ended", "app", r.App, "executor", r.Executor, "cause", exit.Cause, "message", exit.Message)
		return exit, nil
	}, lambda.WithContext(ctx))
	return nil
}

// sweepRequest is the sweeper's payload. A schedule's event has none of its fields.
type sweepRequest struct {
	// GraceSeconds replaces cluster.SweepGrace, for an operator who knows that
	// the drivers of ended applications are gone.
	GraceSeconds *uint32 `json:"graceSeconds"`
}

// Sweeper serves invocations of the sweeper function. It returns only if it
// cannot start.
func Sweeper(ctx context.Context) error {
	s, err := connect(ctx)
	if err != nil {
		return err
	}
	lambda.StartHandlerFunc(func(ctx context.Context, r sweepRequest) (cluster.Swept, error) {
		grace := cluster.SweepGrace
		if r.GraceSeconds != nil {
			grace = time.Duration(*r.GraceSeconds) * time.Second
		}
		swept, err := s.Sweep(ctx, grace)
		slog.Info("swept", "expired", swept.Expired, "cleaned", swept.Cleaned, "workers", swept.Workers)
		return swept, err
	}, lambda.WithContext(ctx))
	return nil
}

func connect(ctx context.Context) (*cluster.Stack, error) {
	r := stack.Resources{
		Bucket:      os.Getenv(stack.BucketVariable),
		Table:       os.Getenv(stack.TableVariable),
		QueuePrefix: os.Getenv(stack.QueuePrefixVariable),
	}
	if r.Bucket == "" || r.Table == "" || r.QueuePrefix == "" {
		return nil, fmt.Errorf("the function needs %s, %s and %s", stack.BucketVariable, stack.TableVariable, stack.QueuePrefixVariable)
	}
	clients, err := aws.Load(ctx)
	if err != nil {
		return nil, err
	}
	return cluster.NewStack(clients, stack.Description{Resources: r}), nil
}
