package mayfly

import (
	"context"
	"fmt"
	"iter"
	"reflect"

	"github.com/mayfly/mayfly/pkg/codec"
	"github.com/mayfly/mayfly/pkg/ops"
	"github.com/mayfly/mayfly/pkg/plan"
	"github.com/mayfly/mayfly/pkg/planner"
)

// Func is a function from A to R that runs on executors.
type Func[A, R any] struct{ job *plan.Job }

// Result is what a [Func] gave for one input. If the input itself failed, Err is
// an [*ItemError]. Any other error says why it was not run to its end: a
// cancelled context, say, or a closed App.
type Result[R any] struct {
	Value R
	Err   error
}

// ItemError says why a function failed for one input or record.
type ItemError = plan.ItemError

// DefineFunc makes a function for executors. Like [Define], it must be assigned
// to a package variable, under a name of its own.
//
// f is called from many goroutines, and may be called more than once for an
// input, even after it has succeeded.
func DefineFunc[A, R any](name string, f func(task *Task, arg A) (R, error)) *Func[A, R] {
	job := newFunc(name, reflect.TypeFor[A](), reflect.TypeFor[R](), func(c *ops.Call, in, out any) (err error) {
		*out.(*R), err = f(&Task{c}, *in.(*A))
		return err
	})
	plan.Define(job)
	checkFunc(job, reflect.TypeFor[A](), reflect.TypeFor[R]())
	return &Func[A, R]{job}
}

func newFunc(name string, arg, result reflect.Type, f ops.Function) *plan.Job {
	return &plan.Job{Name: name, Decode: decodeAny[struct{}], Describe: func(g *plan.Graph, _ any) *plan.Value {
		return ops.Batches(g.At("Func"), arg, result, f)
	}}
}

func checkFunc(job *plan.Job, arg, result reflect.Type) {
	if err := codec.Check(arg); err != nil {
		job.Reject(fmt.Errorf("its argument: %w", err))
	}
	if err := codec.Check(result); err != nil {
		job.Reject(fmt.Errorf("its result: %w", err))
	}
}

// Map calls the function for each input, and yields each index once, with its
// result, as the calls finish. The work starts with the loop, and leaving the
// loop cancels the rest. The inputs must not change meanwhile.
//
// An input whose call fails, panics or kills its executor is tried again, and
// does not fail the others. Besides [InPool], Map takes any [Limit].
func (f *Func[A, R]) Map(ctx context.Context, app *App, in []A, opts ...RunOption) iter.Seq2[int, Result[R]] {
	return func(yield func(int, Result[R]) bool) {
		arg, value := new(A), new(R)
		app.apply(ctx, f.job, runConfigOf(opts), planner.Calls{
			Count: len(in), Arg: arg, Result: value,
			Load: func(i int) { *arg = in[i] },
			Yield: func(i int, err error) bool {
				if err != nil {
					return yield(i, Result[R]{Err: err})
				}
				return yield(i, Result[R]{Value: *value})
			},
		})
	}
}

// Call is Map for a single input.
func (f *Func[A, R]) Call(ctx context.Context, app *App, arg A, opts ...RunOption) (R, error) {
	var only Result[R]
	for _, only = range f.Map(ctx, app, []A{arg}, opts...) {
		// Leaving the loop would cancel the task's last report.
	}
	return only.Value, only.Err
}

func (a *App) apply(ctx context.Context, job *plan.Job, c runConfig, calls planner.Calls) {
	prepared, err := a.prepare(job, func() ([]byte, error) { return nil, nil }, c)
	if err == nil && c.limits.err != nil {
		err = fmt.Errorf("function %q: %w", job.Name, c.limits.err)
	}
	if err != nil {
		calls.Refuse(err)
		return
	}
	calls.Limits = c.limits.Limits
	a.planner.Apply(ctx, prepared, calls)
}
