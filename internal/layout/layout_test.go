package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/mayfly/mayfly/"

// layers divide pkg/. A package may import those of its own layer, and of the
// layers that it uses. A folder below a package is part of it.
var layers = map[string]struct{ packages, uses string }{
	"basics":     {"blocks build codec cost redact spill wait", ""},
	"contracts":  {"queue registry stack store", "basics"},
	"messages":   {"event wire", "basics contracts"},
	"schedulers": {"dag master tasks", "basics contracts messages"},
	"data":       {"files formats shuffle", "basics contracts messages"},
	"executor":   {"executor", "basics contracts messages"},
	"monitoring": {"history monitor progress tasklog", "basics contracts messages"},
	"backend":    {"backend", "basics contracts messages schedulers data executor"},
	"plans":      {"ops plan planner runner", "basics contracts messages schedulers data executor backend"},
	"cloud":      {"aws cluster worker", "basics contracts messages schedulers data executor monitoring backend"},
	"api":        {"internal mayfly mayflytest sim", "basics contracts messages schedulers data executor monitoring backend plans cloud"},
}

// owners says which folders alone may import a library. Since pkg/ imports no
// other folder, a user's job links no CDK, emulator, analyser or web UI.
var owners = map[string]string{
	"github.com/aws/aws-sdk-go-v2":   "pkg/aws localstack",
	"github.com/aws/smithy-go":       "pkg/aws",
	"github.com/aws/aws-lambda-go":   "functions",
	"github.com/aws/aws-cdk-go":      "infra",
	"github.com/aws/constructs-go":   "infra",
	"github.com/aws/jsii-runtime-go": "infra",
	"github.com/sivchari/kumo":       "localstack internal/awstest",
	"github.com/versity/versitygw":   "localstack",
	"github.com/spf13/cobra":         "driver",
	"golang.org/x/tools":             "driver/vet",
	module + "infra":                 "infra",
	module + "functions":             "functions localstack",
	module + "localstack":            "localstack driver/mayfly bench",
	module + "driver":                "driver",
	module + "internal":              "internal",
	module + "examples":              "examples bench",
	module + "bench":                 "bench",
}

// A source is a Go file that is not a test, for whatever platform.
type source struct {
	name    string // from the module's root
	syntax  *ast.File
	imports []string
}

var parse = sync.OnceValues(func() (sources []source, err error) {
	root := os.DirFS("../..")
	err = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || name != "." && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		s := source{name: name}
		if s.syntax, err = parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution); err != nil {
			return err
		}
		for _, spec := range s.syntax.Imports {
			s.imports = append(s.imports, strings.Trim(spec.Path.Value, `"`))
		}
		sources = append(sources, s)
		return nil
	})
	return sources, err
})

// under reports whether a path is one of some folders, or is in one.
func under(name, folders string) bool {
	return slices.ContainsFunc(strings.Fields(folders), func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}

func sourcesUnder(t *testing.T, folders string) []source {
	sources, err := parse()
	if folders != "" {
		sources = slices.DeleteFunc(slices.Clone(sources), func(s source) bool { return !under(s.name, folders) })
	}
	if err != nil || len(sources) == 0 {
		t.Fatalf("found %d files in %q: %v", len(sources), folders, err)
	}
	return sources
}

func layerOf(name string) string {
	for layer, l := range layers {
		if rest, ok := strings.CutPrefix(name, "pkg/"); ok && under(rest, l.packages) {
			return layer
		}
	}
	return ""
}

func TestTheLibraryImportsOnlyDownwards(t *testing.T) {
	for _, s := range sourcesUnder(t, "pkg") {
		layer := layerOf(s.name)
		if layer == "" {
			t.Errorf("%s is in no layer: give %s one in this test", s.name, path.Dir(s.name))
			continue
		}
		for _, imported := range s.imports {
			if own, ok := strings.CutPrefix(imported, module); ok && !under(layerOf(own), layer+" "+layers[layer].uses) {
				t.Errorf("%s imports %s, and the layer %q uses only: %s", s.name, own, layer, layers[layer].uses)
			}
		}
	}
}

func TestHeavyLibrariesStayWithTheirOwners(t *testing.T) {
	unused := maps.Clone(owners)
	for _, s := range sourcesUnder(t, "") {
		for library, folders := range owners {
			if slices.ContainsFunc(s.imports, func(imported string) bool { return under(imported, library) }) {
				if delete(unused, library); !under(s.name, folders) {
					t.Errorf("%s imports %s, which is only for: %s", s.name, library, folders)
				}
			}
		}
	}
	for library := range unused {
		t.Errorf("nothing imports %s: correct or remove its rule", library)
	}
}

func TestExamplesUseOnlyThePublicAPI(t *testing.T) {
	for _, s := range sourcesUnder(t, "examples") {
		for _, imported := range s.imports {
			if own, ok := strings.CutPrefix(imported, module); ok && !under(own, "examples pkg/mayfly pkg/event") {
				t.Errorf("%s imports %s", s.name, own)
			}
		}
	}
}

// The schedulers take events and return actions. Time is one of the events.
func TestTheSchedulersDoNoIO(t *testing.T) {
	pure := strings.Fields("cmp container/heap container/list errors fmt iter maps math slices strconv strings time")
	const types = "pkg/cost pkg/registry pkg/stack pkg/wire"
	impure := map[string]string{
		"time":     "After AfterFunc NewTicker NewTimer Now Since Sleep Tick Until",
		"fmt":      "Print Printf Println Scan Scanf Scanln",
		"registry": "New Registry Table",
		"wire":     "Fit Unseal",
	}
	for _, s := range sourcesUnder(t, "pkg/dag pkg/master pkg/tasks") {
		for _, imported := range s.imports {
			if !slices.Contains(pure, imported) && !under(strings.TrimPrefix(imported, module), types) {
				t.Errorf("%s imports %s", s.name, imported)
			}
		}
		for node := range ast.Preorder(s.syntax) {
			switch node := node.(type) {
			case *ast.GoStmt, *ast.ChanType:
				t.Errorf("%s has a goroutine or a channel", s.name)
			case *ast.SelectorExpr:
				if pkg, ok := node.X.(*ast.Ident); ok && under(node.Sel.Name, impure[pkg.Name]) {
					t.Errorf("%s uses %s.%s", s.name, pkg.Name, node.Sel.Name)
				}
			}
		}
	}
}
