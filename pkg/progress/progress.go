// Package progress shows a person how an application is doing: a bar for each
// stage on a terminal, plain lines elsewhere, and a summary at the end.
package progress

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/mayfly/mayfly/pkg/event"
)

const (
	tick = 150 * time.Millisecond
	// quiet is how long a stage runs before it is shown at all.
	quiet = 500 * time.Millisecond
	// linePeriod is how often a stage gets a line where there are no bars.
	linePeriod = 10 * time.Second
	maxBars    = 10
	// pause is how long jobs may run no stage before that is explained.
	pause = 3 * time.Second
	// maxFailures of a stage's failed tasks are shown.
	maxFailures = 3
)

// Display draws an application's progress. It is safe for concurrent use.
type Display struct {
	w        io.Writer
	terminal mpb.ConsoleWriter // nil if w is not one

	mu     sync.Mutex
	start  time.Time
	totals event.Totals
	stages map[int]*stage // those that are running, by ID or batchesOf
	open   map[int]*stage // where each running stage's tasks are counted, by ID
	timer  *time.Timer    // set while any is
	jobs   int            // that are running
	paused *time.Timer    // set while some are, and no stage is
	// bars exists only while it has a bar, and is gone before the StageEnded of
	// the last one returns. What the program then prints is never drawn over.
	bars  *mpb.Progress
	drawn int
}

type stage struct {
	event.Stage
	start        time.Time
	shown        time.Time // when it last got a line or a bar
	done, failed int
	running      map[int64]struct{}
	bar          *mpb.Bar
	status       atomic.Pointer[string] // for mpb's goroutines, which must not take the lock
}

// New returns a Display that writes to w.
func New(w io.Writer) *Display {
	d := &Display{w: w, stages: map[int]*stage{}, open: map[int]*stage{}}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		d.terminal = &console{file: file}
	}
	return d
}

// Show is an event.Listener. After AppEnded the Display has no goroutines.
func (d *Display) Show(e event.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.totals.Add(e)
	switch e.Kind {
	case event.AppStarted:
		d.start = e.Time
	case event.JobStarted:
		d.jobs++
	case event.JobEnded:
		d.jobs--
		d.end(batchesOf(e.Job.ID), e.Message)
	case event.StageSubmitted:
		d.submit(e.Stage)
	case event.TaskStarted, event.TaskEnded:
		d.task(e)
	case event.StageEnded:
		delete(d.open, e.Stage.ID)
		d.end(e.Stage.ID, e.Message)
	case event.Warning:
		d.println("mayfly: warning: " + e.Message)
	case event.AppEnded:
		d.jobs = 0
		for id := range d.stages {
			d.remove(id)
		}
		if d.totals.Stages+d.totals.Tasks+d.totals.FailedTasks > 0 {
			d.println("mayfly: " + summary(d.totals, e.Time.Sub(d.start), e.Message != "", e.App.Emulated))
		}
	default:
	}
	d.watchPause()
}

// watchPause keeps a long upload from looking like a hang.
func (d *Display) watchPause() {
	switch paused := d.jobs > 0 && len(d.stages) == 0; {
	case paused && d.paused == nil:
		d.paused = time.AfterFunc(pause, func() {
			d.Println("mayfly: no stage is running while the driver works; it may be listing, uploading or committing files")
		})
	case !paused && d.paused != nil:
		d.paused.Stop()
		d.paused = nil
	}
}

// Println writes a line above the bars.
func (d *Display) Println(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.println(text)
}

func (d *Display) println(text string) {
	text = Printable(text)
	if d.bars != nil {
		text = eraseBelow + text
	}
	_, _ = fmt.Fprintln(d.w, text) // a job does not fail for want of a reader
}

// batchesOf gives the key under which all of a job's batches are shown.
func batchesOf(job int) int { return -1 - job }

func (d *Display) submit(attempt *event.Stage) {
	key := attempt.ID
	if attempt.Batch {
		key = batchesOf(attempt.Job)
	}
	if s := d.stages[key]; s != nil {
		s.Tasks += attempt.Tasks
	} else {
		d.stages[key] = &stage{Stage: *attempt, start: time.Now(), running: map[int64]struct{}{}}
	}
	d.open[attempt.ID] = d.stages[key]
	if d.timer == nil {
		d.timer = time.AfterFunc(quiet, d.refresh)
	}
}

func (d *Display) end(key int, failure string) {
	if s := d.remove(key); s != nil && !s.shown.IsZero() {
		d.println(fmt.Sprintf("%s: %s, %s", s.title(), s.tasks(), outcome(failure != "", time.Since(s.start))))
	}
}

func (d *Display) task(e event.Event) {
	s := d.open[e.Task.Stage]
	if s == nil {
		return
	}
	if e.Kind == event.TaskStarted {
		s.running[e.Task.ID] = struct{}{}
		return
	}
	delete(s.running, e.Task.ID)
	if e.Task.Won {
		// Another action may have come to need more of the stage's partitions.
		if s.done++; s.done > s.Tasks {
			s.Tasks = max(s.done, s.Partitions)
		}
	} else if e.TaskFailed() {
		// A stage that fails at once needs no commentary before its error.
		if s.failed++; s.failed <= maxFailures && !s.shown.IsZero() {
			d.println(fmt.Sprintf("stage %d task %d.%d failed: %.200s", e.Task.Stage, e.Task.Partition, e.Task.Attempt, e.Message))
		}
	}
}

func (d *Display) remove(id int) *stage {
	s := d.stages[id]
	if s == nil {
		return nil
	}
	if delete(d.stages, id); len(d.stages) == 0 {
		d.timer.Stop()
		d.timer = nil
	}
	if s.bar != nil {
		s.bar.Abort(true)
		if d.drawn--; d.drawn == 0 {
			d.bars.Wait()
			d.bars = nil
		}
	}
	return s
}

func (d *Display) refresh() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer == nil {
		return
	}
	d.timer.Reset(tick)
	now := time.Now()
	for _, id := range slices.Sorted(maps.Keys(d.stages)) {
		s := d.stages[id]
		if now.Sub(s.start) < quiet {
			continue
		}
		status := fmt.Sprintf("%s, %d running, %s", s.tasks(), len(s.running), duration(now.Sub(s.start)))
		if d.terminal != nil {
			s.status.Store(&status)
			s.shown = now
			d.draw(s)
		} else if now.Sub(s.shown) >= linePeriod {
			s.shown = now
			d.println(s.title() + ": " + status)
		}
	}
}

func (d *Display) draw(s *stage) {
	if s.bar == nil && d.drawn < maxBars {
		if d.bars == nil {
			d.bars = mpb.New(mpb.WithConsoleWriter(d.terminal), mpb.WithRefreshRate(tick), mpb.WithWidth(30))
		}
		// With no total at first, a bar never completes by itself. Adding one
		// fails only if the terminal has gone.
		bar, err := d.bars.Add(0, mpb.BarStyle().Lbound("").Filler("█").Tip("█").Padding("░").Rbound("").Build(),
			mpb.PrependDecorators(decor.Name(fmt.Sprintf("%.44s", Printable(s.title())), decor.WCSyncWidthR)),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *s.status.Load() })))
		if err != nil {
			return
		}
		s.bar = bar
		d.drawn++
	}
	if s.bar != nil {
		s.bar.SetTotal(int64(s.Tasks), false)
		s.bar.SetCurrent(int64(s.done))
	}
}

func (s *stage) title() string {
	if s.Batch {
		return fmt.Sprintf("job %d %s", s.Job, s.Name)
	}
	if s.Attempt > 0 {
		return fmt.Sprintf("stage %d (retry %d) %s", s.ID, s.Attempt, s.Name)
	}
	return fmt.Sprintf("stage %d %s", s.ID, s.Name)
}

func (s *stage) tasks() string {
	text := fmt.Sprintf("%d/%d tasks", s.done, s.Tasks)
	if s.failed > 0 {
		text += fmt.Sprintf(", %d failed", s.failed)
	}
	return text
}
