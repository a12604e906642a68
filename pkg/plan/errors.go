package plan

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/mayfly/mayfly/pkg/wire"
)

// Fatal marks an error as one that another attempt would meet again.
func Fatal(err error) error {
	return &fatal{err, wire.Failure{Kind: wire.Fatal, Message: err.Error()}}
}

type fatal struct {
	error
	failure wire.Failure
}

func (f *fatal) Unwrap() []error { return []error{&f.failure, f.error} }

// Reject records a mistake in the builder, which fails the job before it starts.
func (p Place) Reject(err error) {
	if err != nil && p.Graph.err == nil {
		p.Graph.err = Fatal(fmt.Errorf("%v: %w", p, err))
	}
}

// Blame puts the operator's name before an error, and keeps its kind.
func (p Place) Blame(err error) error {
	var failure *wire.Failure
	if !errors.As(err, &failure) {
		return fmt.Errorf("%v: %w", p, err)
	}
	blamed := *failure
	blamed.Message, blamed.Stack = fmt.Sprintf("%v: %v", p, err), ""
	return &blamed
}

// Catch calls f, and turns a panic into an error with the user's stack.
func Catch(f func() error) (err error) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		var failure *wire.Failure
		if aborted, ok := value.(abort); ok {
			err = aborted.err
		} else if e, ok := value.(error); ok && errors.As(e, &failure) {
			err = e
		} else {
			err = &wire.Failure{Message: fmt.Sprint("panic: ", value), Stack: userStack()}
		}
	}()
	return f()
}

func userStack() string {
	var pcs [64]uintptr
	var all, user []string
	for frames, more := runtime.CallersFrames(pcs[:runtime.Callers(4, pcs[:])]), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		line := fmt.Sprintf("%s\n\t%s:%d", f.Function, f.File, f.Line)
		all = append(all, line)
		if isUser(f) && !strings.HasPrefix(f.Function, "sync.") {
			user = append(user, line)
		}
	}
	if len(user) == 0 {
		user = all // the fault is the engine's own
	}
	return strings.Join(user, "\n")
}
