package aws

import (
	"context"
	"net/http/httptrace"
	"sync"
	"time"
)

// SlowWrite is how long a write that has been sent may go unanswered before it
// is repeated. One that took longer than that to send gets as long again.
const SlowWrite = 300 * time.Millisecond

// repeatIfSlow makes a write, and makes it once more if that is allowed and S3 is
// slow to answer. The first success wins, and the other is cancelled.
func repeatIfSlow[T any](ctx context.Context, allowed bool, write func(context.Context) (T, error)) (T, error) {
	if !allowed {
		return write(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	var writes sync.WaitGroup
	defer writes.Wait()
	defer cancel()

	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, 2)
	start := func(ctx context.Context) {
		writes.Go(func() {
			value, err := write(ctx)
			answers <- answer{value, err}
		})
	}
	began, slow := time.Now(), time.NewTimer(0)
	slow.Stop()
	defer slow.Stop()
	start(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { slow.Reset(max(SlowWrite, time.Since(began))) },
		// A throttle is an answer too, and must not bring more requests.
		GotFirstResponseByte: func() { slow.Stop() },
	}))
	select {
	case a := <-answers:
		return a.value, a.err
	case <-slow.C:
	}
	start(ctx)
	a := <-answers
	if a.err != nil {
		a = <-answers
	}
	return a.value, a.err
}
