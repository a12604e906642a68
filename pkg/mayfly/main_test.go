package mayfly_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

func TestMain(m *testing.M) {
	mayfly.Init()
	// The embedded DynamoDB starts a goroutine when its package is loaded.
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

// open returns an App that closes with the test.
func open(t testing.TB, opts ...mayfly.Option) *mayfly.App {
	t.Helper()
	app, err := mayfly.Open(t.Context(), opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := app.Close(); err != nil {
			t.Error(err)
		}
	})
	return app
}
