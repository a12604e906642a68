// Package wait has the sleep that a context can end.
package wait

import (
	"context"
	"time"
)

// For waits for d or until ctx ends, and returns why ctx has ended, if it has.
func For(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
