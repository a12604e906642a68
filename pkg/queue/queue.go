// Package queue is the contract for a message queue, which SQS and an
// in-process queue both meet. Delivery is at least once and in no fixed order.
package queue

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// MaxBody is the largest message: what fits in SQS's 1 MiB as base64.
	MaxBody = 768 << 10
	// MaxReceive is the most messages that one Receive returns.
	MaxReceive = 10
	// Visibility is how long a delivery stays hidden.
	Visibility = 30 * time.Second
)

// ErrNotFound means that the queue does not exist, or no longer does.
var ErrNotFound = errors.New("no such queue")

// Message is one delivery.
type Message struct {
	Body    []byte
	Receipt string
}

// Queue is safe for concurrent use.
type Queue interface {
	// Send queues any number of non-empty bodies, which the caller must not
	// change afterwards. After an error, any of them may still arrive.
	Send(ctx context.Context, bodies ...[]byte) error
	// Receive waits up to wait for a message and returns at most limit. They
	// stay hidden for Visibility, then come again unless deleted. A cancelled
	// Receive may still hide a message.
	Receive(ctx context.Context, limit int, wait time.Duration) ([]Message, error)
	// Delete acknowledges deliveries.
	Delete(ctx context.Context, receipts ...string) error
}

// Service makes, finds and removes queues.
type Service interface {
	// Create returns the address of a new queue that is ready for use.
	Create(ctx context.Context, name string) (string, error)
	// Open returns the queue at an address, without checking that it exists.
	Open(address string) Queue
	// Remove deletes the queue with that name. A missing one counts as removed.
	Remove(ctx context.Context, name string) error
}

// CheckBodies returns an error if Send must refuse one of the bodies.
func CheckBodies(bodies [][]byte) error {
	for _, body := range bodies {
		if len(body) == 0 || len(body) > MaxBody {
			return fmt.Errorf("a message must have 1 to %d bytes, not %d", MaxBody, len(body))
		}
	}
	return nil
}
