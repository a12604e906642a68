package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// findAliases notes the value of each local variable that is assigned only once.
func (w *walker) findAliases(decl ast.Node) {
	w.aliases = map[types.Object]ast.Expr{}
	assign := func(lhs ast.Expr, i int, values []ast.Expr) {
		id, ok := lhs.(*ast.Ident)
		if !ok {
			return
		}
		if v := w.info.Defs[id]; v != nil && i < len(values) {
			w.aliases[v] = values[i]
		} else {
			delete(w.aliases, w.info.Uses[id])
		}
	}
	for n := range ast.Preorder(decl) {
		switch n := n.(type) {
		case *ast.AssignStmt:
			for i, lhs := range n.Lhs {
				assign(lhs, i, n.Rhs)
			}
		case *ast.ValueSpec:
			for i, name := range n.Names {
				assign(name, i, n.Values)
			}
		}
	}
}

// owner returns the variable that e is part of, or with through, that what e
// refers to is part of. It returns the function if that is a call's result, and
// nil if it is neither.
func (w *walker) owner(e ast.Expr, through bool) types.Object {
	switch e := e.(type) {
	case *ast.Ident:
		v, ok := w.info.Uses[e].(*types.Var)
		if !ok {
			return nil
		}
		if alias := w.aliases[v]; through && alias != nil && v.Kind() != types.PackageVar {
			// During initialisation, a local made by a call is followed for itself.
			obj := w.owner(alias, true)
			if _, called := obj.(*types.Func); obj != nil && (!called || !w.tracks(v) || w.inLiteral) {
				return obj
			}
		}
		if w.tracks(v) {
			return v
		}
	case *ast.SelectorExpr:
		if selection := w.info.Selections[e]; selection != nil {
			return w.owner(e.X, through || selection.Indirect())
		}
		return w.owner(e.Sel, through)
	case *ast.IndexExpr:
		return w.owner(e.X, through || isReference(w.info.TypeOf(e.X)))
	case *ast.SliceExpr:
		return w.owner(e.X, isReference(w.info.TypeOf(e.X)))
	case *ast.StarExpr:
		return w.owner(e.X, true)
	case *ast.ParenExpr:
		return w.owner(e.X, through)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return w.owner(e.X, false)
		}
	case *ast.CallExpr:
		if fn := w.callee(e); fn != nil {
			return fn
		}
		return w.owner(e.Fun, true)
	}
	return nil
}

func pathOf(obj types.Object) string {
	if obj.Pkg() == nil {
		return ""
	}
	return obj.Pkg().Path()
}

func isAPI(fn *types.Func, names ...string) bool {
	return fn != nil && pathOf(fn) == API && slices.Contains(names, fn.Name())
}

func isFlags(path string) bool { return path == "flag" || path == "github.com/spf13/pflag" }

func isJob(t types.Type) bool { return isNamed(t, API, "Job") || isNamed(t, API, "Func") }

// named returns the declaration of t or of what t points to, or nil.
func named(t types.Type) *types.TypeName {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	if n, ok := types.Unalias(t).(*types.Named); ok {
		return n.Obj()
	}
	return nil
}

func isNamed(t types.Type, path, name string) bool {
	n := named(t)
	return n != nil && pathOf(n) == path && n.Name() == name
}

func isReference(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Map, *types.Slice, *types.Interface:
		return true
	}
	return false
}

// forEffect reports whether a function returns nothing, or only an error.
func forEffect(s *types.Signature) bool {
	return s.Results().Len() == 0 || s.Results().Len() == 1 && isNamed(s.Results().At(0).Type(), "", "error")
}
