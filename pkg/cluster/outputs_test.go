package cluster

import (
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/files"
)

func TestTheSweeperAbortsADeadDriversUploadsInUsersBuckets(t *testing.T) {
	inWorld(t, 4, func(t *testing.T, w *world) {
		d := w.open(Config{})
		run := files.Run{FS: files.NewFS(d.Store, d.Buckets, true)}
		save, err := run.Begin(t.Context(), "s3://data/out", files.FailIfExists)
		w.check(err)
		bucket, err := w.Buckets(t.Context(), "data")
		w.check(err)
		for _, job := range []string{save.Job, "another"} {
			upload, err := bucket.Create(t.Context(), "out/part-000000-"+job)
			w.check(err)
			_, err = upload.Stage()
			w.check(err)
		}

		d.link.set(down)
		time.Sleep(time.Hour)
		w.sweep(Swept{Expired: 1})
		time.Sleep(SweepGrace)
		w.sweep(Swept{Cleaned: 1})

		var left []string
		for upload, err := range bucket.Uploads(t.Context(), "") {
			w.check(err)
			left = append(left, upload.Key)
		}
		if len(left) != 1 || left[0] != "out/part-000000-another" {
			t.Fatalf("the uploads left are %q", left)
		}
	})
}
