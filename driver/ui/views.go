package ui

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/wire"
)

const (
	pageSize    = 50
	maxFailures = 20
	maxStages   = 200 // of a job, the latest
	// A stage is skewed if its slowest task took skewRatio times the median, and
	// skewMillis more: among quick tasks, a ratio is noise.
	skewRatio  = 3
	skewMillis = 200
)

// page is a part of a long list.
type page[T any] struct {
	Rows   []T `json:"rows"`
	Offset int `json:"offset"`
	Size   int `json:"size"`
	Total  int `json:"total"`
}

func pageOf[T, V any](all []T, offset int, view func(T) V) page[V] {
	p := page[V]{Offset: min(max(0, offset), len(all)), Size: pageSize, Total: len(all)}
	for _, item := range all[p.Offset:min(p.Offset+pageSize, len(all))] {
		p.Rows = append(p.Rows, view(item))
	}
	return p
}

type jobRow struct {
	event.Job
	span
	Totals event.Totals `json:"totals"`
}

func (j *job) row(now moment) jobRow { return jobRow{j.Job, j.until(now), j.totals} }

type stageView struct {
	event.Stage
	span
	Done    int          `json:"done"` // partitions
	Running int          `json:"running"`
	Failed  int          `json:"failed"`
	Metrics wire.Metrics `json:"metrics"`
	// Spread has the least, the quartiles and the most of each measure, over the winners.
	Spread map[string][5]float64 `json:"spread"`
	Skewed bool                  `json:"skewed"`
}

// measures are what tasks can be compared by.
var measures = map[string]func(t *task, now moment) float64{
	"duration":     func(t *task, now moment) float64 { return t.until(now).End - t.Start },
	"records":      func(t *task, _ moment) float64 { return float64(t.Records) },
	"input":        func(t *task, _ moment) float64 { return float64(t.Metrics.InputBytes) },
	"shuffleRead":  func(t *task, _ moment) float64 { return float64(t.Metrics.ShuffleRead) },
	"shuffleWrite": func(t *task, _ moment) float64 { return float64(t.Metrics.ShuffleWrite) },
	"spill":        func(t *task, _ moment) float64 { return float64(t.Metrics.SpillBytes) },
	"output":       func(t *task, _ moment) float64 { return float64(t.Metrics.OutputBytes) },
}

func (s *stage) view(now moment) stageView {
	v := stageView{Stage: s.Stage, span: s.until(now), Spread: map[string][5]float64{}}
	winners := map[[2]int]*task{} // the latest, where a partition was computed again
	var slowest float64
	for _, t := range s.tasks {
		switch state := t.until(now).State; {
		case t.Won:
			winners[[2]int{t.Stage, t.Partition}] = t
		case state == history.Running:
			v.Running++
			slowest = max(slowest, measures["duration"](t, now))
		case state == history.Failed:
			v.Failed++
		}
	}
	if v.Done = len(winners); v.Done == 0 {
		return v
	}
	tasks := slices.Collect(maps.Values(winners))
	for _, t := range tasks {
		v.Metrics.Add(t.Metrics)
	}
	values := make([]float64, len(tasks))
	for name, measure := range measures {
		for i, t := range tasks {
			values[i] = measure(t, now)
		}
		slices.Sort(values)
		last := len(values) - 1
		v.Spread[name] = [5]float64{values[0], values[last/4], values[last/2], values[last*3/4], values[last]}
	}
	median := v.Spread["duration"][2]
	slowest = max(slowest, v.Spread["duration"][4])
	v.Skewed = slowest >= skewRatio*median && slowest >= median+skewMillis
	return v
}

// failure stands for the tasks of a stage that failed in the same way.
type failure struct {
	First   *event.Task `json:"first"`
	Message string      `json:"message"`
	Count   int         `json:"count"`
}

type jobView struct {
	jobRow
	Planning float64     `json:"planning"` // milliseconds before its first stage
	Stages   []stageView `json:"stages"`
	Omitted  int         `json:"omitted"` // stages
	Failures []*failure  `json:"failures"`
}

func (m *model) jobView(j *job, now moment) jobView {
	v := jobView{jobRow: j.row(now)}
	if v.Planning = j.planned - v.Start; len(j.stages) == 0 {
		v.Planning = v.End - v.Start
	}
	shown := map[int]bool{}
	v.Omitted = max(0, len(j.stages)-maxStages)
	for i, s := range j.stages {
		shown[s.ID] = true
		v.Failures = append(v.Failures, s.failures(maxFailures-len(v.Failures))...)
		if i >= v.Omitted {
			v.Stages = append(v.Stages, s.view(now))
		}
	}
	for _, s := range j.stages[v.Omitted:] {
		for _, id := range s.Parents {
			if parent := m.stages[id]; parent != nil && !shown[id] {
				shown[id] = true
				view := parent.view(now)
				if view.State == history.Succeeded {
					view.State = reused
				}
				v.Stages = append(v.Stages, view)
			}
		}
	}
	slices.SortFunc(v.Stages, func(a, b stageView) int { return cmp.Compare(a.ID, b.ID) })
	return v
}

func (s *stage) failures(limit int) []*failure {
	var list []*failure
	for _, t := range s.tasks {
		if t.State != history.Failed {
			continue
		}
		if i := slices.IndexFunc(list, func(f *failure) bool { return f.Message == t.Message }); i >= 0 {
			list[i].Count++
		} else if len(list) < limit {
			list = append(list, &failure{t.Task, t.Message, 1})
		}
	}
	return list
}

// taskPage sorts by a measure, largest first, or else by partition.
func (s *stage) taskPage(by string, offset int, now moment) page[task] {
	type keyed struct {
		key float64
		*task
	}
	measure := measures[by]
	tasks := make([]keyed, len(s.tasks))
	for i, t := range s.tasks {
		if tasks[i] = (keyed{float64(t.Partition), t}); measure != nil {
			tasks[i].key = -measure(t, now)
		}
	}
	slices.SortFunc(tasks, func(a, b keyed) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return cmp.Compare(a.ID, b.ID)
	})
	return pageOf(tasks, offset, func(t keyed) task { return task{t.Task, t.until(now)} })
}
