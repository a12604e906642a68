// Package build holds what the mayfly command records in a program when it
// builds it: the identity of the source, the executors' binaries, and the
// package variables whose values driver and executors must agree on.
//
// The command generates the calls to Register, Watch and WatchEnv. A program
// built by go build alone has none, and runs only on the local master.
package build

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// ExecutorsVariable names the environment variable by which mayfly submit tells
// a driver the folder of its executors, one FileName for each platform.
const ExecutorsVariable = "MAYFLY_EXECUTORS"

var errNotVetted = errors.New("only a vetted build runs on a remote master: " +
	"run the program with `mayfly submit`, or build it with `mayfly build`")

// Info describes a vetted build.
type Info struct {
	// Identity is a digest of the source, the same for every platform.
	Identity string
	// Executors holds gzipped binaries by platform, such as "linux/arm64".
	Executors map[string]string
}

var info Info

// Register records the build. It must be called during package initialisation.
func Register(i Info) { info = i }

// Identity returns the digest of the program's source, or "" unless the build
// was vetted.
func Identity() string { return info.Identity }

// FileName returns the name of the executor for a platform such as "linux/arm64".
func FileName(platform string) string { return "executor-" + strings.ReplaceAll(platform, "/", "-") }

// Executor returns this program's binary for a platform such as "linux/arm64".
// It fails unless the build was vetted.
func Executor(platform string) ([]byte, error) {
	packed, dir := info.Executors[platform], os.Getenv(ExecutorsVariable)
	switch {
	case info.Identity == "":
		return nil, errNotVetted
	case packed != "":
		r, err := gzip.NewReader(strings.NewReader(packed))
		if err != nil {
			return nil, fmt.Errorf("unpack the executor for %s: %w", platform, err)
		}
		return io.ReadAll(r)
	case dir != "":
		if binary, err := os.ReadFile(filepath.Join(dir, FileName(platform))); !errors.Is(err, fs.ErrNotExist) {
			return binary, err
		}
	}
	if platform != runtime.GOOS+"/"+runtime.GOARCH {
		return nil, fmt.Errorf("this build has no executor for %s: `mayfly build` carries those for linux/amd64 and linux/arm64", platform)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.ReadFile(self)
}
