package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/redact"
	"github.com/mayfly/mayfly/pkg/wire"
)

// grace is how long a call may take to notice that its context has ended.
// Nothing can stop a goroutine, so after that it is left behind.
const grace = 250 * time.Millisecond

var errGoexit = errors.New("the function called runtime.Goexit")

// Call is one call of the user's code, and is that code's context.
type Call struct {
	context.Context
	plan.Cleanups
	Task           *plan.Task
	Index, Attempt int
}

// Function is the user's function of one record, on slots.
type Function func(c *Call, in, out any) error

type callKey struct{}

// Value implements context.Context.
func (c *Call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// CallOf returns the Call that a context derives from, or nil.
func CallOf(ctx context.Context) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	return c
}

// run calls f on this goroutine, and turns a panic into an error.
func (c *Call) run(f func(*Call) error) error {
	defer c.End()
	return plan.Catch(func() error {
		err := f(c)
		if err != nil {
			_ = plan.NewItemError(err, 0) // its methods are the user's code too, and panic for a nil pointer
		}
		return err
	})
}

// isolate is run on a goroutine of its own, with a timeout unless that is zero.
// After an error f may still be running, so nothing that it uses can be reused.
func (c *Call) isolate(timeout time.Duration, f func(*Call) error) (err error) {
	defer c.limit(timeout)()
	done := make(chan error, 1)
	go func() {
		err := errGoexit
		defer func() { done <- err }()
		err = c.run(f)
	}()
	select {
	case err = <-done:
	case <-c.Done():
		select {
		case err = <-done:
		case <-time.After(grace):
			err = c.Err()
		}
	}
	if err != nil && c.Err() != nil {
		return context.Cause(c)
	}
	return err
}

// limit gives a call that has not started a timeout, unless that is zero.
func (c *Call) limit(timeout time.Duration) (cancel func()) {
	if timeout == 0 {
		return func() {}
	}
	c.Context, cancel = context.WithTimeoutCause(c.Context, timeout, timeoutError(timeout))
	return cancel
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("timed out after %v", time.Duration(e)) }

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// itemError describes a call's error, with no secret in it. An error that only
// the driver can mend is not the item's, so it also stops the task.
func itemError(t *plan.Task, err error, attempts int) *plan.ItemError {
	if f, ok := errors.AsType[*wire.Failure](err); ok && f.Kind == wire.BlobMissing {
		t.Stop(err)
	}
	e := plan.NewItemError(err, attempts)
	e.Message, e.Stack = redact.Process.String(e.Message), redact.Process.String(e.Stack)
	return e
}
