package program

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

func TestPruneKeepsRecentBuilds(t *testing.T) {
	root, start := t.TempDir(), time.Now()
	const builds = keptBuilds + 4
	for i := range builds {
		dir, used := filepath.Join(root, strconv.Itoa(i)), start.Add(time.Duration(i)*time.Second)
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(dir, used, used); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		after  time.Duration
		oldest int
	}{{time.Minute, 0}, {2 * keptFor, builds - keptBuilds}} {
		prune(root, start.Add(c.after))
		for i := range builds {
			if _, err := os.Stat(filepath.Join(root, strconv.Itoa(i))); (err == nil) != (i >= c.oldest) {
				t.Errorf("after %v, build %d: %v", c.after, i, err)
			}
		}
	}
}
