package store_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/store/storetest"
)

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return store.NewMemory() })
}

func TestFolder(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return store.NewFolder(filepath.Join(t.TempDir(), "root")) })
}

func TestPrefixedAbsolutePaths(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		return store.Prefixed(store.NewFolder(""), filepath.ToSlash(t.TempDir())+"/")
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t testing.TB, s store.Store, key string) {
	t.Helper()
	_, err := s.Put(t.Context(), key, []byte("data"), store.Condition{})
	must(t, err)
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Fatalf("%s holds %v (%v), want an empty folder", dir, entries, err)
	}
}

func TestDeleteAllLeavesNoFolders(t *testing.T) {
	dir := t.TempDir()
	s := store.NewFolder(dir)
	for i := range 1001 {
		put(t, s, fmt.Sprintf("app/%d/%d", i%3, i))
	}
	u, err := s.Create(t.Context(), "app/out/part")
	must(t, err)
	_, err = u.Stage()
	must(t, err)
	must(t, store.DeleteAll(t.Context(), s, "app/"))
	wantEmpty(t, dir)
}

func TestUsersFoldersAreKept(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mine")
	must(t, os.Mkdir(dir, 0o700))
	s, key := store.NewFolder("/"), filepath.ToSlash(dir)+"/out/deep/part"
	u, err := s.Create(t.Context(), key)
	must(t, err)
	u.Abort()
	wantEmpty(t, dir)
	put(t, s, key)
	must(t, s.Delete(t.Context(), key))
	wantEmpty(t, dir)
}

func TestWritesRaceWithPruning(t *testing.T) {
	s := store.NewFolder(t.TempDir())
	var wg sync.WaitGroup
	for i := range 4 {
		wg.Go(func() {
			key := fmt.Sprintf("a/b/c/%d", i)
			for range 200 {
				_, err := s.Put(t.Context(), key, nil, store.Condition{})
				if err := errors.Join(err, s.Delete(t.Context(), key)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

func TestKeysStayUnderTheRoot(t *testing.T) {
	dir := t.TempDir()
	s := store.NewFolder(filepath.Join(dir, "root"))
	for _, key := range []string{"../out", "a/../../out", filepath.ToSlash(dir) + "/out"} {
		if _, err := s.Put(t.Context(), key, nil, store.Condition{}); err == nil {
			t.Errorf("Put took the key %q", key)
		}
	}
	wantEmpty(t, dir)
}

func TestLinks(t *testing.T) {
	dir := t.TempDir()
	s := store.NewFolder(dir)
	put(t, s, "real/file")
	for link, target := range map[string]string{"alias": "real", "real/loop": "..", "dangling": "nowhere"} {
		must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	var keys []string
	for o, err := range s.List(t.Context(), "") {
		must(t, err)
		keys = append(keys, o.Key)
	}
	if want := []string{"alias/file", "real/file"}; !slices.Equal(keys, want) {
		t.Errorf("listed %q, want %q", keys, want)
	}
}

func TestTruncatedFileIsNotAnEnd(t *testing.T) {
	dir := t.TempDir()
	s := store.NewFolder(dir)
	put(t, s, "file")
	body, err := s.Get(t.Context(), "file", store.Range{})
	must(t, err)
	defer body.Close()
	must(t, os.Truncate(filepath.Join(dir, "file"), 1))
	if _, err := io.ReadAll(body); !errors.Is(err, store.ErrConflict) {
		t.Errorf("got %v, want ErrConflict", err)
	}
}

func BenchmarkFolderUpload(b *testing.B) {
	s, data := store.NewFolder(b.TempDir()), make([]byte, 1<<20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		u, err := s.Create(b.Context(), "key")
		must(b, err)
		_, err = u.Write(data)
		must(b, errors.Join(err, u.Close(), s.Delete(b.Context(), "key")))
	}
}
