package vet

import (
	"go/token"
	"go/types"
	"maps"
	"slices"
)

// A program is the summaries of its packages, joined.
type program struct {
	*summary
	fset  *token.FileSet
	roles map[string]Role
}

func newProgram(fset *token.FileSet, roles map[string]Role) *program {
	return &program{summary: newSummary(), fset: fset, roles: roles}
}

func (p *program) add(s *summary) {
	for obj, bodies := range s.bodies {
		p.bodies[obj] = append(p.bodies[obj], bodies...)
	}
	maps.Copy(p.allowed, s.allowed)
	p.jobs = append(p.jobs, s.jobs...)
	p.thens = append(p.thens, s.thens...)
	p.mains = append(p.mains, s.mains...)
	p.inits = append(p.inits, s.inits...)
}

func (p *program) isLibrary(b *body) bool { return p.roles[b.pkg.Path()] == Library }

// A reach is the code that some roots can run.
type reach struct {
	*program
	order []*body
	// via holds the use through which each body was reached, if the reader should
	// be sent there: a variable whose initialiser it is, or a call into a library.
	via map[*body]*use

	// deep says to include the code that computed the variables that are read.
	// Without it only the functions that they hold are included.
	deep bool
	// startup holds the values made during initialisation, which an indirect call
	// may lead to. It is nil in the reach of initialisation itself.
	startup *reach
	// wantsResult says to pass over library functions that return nothing.
	wantsResult bool

	functions []*body // that were used as values
	handled   typeSet
	boxed     typeSet
	funcs     []*types.Signature
	methods   map[string]bool
}

func (r *reach) has(b *body) bool {
	_, ok := r.via[b]
	return ok
}

func (r *reach) enter(via *use, bodies ...*body) {
	for _, b := range bodies {
		if !r.has(b) {
			r.via[b], r.order = via, append(r.order, b)
		}
	}
}

// from fills r with all that roots lead to.
func (r *reach) from(roots []*body) *reach {
	r.via, r.methods = map[*body]*use{}, map[string]bool{}
	r.enter(nil, roots...)
	for done := 0; done < len(r.order); r.resolve() {
		for ; done < len(r.order); done++ {
			r.visit(r.order[done])
		}
	}
	return r
}

func (r *reach) visit(b *body) {
	via := r.via[b]
	if r.isLibrary(b) {
		return
	}
	r.enter(via, b.statements...)
	r.hold(via, b)
	for i := range b.uses {
		u := &b.uses[i]
		for _, next := range r.bodies[u.obj] {
			switch {
			case r.allowed[u.obj]:
			case r.isLibrary(next):
				if u.kind <= value && next.signature.Recv() == nil && (!r.wantsResult || !forEffect(next.signature)) {
					r.enter(first(via, u), next)
				}
			case u.kind == call:
				r.enter(via, next)
			case u.kind == read && r.deep:
				r.enter(first(via, u), next)
			case u.kind == read && r.startup != nil:
				r.hold(via, next)
			}
		}
	}
	for t := range b.handled {
		r.handled.add(t, r.roles)
	}
	for _, t := range b.boxed {
		r.boxed.add(t, r.roles)
	}
	r.funcs = append(r.funcs, b.funcs...)
	for _, name := range b.methods {
		r.methods[name] = true
	}
}

func first(via, u *use) *use {
	if via != nil {
		return via
	}
	return u
}

// hold takes in the function values that b makes. Initialisation is assumed to
// store them, and any other code to call them.
func (r *reach) hold(via *use, b *body) {
	functions := slices.Clone(b.literals)
	for _, u := range b.uses {
		if u.kind == value && len(r.bodies[u.obj]) > 0 && !r.isLibrary(r.bodies[u.obj][0]) {
			functions = append(functions, r.bodies[u.obj]...)
		}
	}
	if r.startup == nil {
		r.functions = append(r.functions, functions...)
	} else {
		r.enter(via, functions...)
	}
}

// calledByLibraries lists the methods that fmt, sort, io and the encoders call.
var calledByLibraries = []string{
	"String", "Error", "Format", "Len", "Less", "Swap", "Push", "Pop", "Read", "Write",
	"AppendText", "MarshalText", "UnmarshalText", "MarshalJSON", "UnmarshalJSON", "MarshalJSONTo", "UnmarshalJSONFrom",
}

// resolve enters the possible targets of indirect calls.
func (r *reach) resolve() {
	if r.startup == nil {
		return
	}
	for _, f := range r.startup.functions {
		if slices.ContainsFunc(r.funcs, func(s *types.Signature) bool { return types.Identical(s, f.signature) }) {
			r.enter(nil, f)
		}
	}
	for _, t := range slices.Concat(r.handled.named, r.startup.handled.named) {
		for m := range t.Methods() {
			if r.methods[m.Name()] || r.boxed.seen[t] && slices.Contains(calledByLibraries, m.Name()) {
				r.enter(nil, r.bodies[m]...)
			}
		}
	}
}

// A typeSet collects the program's own named types that other types contain.
type typeSet struct {
	seen  map[types.Type]bool
	named []*types.Named
}

func (s *typeSet) add(t types.Type, roles map[string]Role) {
	if t = types.Unalias(t); s.seen[t] {
		return
	}
	if s.seen == nil {
		s.seen = map[types.Type]bool{}
	}
	s.seen[t] = true
	switch t := t.(type) {
	case *types.Named:
		for arg := range t.TypeArgs().Types() {
			s.add(arg, roles)
		}
		if t != t.Origin() {
			s.add(t.Origin(), roles)
		} else if roles[pathOf(t.Obj())] > Library {
			s.named = append(s.named, t)
			s.add(t.Underlying(), roles)
		}
	case *types.Struct:
		for f := range t.Fields() {
			s.add(f.Type(), roles)
		}
	case interface{ Elem() types.Type }:
		s.add(t.Elem(), roles)
	}
}
