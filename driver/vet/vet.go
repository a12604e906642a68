// Package vet finds job code that would see other values on an executor than on
// the driver: flags, the environment, and package variables that main sets.
//
// An analyser summarises each package, and the summaries are joined to tell job
// code from driver code. The rules are narrow, so that sound programs pass. The
// variables that they cannot decide are compared at run time, by package build.
package vet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/token"
	"maps"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"
)

// API is the import path of the package that defines jobs.
const API = "github.com/mayfly/mayfly/pkg/mayfly"

// A Role says how deeply a package is read.
type Role int

const (
	// Library packages are read one call deep, to notice those that keep settings.
	Library Role = iota + 1
	// Shared packages may hold job code, but are in the module cache or vendored.
	Shared
	// Own packages may hold job code, and a build can add a file to them.
	Own
)

// A Report is the result of checking one program.
type Report struct {
	Findings []Finding
	Watches  []Watch
}

// A Finding is a place where job code depends on the process that runs it.
type Finding struct {
	Position token.Position
	Message  string
	// Env is the environment variable that is read, if that is the fault and its
	// name is a constant. Sending it to the executors settles the finding.
	Env string `json:",omitempty"`
}

// A Watch is a package variable to be compared at run time.
type Watch struct {
	Package, Name string
	From          string // an Own package that can name the variable
	ReadAt        token.Position
}

// Check vets the program whose packages are the keys of roles. They are loaded
// as the go command would load them in dir, with the environment env.
func Check(ctx context.Context, dir string, env []string, roles map[string]Role) (*Report, error) {
	config := &packages.Config{Context: ctx, Dir: dir, Env: env, Mode: packages.LoadSyntax, Fset: token.NewFileSet()}
	pkgs, err := packages.Load(config, slices.Sorted(maps.Keys(roles))...)
	if err != nil {
		return nil, fmt.Errorf("load packages: %w", err)
	}
	return check(config.Fset, pkgs, roles)
}

func check(fset *token.FileSet, pkgs []*packages.Package, roles map[string]Role) (*Report, error) {
	for _, pkg := range pkgs {
		if len(pkg.Errors) > 0 {
			return nil, errors.Join(pkg.Errors[0], errors.New("if go build accepts this, install mayfly again with this version of Go"))
		}
	}
	graph, err := checker.Analyze([]*analysis.Analyzer{analyzer}, pkgs, nil)
	if err != nil {
		return nil, err
	}
	p := newProgram(fset, roles)
	for _, action := range graph.Roots {
		if action.Err != nil {
			return nil, action.Err
		}
		p.add(action.Result.(*summary))
	}
	report := p.report()
	slices.SortFunc(report.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Position.Filename, b.Position.Filename),
			cmp.Compare(a.Position.Offset, b.Position.Offset), cmp.Compare(a.Message, b.Message))
	})
	report.Findings = slices.Compact(report.Findings)
	return report, nil
}
