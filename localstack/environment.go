package localstack

import (
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/worker"
)

const runtimePrefix = ownPrefix + "/runtime/"

// environment runs one invocation of a function at a time. As on Lambda, its
// folder outlives a process that crashes or times out.
type environment struct {
	id       string
	function string
	dir      string
	env      []string
	next     chan *invocation // to the process
	outcomes chan outcome     // from it

	cmd   *exec.Cmd
	stdin io.Closer
	ended chan struct{} // closed when cmd has
}

type invocation struct {
	id       string
	payload  []byte
	deadline time.Time
}

type outcome struct {
	id string
	result
}

func (l *lambda) newEnvironment(function string) *environment {
	id := strconv.Itoa(len(l.environments))
	dir := filepath.Join(l.dir, id)
	return &environment{
		id: id, function: function, dir: dir, next: make(chan *invocation), outcomes: make(chan outcome),
		env: append(cluster.LocalEnv(l.endpoint),
			"AWS_LAMBDA_RUNTIME_API="+strings.TrimPrefix(l.endpoint, "http://")+runtimePrefix+id,
			"AWS_LAMBDA_FUNCTION_NAME="+function,
			"AWS_LAMBDA_FUNCTION_MEMORY_SIZE="+strconv.Itoa(l.memoryMB[function]),
			"TMPDIR="+dir,
			"TZ=UTC",
			stack.BucketVariable+"="+resources.Bucket,
			stack.TableVariable+"="+resources.Table,
			stack.QueuePrefixVariable+"="+resources.QueuePrefix),
	}
}

// ensureProcess starts the function's process, unless a warm one is there.
func (e *environment) ensureProcess(program string) error {
	if e.cmd != nil {
		select {
		case <-e.ended:
		default:
			return nil
		}
	}
	role := workerRole
	if e.function == SweeperFunction {
		role = sweeperRole
	}
	cmd := command(program, role, e.env...)
	cmd.Dir = e.dir
	if err := os.MkdirAll(e.dir, 0o700); err != nil {
		return err
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	e.cmd, e.stdin, e.ended = cmd, stdin, ended
	go func() {
		defer close(ended)
		_ = cmd.Wait() // ProcessState tells all.
	}()
	return nil
}

func (e *environment) invoke(payload []byte, timeout time.Duration) result {
	call := &invocation{rand.Text(), payload, time.Now().Add(timeout)}
	next, expired := e.next, time.After(timeout)
	for {
		select {
		case next <- call:
			next = nil
		case o := <-e.outcomes:
			if o.id == call.id {
				return o.result
			}
		case <-e.ended:
			return failed(http.StatusOK, "Runtime.ExitError", "Runtime exited with error: %v", e.cmd.ProcessState)
		case <-expired:
			e.kill()
			return failed(http.StatusOK, "Sandbox.Timedout", "Task timed out after %.2f seconds", timeout.Seconds())
		}
	}
}

func (e *environment) serveNext(w http.ResponseWriter, r *http.Request) {
	select {
	case call := <-e.next:
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", call.id)
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(call.deadline.UnixMilli(), 10))
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(call.payload) // If the process has died, invoke sees that.
	case <-r.Context().Done():
	}
}

func (e *environment) serveOutcome(w http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPayload))
	res := result{status: http.StatusOK, payload: payload}
	if err != nil {
		res = failed(http.StatusOK, "Function.ResponseSizeTooLarge", "%v", err)
	} else if r.PathValue("outcome") == "error" {
		res.failure = "Unhandled"
	}
	select {
	case e.outcomes <- outcome{r.PathValue("request"), res}:
		w.WriteHeader(http.StatusAccepted)
	case <-r.Context().Done():
	}
}

// drain asks the process to end its invocation.
func (e *environment) drain() {
	if e.cmd != nil {
		_ = e.stdin.Close() // It fails only if the process has ended.
	}
}

// kill returns when the process has ended.
func (e *environment) kill() {
	if e.cmd == nil {
		return
	}
	select {
	case <-e.ended: // Its ID may be another's by now.
	default:
		worker.KillGroup(e.cmd.Process)
		<-e.ended
	}
}
