package tasklog

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/redact"
)

const (
	// maxHeld bytes of a printed line are searched for secrets before it is cut
	// to history.MaxLine, so that the cut cannot expose the start of one.
	maxHeld = 128 << 10
	// maxFrame is more than any frame takes.
	maxFrame = 8 << 10
	// maxRunning bounds the tasks that frames can claim to be running.
	maxRunning = 1024
)

// Capture is a worker's end of the pipe from an executor. It splits what it is
// given into lines without frames or secrets. It is for one goroutine.
type Capture struct {
	line    func(text string, tasks ...history.Task)
	secrets redact.Set
	running []history.Task // replaced, never changed: lines share it
	held    []byte         // a printed line so far, perhaps with the start of a frame
}

// NewCapture returns a Capture that calls line with each line and the tasks
// that may have written it.
func NewCapture(line func(text string, tasks ...history.Task)) *Capture {
	return &Capture{line: line}
}

// Write implements io.Writer.
func (c *Capture) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		piece, whole := bytes.CutSuffix(piece, []byte("\n"))
		c.held = append(c.held, piece...)
		if len(c.held) > maxHeld+2*maxFrame {
			// The middle of an overlong line goes. Its end may be a frame.
			c.held = append(c.held[:maxHeld], c.held[len(c.held)-maxFrame:]...)
		}
		if !whole {
			break
		}
		// A frame may interrupt a printed line, which goes on after it.
		if i := bytes.Index(c.held, []byte(marker)); i >= 0 {
			frame := string(c.held[i+len(marker):])
			c.held = c.held[:i]
			c.frame(frame)
		} else {
			c.print()
		}
	}
	return len(p), nil
}

func (c *Capture) frame(frame string) {
	var kind rune
	var t history.Task
	fields := strings.SplitN(frame, " ", 5)
	if _, err := fmt.Sscanf(frame, frameFields, &kind, &t.Stage, &t.Partition, &t.Attempt); err != nil || len(fields) < 5 {
		return // it may hold a secret, so it is not passed on
	}
	switch text := fields[4]; kind {
	case taskBegan:
		if len(c.running) < maxRunning {
			c.running = append(slices.Clip(c.running), t)
		}
	case taskEnded:
		if len(c.running) == 1 {
			c.Flush() // no other task can finish the line
		}
		if i := slices.Index(c.running, t); i >= 0 {
			c.running = slices.Concat(c.running[:i], c.running[i+1:])
		}
	case taskLogged:
		c.line(text, t)
	case secretText:
		c.secrets.AddExact(text)
	}
}

func (c *Capture) print() {
	c.line(c.secrets.String(string(bytes.TrimSuffix(c.held, []byte("\r")))), c.running...)
	c.held = c.held[:0]
}

// Flush passes on a last line that lacks its newline.
func (c *Capture) Flush() {
	// A frame that was cut short may hold part of a secret.
	if c.held, _, _ = bytes.Cut(c.held, []byte(marker)); len(c.held) > 0 {
		c.print()
	}
}
