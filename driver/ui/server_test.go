package ui

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeStack has one worker, and notes what is killed.
type fakeStack struct {
	worker string
	mu     sync.Mutex
	killed []string
}

func (s *fakeStack) Workers(context.Context) ([]registry.Worker, error) {
	return []registry.Worker{{ID: s.worker, Host: s.worker, App: s.worker}}, nil
}

func (s *fakeStack) Kill(_ context.Context, app string) (cluster.AppStatus, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.killed = append(s.killed, app)
	return cluster.AppStatus{}, nil
}

func (s *fakeStack) kills() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.killed, " ")
}

func serve(t testing.TB, source Source) *Server {
	s, err := Listen(source, 0)
	must(t, err)
	done := make(chan error)
	go func() { done <- s.Serve(t.Context()) }()
	t.Cleanup(func() { must(t, <-done) })
	return s
}

func (s *Server) origin() string { return "http://" + s.listener.Addr().String() }

// call sends the token, unless header replaces it.
func call(t testing.TB, s *Server, method, path string, header ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.origin()+path, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+s.token)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
		request.Host = request.Header.Get("Host")
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

func get[T any](t testing.TB, s *Server, path string) (value T) {
	t.Helper()
	status, body := call(t, s, "GET", "/api/apps/"+path)
	if err := json.Unmarshal([]byte(body), &value); err != nil {
		t.Fatalf("%s: %d %.200s", path, status, body)
	}
	return value
}

// script writes an application's events, with text wherever a user's would be.
type script struct {
	log   *history.EventLog
	text  string
	start time.Time
	at    time.Duration
	tasks int64
}

func newScript(s store.Store, app, text string) *script {
	w := &script{log: history.NewEventLog(s, app), text: text, start: time.Now()}
	w.emit(event.Event{Kind: event.AppStarted, App: &event.App{ID: app, Name: text, Master: "aws://" + text}})
	return w
}

func (w *script) emit(e event.Event) {
	e.Time = w.start.Add(w.at)
	w.log.Record(e)
}

// stage runs tasks that take these times on four executors with one core each.
// A negative time is a task that fails first.
func (w *script) stage(job, id int, parents []int, times ...time.Duration) {
	stage := &event.Stage{ID: id, Job: job, Name: w.text, Operators: []string{w.text}, Parents: parents, Partitions: len(times), Tasks: len(times)}
	w.emit(event.Event{Kind: event.StageSubmitted, Stage: stage})
	free := []time.Duration{w.at, w.at, w.at, w.at}
	for i, took := range times {
		run := func(task event.Task, message string) {
			w.tasks++
			task.ID, task.Stage, task.Partition, task.Executor = w.tasks, id, i, fmt.Sprint(w.text, i%4)
			task.Metrics = wire.Metrics{Duration: took.Abs(), ShuffleWrite: 1000}
			free[i%4] += took.Abs()
			w.at = free[i%4]
			w.emit(event.Event{Kind: event.TaskEnded, Task: &task, Message: message})
		}
		if took < 0 {
			run(event.Task{Stack: "stack " + w.text}, "failure "+w.text)
		}
		run(event.Task{Won: true}, "")
	}
	w.at = max(free[0], free[1], free[2], free[3])
	w.emit(event.Event{Kind: event.StageEnded, Stage: stage})
}

func (w *script) job(id int, stages func()) {
	w.emit(event.Event{Kind: event.JobStarted, Job: &event.Job{ID: id, Name: w.text, Pool: w.text}})
	stages()
	w.emit(event.Event{Kind: event.JobEnded, Job: &event.Job{ID: id, Name: w.text, Pool: w.text, Counters: map[string]int64{w.text: 1234}}})
}

// sample leaves a running application, with a skewed stage, failures and a reused stage.
func sample(t testing.TB, text string) (store.Store, *script) {
	const s = time.Second
	memory := store.NewMemory()
	w := newScript(memory, "app", text)
	for i := range 4 {
		w.emit(event.Event{Kind: event.ExecutorAdded, Executor: &event.Executor{ID: fmt.Sprint(text, i), Cores: 1}})
	}
	w.job(0, func() {
		w.at += 2 * s
		w.stage(0, 0, nil, s, s, 9*s, s, s)
		w.stage(0, 1, []int{0}, s, -s, -s)
	})
	w.job(1, func() { w.stage(1, 2, []int{0}, s) })
	w.emit(event.Event{Kind: event.Warning, Message: text})
	w.emit(event.Event{Kind: event.ExecutorRemoved, Executor: &event.Executor{ID: text + "0"}, Message: text})
	w.emit(event.Event{Kind: event.Spent, Usage: &cost.Usage{Dollars: 0.0123}})
	lines := history.NewTaskLog(memory, "app", "1")
	lines.Add("first "+text, history.Task{Stage: 1, Partition: 1})
	lines.Add("second", history.Task{Stage: 1, Partition: 2})
	must(t, lines.Close())
	t.Cleanup(func() { must(t, w.log.Close()) })
	for _, err := history.Find(t.Context(), memory, "app"); err != nil; _, err = history.Find(t.Context(), memory, "app") {
		time.Sleep(20 * time.Millisecond)
	}
	return memory, w
}

// large has one job of 100,000 tasks.
func large(t testing.TB) store.Store {
	memory := store.NewMemory()
	w := newScript(memory, "app", "large")
	random := rand.New(rand.NewPCG(1, 2))
	times := make([]time.Duration, 100_000)
	for i := range times {
		times[i] = time.Duration(1+random.IntN(1000)) * time.Millisecond
	}
	w.job(0, func() { w.stage(0, 0, nil, times...) })
	must(t, w.log.Close())
	return memory
}

func TestJobsShowSkewFailuresAndReuse(t *testing.T) {
	t.Parallel()
	memory, _ := sample(t, "x")
	s := serve(t, Source{History: memory})
	job := get[jobView](t, s, "app/jobs/0")
	if first := job.Stages[0]; !first.Skewed || job.Stages[1].Skewed || first.Spread["duration"] != [5]float64{1000, 1000, 1000, 1000, 9000} {
		t.Errorf("skew: %+v", job.Stages)
	}
	if job.Planning != 2000 {
		t.Errorf("planning took %v ms", job.Planning)
	}
	if second := job.Stages[1]; second.Done != 3 || second.Failed != 2 || second.Metrics.ShuffleWrite != 3000 {
		t.Errorf("failed attempts: %+v", second)
	}
	if len(job.Failures) != 1 || job.Failures[0].Count != 2 || job.Failures[0].First.Stack != "stack x" {
		t.Errorf("failures: %+v", job.Failures)
	}
	if stages := get[jobView](t, s, "app/jobs/1").Stages; len(stages) != 2 || stages[0].State != reused {
		t.Errorf("reuse: %+v", stages)
	}
	if line := get[timeline](t, s, "app/jobs/0/timeline"); len(line.Bars) != 7*10 || len(line.Executors) != 4 || line.Executors[0].Rows != 1 {
		t.Errorf("timeline: %+v", line)
	}
	if rows := get[struct{ Tasks page[task] }](t, s, "app/stages/0?by=duration").Tasks.Rows; rows[0].Partition != 2 {
		t.Errorf("the slowest task is %+v", rows[0].Task)
	}
	for path, want := range map[string]int{
		"nobody": 404, "app/jobs/9": 404, "app/stages/x": 404, "..%2Fapp": 404, "app/stages/0?tasks=-5&by=x": 200, "app?jobs=999": 200,
	} {
		if status, body := call(t, s, "GET", "/api/apps/"+path); status != want {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
}

func TestOnlyItsOwnPageIsServed(t *testing.T) {
	stack := &fakeStack{}
	s := serve(t, Source{History: store.NewMemory(), Stack: stack})
	const kill = "/api/apps/app/kill"
	for _, c := range []struct {
		method, path, name, value string
		want                      int
	}{
		{"GET", "/api/apps", "Authorization", "", 401},
		{"GET", "/api/workers", "Authorization", "Bearer wrong", 401},
		{"GET", "/api/apps/app/logs", "Authorization", "Bearer ", 401},
		{"POST", kill, "Authorization", "", 401},
		{"GET", "/api/apps", "Host", "other.test", 403},
		{"GET", "/", "Host", "localhost.other.test:80", 403},
		{"POST", kill, "Origin", "http://other.test", 403},
		{"POST", kill, "Sec-Fetch-Site", "same-site", 403},
		{"GET", kill, "Accept", "*/*", 404},
		{"GET", "/api/apps", "Host", "localhost:9", 200},
	} {
		if status, _ := call(t, s, c.method, c.path, c.name, c.value); status != c.want {
			t.Errorf("%+v: got %d", c, status)
		}
	}
	if stack.kills() != "" {
		t.Error("a refused request killed an application")
	}
}

// BenchmarkHundredThousandTasks times a job's page, cold and once the log has been read.
func BenchmarkHundredThousandTasks(b *testing.B) {
	s := serve(b, Source{History: large(b)})
	for _, name := range []string{"cold", "warm"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if name == "cold" {
					s.open = nil
				}
				call(b, s, "GET", "/api/apps/app/jobs/0")
				call(b, s, "GET", "/api/apps/app/jobs/0/timeline")
			}
		})
	}
}

func TestTasksReportedTogetherAreDrawnInTurn(t *testing.T) {
	m := newModel(time.Time{})
	m.apply(event.Event{Kind: event.ExecutorAdded, Executor: &event.Executor{ID: "x", Cores: 1}})
	m.apply(event.Event{Kind: event.StageSubmitted, Stage: &event.Stage{}})
	for id := range 3 {
		m.apply(event.Event{Kind: event.TaskEnded, Time: time.Time{}.Add(10 * time.Millisecond), Task: &event.Task{
			ID: int64(id), Partition: id, Executor: "x", Won: true, Metrics: wire.Metrics{Duration: 2 * time.Millisecond},
		}})
	}
	got := fmt.Sprint(m.timeline(m.jobs[0], moment{at: 10}).Bars)
	if want := "[0 8000 2000 0 2 0 0 0 6000 2000 0 1 0 0 0 4000 2000 0 0 0 0]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBatchesFoldIntoOneStage(t *testing.T) {
	m := newModel(time.Time{})
	for id := range 1000 {
		batch := &event.Stage{ID: id, Partitions: 1, Batch: true}
		m.apply(event.Event{Kind: event.StageSubmitted, Stage: batch})
		m.apply(event.Event{Kind: event.TaskEnded, Task: &event.Task{ID: int64(id), Stage: id, Won: true}})
		m.apply(event.Event{Kind: event.StageEnded, Stage: batch})
	}
	m.apply(event.Event{Kind: event.JobEnded, Job: &event.Job{}})
	stages := m.jobView(m.jobs[0], moment{}).Stages
	if s := stages[0]; len(stages) != 1 || s.Done != 1000 || s.Partitions != 1000 || s.State != history.Succeeded {
		t.Errorf("%d stages, the first %+v", len(stages), s)
	}
}
