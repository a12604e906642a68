package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/mayfly/mayfly/examples/kmeans/geometry"
	"github.com/mayfly/mayfly/pkg/codec"
)

// bareKMeans is the k-means example with goroutines for an engine. It shows
// what the arithmetic alone costs.
func bareKMeans(in, out string) error {
	data, err := os.ReadFile(in)
	if err != nil {
		return err
	}
	parts := make([][]geometry.Point, runtime.GOMAXPROCS(0))
	var working sync.WaitGroup
	for i, rest := 0, codec.String(data); i < len(parts); i++ {
		end := len(rest) / (len(parts) - i)
		end += strings.IndexByte(rest[end:], '\n') + 1
		text := rest[:end]
		rest = rest[end:]
		working.Go(func() {
			for line := range strings.Lines(text) {
				parts[i] = append(parts[i], geometry.Parse(line))
			}
		})
	}
	working.Wait()
	centres := slices.Clone(parts[0][:32])
	for range 10 {
		sums := make([][]geometry.Sum, len(parts))
		for i, points := range parts {
			working.Go(func() {
				sums[i] = make([]geometry.Sum, len(centres))
				for _, p := range points {
					c := geometry.Nearest(centres, p)
					sums[i][c] = sums[i][c].Add(p)
				}
			})
		}
		working.Wait()
		for c := range centres {
			var total geometry.Sum
			for _, part := range sums {
				if part[c].Count > 0 {
					total = total.Merge(part[c])
				}
			}
			if total.Count > 0 {
				centres[c] = total.Mean()
			}
		}
	}
	var text []byte
	for i, centre := range centres {
		text = fmt.Appendf(text, "%d\t%s\n", i, centre)
	}
	if err := os.MkdirAll(out, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(out, "part-0"), text, 0o600)
}
