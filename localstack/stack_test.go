//go:build linux

package localstack_test

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mayfly/mayfly/internal/awstest"
	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/worker"
)

func TestExecutorsHaveAFunctionsSurroundingsAndNotTheDrivers(t *testing.T) {
	t.Setenv("TEST_DRIVER_ONLY", "seen")
	stacktest.Start(t, localstack.Options{})
	got, err := surroundings.Run(t.Context(), open(t), "stack_test.go")
	if err != nil || got[0] != `"" false 1024` {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestWorkersStayWarmAndGoWithTheStack(t *testing.T) {
	s, err := localstack.Start(t.Context(), localstack.Options{Cores: 1})
	check(t, err)
	t.Setenv(cluster.LocalEndpointVariable, s.Endpoint)
	var workers [2][]int
	for i := range workers {
		app := open(t)
		_, err := count.Run(t.Context(), app, 1)
		check(t, errors.Join(err, app.Close()))
		workers[i] = processes("cwd", s.Dir+"/functions")
	}
	check(t, s.Close())
	if len(workers[0]) != 1 || !slices.Equal(workers[0], workers[1]) {
		t.Errorf("the two applications left the processes %v", workers)
	}
	if _, err := os.Stat(s.Dir); err == nil || len(processes("cwd", s.Dir)) > 0 {
		t.Errorf("the stack left its folder or %v", processes("cwd", s.Dir))
	}
}

func TestInvocations(t *testing.T) {
	s := stacktest.Start(t, localstack.Options{Concurrency: 1})
	st := connect(t)
	if _, err := st.Invoker.Invoke(t.Context(), "other", &worker.Request{}); !errors.Is(err, worker.ErrRefused) {
		t.Errorf("a missing function gave %v", err)
	}

	check(t, st.Registry.Register(t.Context(), "app", "name"))
	self, err := os.ReadFile("/proc/self/exe")
	check(t, err)
	request := &worker.Request{App: "app", Executor: "1", Cores: 1, Memory: 1 << 30, Allowance: 1 << 30}
	request.Program.SHA256 = upload(t, st, self)
	request.Program.Env = map[string]string{"TEST_HANG": "1"}
	exits := make(chan registry.Exit)
	go func() {
		exit, _ := st.Invoker.Invoke(t.Context(), "worker", request)
		exits <- exit
	}()
	eventually(t, "the executor started", func() bool { return len(processes("exe", s.Dir)) == 1 })
	if _, err := st.Invoker.Invoke(t.Context(), "worker-large", request); !errors.Is(err, worker.ErrThrottled) {
		t.Errorf("an invocation past the limit gave %v", err)
	}

	executor := processes("exe", s.Dir)[0]
	for _, pid := range processes("cwd", s.Dir+"/functions") {
		if pid != executor {
			check(t, syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	if exit := <-exits; !exit.Abrupt || !strings.Contains(exit.Message, "killed") {
		t.Errorf("a killed worker gave %+v", exit)
	}
	eventually(t, "the orphan ended", func() bool { return len(processes("cwd", s.Dir+"/functions")) == 0 })
	if exit, err := st.Invoker.Invoke(t.Context(), "worker", &worker.Request{App: "gone"}); err != nil || exit.Cause != registry.Stopped {
		t.Errorf("the next invocation gave %+v, %v", exit, err)
	}
}

func TestTheEndpointNeedsItsSecret(t *testing.T) {
	s := stacktest.Start(t, localstack.Options{})
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.Endpoint[:strings.LastIndex(s.Endpoint, "/")]+"/mayfly", nil)
	check(t, err)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusNotFound {
		t.Fatalf("got %s", response.Status)
	}
}

func TestTheFirstStackThatAnswersIsOpened(t *testing.T) {
	s := stacktest.Start(t, localstack.Options{})
	awstest.Setenv(t, s.Endpoint)
	app, err := mayfly.Open(t.Context(), mayfly.Master("aws://missing,mayfly"))
	check(t, err)
	n, err := count.Run(t.Context(), app, 2)
	if err = errors.Join(err, app.Close()); err != nil || n != 1000 {
		t.Fatalf("got %d, %v", n, err)
	}
	_, err = mayfly.Open(t.Context(), mayfly.Master("aws://one,two@eu-west-1"))
	if err == nil || !strings.Contains(err.Error(), "aws://one: it is not in us-east-1") || !strings.Contains(err.Error(), "not in eu-west-1") {
		t.Fatalf("got %v", err)
	}
}

// play starts the test binary in a part, and returns once its job has stalled.
func play(t *testing.T, part string, env ...string) *exec.Cmd {
	sign := filepath.Join(t.TempDir(), "sign")
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(append(os.Environ(), partVariable+"="+part, "TEST_SIGN="+sign), env...)
	check(t, cmd.Start())
	eventually(t, "the job stalled", func() bool { _, err := os.Stat(sign); return err == nil })
	return cmd
}

func kill(t *testing.T, cmd *exec.Cmd) {
	check(t, cmd.Process.Kill())
	_ = cmd.Wait() // It reports the kill.
}

func TestAKilledCommandLeavesNoProcessOrFile(t *testing.T) {
	tmp := t.TempDir()
	owner := play(t, "owner", "TMPDIR="+tmp)
	if len(processes("exe", tmp)) == 0 {
		t.Fatal("the executors are not where this test looks")
	}
	kill(t, owner)
	eventually(t, "all was gone", func() bool {
		files, _ := os.ReadDir(tmp)
		return len(files) == 0 && len(processes("cwd", tmp)) == 0
	})
}
