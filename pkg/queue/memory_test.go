package queue_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/queue/queuetest"
)

func TestMemory(t *testing.T) { queuetest.Run(t, queue.NewMemory()) }

func open(t testing.TB) (queue.Service, queue.Queue) {
	service := queue.NewMemory()
	address, err := service.Create(t.Context(), "q")
	if err != nil {
		t.Fatal(err)
	}
	return service, service.Open(address)
}

func TestUndeletedMessageComesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, q := open(t)
		if err := q.Send(t.Context(), []byte("x")); err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		var receipt string
		for i := range 3 {
			messages, err := q.Receive(t.Context(), 1, time.Hour)
			if err != nil || len(messages) != 1 || time.Since(start) != time.Duration(i)*queue.Visibility {
				t.Fatalf("delivery %d: %v, %v after %v", i, messages, err, time.Since(start))
			}
			// The receipt of an earlier delivery does not acknowledge this one.
			if err := q.Delete(t.Context(), receipt); err != nil {
				t.Fatal(err)
			}
			receipt = messages[0].Receipt
		}
	})
}

func TestRemoveWakesReceivers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service, q := open(t)
		start := time.Now()
		time.AfterFunc(time.Second, func() { _ = service.Remove(t.Context(), "q") })
		if _, err := q.Receive(t.Context(), 1, time.Hour); !errors.Is(err, queue.ErrNotFound) || time.Since(start) != time.Second {
			t.Fatalf("got %v after %v", err, time.Since(start))
		}
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	_, q := open(b)
	ctx, body := b.Context(), []byte("x")
	for b.Loop() {
		_ = q.Send(ctx, body)
		messages, _ := q.Receive(ctx, 1, 0)
		_ = q.Delete(ctx, messages[0].Receipt)
	}
}
