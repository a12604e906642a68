package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"strings"

	"golang.org/x/tools/go/analysis"
)

const allowComment = "//mayfly:allow"

var analyzer = &analysis.Analyzer{
	Name:       "mayfly",
	Doc:        "summarise which functions and package variables each piece of code uses",
	ResultType: reflect.TypeFor[*summary](),
	Run:        summarise,
}

// A summary describes a package, or several joined.
type summary struct {
	// bodies holds each function's body, and the code that gives each variable
	// its value during initialisation.
	bodies  map[types.Object][]*body
	allowed map[types.Object]bool

	jobs  []*body // the arguments of Define and DefineFunc
	thens []*body // the arguments of Then
	mains []*body
	inits []*body
}

func newSummary() *summary {
	return &summary{bodies: map[types.Object][]*body{}, allowed: map[types.Object]bool{}}
}

// A body is a function, a function literal, an initialiser, or a statement of a
// function that runs during initialisation.
type body struct {
	pkg       *types.Package
	signature *types.Signature // nil unless it is a function

	uses       []use
	statements []*body
	literals   []*body
	returns    []types.Object // the variables and calls that its results are part of

	funcs   []*types.Signature  // of the function values that it uses
	methods []string            // that it calls through an interface
	handled map[types.Type]bool // the types of its expressions
	boxed   []types.Type        // of the values that it gives away as interfaces
}

type useKind int

const (
	call  useKind = iota
	value         // a function is named but not called
	read
	write
	lend // a reference goes to a call that is made for its effect
	bind // an address goes to a flag package
)

// A use names a function or variable. When a function is written, lent or bound,
// that means what it returns.
type use struct {
	kind useKind
	obj  types.Object
	pos  token.Pos
	key  string // a call's first argument, if that is a constant string
}

func summarise(pass *analysis.Pass) (any, error) {
	s := newSummary()
	for _, file := range pass.Files {
		w := &walker{pass: pass, info: pass.TypesInfo, summary: s, allowedLines: allowedLines(pass, file)}
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				w.function(decl)
			case *ast.GenDecl:
				w.variables(decl)
			}
		}
	}
	return s, nil
}

// allowedLines returns the lines that an allow comment covers: its own if it
// follows code, and otherwise the line after its group.
func allowedLines(pass *analysis.Pass, file *ast.File) map[int]bool {
	lines := map[int]bool{}
	for _, group := range file.Comments {
		for _, c := range group.List {
			if c.Text != allowComment && !strings.HasPrefix(c.Text, allowComment+" ") {
				continue
			}
			line := pass.Fset.Position(c.Pos()).Line
			alone := true
			for n := range ast.Preorder(file) {
				if _, doc := n.(*ast.Comment); !doc && n.End() <= c.Pos() && pass.Fset.Position(n.End()).Line == line {
					alone = false
				}
			}
			if alone {
				line = pass.Fset.Position(group.End()).Line + 1
			}
			lines[line] = true
		}
	}
	return lines
}

func (w *walker) function(decl *ast.FuncDecl) {
	if decl.Body == nil {
		return
	}
	fn := w.info.Defs[decl.Name].(*types.Func)
	b := w.newBody(fn.Signature())
	w.bodies[fn] = []*body{b}
	w.initialising = false
	switch {
	case decl.Recv != nil:
	case fn.Name() == "init":
		w.inits, w.initialising = append(w.inits, b), true
	case fn.Name() == "main" && fn.Pkg().Name() == "main":
		w.mains = append(w.mains, b)
	}
	for n := range ast.Preorder(decl) {
		if c, ok := n.(*ast.CallExpr); ok && isAPI(w.callee(c), "Define", "DefineFunc") {
			w.initialising = true
		}
	}
	w.findAliases(decl)
	w.walk(b, decl.Body)
}

func (w *walker) variables(decl *ast.GenDecl) {
	if decl.Tok != token.VAR {
		return
	}
	w.initialising = true
	w.findAliases(decl)
	for _, spec := range decl.Specs {
		spec := spec.(*ast.ValueSpec)
		for i, name := range spec.Names {
			v := w.info.Defs[name]
			w.allowed[v] = w.isAllowed(name.Pos()) || w.isAllowed(decl.Pos())
			if len(spec.Values) > 0 {
				b := w.newBody(nil)
				w.walk(b, spec.Values[min(i, len(spec.Values)-1)])
				w.bodies[v] = append(w.bodies[v], b)
				w.inits = append(w.inits, b)
			}
		}
	}
}
