package program

import (
	"fmt"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/pkg/build"
)

// generatedName sorts last, so that the user's files initialise in their usual order.
const generatedName = "zz_mayfly_generated"

// A generated file tells package build about one package. Its names end in an
// underscore, to stay clear of the user's.
type generated struct{ imports, decls, init strings.Builder }

// writeOverlay writes the generated files and go build's -overlay file to dir,
// and returns the latter's path. The user's folders are not touched. executors
// gives the gzipped files to embed, by platform.
func (v *Vetted) writeOverlay(dir string, executors map[string]string) (string, error) {
	replace := map[string]string{}
	main := &generated{}
	files := map[string]*generated{v.main.ImportPath: main}

	fmt.Fprintf(&main.init, "mayflybuild_.Register(mayflybuild_.Info{Identity: %q, Executors: map[string]string{", v.identity)
	for i, platform := range slices.Sorted(maps.Keys(executors)) {
		name := generatedName + "-" + build.FileName(platform) + ".gz"
		replace[filepath.Join(v.main.Dir, name)] = executors[platform]
		fmt.Fprintf(&main.decls, "//go:embed %s\nvar mayflyexecutor%d_ string\n", name, i)
		fmt.Fprintf(&main.init, "%q: mayflyexecutor%d_, ", platform, i)
	}
	main.init.WriteString("}})\n")

	// Vet passed these reads on the promise of --env, which is checked when a job runs.
	for _, f := range v.report.Findings {
		fmt.Fprintf(&main.init, "mayflybuild_.WatchEnv(%q, %q)\n", f.Env, short(f.Position))
	}
	for i, w := range v.report.Watches {
		if files[w.From] == nil {
			files[w.From] = &generated{}
		}
		g, variable := files[w.From], w.Name
		if w.Package != w.From {
			fmt.Fprintf(&g.imports, "import mayflyimport%d_ %q\n", i, w.Package)
			variable = fmt.Sprintf("mayflyimport%d_.%s", i, w.Name)
		}
		fmt.Fprintf(&g.init, "mayflybuild_.Watch(%q, %q, &%s)\n", w.Name, short(w.ReadAt), variable)
	}

	for i, pkg := range v.packages {
		g := files[pkg.ImportPath]
		if g == nil {
			continue
		}
		source := fmt.Sprintf("package %s\nimport _ \"embed\"\nimport mayflybuild_ %q\n%s%sfunc init() {\n%s}\n",
			pkg.Name, Module+"/pkg/build", &g.imports, &g.decls, &g.init)
		file := filepath.Join(dir, fmt.Sprintf("%d.go", i))
		if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
			return "", err
		}
		replace[filepath.Join(pkg.Dir, generatedName+".go")] = file
	}
	overlay := filepath.Join(dir, "overlay.json")
	return overlay, writeJSON(overlay, struct{ Replace map[string]string }{replace})
}

// short returns a file's folder and name, and the line.
func short(p token.Position) string {
	return fmt.Sprintf("%s/%s:%d", filepath.Base(filepath.Dir(p.Filename)), filepath.Base(p.Filename), p.Line)
}
