package ui

import (
	"cmp"
	"math"
	"slices"

	"github.com/mayfly/mayfly/pkg/history"
)

// maxBars tasks are drawn, the longest. The rest would be thinner than a pixel.
const maxBars = 150_000

// barStates gives the numbers that stand for states in a timeline.
var barStates = []history.State{history.Succeeded, history.Running, history.Failed, superseded, history.Lost}

// timeline has a row for each core of each executor that ran a job's tasks.
type timeline struct {
	Executors []lane          `json:"executors"`
	States    []history.State `json:"states"`
	// Bars has seven numbers for each task: row, start, duration (both in
	// microseconds), stage, partition, attempt and state. Objects would be four
	// times the size.
	Bars    []int64 `json:"bars"`
	Omitted int     `json:"omitted"`
}

type lane struct {
	Name string `json:"name"`
	Rows int    `json:"rows"`
}

func (m *model) timeline(j *job, now moment) timeline {
	var tasks []task
	for _, s := range j.stages {
		for _, t := range s.tasks {
			// A stage that was computed again also has tasks of other jobs.
			if ran := t.until(now); t.Executor != "" && ran.End >= j.Start && ran.Start <= j.until(now).End {
				tasks = append(tasks, task{t.Task, ran})
			}
		}
	}
	line := timeline{States: barStates, Omitted: max(0, len(tasks)-maxBars)}
	if line.Omitted > 0 {
		slices.SortFunc(tasks, func(a, b task) int { return cmp.Compare(b.End-b.Start, a.End-a.Start) })
		tasks = tasks[:maxBars]
	}
	slices.SortFunc(tasks, func(a, b task) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.ID, b.ID)) })
	byExecutor := map[string][]*task{}
	for i := range tasks {
		name := tasks[i].Executor
		if byExecutor[name] == nil {
			line.Executors = append(line.Executors, lane{Name: name})
		}
		byExecutor[name] = append(byExecutor[name], &tasks[i])
	}
	// Numbers in names sort by length first.
	slices.SortFunc(line.Executors, func(a, b lane) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	line.Bars = make([]int64, 0, 7*len(tasks))
	top := 0
	for i := range line.Executors {
		lane := &line.Executors[i]
		cores := math.MaxInt
		if x := m.byName[lane.Name]; x != nil && x.Cores > 0 {
			cores = x.Cores
		}
		// Reports come late and in batches, so a task may have ended before its
		// End. Going backwards, one that finds every core busy moves earlier.
		var free []float64 // each row is free until then
		for _, t := range slices.Backward(byExecutor[lane.Name]) {
			row := slices.IndexFunc(free, func(until float64) bool { return until >= t.End })
			if row < 0 && len(free) < cores {
				row, free = len(free), append(free, t.End)
			} else if row < 0 {
				row = slices.Index(free, slices.Max(free))
				t.Start, t.End = t.Start-(t.End-free[row]), free[row]
			}
			free[row] = t.Start
			line.Bars = append(line.Bars, int64(top+row), int64(t.Start*1000), int64((t.End-t.Start)*1000),
				int64(t.Stage), int64(t.Partition), int64(t.Attempt), int64(slices.Index(barStates, t.State)))
		}
		lane.Rows = len(free)
		top += lane.Rows
	}
	return line
}
