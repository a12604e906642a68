package worker

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/tasklog"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	// stopGrace lets an executor abort its uploads before it is killed.
	stopGrace = time.Second
	// reportTime is kept back from an invocation's deadline, to say what happened.
	reportTime = 3 * time.Second
	// startTimeout is the longest that a program may take to reach mayfly.Init.
	startTimeout = 30 * time.Second
	memoryCheck  = 100 * time.Millisecond
)

// starting is held from a binary's check until it runs, so that no other start
// replaces it meanwhile, or forks while it is open for writing.
var starting sync.Mutex

// child is an executor's process.
type child struct {
	cmd     *exec.Cmd
	stdin   io.Closer // closing it asks the executor to stop, and so does the worker's death
	launch  wire.Launch
	limit   int64            // of its memory
	capture *tasklog.Capture // takes secrets out of what it prints
	output  tail
}

func (w *Worker) runChild(ctx context.Context, r *Request) registry.Exit {
	if r.Cores < 1 || r.Allowance < 1 || r.Memory < r.Allowance {
		return notStarted("reading the request", errors.New("an executor needs cores and memory"))
	}
	scratch, err := os.MkdirTemp(w.scratchDir(), "")
	if err != nil {
		return notStarted("making scratch space", err)
	}
	defer os.RemoveAll(scratch)
	c := &child{limit: r.Memory, launch: wire.Launch{
		App: r.App, Executor: r.Executor, Bucket: w.Bucket,
		TaskQueue: r.Program.TaskQueue, StatusQueue: r.Program.StatusQueue,
		Cores: r.Cores, Memory: r.Allowance, Scratch: scratch,
	}}
	if deadline, ok := ctx.Deadline(); ok {
		c.launch.Deadline = deadline.Add(-reportTime)
	}
	log := history.NewTaskLog(store.Prefixed(w.Store, stack.HistoryPrefix), r.App, r.Executor)
	defer func() {
		if err := log.Close(); err != nil {
			slog.Warn("cannot store an executor's log", "app", r.App, "executor", r.Executor, "error", err)
		}
	}()
	c.capture = tasklog.NewCapture(func(line string, tasks ...history.Task) {
		log.Add(line, tasks...)
		c.output.add(line)
	})
	switch err := w.start(ctx, c, r.Program); {
	case err == nil:
		return c.wait(ctx)
	case ctx.Err() != nil:
		return registry.Exit{Cause: registry.Stopped, Message: context.Cause(ctx).Error()}
	case errors.Is(err, store.ErrNotFound), errors.Is(err, errWrongBytes):
		return registry.Exit{Cause: registry.NoBinary, Message: err.Error()}
	default:
		return notStarted("starting the program on "+Platform, err)
	}
}

func (w *Worker) start(ctx context.Context, c *child, p registry.Program) error {
	starting.Lock()
	defer starting.Unlock()
	path, err := w.fetch(ctx, p.SHA256)
	if err != nil {
		return err
	}
	launch, err := json.Marshal(c.launch)
	if err != nil {
		return err
	}
	c.cmd = exec.Command(path) // wait ends the process, and its group.
	c.cmd.Dir = c.launch.Scratch
	c.cmd.Env = append(slices.Clone(w.Env),
		"TMPDIR="+c.launch.Scratch,
		"GOMAXPROCS="+strconv.Itoa(c.launch.Cores),
		// The rest is for the worker, and for memory that the collector does not count.
		"GOMEMLIMIT="+strconv.FormatInt(c.limit/100*85, 10))
	for name, value := range p.Env {
		c.cmd.Env = append(c.cmd.Env, name+"="+value)
	}
	c.cmd.Env = append(c.cmd.Env, wire.LaunchVariable+"="+string(launch))
	c.cmd.Stdout, c.cmd.Stderr = c.capture, c.capture
	c.cmd.WaitDelay = 100 * time.Millisecond // its own children may hold the pipe open
	c.cmd.SysProcAttr = OwnGroup()
	if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		return err
	}
	return c.cmd.Start()
}

// wait returns once the process and every other in its group have ended.
func (c *child) wait(ctx context.Context) registry.Exit {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = c.cmd.Wait() // ProcessState tells all.
	}()
	exit, interrupted := c.watch(ctx, ended)
	KillGroup(c.cmd.Process)
	<-ended
	c.capture.Flush()
	if !interrupted {
		exit = c.explain()
	}
	if exit.Cause != registry.Left && exit.Cause != registry.Stopped {
		exit.Output = c.output.String()
		if !c.reached(working) {
			exit.Cause = registry.NotStarted
		}
	}
	return exit
}

// watch returns when the process has ended, or with the reason to end it.
func (c *child) watch(ctx context.Context, ended <-chan struct{}) (exit registry.Exit, interrupted bool) {
	var deadline <-chan time.Time
	if !c.launch.Deadline.IsZero() {
		deadline = time.After(time.Until(c.launch.Deadline))
	}
	late, memory := time.After(startTimeout), time.Tick(memoryCheck)
	for {
		select {
		case <-ended:
			return exit, false
		case <-ctx.Done():
			_ = c.stdin.Close() // It fails only if the process has ended.
			select {
			case <-ended:
			case <-time.After(stopGrace):
			}
			return registry.Exit{Cause: registry.Stopped, Message: context.Cause(ctx).Error()}, true
		case <-deadline:
			return registry.Exit{Cause: registry.OutOfTime, Message: "it reached its function's timeout"}, true
		case <-late:
			if !c.reached(serving) {
				return registry.Exit{Cause: registry.NotStarted,
					Message: fmt.Sprintf("the program did not reach mayfly.Main or mayfly.Init in %v", startTimeout)}, true
			}
		case <-memory:
			if residentBytes(c.cmd.Process.Pid) > c.limit {
				return c.outOfMemory(), true
			}
		}
	}
}

// explain says why a process ended that the worker did not end.
func (c *child) explain() registry.Exit {
	state := c.cmd.ProcessState
	switch {
	case state.Success() && c.reached(serving):
		return registry.Exit{Cause: registry.Left}
	case state.Success():
		return registry.Exit{Cause: registry.NotStarted, Message: "the program ended without calling mayfly.Main or mayfly.Init"}
	// The kernel's killer leaves no sign but the size of its victim, and Go's
	// runtime none but its last words.
	case killedAt(state) > c.limit/100*80,
		strings.Contains(c.output.String(), "fatal error: runtime: out of memory"),
		strings.Contains(c.output.String(), "fatal error: out of memory"):
		return c.outOfMemory()
	default:
		return registry.Exit{Cause: registry.Crashed, Message: state.String()}
	}
}

func (c *child) outOfMemory() registry.Exit {
	return registry.Exit{Cause: registry.OutOfMemory, Message: fmt.Sprintf("it ran out of memory, having %d MiB", c.limit>>20)}
}

func (c *child) reached(stage string) bool {
	_, err := os.Stat(filepath.Join(c.launch.Scratch, stage))
	return err == nil
}
