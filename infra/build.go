package infra

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
)

// handler is the file that Lambda's OS-only runtimes start.
const handler = "bootstrap"

// buildFunctions compiles each function into a folder of its name, and returns
// the parent of those folders.
//
// It builds inside Mayfly's own module, wherever the go command keeps that. The
// go.sum of a user's CDK app need not cover what the functions import.
func buildFunctions(outdir, architecture string) (string, error) {
	source, err := run(exec.Command("go", "list", "-mod=readonly", "-f", "{{.Module.Dir}}", reflect.TypeFor[Cluster]().PkgPath()))
	if err != nil {
		return "", err
	}
	code, err := filepath.Abs(filepath.Join(outdir, "mayfly-"+architecture))
	if err != nil {
		return "", err
	}
	for _, program := range []string{"worker", "sweeper", "teardown"} {
		out := filepath.Join(code, program, handler)
		// With the flags of `mayfly submit`, which then finds the SDK compiled.
		cmd := exec.Command("go", "build", "-mod=readonly", "-buildvcs=false", "-ldflags=-s -w", "-o", out, "./functions/"+program)
		cmd.Dir = source
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture, "GOWORK=off")
		if _, err := run(cmd); err != nil {
			return "", err
		}
		// The CDK zips the mode that the umask left, and Lambda runs as another user.
		if err := os.Chmod(out, 0o755); err != nil {
			return "", err
		}
	}
	return code, nil
}

func run(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
