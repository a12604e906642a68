package mayfly

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/mayfly/mayfly/pkg/plan"
)

const (
	maxConcurrency = 10_000
	maxAttempts    = 1000
	// A rate's intervals must fit in a Duration, and be worth timing.
	minRate, maxRate = 1e-4, 1e8
)

// TaskOption applies to an operator that runs the user's code with a Task or a context.
type TaskOption interface{ applyTask(*limitConfig) }

// Limit governs the calls of a function. It is an option of [Func.Map],
// [Func.Call], [RDD.TryMap], [RDD.MapPartitions] and their kin.
type Limit interface {
	TaskOption
	RunOption
}

type limitConfig struct {
	plan.Limits
	err error
}

type limitOption func(*limitConfig)

func (f limitOption) applyTask(c *limitConfig) { f(c) }

func (f limitOption) applyRun(c *runConfig) { f(&c.limits) }

func newLimit[T cmp.Ordered](name string, value, least, most T, set func(*plan.Limits)) Limit {
	return limitOption(func(c *limitConfig) {
		if least <= value && value <= most {
			set(&c.Limits)
		} else {
			c.err = fmt.Errorf("%s is %v, and must be from %v to %v", name, value, least, most)
		}
	})
}

func limitsOf(at plan.Place, opts []TaskOption) plan.Limits {
	var c limitConfig
	for _, o := range opts {
		o.applyTask(&c)
	}
	at.Reject(c.err)
	return c.Limits
}

// Concurrency makes up to n calls at once in each task, for work that waits on
// the network. TryMap keeps the order of its records. MapPartitions calls its
// function n times for each partition, and deals the records among the calls, so
// their order is lost.
func Concurrency(n int) Limit {
	return newLimit("Concurrency", n, 1, maxConcurrency, func(l *plan.Limits) { l.Concurrency = n })
}

// RateLimit starts at most that many calls each second, retries included, over
// all executors together. For MapPartitions it limits the records read.
func RateLimit(perSecond float64) Limit {
	return newLimit("RateLimit", perSecond, minRate, maxRate, func(l *plan.Limits) { l.Rate = perSecond })
}

// MaxTasks runs at most n tasks at once.
func MaxTasks(n int) Limit {
	return newLimit("MaxTasks", n, 1, plan.MaxPartitions, func(l *plan.Limits) { l.MaxTasks = n })
}

// Attempts tries an input, a record of TryMap or a partition of MapPartitions up
// to n times, with back-off. The default for a [Func] is 4. An operator by
// default fails its task, which is tried again as [MaxFailures] says.
func Attempts(n int) Limit {
	return newLimit("Attempts", n, 1, maxAttempts, func(l *plan.Limits) { l.Attempts = n })
}

// Timeout fails an attempt that takes longer than d, and ends its context.
func Timeout(d time.Duration) Limit {
	return newLimit("Timeout", d, time.Millisecond, math.MaxInt64, func(l *plan.Limits) { l.Timeout = d })
}

// Permanent marks an error as not worth a retry. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return plan.Fatal(err)
}
