// Package tasklog carries what tasks log and print to an application's history.
//
// An executor on a stack has one pipe for its standard output and error, which
// its worker reads, so even a crash is captured. Frames in that pipe say which
// tasks are running, what they logged and which texts are secret. Sharing the
// pipe keeps the frames in order with what the user's code prints.
package tasklog

import (
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/redact"
	"github.com/mayfly/mayfly/pkg/wire"
)

// A frame is marker, its kind, a Task, a space, text and a newline. It is at
// most 4,096 bytes, which Linux writes to a pipe in one piece.
const (
	marker      = "\x00\x1emayfly"
	frameFields = "%c %d %d %d"

	taskBegan  = 'B'
	taskEnded  = 'E'
	taskLogged = 'L'
	secretText = 'S'
)

// TaskOf names a task as a log does.
func TaskOf(t *wire.Task) history.Task {
	return history.Task{Stage: t.Stage, Partition: t.Partition, Attempt: t.Attempt}
}

// Logger returns a logger that passes each record to write as one line, with no
// secrets, time or newline.
func Logger(write func(text string)) *slog.Logger {
	return slog.New(slog.NewTextHandler(lineWriter(write), &slog.HandlerOptions{
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			if len(groups) == 0 && a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
}

// lineWriter relies on a slog.TextHandler making one Write for each record.
type lineWriter func(text string)

func (w lineWriter) Write(p []byte) (int, error) {
	w(redact.Process.String(strings.TrimSuffix(string(p), "\n")))
	return len(p), nil
}

// Pipe is an executor's end of the pipe to its worker.
type Pipe struct{ w io.Writer }

// NewPipe starts to write frames to w, which a Capture must read: they hold
// every secret in secrets, now and later.
func NewPipe(w io.Writer, secrets *redact.Set) Pipe {
	p := Pipe{w}
	secrets.Watch(func(text string) {
		if strings.Contains(text, "\n") {
			return // a Capture sees single lines, and each of these is a secret too
		}
		// The last piece of a long text overlaps the one before, since a short
		// piece would match too much.
		for end := history.MaxLine; ; end += history.MaxLine {
			end = min(end, len(text))
			p.send(secretText, history.Task{}, text[max(0, end-history.MaxLine):end])
			if end == len(text) {
				return
			}
		}
	})
	return p
}

// Begin says that a task starts. It returns the task's logger, and a function
// to call when the task has ended.
func (p Pipe) Begin(t *wire.Task) (log func() *slog.Logger, end func()) {
	task := TaskOf(t)
	p.send(taskBegan, task, "")
	log = func() *slog.Logger {
		return Logger(func(text string) {
			for piece := range slices.Chunk([]byte(text), history.MaxLine) {
				p.send(taskLogged, task, string(piece))
			}
		})
	}
	return log, func() { p.send(taskEnded, task, "") }
}

func (p Pipe) send(kind byte, t history.Task, text string) {
	// If the worker has gone, there is nobody to tell.
	_, _ = fmt.Fprintf(p.w, marker+frameFields+" %s\n", kind, t.Stage, t.Partition, t.Attempt, text)
}
