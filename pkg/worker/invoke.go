package worker

import (
	"context"
	"errors"

	"github.com/mayfly/mayfly/pkg/registry"
)

// Request asks a worker to run one executor. It is the function's payload.
type Request struct {
	App       string           `json:"app"`
	Executor  string           `json:"executor"`
	Program   registry.Program `json:"program"`
	Cores     int              `json:"cores"`
	Memory    int64            `json:"memory"`    // for all cores together; the executor is killed beyond it
	Allowance int64            `json:"allowance"` // the part of Memory that its tasks plan to use
}

var (
	// ErrThrottled means that there was no capacity, and the worker did not run.
	// The error's text depends only on the cause, so repeats can be told apart from news.
	ErrThrottled = errors.New("invocations are throttled")
	// ErrRefused means that the worker did not run for some other reason, such
	// as a missing function or permission.
	ErrRefused = errors.New("invocation was refused")
)

// Invoker runs worker functions.
type Invoker interface {
	// Invoke runs a worker once, and waits for its end. A worker that died
	// gives an Exit too. After an error other than ErrThrottled and ErrRefused
	// the worker may be running still, and only its heartbeat can tell.
	Invoke(ctx context.Context, function string, r *Request) (registry.Exit, error)
}
