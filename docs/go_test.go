//go:build unix

package docs_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/mayfly/mayfly"

// implied are the packages that a fragment may use without importing them.
var implied = []string{
	"cmp", "context", "database/sql", "errors", "fmt", "io", "iter", "log", "maps", "math", "net/http", "os", "regexp",
	"slices", "strconv", "strings", "sync", "testing", "time",
	module + "/pkg/event", module + "/pkg/mayfly", module + "/pkg/mayflytest",
}

const statementsHead = "func _(ctx context.Context, app *mayfly.App, p *mayfly.Plan, task *mayfly.Task) any { {"

var (
	leadingImports = regexp.MustCompile(`^(\s*import (\([^)]*\)|.*)\n)*`)
	unused         = regexp.MustCompile(`declared and not used|imported and not used|is not used`)
)

// parse makes a file of a block, which is a file already, declarations or statements.
func parse(fset *token.FileSet, path string, b block) (file *ast.File, whole bool, err error) {
	at := func(line int) string { return fmt.Sprintf("\n//line %s:%d\n", path, line) }
	if file, err := parser.ParseFile(fset, "", at(b.line)+b.code, 0); file.Name.Name != "" {
		return file, true, err
	}
	imports := leadingImports.FindString(b.code)
	head := "package main" + at(b.line) + imports
	for _, path := range implied {
		if !strings.Contains(imports, strconv.Quote(path)) {
			head += fmt.Sprintf("import %q\n", path)
		}
	}
	head += at(b.line-2) + b.given + "\n"
	body := at(b.line+strings.Count(imports, "\n")) + b.code[len(imports):]
	// Statements go in a function, where they may also declare variables and types.
	if file, err = parser.ParseFile(fset, "", head+body, 0); err != nil {
		file, err = parser.ParseFile(fset, "", head+statementsHead+body+"}; return nil }", 0)
	}
	return file, false, err
}

type importer map[string]*types.Package

func (known importer) Import(path string) (*types.Package, error) { return known[path], nil }

// The blocks of a page are one package, so a later one may use an earlier one's names.
func TestGoBlocks(t *testing.T) {
	fset, files, fragments, paths := token.NewFileSet(), map[string][]*ast.File{}, map[*token.File]bool{}, slices.Clone(implied)
	eachPage(t, func(t *testing.T, p page) {
		for _, b := range p.blocks {
			if b.info != "go" {
				continue
			}
			file, whole, err := parse(fset, p.path, b)
			check(t, err)
			files[p.path], fragments[fset.File(file.Pos())] = append(files[p.path], file), !whole
			for _, spec := range file.Imports {
				paths = append(paths, strings.Trim(spec.Path.Value, `"`))
			}
		}
	})

	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, slices.Compact(slices.Sorted(slices.Values(paths)))...)
	check(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.FailNow()
	}
	known := importer{}
	for _, pkg := range loaded {
		known[pkg.PkgPath] = pkg.Types
	}
	config := types.Config{Importer: known, Error: func(err error) {
		if e := err.(types.Error); !fragments[fset.File(e.Pos)] || !unused.MatchString(e.Msg) { //nolint:errorlint // go/types promises the type
			t.Error(err)
		}
	}}
	for _, blocks := range files {
		_, _ = config.Check("main", fset, blocks, nil)
	}
}
