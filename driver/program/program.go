// Package program vets a user's main package and builds it for the driver and
// the executors. Results are cached under a digest of the source.
package program

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/driver/vet"
)

// Module is Mayfly's module path.
const Module = "github.com/mayfly/mayfly"

// host is this machine's platform.
const host = runtime.GOOS + "/" + runtime.GOARCH

// A Program is a main package as it was when loaded.
type Program struct {
	dir      string // where the go command runs, which picks the main module
	main     listed
	packages []listed // all that it imports and then itself
	identity string
	cache    string // a folder for what is made from this source
}

// listed holds the fields of go list that are needed here.
type listed struct {
	ImportPath, Name, Dir, BuildID string
	Standard                       bool
	Imports, IgnoredGoFiles        []string
	Module                         *struct {
		Dir     string
		Main    bool
		Replace *struct{ Version string }
	}
}

// Load returns the programs that pattern matches: a folder, a Go file in one, or
// a pattern of the go command. It compiles them, and fails if that does.
func Load(ctx context.Context, pattern string) ([]*Program, error) {
	// Running in the package's folder finds its module from anywhere.
	dir := ""
	if info, err := os.Stat(pattern); err == nil && info.IsDir() {
		dir, pattern = pattern, "."
	} else if err == nil {
		dir, pattern = filepath.Dir(pattern), "."
	}
	return load(ctx, dir, pattern)
}

func load(ctx context.Context, dir, pattern string) ([]*Program, error) {
	out, err := goCommand(ctx, dir, platformEnv(host), "list", "-deps", "-export", "-buildvcs=false",
		"-json=ImportPath,Name,Dir,BuildID,Standard,Imports,IgnoredGoFiles,Module", "--", pattern)
	if err != nil {
		return nil, err
	}
	byPath := map[string]listed{}
	var programs []*Program
	for d := json.NewDecoder(bytes.NewReader(out)); d.More(); {
		var pkg listed
		if err := d.Decode(&pkg); err != nil {
			return nil, fmt.Errorf("read go list's output: %w", err)
		}
		if byPath[pkg.ImportPath] = pkg; pkg.Name != "main" {
			continue
		}
		p := &Program{dir: dir, main: pkg}
		if p.collect(pkg.ImportPath, byPath, map[string]bool{}); !slices.ContainsFunc(p.packages, listed.isAPI) {
			continue
		}
		if err := p.identify(); err != nil {
			return nil, err
		}
		programs = append(programs, p)
	}
	if len(programs) == 0 {
		return nil, fmt.Errorf("%s is not a Mayfly program: name a package main that imports %s", filepath.Join(dir, pattern), vet.API)
	}
	return programs, nil
}

func (p *Program) collect(path string, byPath map[string]listed, seen map[string]bool) {
	if pkg, ok := byPath[path]; ok && !seen[path] {
		seen[path] = true
		for _, imported := range pkg.Imports {
			p.collect(imported, byPath, seen)
		}
		p.packages = append(p.packages, pkg)
	}
}

func (pkg listed) isAPI() bool { return pkg.ImportPath == vet.API }

func (pkg listed) isEngine() bool {
	return strings.HasPrefix(pkg.ImportPath, Module+"/pkg/") || strings.HasPrefix(pkg.ImportPath, Module+"/internal/")
}

// isLocal reports whether the package is outside the module cache and vendor.
func (pkg listed) isLocal() bool {
	m := pkg.Module
	return m != nil && m.Dir != "" && (m.Main || m.Replace != nil && m.Replace.Version == "")
}

// identify digests the source. A build ID covers a package's files, the compiler
// and its flags, but not the files for other platforms. This command is part of
// the digest because its rules and the code that it generates are.
func (p *Program) identify() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	info, err := os.Stat(self)
	if err != nil {
		return err
	}
	digest := fmt.Appendln(nil, info.Size(), info.ModTime().UnixNano(), p.main.Dir)
	for _, pkg := range p.packages {
		digest = fmt.Appendln(digest, pkg.ImportPath, pkg.BuildID)
		if !pkg.isLocal() {
			continue
		}
		for _, name := range pkg.IgnoredGoFiles {
			source, err := os.ReadFile(filepath.Join(pkg.Dir, name))
			if err != nil {
				return err
			}
			digest = fmt.Appendln(digest, name, sha256.Sum256(source))
		}
	}
	sum := sha256.Sum256(digest)
	p.identity = hex.EncodeToString(sum[:16])
	return nil
}

// roles says which packages vet reads: those that may hold job code, and the
// libraries that these import.
func (p *Program) roles() map[string]vet.Role {
	roles, usesAPI, foreign := map[string]vet.Role{}, map[string]bool{vet.API: true}, map[string]bool{}
	for _, pkg := range p.packages {
		path := pkg.ImportPath
		switch {
		case pkg.Standard || pkg.isEngine():
			continue
		case pkg.isLocal():
			roles[path] = vet.Own
		case slices.ContainsFunc(pkg.Imports, func(imported string) bool { return usesAPI[imported] }):
			roles[path], usesAPI[path] = vet.Shared, true
		default:
			foreign[path] = true
			continue
		}
		for _, imported := range pkg.Imports {
			if foreign[imported] {
				roles[imported] = vet.Library
			}
		}
	}
	return roles
}

func platformEnv(platform string) []string {
	goos, goarch, _ := strings.Cut(platform, "/")
	return append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch)
}

// goCommand runs go and returns its output. The error holds what go complained of.
func goCommand(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env = dir, env
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("go %s failed:\n%s", args[0], bytes.TrimSpace(exit.Stderr))
	}
	if err != nil {
		return nil, fmt.Errorf("building from source needs Go; the output of `mayfly build` does not: %w", err)
	}
	return out, nil
}
