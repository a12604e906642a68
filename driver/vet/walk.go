package vet

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"
)

// A walker adds one file's declarations to a summary.
type walker struct {
	*summary
	pass         *analysis.Pass
	info         *types.Info
	allowedLines map[int]bool

	// About the declaration being walked.
	aliases      map[types.Object]ast.Expr
	initialising bool // it runs during package initialisation
	inLiteral    bool
}

func (w *walker) newBody(signature *types.Signature) *body {
	return &body{pkg: w.pass.Pkg, signature: signature, handled: map[types.Type]bool{}}
}

func (w *walker) isAllowed(pos token.Pos) bool {
	return len(w.allowedLines) > 0 && w.allowedLines[w.pass.Fset.Position(pos).Line]
}

func (w *walker) add(b *body, u use) {
	if u.obj != nil && !w.isAllowed(u.pos) {
		b.uses = append(b.uses, u)
	}
}

func (w *walker) callee(c *ast.CallExpr) *types.Func {
	if fn, ok := typeutil.Callee(w.info, c).(*types.Func); ok {
		return fn.Origin()
	}
	return nil
}

func (w *walker) walk(b *body, root ast.Node) {
	ast.Inspect(root, func(n ast.Node) bool {
		if e, ok := n.(ast.Expr); ok {
			b.handled[w.info.TypeOf(e)] = true
		}
		switch n.(type) {
		case *ast.AssignStmt, *ast.ExprStmt, *ast.DeclStmt:
			if n != root && w.initialising && !w.inLiteral {
				w.initialiser(b, n)
				return false
			}
		}
		switch n := n.(type) {
		case *ast.Ident:
			w.ident(b, n)
		case *ast.FuncLit:
			w.literal(b, n)
			return false
		case *ast.CallExpr:
			w.call(b, n)
			return false
		case *ast.AssignStmt:
			w.assign(b, n)
			return false
		case *ast.IncDecStmt:
			w.change(b, write, n.X, false)
		case *ast.RangeStmt:
			if n.Tok == token.ASSIGN {
				w.change(b, write, n.Key, false)
				w.change(b, write, n.Value, false)
			}
		case *ast.ReturnStmt:
			for _, result := range n.Results {
				if obj := w.owner(result, true); obj != nil {
					b.returns = append(b.returns, obj)
				}
			}
		}
		return true
	})
}

// initialiser walks a statement that runs during initialisation, and notes it
// as part of the value of each variable that it changes, local ones too: a
// builder may capture those.
func (w *walker) initialiser(parent *body, statement ast.Node) {
	b := w.newBody(nil)
	parent.statements = append(parent.statements, b)
	w.walk(b, statement)
	for _, u := range b.uses {
		if _, ok := u.obj.(*types.Var); ok && u.kind >= write {
			w.bodies[u.obj] = append(w.bodies[u.obj], b)
		}
	}
}

func (w *walker) ident(b *body, id *ast.Ident) {
	if v, ok := w.info.Defs[id].(*types.Var); ok && w.tracks(v) {
		w.add(b, use{kind: write, obj: v, pos: id.Pos()})
	}
	switch obj := w.info.Uses[id].(type) {
	case *types.Func:
		w.mention(b, use{kind: value, obj: obj.Origin(), pos: id.Pos()})
	case *types.Var:
		if w.tracks(obj) {
			w.add(b, use{kind: read, obj: obj, pos: id.Pos()})
		}
		if signature, ok := obj.Type().Underlying().(*types.Signature); ok {
			b.funcs = append(b.funcs, signature)
		}
	}
}

func (w *walker) tracks(v *types.Var) bool {
	return v.Kind() == types.PackageVar || w.initialising && v.Kind() == types.LocalVar
}

// mention notes a use of a function or method.
func (w *walker) mention(b *body, u use) {
	if recv := u.obj.(*types.Func).Signature().Recv(); recv != nil && types.IsInterface(recv.Type()) {
		b.methods = append(b.methods, u.obj.Name())
	}
	w.add(b, u)
}

func (w *walker) literal(parent *body, lit *ast.FuncLit) {
	b := w.newBody(w.info.TypeOf(lit).(*types.Signature))
	parent.literals = append(parent.literals, b)
	outer := w.inLiteral
	w.inLiteral = true
	w.walk(b, lit.Body)
	w.inLiteral = outer
}

func (w *walker) assign(b *body, s *ast.AssignStmt) {
	for _, lhs := range s.Lhs {
		w.change(b, write, lhs, false)
		if _, whole := lhs.(*ast.Ident); !whole || s.Tok != token.ASSIGN {
			w.walk(b, lhs)
		}
	}
	for _, rhs := range s.Rhs {
		w.walk(b, rhs)
	}
}

// change notes that e is changed, or with through, what e refers to.
func (w *walker) change(b *body, kind useKind, e ast.Expr, through bool) {
	if obj := w.owner(e, through); obj != nil {
		w.add(b, use{kind: kind, obj: obj, pos: e.Pos()})
	}
}

func (w *walker) call(b *body, c *ast.CallExpr) {
	fn := w.callee(c)
	var receiver ast.Expr
	if s, ok := ast.Unparen(c.Fun).(*ast.SelectorExpr); ok && w.info.Selections[s] != nil {
		receiver = s.X
	}
	switch lit, immediate := ast.Unparen(c.Fun).(*ast.FuncLit); {
	case immediate:
		inner := w.newBody(nil)
		b.statements = append(b.statements, inner)
		w.walk(inner, lit.Body)
	case fn == nil:
		w.walk(b, c.Fun)
		w.indirectCall(b, c)
	default:
		u := use{kind: call, obj: fn, pos: c.Pos()}
		if len(c.Args) > 0 {
			if v := w.info.Types[c.Args[0]].Value; v != nil && v.Kind() == constant.String {
				u.key = constant.StringVal(v)
			}
		}
		w.mention(b, u)
		w.effects(b, c, fn, receiver)
		// A generic method's receiver may be behind its type arguments.
		for n := range ast.Preorder(c.Fun) {
			if s, ok := n.(*ast.SelectorExpr); ok {
				if w.info.Selections[s] != nil {
					w.walk(b, s.X)
				}
				break
			}
		}
	}

	switch {
	case isAPI(fn, "Define", "DefineFunc"), w.initialising && !w.inLiteral && isJob(w.info.TypeOf(c)):
		b = w.newBody(nil)
		w.jobs = append(w.jobs, b)
	case isAPI(fn, "Then"):
		b = w.newBody(nil)
		w.thens = append(w.thens, b)
	}
	for _, arg := range c.Args {
		w.walk(b, arg)
	}
}

// indirectCall handles built-in functions and function values.
func (w *walker) indirectCall(b *body, c *ast.CallExpr) {
	if builtin, ok := typeutil.Callee(w.info, c).(*types.Builtin); ok {
		if slices.Contains([]string{"clear", "copy", "delete"}, builtin.Name()) {
			w.change(b, write, c.Args[0], true)
		}
	} else if signature, ok := w.info.TypeOf(c.Fun).Underlying().(*types.Signature); ok {
		b.funcs = append(b.funcs, signature)
	}
}

// effects notes what a call to fn may do to its receiver and arguments.
func (w *walker) effects(b *body, c *ast.CallExpr, fn *types.Func, receiver ast.Expr) {
	path, params := pathOf(fn), fn.Signature().Params()
	for i, arg := range c.Args {
		t := params.At(min(i, params.Len()-1)).Type()
		if slice, ok := t.(*types.Slice); ok && fn.Signature().Variadic() {
			t = slice.Elem()
		}
		if types.IsInterface(t) && path != API {
			b.boxed = append(b.boxed, w.info.TypeOf(arg))
		}
	}
	switch {
	case path == API:
		// File formats call the methods of their records.
		if strings.HasPrefix(fn.Name(), "SaveAs") && receiver != nil {
			b.boxed = append(b.boxed, w.info.TypeOf(receiver))
		} else if isAPI(fn, "CSV", "JSON", "Parquet") {
			b.boxed = append(b.boxed, w.info.TypeOf(c))
		}
	case isFlags(path):
		for _, arg := range c.Args {
			if _, ok := w.info.TypeOf(arg).(*types.Pointer); ok {
				w.change(b, bind, arg, true)
			}
		}
	case receiver != nil && (path == "sync" || path == "sync/atomic"):
		if slices.Contains(atomicWrites, fn.Name()) && !isNamed(fn.Signature().Recv().Type(), "sync", "WaitGroup") {
			w.change(b, write, receiver, isReference(w.info.TypeOf(receiver)))
		}
	case path == "sync/atomic":
		if !strings.HasPrefix(fn.Name(), "Load") {
			w.change(b, write, c.Args[0], true)
		}
	case forEffect(fn.Signature()) && path != "log" && path != "log/slog":
		if receiver != nil && isReference(fn.Signature().Recv().Type()) {
			w.change(b, lend, receiver, isReference(w.info.TypeOf(receiver)))
		}
		for _, arg := range c.Args {
			if isReference(w.info.TypeOf(arg)) {
				w.change(b, lend, arg, true)
			}
		}
	}
}

var atomicWrites = []string{
	"Add", "And", "Clear", "CompareAndDelete", "CompareAndSwap", "Delete", "LoadAndDelete", "LoadOrStore", "Or", "Store", "Swap",
}
