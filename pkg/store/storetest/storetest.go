// Package storetest is the conformance suite of store.Store.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mayfly/mayfly/pkg/store"
)

// Run checks the contract. Each case calls open for an empty store.
func Run(t *testing.T, open func(t *testing.T) store.Store) {
	for _, c := range []struct {
		name string
		run  func(suite)
	}{
		{"Missing", suite.missing}, {"Ranges", suite.ranges}, {"Versions", suite.versions},
		{"Conditions", suite.conditions}, {"OneWinner", suite.oneWinner},
		{"Upload", suite.upload}, {"Stage", suite.stage}, {"Abort", suite.abort}, {"Cancel", suite.cancel},
		{"OnBegin", suite.onBegin},
		{"List", suite.list}, {"OddKeys", suite.oddKeys}, {"ManyKeys", suite.manyKeys},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(suite{t, t.Context(), open(t)}) })
	}
}

// large is more than one part of an upload to S3.
const large = 9 << 20

type suite struct {
	*testing.T
	ctx   context.Context
	store store.Store
}

func (s suite) is(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("%s: got the error %v, want %v", what, err, want)
	}
}

func (s suite) put(key, data string) string {
	s.Helper()
	etag, err := s.store.Put(s.ctx, key, []byte(data), store.Condition{})
	s.is("Put "+key, err, nil)
	return etag
}

func (s suite) holds(key string, want []byte) {
	s.Helper()
	got, err := store.Read(s.ctx, s.store, key, store.Range{})
	if err != nil || !bytes.Equal(got, want) {
		s.Fatalf("%s holds %d bytes (%.20q, %v), want %d (%.20q)", key, len(got), got, err, len(want), want)
	}
}

// start begins an upload of size bytes, through a buffer that it overwrites.
func (s suite) start(key string, size int) (store.Upload, []byte) {
	s.Helper()
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	u, err := s.store.Create(s.ctx, key)
	s.is("Create", err, nil)
	var buffer []byte
	for chunk := range slices.Chunk(data, 700_001) {
		buffer = append(buffer[:0], chunk...)
		if n, err := u.Write(buffer); n != len(chunk) || err != nil {
			s.Fatalf("Write = %d, %v, want %d", n, err, len(chunk))
		}
		clear(buffer)
	}
	return u, data
}

func collect[T any](s suite, items iter.Seq2[T, error]) (all []T) {
	s.Helper()
	for item, err := range items {
		s.is("listing", err, nil)
		all = append(all, item)
	}
	return all
}

func (s suite) lists(prefix string, want ...string) {
	s.Helper()
	var got []string
	for _, o := range collect(s, s.store.List(s.ctx, prefix)) {
		got = append(got, o.Key)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("List(%q) = %q, want %q", prefix, got, want)
	}
}

func (s suite) unfinished(prefix string, want int) []store.Staged {
	s.Helper()
	uploads := collect(s, s.store.Uploads(s.ctx, prefix))
	if len(uploads) != want {
		s.Fatalf("Uploads(%q) = %v, want %d", prefix, uploads, want)
	}
	return uploads
}

func (s suite) missing() {
	s.put("dir/file", "x")
	for _, key := range []string{"nothing", "no/thing", "dir", "dir/file/below"} {
		_, err := s.store.Stat(s.ctx, key)
		s.is("Stat "+key, err, store.ErrNotFound)
		_, err = store.Read(s.ctx, s.store, key, store.Range{Offset: 1, Length: 1})
		s.is("Get "+key, err, store.ErrNotFound)
		s.is("Delete "+key, s.store.Delete(s.ctx, key), nil)
		s.lists(key + "/x")
	}
	s.is("Delete of no keys", s.store.Delete(s.ctx), nil)
	s.lists("", "dir/file")
}

func (s suite) ranges() {
	for key, data := range map[string]string{"digits": "0123456789", "empty": ""} {
		etag, size := s.put(key, data), int64(len(data))
		for _, offset := range []int64{0, 3, 9, 10, 99} {
			for _, length := range []int64{0, 1, 7, 50, math.MaxInt64} {
				want := data[min(offset, size):]
				if length > 0 {
					want = want[:min(length, int64(len(want)))]
				}
				got, err := store.Read(s.ctx, s.store, key, store.Range{Offset: offset, Length: length, ETag: etag})
				if err != nil || string(got) != want {
					s.Errorf("%d bytes at %d of %s = %q, %v, want %q", length, offset, key, got, err, want)
				}
			}
		}
	}
}

func (s suite) versions() {
	old := s.put("k", "first")
	etag := s.put("k", "other")
	stat, err := s.store.Stat(s.ctx, "k")
	s.is("Stat", err, nil)
	for _, o := range append(collect(s, s.store.List(s.ctx, "")), stat) {
		if o.Key != "k" || o.Size != 5 || o.ETag != etag || o.Modified.IsZero() {
			s.Errorf("got %+v, want 5 bytes at k with the ETag %s and a time", o, etag)
		}
	}
	for _, offset := range []int64{0, 2, 50} {
		_, err = store.Read(s.ctx, s.store, "k", store.Range{Offset: offset, ETag: old})
		s.is("Get of a replaced version", err, store.ErrConflict)
	}
}

func (s suite) conditions() {
	try := func(key, data string, c store.Condition, want error) string {
		s.Helper()
		etag, err := s.store.Put(s.ctx, key, []byte(data), c)
		s.is(fmt.Sprintf("Put of %s if %+v", data, c), err, want)
		return etag
	}
	first := try("k", "1", store.Condition{Absent: true}, nil)
	try("k", "1", store.Condition{Absent: true}, store.ErrConflict)
	try("k", "2", store.Condition{ETag: first}, nil)
	try("k", "3", store.Condition{ETag: first}, store.ErrConflict)
	try("missing", "4", store.Condition{ETag: first}, store.ErrConflict)
	s.holds("k", []byte("2"))
	s.lists("", "k")
	s.unfinished("", 0)
}

func (s suite) oneWinner() {
	for key, c := range map[string]store.Condition{"new": {Absent: true}, "old": {ETag: s.put("old", "old")}} {
		var wins atomic.Int32
		var wg sync.WaitGroup
		for i := range 8 {
			wg.Go(func() {
				if _, err := s.store.Put(s.ctx, key, []byte{byte(i)}, c); err == nil {
					wins.Add(1)
				} else if !errors.Is(err, store.ErrConflict) {
					s.Error(err)
				}
			})
		}
		if wg.Wait(); wins.Load() != 1 {
			s.Errorf("%d writers won if %+v", wins.Load(), c)
		}
	}
}

func (s suite) upload() {
	before := []byte("before")
	s.put("d/k", string(before))
	for _, size := range []int{0, 1, 16 << 20, large} {
		u, data := s.start("d/k", size)
		s.holds("d/k", before)
		s.lists("", "d/k")
		s.is("Close", u.Close(), nil)
		u.Abort()
		s.holds("d/k", data)
		before = data
	}
	s.unfinished("", 0)
}

func (s suite) stage() {
	for _, size := range []int{0, 5, large} {
		u, data := s.start("out/part", size)
		staged, err := u.Stage()
		s.is("Stage", err, nil)
		u.Abort()
		if listed := s.unfinished("out/pa", 1)[0]; listed.Key != "out/part" || listed.ID != staged.ID || staged.Size != int64(size) {
			s.Fatalf("listed %+v after staging %d bytes as %+v", listed, size, staged)
		}
		s.unfinished("out/x", 0)
		s.lists("")
		s.is("Complete", s.store.Complete(s.ctx, staged), nil)
		s.is("Complete again", s.store.Complete(s.ctx, staged), nil)
		s.is("Abort after Complete", s.store.Abort(s.ctx, staged), nil)
		s.holds("out/part", data)
		s.unfinished("", 0)
		s.is("Delete", s.store.Delete(s.ctx, "out/part"), nil)
	}
}

func (s suite) abort() {
	u, _ := s.start("k", large)
	u.Abort()
	s.unfinished("", 0)
	s.lists("")

	s.put("k", "12345") // as long as the upload, so that it could be taken for it
	u, _ = s.start("k", 5)
	staged, err := u.Stage()
	s.is("Stage", err, nil)
	listed := s.unfinished("", 1)[0]
	s.is("Abort", s.store.Abort(s.ctx, listed), nil)
	s.is("Abort again", s.store.Abort(s.ctx, listed), nil)
	s.is("Complete after Abort", s.store.Complete(s.ctx, staged), store.ErrNotFound)
	s.holds("k", []byte("12345"))
	s.unfinished("", 0)
}

func (s suite) onBegin() {
	for _, want := range []error{nil, errors.New("refused")} {
		u, err := s.store.Create(s.ctx, "d/k")
		s.is("Create", err, nil)
		calls := 0
		err = u.OnBegin(func(begun store.Staged) error {
			if listed := s.unfinished("", 1)[0]; listed.Key != begun.Key || listed.ID != begun.ID {
				s.Errorf("listed %+v after beginning %+v", listed, begun)
			}
			calls++
			return want
		})
		if err == nil {
			_, err = u.Write(make([]byte, large))
		}
		s.is("OnBegin or Write", err, want)
		if u.Abort(); calls != 1 {
			s.Errorf("the function was called %d times", calls)
		}
		s.unfinished("", 0)
	}
}

func (s suite) cancel() {
	for _, size := range []int{1, large} {
		ctx, cancel := context.WithCancel(s.ctx)
		u, _ := suite{s.T, ctx, s.store}.start("k", size)
		cancel()
		s.is("Close", u.Close(), context.Canceled)
		_, err := s.store.Put(ctx, "k", nil, store.Condition{})
		s.is("Put", err, context.Canceled)
	}
	s.lists("")
	s.unfinished("", 0)
}

func (s suite) list() {
	// A walk of folders by name would put "a/" before "a.txt".
	keys := []string{".hidden", "a-b", "a.txt", "a/b/c", "a/bc", "a0", "b"}
	for _, key := range slices.Backward(keys) {
		s.put(key, key)
	}
	s.lists("", keys...)
	s.lists("a", keys[1:6]...)
	s.lists("a/b", "a/b/c", "a/bc")
	s.lists("a/b/", "a/b/c")
	for _, err := range s.store.List(s.ctx, "a/") {
		s.is("a List that is left early", err, nil)
		break
	}
	s.is("Delete", s.store.Delete(s.ctx, "a/b/c", "missing", "b"), nil)
	s.lists("", ".hidden", "a-b", "a.txt", "a/bc", "a0")
}

func (s suite) oddKeys() {
	keys := []string{"100%", "a b", "a%2Fb", "a+b", "k=v&w#/x", "naïve/日本語", string(bytes.Repeat([]byte("x"), 255))}
	for _, key := range keys {
		u, data := s.start(key, 3)
		staged, err := u.Stage()
		s.is("Stage "+key, err, nil)
		if listed := s.unfinished(key, 1)[0]; listed.Key != key {
			s.Errorf("the upload of %q is listed as %q", key, listed.Key)
		}
		s.is("Complete "+key, s.store.Complete(s.ctx, staged), nil)
		s.holds(key, data)
	}
	s.lists("", keys...)
	s.is("Delete", s.store.Delete(s.ctx, keys...), nil)
	s.lists("")
}

func (s suite) manyKeys() {
	keys := make([]string, 1001) // more than a page, and than one request deletes
	for i := range keys {
		keys[i] = fmt.Sprintf("many/%04d", i)
		s.put(keys[i], "")
	}
	s.lists("many/", keys...)
	s.is("Delete", s.store.Delete(s.ctx, keys...), nil)
	s.lists("")
}
