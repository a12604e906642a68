package program

import (
	"context"
	"path/filepath"

	"github.com/mayfly/mayfly/pkg/build"
)

// Probe builds the job of `mayfly doctor` into a folder, with its executors for
// some platforms, and returns the driver's path. The source is that of the
// Mayfly which the working folder's module requires. It is mostly in the module
// cache, where nothing can be laid over it, so the probe registers its own build.
func Probe(ctx context.Context, dir string, platforms []string) (string, error) {
	const probe = Module + "/driver/probe"
	for _, platform := range platforms {
		if err := goBuild(ctx, "", dir, staticEnv(platform), "-o", filepath.Join(dir, build.FileName(platform)), probe); err != nil {
			return "", err
		}
	}
	driver := filepath.Join(dir, executable("doctor"))
	return driver, goBuild(ctx, "", dir, platformEnv(host), "-o", driver, probe)
}
