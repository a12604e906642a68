// Package registrytest is the conformance suite for a registry.Table.
package registrytest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/registry"
)

// Run checks the contract. Each case uses rows of its own kind, in a table that
// starts empty.
func Run(t *testing.T, table registry.Table) {
	for kind, test := range map[string]func(suite){
		"missing":    missing,
		"round-trip": roundTrip,
		"conditions": conditions,
		"repeat":     repeat,
		"race":       race,
		"list":       list,
		"large":      large,
		"clock":      clock,
	} {
		t.Run(kind, func(t *testing.T) { test(suite{t, table, kind}) })
	}
}

type suite struct {
	*testing.T
	table registry.Table
	kind  string
}

func (s suite) row(id, token string) registry.Row {
	return registry.Row{Kind: s.kind, ID: id, Token: token, Data: []byte(`"` + token + `"`)}
}

func (s suite) put(row registry.Row, previous string, want error) {
	s.Helper()
	if err := s.table.Put(s.Context(), row, previous); !errors.Is(err, want) {
		s.Fatalf("Put of %q over %q gave %v, want %v", row.Token, previous, err, want)
	}
}

func (s suite) get(id, wantToken string) registry.Row {
	s.Helper()
	row, _, err := s.table.Get(s.Context(), s.kind, id)
	if err != nil || row.Token != wantToken {
		s.Fatalf("Get(%q) gave the token %q and %v, want %q", id, row.Token, err, wantToken)
	}
	return row
}

func (s suite) list(prefix string, want ...string) {
	s.Helper()
	rows, _, err := s.table.List(s.Context(), s.kind, prefix)
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	if err != nil || !slices.Equal(ids, want) {
		s.Fatalf("List(%q) gave %q and %v, want %q", prefix, ids, err, want)
	}
}

func (s suite) delete(id string) {
	s.Helper()
	if err := s.table.Delete(s.Context(), s.kind, id); err != nil {
		s.Fatal(err)
	}
}

func missing(s suite) {
	s.get("a", "")
	s.list("")
	s.delete("a")
}

func roundTrip(s suite) {
	want := s.row("a/é b", "1")
	want.Data = []byte(`{"text":"<\"é\u0000\">"}`)
	want.Expires = time.Now().Add(time.Hour).Truncate(time.Second)
	s.put(want, "", nil)
	got := s.get(want.ID, "1")
	if got.Kind != want.Kind || got.ID != want.ID || !bytes.Equal(got.Data, want.Data) || !got.Expires.Equal(want.Expires) {
		s.Fatalf("got %v, want %v", got, want)
	}
	s.put(s.row(want.ID, "2"), "1", nil)
	if got := s.get(want.ID, "2"); !got.Expires.IsZero() {
		s.Fatalf("a row that was replaced still expires at %v", got.Expires)
	}
}

func conditions(s suite) {
	s.put(s.row("a", "1"), "0", registry.ErrConflict)
	s.put(s.row("a", "1"), "", nil)
	s.put(s.row("a", "2"), "", registry.ErrConflict)
	s.put(s.row("a", "2"), "0", registry.ErrConflict)
	s.get("a", "1")
	s.put(s.row("a", "2"), "1", nil)
	s.put(s.row("a", "3"), registry.AnyToken, nil)
	s.get("a", "3")
	s.delete("a")
	s.put(s.row("a", "4"), "3", registry.ErrConflict) // a late write revives nothing
	s.get("a", "")
}

// repeat is what an SDK does after a lost response.
func repeat(s suite) {
	for range 2 {
		s.put(s.row("a", "1"), "", nil)
	}
	for range 2 {
		s.put(s.row("a", "2"), "1", nil)
	}
	s.put(s.row("a", "3"), "2", nil)
	s.put(s.row("a", "2"), "1", registry.ErrConflict)
}

func race(s suite) {
	s.put(s.row("a", "start"), "", nil)
	errs := make([]error, 8)
	var writers sync.WaitGroup
	for i := range errs {
		writers.Go(func() { errs[i] = s.table.Put(s.Context(), s.row("a", fmt.Sprint(i)), "start") })
	}
	writers.Wait()
	winner := slices.Index(errs, nil)
	for i, err := range errs {
		if i != winner && !errors.Is(err, registry.ErrConflict) {
			s.Fatalf("want one winner and the rest in conflict, got %v", errs)
		}
	}
	s.get("a", fmt.Sprint(winner))
}

func list(s suite) {
	for _, id := range []string{"b/2", "c", "a", "b/10", "b"} {
		s.put(s.row(id, "1"), "", nil)
	}
	other := s.row("b/3", "1")
	other.Kind += "-other"
	s.put(other, "", nil)
	s.list("", "a", "b", "b/10", "b/2", "c")
	s.list("b/", "b/10", "b/2")
	s.list("d")
}

// large rows take more than one of DynamoDB's pages.
func large(s suite) {
	ids := []string{"a", "b", "c", "d"}
	row := s.row("", "1")
	row.Data = bytes.Repeat([]byte("7"), registry.MaxData)
	for _, row.ID = range ids {
		s.put(row, "", nil)
	}
	s.list("", ids...)
	row.Data = append(row.Data, '7')
	s.put(row, registry.AnyToken, registry.ErrTooLarge)
}

// clock relies on the table being on this machine.
func clock(s suite) {
	before := time.Now().Add(-time.Second)
	_, got, getErr := s.table.Get(s.Context(), s.kind, "a")
	_, listed, listErr := s.table.List(s.Context(), s.kind, "")
	if err := errors.Join(getErr, listErr); err != nil || got.Before(before) || listed.Before(got) || listed.After(time.Now()) {
		s.Fatalf("after %v, Get gave the time %v and List %v (%v)", before, got, listed, err)
	}
}
