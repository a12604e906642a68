package monitor

import (
	"errors"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/event"
)

// ErrOverBudget is what stops an application that reaches its spending cap.
var ErrOverBudget = errors.New("the application reached its spending cap")

const (
	// checkPeriod bounds the overshoot: 1,000 functions of 10 GB cost $0.04 in it.
	checkPeriod = 250 * time.Millisecond
	// A Spent event needs both this long and this much since the last, so that
	// an idle application's log stays short.
	reportPeriod  = 2 * time.Second
	reportDollars = 0.0001
	// warnAt is the share of the cap at which the user is warned.
	warnAt = 0.8
)

// Budget says how to price an application on a stack, and where to stop it.
type Budget struct {
	Arch     string               // of the stack's functions
	Requests func() cost.Requests // the driver's and the executors', so far
	Cap      float64              // in dollars; may be infinite
	// Stop ends the application's jobs and executors. It is called at most once.
	Stop func(reason error)
}

// Meter starts to price the application. It goes by the clock and not by
// tasks' reports, so a task that never ends is stopped too.
func (m *Monitor) Meter(b Budget) {
	m.budget = &b
	m.background.Go(func() {
		ticker := time.NewTicker(checkPeriod)
		defer ticker.Stop()
		var reported cost.Usage
		var reportedAt time.Time
		for warned := false; ; {
			select {
			case <-m.stopping.Done():
				return
			case <-ticker.C:
			}
			usage := m.usage()
			if time.Since(reportedAt) >= reportPeriod && usage.Dollars-reported.Dollars >= reportDollars {
				reported, reportedAt = usage, time.Now()
				m.report(usage)
			}
			const raise = "raise it with MAYFLY_MAX_COST or mayfly.MaxCost"
			if usage.Dollars >= b.Cap {
				m.overBudget = fmt.Errorf("%w of %s, by estimate: %s", ErrOverBudget, cost.Dollars(b.Cap), raise)
				b.Stop(m.overBudget)
				return
			}
			if usage.Dollars >= warnAt*b.Cap && !warned {
				warned = true
				m.Emit(event.Event{Kind: event.Warning, Time: time.Now(), Message: fmt.Sprintf(
					"an estimated %s of the %s spending cap is spent: %s", cost.Dollars(usage.Dollars), cost.Dollars(b.Cap), raise)})
			}
		}
	})
}

func (m *Monitor) usage() cost.Usage {
	requests := m.budget.Requests()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clock.advance()
	return cost.Estimate(m.budget.Arch, m.clock.gbSeconds, requests)
}

func (m *Monitor) report(usage cost.Usage) {
	m.Emit(event.Event{Kind: event.Spent, Time: time.Now(), Usage: &usage})
}

// gbClock integrates the memory of the functions that are running over time.
type gbClock struct {
	running   map[string]function // by executor
	bytes     int64               // their sum
	asOf      time.Time
	gbSeconds float64
}

type function struct {
	bytes int64
	since time.Time
}

func (c *gbClock) observe(e event.Event) {
	if e.Executor == nil {
		return
	}
	c.advance()
	if f, ok := c.running[e.Executor.ID]; ok {
		delete(c.running, e.Executor.ID)
		c.bytes -= f.bytes
		if e.Executor.Billed == 0 { // it was throttled
			c.gbSeconds = max(0, c.gbSeconds-gbSeconds(f.bytes, c.asOf.Sub(f.since)))
		}
	}
	if e.Kind == event.ExecutorAdded {
		c.bytes += e.Executor.Billed
		c.running[e.Executor.ID] = function{e.Executor.Billed, c.asOf}
	}
}

func (c *gbClock) advance() {
	now := time.Now()
	c.gbSeconds += gbSeconds(c.bytes, now.Sub(c.asOf))
	c.asOf = now
}

// Lambda's GB is 1,024 MB.
func gbSeconds(bytes int64, d time.Duration) float64 { return float64(bytes) / (1 << 30) * d.Seconds() }
