// Package stacktest runs tests' jobs on an emulated stack, with the test binary
// as the stack, its workers and the executors. TestMain must call mayfly.Init.
package stacktest

import (
	"testing"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/pkg/build"
	"github.com/mayfly/mayfly/pkg/cluster"
)

func init() {
	localstack.Init()
	build.Register(build.Info{Identity: "test"})
}

// Start makes the master "emulated" mean a new stack until the test ends. It
// sets an environment variable, so the test cannot be parallel.
func Start(t testing.TB, o localstack.Options) *localstack.Stack {
	t.Helper()
	s, err := localstack.Start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("stopping the emulated stack: %v", err)
		}
	})
	t.Setenv(cluster.LocalEndpointVariable, s.Endpoint)
	return s
}
