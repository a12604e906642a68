package main

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/image/draw"

	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/mayfly"
	"github.com/mayfly/mayfly/pkg/mayflytest"
)

func TestMain(m *testing.M) {
	mayfly.Init()
	m.Run()
}

// album makes a folder of two red images, and a file that is none.
func album(t *testing.T) string {
	folder := t.TempDir()
	files := map[string][]byte{"notes.txt": []byte("no image")}
	for name, size := range map[string]image.Rectangle{"wide.png": image.Rect(0, 0, 512, 256), "old/tiny.png": image.Rect(0, 0, 10, 20)} {
		red := image.NewRGBA(size)
		draw.Draw(red, size, image.NewUniform(color.RGBA{R: 255, A: 255}), image.Point{}, draw.Src)
		var data bytes.Buffer
		if err := png.Encode(&data, red); err != nil {
			t.Fatal(err)
		}
		files[name] = data.Bytes()
	}
	for name, data := range files {
		if err := save(filepath.Join(folder, name), data); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func runOnAlbum(t *testing.T, app *mayfly.App, out string) {
	if err := run(t.Context(), app, []string{album(t), out}); err == nil || err.Error() != "1 of 3 files have no thumbnail" {
		t.Fatal(err)
	}
}

func checkThumbnails(t *testing.T, folder, suffix string) {
	for name, want := range map[string]image.Point{"wide.png": {128, 64}, "old/tiny.png": {10, 20}} {
		data, err := os.ReadFile(filepath.Join(folder, name+suffix))
		if err != nil {
			t.Fatal(err)
		}
		small, err := jpeg.Decode(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		if r, g, _, _ := small.At(5, 5).RGBA(); small.Bounds().Max != want || r < 0xf000 || g > 0x1000 {
			t.Errorf("%s is %v, and of the colour %v", name, small.Bounds(), small.At(5, 5))
		}
	}
}

func TestThumbnails(t *testing.T) {
	out := t.TempDir()
	runOnAlbum(t, mayflytest.App(t), out)
	checkThumbnails(t, out, ".jpg")
}

func TestThumbnailsToAndFromS3(t *testing.T) {
	stacktest.Start(t, localstack.Options{Buckets: []string{"photos"}})
	app, out := mayflytest.App(t, mayfly.Master("emulated")), t.TempDir()
	runOnAlbum(t, app, "s3://photos/small")
	if err := run(t.Context(), app, []string{"s3://photos/small", out}); err != nil {
		t.Fatal(err)
	}
	checkThumbnails(t, out, ".jpg.jpg")
}
