package registry_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/registry/registrytest"
	"github.com/mayfly/mayfly/pkg/stack"
)

func TestMemory(t *testing.T) { registrytest.Run(t, registry.NewMemory()) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNewerItemIsRefusedAndKept(t *testing.T) {
	table := registry.NewMemory()
	data := fmt.Appendf(nil, `{"version":%d,"item":["a new shape"]}`, stack.Version+1)
	check(t, table.Put(t.Context(), registry.Row{Kind: stack.AppRows, ID: "a", Token: "1", Data: data}, ""))
	r := registry.New(table)
	_, _, listErr := r.Apps(t.Context())
	_, updateErr := r.UpdateApp(t.Context(), "a", func(*registry.App, time.Time) {})
	for _, err := range []error{listErr, updateErr} {
		if !errors.Is(err, registry.ErrVersion) || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("got %v", err)
		}
	}
	if row, _, _ := table.Get(t.Context(), stack.AppRows, "a"); row.Token != "1" {
		t.Error("the item was replaced")
	}
}

func TestAnEndedLeaseCannotBeRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := registry.New(registry.NewMemory())
		check(t, r.Register(t.Context(), "a", "name"))
		time.Sleep(registry.LeaseTime)
		check(t, r.Register(t.Context(), "a", "name"))
		app, err := r.UpdateApp(t.Context(), "a", func(a *registry.App, now time.Time) { a.Lease = now.Add(time.Hour) })
		if err != nil || app.State != registry.Failed || app.Live(time.Now()) {
			t.Fatalf("got %+v, %v", app, err)
		}
	})
}

func TestAnApplicationExpiresOnlyOnceCleaned(t *testing.T) {
	table := registry.NewMemory()
	r := registry.New(table)
	check(t, r.Register(t.Context(), "a", "name"))
	for _, cleaned := range []bool{false, true} {
		_, err := r.UpdateApp(t.Context(), "a", func(a *registry.App, now time.Time) {
			a.End(registry.Failed, strings.Repeat("\xffé", 1<<20), now)
			a.Cleaned = cleaned
		})
		check(t, err)
		if row, _, _ := table.Get(t.Context(), stack.AppRows, "a"); row.Expires.IsZero() == cleaned {
			t.Errorf("cleaned is %v, and the item expires at %v", cleaned, row.Expires)
		}
	}
}

// slowWrites lets every writer read before any of them writes.
type slowWrites struct{ registry.Table }

func (s slowWrites) Put(ctx context.Context, row registry.Row, previous string) error {
	time.Sleep(5 * time.Millisecond)
	return s.Table.Put(ctx, row, previous)
}

func TestRacingUpdatesAreAllKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := registry.New(slowWrites{registry.NewMemory()})
		var writers sync.WaitGroup
		for i := range 50 {
			writers.Go(func() {
				if _, err := r.UpdateAllocation(t.Context(), func(a *registry.Allocation, now time.Time) {
					a.Claims = append(a.Claims, registry.Claim{App: fmt.Sprint(i), Lease: now.Add(time.Hour)})
				}); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if a, _, err := r.Allocation(t.Context()); err != nil || len(a.Claims) != 50 {
			t.Fatalf("got %d claims, %v", len(a.Claims), err)
		}
	})
}
