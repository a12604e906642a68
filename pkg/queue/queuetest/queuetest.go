// Package queuetest is the conformance suite of queue.Service.
package queuetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/queue"
)

// Run checks the contract, on queues that it creates and removes.
func Run(t *testing.T, service queue.Service) {
	for _, c := range []struct {
		name string
		run  func(suite)
	}{
		{"Bodies", suite.bodies}, {"Refused", suite.refused},
		{"LongPoll", suite.longPoll}, {"Receivers", suite.receivers}, {"Remove", suite.remove},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := suite{T: t, ctx: t.Context(), service: service, name: "test-" + rand.Text()}
			address, err := service.Create(s.ctx, s.name)
			s.is("Create", err, nil)
			s.queue = service.Open(address)
			c.run(s)
			s.is("Remove", service.Remove(s.ctx, s.name), nil)
		})
	}
}

// patience is how long a message that must come may take.
const patience = 20 * time.Second

type suite struct {
	*testing.T
	ctx     context.Context
	service queue.Service
	name    string
	queue   queue.Queue
}

func (s suite) is(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("%s: got the error %v, want %v", what, err, want)
	}
}

// expect receives just the given bodies, and returns their receipts.
func (s suite) expect(limit int, want ...[]byte) (receipts []string) {
	s.Helper()
	var got [][]byte
	for len(got) < len(want) {
		messages, err := s.queue.Receive(s.ctx, limit, patience)
		if err != nil || len(messages) == 0 || len(messages) > min(limit, queue.MaxReceive) {
			s.Fatalf("Receive(%d) gave %d messages and %v, after %d of %d", limit, len(messages), err, len(got), len(want))
		}
		for _, m := range messages {
			got, receipts = append(got, m.Body), append(receipts, m.Receipt)
		}
	}
	slices.SortFunc(got, bytes.Compare)
	if !slices.EqualFunc(got, slices.SortedFunc(slices.Values(want), bytes.Compare), bytes.Equal) {
		s.Fatalf("received %.20q, want %.20q", got, want)
	}
	if messages, err := s.queue.Receive(s.ctx, limit, 0); len(messages) > 0 || err != nil {
		s.Fatalf("Receive gave %d messages too many, and %v", len(messages), err)
	}
	return receipts
}

func (s suite) bodies() {
	bodies := [][]byte{make([]byte, queue.MaxBody), make([]byte, 400<<10), make([]byte, 401<<10), []byte("\xff\x00<&>\r\n")}
	for i := range 23 {
		bodies = append(bodies, []byte{byte(i)})
	}
	s.is("Send of nothing", s.queue.Send(s.ctx), nil)
	s.is("Send", s.queue.Send(s.ctx, bodies...), nil)
	receipts := s.expect(99, bodies...)
	s.is("Delete", s.queue.Delete(s.ctx, receipts...), nil)
	s.is("Delete again", s.queue.Delete(s.ctx, receipts...), nil)
	s.expect(1)
}

func (s suite) refused() {
	for _, size := range []int{0, queue.MaxBody + 1} {
		if s.queue.Send(s.ctx, make([]byte, size)) == nil {
			s.Errorf("Send took %d bytes", size)
		}
	}
	s.expect(1)
}

func (s suite) longPoll() {
	start := time.Now()
	if messages, err := s.queue.Receive(s.ctx, 1, time.Second); len(messages) > 0 || err != nil || time.Since(start) < time.Second/2 {
		s.Fatalf("an empty queue gave %v, %v after %v", messages, err, time.Since(start))
	}
	sent := make(chan error, 1)
	time.AfterFunc(50*time.Millisecond, func() { sent <- s.queue.Send(s.ctx, []byte("late")) })
	s.expect(1, []byte("late"))
	s.is("Send", <-sent, nil)

	ctx, cancel := context.WithTimeout(s.ctx, 10*time.Millisecond)
	defer cancel()
	_, err := s.queue.Receive(ctx, 1, time.Second)
	s.is("Receive past its deadline", err, context.DeadlineExceeded)
}

func (s suite) receivers() {
	const n = 6
	got := make([]string, n)
	var want []string
	var bodies [][]byte
	var wg sync.WaitGroup
	for i := range n {
		want = append(want, fmt.Sprint(i))
		bodies = append(bodies, []byte(want[i]))
		wg.Go(func() {
			if messages, err := s.queue.Receive(s.ctx, 1, patience); err == nil && len(messages) == 1 {
				got[i] = string(messages[0].Body)
			}
		})
	}
	err := s.queue.Send(s.ctx, bodies...)
	wg.Wait()
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		s.Fatalf("receivers got %q (%v), want one message each", got, err)
	}
}

func (s suite) remove() {
	s.is("Remove", s.service.Remove(s.ctx, s.name), nil)
	s.is("Send", s.queue.Send(s.ctx, []byte{1}), queue.ErrNotFound)
	_, err := s.queue.Receive(s.ctx, 1, 0)
	s.is("Receive", err, queue.ErrNotFound)
}
