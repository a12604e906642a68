package mayfly_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

func descend(depth int) int {
	if depth < 0 {
		return 0
	}
	return descend(depth+1) + 1
}

var (
	overflowAt = mayfly.DefineFunc("overflow-at", func(task *mayfly.Task, guilty int) (int, error) {
		if task.Partition() == guilty {
			debug.SetMaxStack(1 << 20)
			return descend(0), nil
		}
		return task.Partition(), nil
	})

	// visit returns the process that made the request.
	visit = mayfly.DefineFunc("visit", func(task *mayfly.Task, url string) (int, error) {
		request, err := http.NewRequestWithContext(task.Context(), http.MethodGet, url, nil)
		if err != nil {
			return 0, err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, err
		}
		return os.Getpid(), response.Body.Close()
	})

	useSecret = mayfly.DefineFunc("use-secret", func(task *mayfly.Task, name string) (int, error) {
		secret, err := task.Secret(name)
		if err != nil {
			return 0, mayfly.Permanent(err)
		}
		task.Log().Info("logged", "secret", secret)
		fmt.Println("printed", secret)
		return 0, mayfly.Permanent(fmt.Errorf("%s refused %s, of %d bytes", task.Env("SERVER"), secret, len(secret)))
	})

	echoFile = mayfly.DefineFunc("echo-file", func(task *mayfly.Task, path string) ([]byte, error) {
		w, err := task.Create(path)
		if err != nil {
			return nil, err
		}
		if _, err := io.WriteString(w, "text"); err != nil {
			return nil, err
		}
		if err := w.Close(); err != nil {
			return nil, err
		}
		r, err := task.Open(path)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	})
)

func TestFuncOnTheEmulatedStack(t *testing.T) {
	const executors = 3
	stack := stacktest.Start(t, localstack.Options{Cores: executors, Buckets: []string{"data"}})
	app := open(t, mayfly.Master("emulated"), mayfly.Env("SERVER", "db1"))

	t.Run("an item that kills its executor fails alone", func(t *testing.T) {
		const count, guilty = 10_000, 6789
		for i, r := range onceEach(t, count, overflowAt.Map(t.Context(), app, slices.Repeat([]int{guilty}, count))) {
			if i != guilty && (r.Value != i || r.Err != nil) {
				t.Fatal(i, r)
			}
			if i == guilty {
				mustMention(t, r.Err, "the item killed its executor", "exit status 2", "stack overflow")
				if e, _ := errors.AsType[*mayfly.ItemError](r.Err); !e.Crashed || e.Attempts != 4 {
					t.Errorf("%+v", *e)
				}
			}
		}
	})

	// served maps over a server that takes 100 ms, and counts the executors that took part.
	served := func(t *testing.T, count int, arrive func(*http.Request), opts ...mayfly.RunOption) int {
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			arrive(r)
			time.Sleep(100 * time.Millisecond)
		}))
		defer server.Close()
		processes := map[int]bool{}
		for _, r := range onceEach(t, count, visit.Map(t.Context(), app, slices.Repeat([]string{server.URL}, count), opts...)) {
			if processes[r.Value] = true; r.Err != nil {
				t.Fatal(r.Err)
			}
		}
		return len(processes)
	}

	t.Run("concurrency", func(t *testing.T) {
		g := newGate(executors * 20)
		served(t, 300, func(r *http.Request) { g.pass(r.Context()) }, mayfly.Concurrency(20))
		g.check(t)
	})

	// A busy machine can only lower the rate. That it is reached is tested in virtual time.
	t.Run("rate limit", func(t *testing.T) {
		const rate = 100
		var mu sync.Mutex
		arrived, start := 0, time.Now()
		processes := served(t, 3*rate, func(*http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if arrived++; float64(arrived) > executors+1.01*rate*time.Since(start).Seconds() {
				t.Errorf("%d requests in %v", arrived, time.Since(start))
			}
		}, mayfly.RateLimit(rate), mayfly.Concurrency(6))
		if processes < 2 {
			t.Errorf("only %d executor took part", processes)
		}
	})

	t.Run("files", func(t *testing.T) {
		if got, err := echoFile.Call(t.Context(), app, "s3://data/a"); string(got) != "text" || err != nil {
			t.Fatal(got, err)
		}
	})

	t.Run("settings and secrets", func(t *testing.T) {
		const secret = "correct-horse-battery"
		_, err := secretsmanager.New(secretsmanager.Options{
			BaseEndpoint: &stack.Endpoint, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
			HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		}).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: sdk.String("prod/db"), SecretString: sdk.String(secret)})
		if err != nil {
			t.Fatal(err)
		}
		results := onceEach(t, 2, useSecret.Map(t.Context(), app, []string{"prod/db", "prod/other"}))
		mustMention(t, results[0].Err, "db1 refused [redacted], of 21 bytes")
		mustMention(t, results[1].Err, `"prod/other" does not exist`)

		if err := app.Close(); err != nil {
			t.Fatal(err)
		}
		if log := taskLogs(t); strings.Contains(log, secret) || !strings.Contains(log, "printed [redacted]") || !strings.Contains(log, "secret=[redacted]") {
			t.Errorf("the log is %.2000q", log)
		}
	})
}

// taskLogs returns what the tasks of the emulated stack's only application wrote.
func taskLogs(t *testing.T) string {
	stack, err := cluster.Connect(t.Context(), "emulated")
	if err != nil {
		t.Fatal(err)
	}
	apps, err := stack.Apps(t.Context())
	if err != nil || len(apps) != 1 {
		t.Fatal(apps, err)
	}
	var log strings.Builder
	if err := history.TailLines(stack.History(), apps[0].ID).Next(t.Context(), func(l history.Line) { fmt.Fprintln(&log, l.Text) }); err != nil {
		t.Fatal(err)
	}
	return log.String()
}
