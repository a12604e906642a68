package queue

import (
	"context"
	"errors"
	"time"

	"github.com/mayfly/mayfly/pkg/wait"
)

// Persist calls try until it succeeds, pausing longer each time. It returns the
// last error once that is ErrNotFound, ctx has ended or limit has passed. The
// adapters retry single requests; this rides out an outage.
func Persist(ctx context.Context, limit time.Duration, try func() error) error {
	var spent time.Duration
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		start := time.Now()
		err := try()
		if spent += time.Since(start) + pause; err == nil || errors.Is(err, ErrNotFound) || spent > limit {
			return err
		}
		if wait.For(ctx, pause) != nil {
			return err
		}
	}
}
