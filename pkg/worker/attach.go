package worker

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/mayfly/mayfly/pkg/wire"
)

// An executor tells its worker how far it has come by making files of these
// names in its scratch folder. A crash cannot take them back.
const (
	serving = ".serving"
	working = ".working"
)

// Attachment is an executor's side of the link to its worker.
type Attachment struct {
	wire.Launch
}

// Attach is the first call of an executor's process. The context ends when the
// worker asks the executor to stop, or dies; a second later the process is
// killed, with all that it has started.
func Attach(ctx context.Context) (context.Context, *Attachment, error) {
	var a Attachment
	if err := json.Unmarshal([]byte(os.Getenv(wire.LaunchVariable)), &a.Launch); err != nil {
		return nil, nil, fmt.Errorf("%s is for workers to set: %w", wire.LaunchVariable, err)
	}
	// Programs that tasks start are not executors, even if they use Mayfly.
	if err := os.Unsetenv(wire.LaunchVariable); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // Any end of the pipe means the same.
		cancel()
		time.Sleep(stopGrace)
		if self, err := os.FindProcess(os.Getpid()); err == nil {
			KillGroup(self)
		}
	}()
	return ctx, &a, a.mark(serving)
}

// Working says that the executor has a task. From then on a crash is that
// task's fault, and not a sign that the program cannot start.
func (a *Attachment) Working() error { return a.mark(working) }

func (a *Attachment) mark(stage string) error {
	return os.WriteFile(filepath.Join(a.Scratch, stage), nil, 0o600)
}
