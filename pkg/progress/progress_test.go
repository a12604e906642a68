package progress

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/wire"
)

func TestPlainLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d := New(&out)
		show := func(e event.Event) {
			e.Time = time.Now()
			d.Show(e)
		}
		app := &event.App{Emulated: true}
		quick := &event.Stage{ID: 0, Name: "quick", Tasks: 1}
		slow := &event.Stage{ID: 1, Name: "Map at \x1b[2Jmain.go:7", Tasks: 2}
		show(event.Event{Kind: event.AppStarted, App: app})
		show(event.Event{Kind: event.JobStarted})
		time.Sleep(10 * time.Second)
		show(event.Event{Kind: event.StageSubmitted, Stage: quick})
		time.Sleep(quiet / 2)
		show(event.Event{Kind: event.StageEnded, Stage: quick})
		show(event.Event{Kind: event.StageSubmitted, Stage: slow})
		show(event.Event{Kind: event.TaskStarted, Task: &event.Task{ID: 1, Stage: 1}})
		show(event.Event{Kind: event.TaskStarted, Task: &event.Task{ID: 2, Stage: 1}})
		time.Sleep(time.Second)
		show(event.Event{Kind: event.TaskEnded, Task: &event.Task{ID: 1, Stage: 1}, Message: "two\nlines"})
		show(event.Event{Kind: event.TaskEnded, Task: &event.Task{ID: 3, Stage: 1, Killed: true}, Message: "stopped"})
		show(event.Event{Kind: event.TaskEnded, Task: &event.Task{ID: 4, Stage: 1, Won: true, Metrics: wire.Metrics{InputBytes: 2e9}}})
		time.Sleep(11 * time.Second)
		show(event.Event{Kind: event.Warning, Message: "no capacity"})
		show(event.Event{Kind: event.TaskEnded, Task: &event.Task{ID: 2, Stage: 1, Won: true, Metrics: wire.Metrics{ShuffleWrite: 3000}}})
		show(event.Event{Kind: event.StageEnded, Stage: slow})
		show(event.Event{Kind: event.Spent, Usage: &cost.Usage{GBSeconds: 20, Requests: cost.Requests{SQS: 1200}, Dollars: 0.00075}})
		time.Sleep(750 * time.Millisecond)
		show(event.Event{Kind: event.AppEnded, App: app})
		want := `mayfly: no stage is running while the driver works; it may be listing, uploading or committing files
stage 1 Map at \x1b[2Jmain.go:7: 0/2 tasks, 2 running, 500ms
stage 1 task 0.0 failed: two\nlines
stage 1 Map at \x1b[2Jmain.go:7: 1/2 tasks, 1 failed, 1 running, 10.6s
mayfly: warning: no capacity
stage 1 Map at \x1b[2Jmain.go:7: 2/2 tasks, 1 failed, done in 12.0s
mayfly: done in 23.0s: 2 stages, 2 tasks, 1 failed attempt, 2.0 GB read, 3.0 kB shuffled; ` +
			"20.0 GB-s, 1,200 requests, estimated $0.00075 (emulated: nothing is billed)\n"
		if out.String() != want {
			t.Errorf("got:\n%swant:\n%s", &out, want)
		}
	})
}

func TestAStageMayComeToRunMoreTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d, s := New(&out), &event.Stage{Name: "Map", Tasks: 1, Partitions: 4}
		d.Show(event.Event{Kind: event.StageSubmitted, Stage: s})
		for id := range int64(2) {
			d.Show(event.Event{Kind: event.TaskEnded, Task: &event.Task{ID: id, Won: true}})
		}
		time.Sleep(time.Second)
		d.Show(event.Event{Kind: event.StageEnded, Stage: s})
		if !strings.Contains(out.String(), "2/4 tasks") {
			t.Errorf("got %q", &out)
		}
	})
}

type sized struct{ console }

func (*sized) GetTermSize() (width, height int, err error) { return 100, 40, nil }

// The bubble fails the test if mpb's goroutines outlive the last bar.
func TestBarsComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, err := os.Create(filepath.Join(t.TempDir(), "terminal"))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		d := New(file)
		d.terminal = &sized{console{file: file}}
		for id := range 2 * maxBars {
			d.Show(event.Event{Kind: event.StageSubmitted, Stage: &event.Stage{ID: id, Tasks: 1}})
		}
		time.Sleep(2 * quiet)
		for id := range 2 * maxBars {
			d.mu.Lock()
			if want := min(maxBars, 2*maxBars-id); d.drawn != want {
				t.Errorf("%d bars after %d stages have ended, want %d", d.drawn, id, want)
			}
			d.mu.Unlock()
			d.Show(event.Event{Kind: event.StageEnded, Stage: &event.Stage{ID: id}})
			time.Sleep(2 * tick)
		}
		if d.bars != nil || d.timer != nil || len(d.stages) > 0 {
			t.Error("something outlived the stages")
		}
		out, err := os.ReadFile(file.Name())
		if err != nil || !strings.Contains(string(out), "░ 0/1 tasks") || !strings.Contains(string(out), eraseBelow+"stage 19 : 0/1 tasks, done") {
			t.Errorf("the bars were not drawn and then erased: %v\n%q", err, out)
		}
		// Climbing at the start of a frame would erase what the program has printed.
		for frame := range strings.SplitSeq(string(out), eraseBelow) {
			if strings.Contains(frame, "░") && !strings.HasSuffix(frame, fmt.Sprintf("\x1b[%dA", strings.Count(frame, "\n"))) {
				t.Fatalf("a frame does not end where it began: %q", frame)
			}
		}
	})
}

func TestBatchesShareOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d := New(&out)
		d.Show(event.Event{Kind: event.JobStarted})
		for id := range 100 {
			batch := &event.Stage{ID: id, Job: 1, Name: "resize", Tasks: 1, Batch: true}
			d.Show(event.Event{Kind: event.StageSubmitted, Stage: batch})
			time.Sleep(70 * time.Millisecond)
			d.Show(event.Event{Kind: event.TaskEnded, Task: &event.Task{Stage: id, Won: true}})
			d.Show(event.Event{Kind: event.StageEnded, Stage: batch})
		}
		d.Show(event.Event{Kind: event.JobEnded, Job: &event.Job{ID: 1}})
		want := "job 1 resize: 7/8 tasks, 0 running, 500ms\njob 1 resize: 100/100 tasks, done in 7.0s\n"
		if out.String() != want || len(d.open)+len(d.stages) > 0 {
			t.Errorf("%d stages are left, after:\n%s", len(d.open)+len(d.stages), &out)
		}
	})
}
