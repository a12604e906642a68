package runner

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/wire"
)

// watchList holds the values that tasks share and must not change.
type watchList struct {
	mu     sync.Mutex
	checks []func() error
}

// add watches a job's argument or a broadcast, which as tells apart from the engine's own values.
func (w *watchList) add(value any, hash wire.Hash, as any) {
	var what string
	switch as := as.(type) {
	case *plan.Job:
		what = fmt.Sprintf("the argument of job %q", as.Name)
	case reflect.Type:
		what = fmt.Sprintf("a broadcast %v", as)
	default:
		return
	}
	slot := reflect.New(reflect.TypeOf(value))
	slot.Elem().Set(reflect.ValueOf(value))
	encoder := plan.Bind(slot.Interface())
	w.mu.Lock()
	defer w.mu.Unlock()
	w.checks = append(w.checks, func() error {
		if wire.HashOf(encoder.Append(nil)) != hash {
			return plan.Fatal(errors.New("job code changed " + what + ", which all of an executor's tasks share: change a copy"))
		}
		return nil
	})
}

// check reports a changed value once, so that later jobs are not blamed for it.
func (w *watchList) check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, check := range w.checks {
		if err := check(); err != nil {
			w.checks = slices.Delete(w.checks, i, i+1)
			return err
		}
	}
	return nil
}
