package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/mayfly/mayfly/driver/program"
)

//go:embed _starter/main.go _starter/main_test.go
var starter embed.FS

// goVersion is the first release with generic methods.
const goVersion = "1.27.0"

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a small job with its test",
		Long:  "Init writes main.go and main_test.go to DIR, and a go.mod unless DIR is in a module.",
		Args:  cobra.MaximumNArgs(1),
	}
	source := cmd.Flags().String("source", "", "make the new module use Mayfly's source in `FOLDER`: a checkout, or a release's src")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := append(args, ".")[0]
		if err := writeStarter(dir, *source); err != nil {
			return err
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote a word count and its test. In %s, run:\n\n\tgo mod tidy\n\tgo test\n\tmayfly submit . -- main.go\n", dir)
		return err
	}
	return cmd
}

func writeStarter(dir, source string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	files, err := fs.Sub(starter, "_starter")
	if err != nil {
		return err
	}
	for _, name := range []string{"main.go", "main_test.go"} {
		if exists(filepath.Join(dir, name)) {
			return fmt.Errorf("%s exists: name another folder", filepath.Join(dir, name))
		}
	}
	if inModule(dir) {
		if source != "" {
			return fmt.Errorf("--source is for a new module, and %s is in one", dir)
		}
		return os.CopyFS(dir, files)
	}
	goMod, err := newGoMod(filepath.Base(dir), source)
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "go.mod"), goMod, 0o666)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func inModule(dir string) bool {
	parent := filepath.Dir(dir)
	return exists(filepath.Join(dir, "go.mod")) || parent != dir && inModule(parent)
}

func newGoMod(name, source string) ([]byte, error) {
	path := "example.com/" + name
	if module.CheckImportPath(path) != nil {
		path = "example.com/job"
	}
	var f modfile.File
	err := errors.Join(f.AddModuleStmt(path), f.AddGoStmt(goVersion))
	switch v := version(); {
	case source != "":
		if !exists(filepath.Join(source, "pkg", "mayfly")) {
			return nil, fmt.Errorf("--source %s is not Mayfly's source: it has no pkg/mayfly", source)
		}
		abs, absErr := filepath.Abs(source)
		err = errors.Join(err, absErr, f.AddReplace(program.Module, "", abs, ""))
	case semver.IsValid(v) && semver.Build(v) == "":
		err = errors.Join(err, f.AddRequire(program.Module, v))
	}
	return modfile.Format(f.Syntax), err
}

// version returns what Go stamped: a tag or pseudo-version, or "(devel)".
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(devel)"
}
