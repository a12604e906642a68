// Package localstack runs a stack on this machine, with no Docker and no
// account. S3 is versitygw's; SQS and DynamoDB are kumo's. Functions are the real
// handlers, in processes of their own behind the Lambda Runtime API.
//
// The stack and its functions are copies of the calling program, which must
// call Init first.
package localstack

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/mayfly/mayfly/functions"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/worker"
)

const (
	// roleVariable says which part of a stack a copy of the program is.
	roleVariable    = "MAYFLY_LOCAL_ROLE"
	optionsVariable = "MAYFLY_LOCAL_OPTIONS"

	stackRole   = "stack"
	workerRole  = "worker"
	sweeperRole = "sweeper"

	// SweeperFunction is the name to invoke the sweeper by.
	SweeperFunction = "sweeper"
	// drainTime lets a worker stop its executor before it is killed itself.
	drainTime = 3 * time.Second
)

// Options describe a stack. The zero value is a good one for this machine.
type Options struct {
	// Cores is the stack's budget. The default is the machine's cores.
	Cores int
	// Concurrency is the account's quota, past which invocations are throttled.
	// The default is Lambda's, 1,000.
	Concurrency int
	// TimeoutSeconds is each function's timeout. The default is 900.
	TimeoutSeconds int
	// Functions are the sizes of worker, the default one first. Without them
	// there is one of a core and 1,769 MB, and one of 10,240 MB.
	Functions []stack.Function
	// Buckets are made empty, for jobs to use as s3://NAME.
	Buckets []string
	// Detached makes the stack outlive its caller, until Down, and makes it the
	// one that the master "emulated" finds.
	Detached bool
}

func (o *Options) setDefaults() error {
	if o.Cores < 0 || o.Concurrency < 0 || o.TimeoutSeconds < 0 {
		return errors.New("a stack's cores, concurrency and timeout cannot be negative")
	}
	o.Cores = cmp.Or(o.Cores, runtime.GOMAXPROCS(0))
	o.Concurrency = cmp.Or(o.Concurrency, 1000)
	o.TimeoutSeconds = cmp.Or(o.TimeoutSeconds, 900)
	if len(o.Functions) == 0 {
		o.Functions = []stack.Function{
			{Name: "worker", Cores: 1, MemoryMB: 1769},
			{Name: "worker-large", Cores: min(o.Cores, 6), MemoryMB: 10240},
		}
	}
	return nil
}

// Init does not return in a process that is part of a stack.
func Init() {
	role := os.Getenv(roleVariable)
	run, ok := map[string]func(context.Context) error{
		stackRole: serve, workerRole: functions.Worker, sweeperRole: functions.Sweeper,
	}[role]
	if !ok {
		return
	}
	err := os.Unsetenv(roleVariable) // An executor may be this same program.
	if err == nil {
		ctx := context.Background()
		if role != stackRole {
			limitFiles()
			ctx = untilParentEnds(ctx)
			context.AfterFunc(ctx, func() { time.Sleep(drainTime); os.Exit(1) })
		}
		err = run(ctx)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// untilParentEnds returns a context that ends when standard input does. The
// parent holds the other end of that pipe, and loses it however it dies.
func untilParentEnds(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // Any end of the pipe means the same.
		cancel()
	}()
	return ctx
}

// Stack is a running stack.
type Stack struct {
	// Endpoint serves every service. It holds a secret, since whoever has it can
	// run programs as this user.
	Endpoint string
	// Dir holds the functions' files, and goes with the stack.
	Dir string

	cmd   *exec.Cmd
	stdin io.Closer
}

// Start returns once a new stack is ready. Unless it is detached, the stack
// removes itself when the caller calls Close or dies.
func Start(ctx context.Context, o Options) (*Stack, error) {
	if err := o.setDefaults(); err != nil {
		return nil, err
	}
	options, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	self, selfErr := os.Executable()
	tmp, tmpErr := filepath.Abs(os.TempDir())
	if err := errors.Join(selfErr, tmpErr); err != nil {
		return nil, err
	}
	cmd := command(self, stackRole, optionsVariable+"="+string(options), "TMPDIR="+tmp)
	if file, err := cluster.LocalFile(); o.Detached && err != nil {
		return nil, err
	} else if o.Detached {
		cmd.Env = append(cmd.Env, fileVariable+"="+file)
	}
	var stderr strings.Builder
	s := &Stack{cmd: cmd}
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		s.stdin, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the emulated stack: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = s.stdin.Close() })()
	ready, err := bufio.NewReader(stdout).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(ready, s)
	}
	if err != nil {
		return nil, fmt.Errorf("the emulated stack did not start: %w\n%s", cmp.Or(s.Close(), err), strings.TrimSpace(stderr.String()))
	}
	return s, nil
}

// command prepares a process that has none of the caller's variables but
// PATH, so that a job cannot come to depend on them.
func command(program, role string, env ...string) *exec.Cmd {
	cmd := exec.Command(program) // It ends with its standard input.
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), roleVariable + "=" + role}, env...)
	cmd.SysProcAttr = worker.OwnGroup() // Ctrl-C must leave the driver a stack to clean up on.
	return cmd
}

// Close stops a stack that is not detached, and waits until it has gone.
func (s *Stack) Close() error {
	_ = s.stdin.Close() // It fails only if the stack has ended, and Wait says how.
	return errors.Join(s.cmd.Wait(), os.RemoveAll(s.Dir))
}

// Down stops the stack at an endpoint, and returns when its functions and files
// have gone.
func Down(ctx context.Context, endpoint string) error {
	return call(ctx, http.MethodPost, endpoint+downPath)
}

func call(ctx context.Context, method, url string) error {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return err
}
