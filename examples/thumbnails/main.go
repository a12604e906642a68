// Thumbnails makes a small JPEG of each image in a folder: a/b.png gives
// OUT/a/b.png.jpg. Either folder may be local or in S3. A file that is no image
// is reported, and does not stop the others.
//
//	thumbnails IN OUT
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	_ "image/gif"
	"image/jpeg"
	_ "image/png"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/image/draw"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

const (
	side = 128
	// maxPixels keeps a small file that claims to be a huge image from filling memory.
	maxPixels = 100_000_000
	maxBytes  = 200 << 20
)

var list = mayfly.Define("list", func(p *mayfly.Plan, in string) mayfly.Value[[]mayfly.File] {
	return p.Files(in).Collect()
})

type order struct {
	Image mayfly.File
	To    string
}

// thumbnail writes to S3 itself. Executors may not see the driver's disk, so a
// local file is returned for the driver to write.
var thumbnail = mayfly.DefineFunc("thumbnail", func(task *mayfly.Task, o order) ([]byte, error) {
	if o.Image.Size > maxBytes {
		return nil, mayfly.Permanent(fmt.Errorf("it is larger than %d MiB", maxBytes>>20))
	}
	original, err := io.ReadAll(task.OpenFile(o.Image))
	if err != nil {
		return nil, err
	}
	small, err := shrink(original)
	if err != nil || !inS3(o.To) {
		return small, mayfly.Permanent(err)
	}
	w, err := task.Create(o.To)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(small)
	return nil, errors.Join(err, w.Close())
})

func inS3(path string) bool { return strings.HasPrefix(path, "s3://") }

func shrink(original []byte) ([]byte, error) {
	size, _, err := image.DecodeConfig(bytes.NewReader(original))
	if err != nil {
		return nil, err
	}
	if int64(size.Width)*int64(size.Height) > maxPixels {
		return nil, fmt.Errorf("it has more than %d pixels", maxPixels)
	}
	from, _, err := image.Decode(bytes.NewReader(original))
	if err != nil {
		return nil, err
	}
	longest := max(size.Width, size.Height, side)
	to := image.NewRGBA(image.Rect(0, 0, max(1, size.Width*side/longest), max(1, size.Height*side/longest)))
	draw.Draw(to, to.Rect, image.White, image.Point{}, draw.Src) // JPEG has no transparency
	draw.BiLinear.Scale(to, to.Rect, from, from.Bounds(), draw.Over, nil)
	var small bytes.Buffer
	err = jpeg.Encode(&small, to, nil)
	return small.Bytes(), err
}

func run(ctx context.Context, app *mayfly.App, args []string) error {
	if len(args) != 2 {
		return errors.New("usage: thumbnails IN OUT")
	}
	orders, err := prepare(ctx, app, args[0], args[1])
	if err != nil {
		return err
	}
	failed := 0
	for i, r := range thumbnail.Map(ctx, app, orders) {
		if _, ofImage := errors.AsType[*mayfly.ItemError](r.Err); ofImage {
			log.Printf("%s: %v", orders[i].Image.Path, r.Err)
			failed++
		} else if r.Err != nil {
			return r.Err
		} else if err := save(orders[i].To, r.Value); err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d files have no thumbnail", failed, len(orders))
	}
	return nil
}

func prepare(ctx context.Context, app *mayfly.App, in, out string) (orders []order, err error) {
	if !inS3(in) {
		if in, err = filepath.Abs(in); err != nil {
			return nil, err
		}
	}
	images, err := list.Run(ctx, app, in)
	if err != nil {
		return nil, err
	}
	for _, file := range images {
		name, inside := strings.CutPrefix(file.Path, strings.TrimSuffix(filepath.ToSlash(in), "/")+"/")
		if !inside || !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s is not a folder that holds %s", in, file.Path)
		}
		orders = append(orders, order{file, strings.TrimSuffix(out, "/") + "/" + name + ".jpg"})
	}
	return orders, nil
}

func save(path string, data []byte) error {
	if inS3(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

func main() { mayfly.Main(run) }
