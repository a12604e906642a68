package jobtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/store"
)

// BenchmarkSmallFiles times a new application on the emulated master that reads
// ten thousand files of 1 kB.
func BenchmarkSmallFiles(b *testing.B) {
	const files, lines = 10_000, 100
	stack := stacktest.Start(b, localstack.Options{Buckets: []string{"data"}})
	dir := b.TempDir()
	for name, p := range map[string]place{
		"disk":   {root: dir + "/", store: store.NewFolder(dir)},
		"bucket": {root: "s3://data/", store: aws.Emulated(stack.Endpoint).Bucket("data")},
	} {
		b.Run(name, func(b *testing.B) {
			for i := range files {
				p.put(b, fmt.Sprintf("in/%d.txt", i), strings.Repeat("some text\n", lines))
			}
			for b.Loop() {
				app, err := mayfly.Open(b.Context(), mayfly.Master("emulated"))
				must(b, err)
				count, err := countLines.Run(b.Context(), app, p.root+"in")
				must(b, err)
				must(b, app.Close())
				if count != files*lines {
					b.Fatalf("counted %d lines", count)
				}
			}
		})
	}
}
