package vet

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const passIt = "pass the value in the job's argument"

// A site is a use of a package variable, as the user's code shows it.
type site struct {
	pos  token.Pos
	body *body
}

// A variable gathers the uses of one package variable.
type variable struct {
	jobReads     []site
	jobWrites    []site
	driverReads  []site // in code that jobs do not run
	driverWrites []site
	driverLends  []site
	lateLends    []site
	flags        []site
}

type checks struct {
	*program
	job, driver *reach
	variables   map[*types.Var]*variable
	Report
}

func (p *program) report() *Report {
	startup := (&reach{program: p}).from(p.inits)
	c := &checks{
		program:   p,
		job:       (&reach{program: p, startup: startup, wantsResult: true}).from(p.jobs),
		driver:    (&reach{program: p, startup: startup}).from(slices.Concat(p.mains, p.thens)),
		variables: map[*types.Var]*variable{},
	}
	c.checkSources((&reach{program: p, startup: startup, wantsResult: true, deep: true}).from(p.jobs))
	c.gather(startup)
	for _, v := range slices.SortedFunc(maps.Keys(c.variables), func(a, b *types.Var) int {
		return cmp.Or(cmp.Compare(pathOf(a), pathOf(b)), cmp.Compare(a.Name(), b.Name()))
	}) {
		c.checkVariable(v, c.variables[v])
	}
	return &c.Report
}

func (c *checks) find(pos token.Pos, env, format string, args ...any) {
	c.Findings = append(c.Findings, Finding{Position: c.fset.Position(pos), Message: fmt.Sprintf(format, args...), Env: env})
}

func (c *checks) where(pos token.Pos) string {
	p := c.fset.Position(pos)
	return fmt.Sprintf("%s:%d", filepath.Base(p.Filename), p.Line)
}

// nameOf returns the name by which code in pkg knows obj.
func nameOf(obj types.Object, pkg *types.Package) string {
	if obj.Pkg() == pkg {
		return obj.Name()
	}
	return obj.Pkg().Name() + "." + obj.Name()
}

// source says what a use takes from the driver's process, if anything, and the
// environment variable's name if it is known.
func source(u use) (what, env string) {
	switch path := pathOf(u.obj); {
	case u.kind > read:
	case isFlags(path):
		return "a flag", ""
	case path == "os" || path == "syscall":
		switch u.obj.Name() {
		case "Getenv", "LookupEnv":
			if u.key != "" {
				return "the environment variable " + u.key, u.key
			}
			return "the environment", ""
		case "Environ", "ExpandEnv":
			return "the environment", ""
		case "Args":
			return "the command line", ""
		case "Stdin":
			return "standard input", ""
		}
	}
	return "", ""
}

// checkSources finds job code that reads the driver's process, by itself or
// through the initialiser of a variable.
func (c *checks) checkSources(deep *reach) {
	for _, b := range deep.order {
		for _, u := range b.uses {
			what, env := source(u)
			if what == "" {
				continue
			}
			fix := passIt
			if env != "" {
				fix += ", or send it with --env " + env
			}
			if via := deep.via[b]; via != nil {
				c.find(via.pos, env, "job code uses %s, which depends on %s (%s) that only the driver has: %s", via.obj.Name(), what, c.where(u.pos), fix)
			} else {
				c.find(u.pos, env, "job code reads %s, which only the driver has: %s", what, fix)
			}
		}
	}
}

// each calls f for every use of a package variable in r.
func (c *checks) each(r *reach, f func(*variable, useKind, site)) {
	for _, b := range r.order {
		for _, u := range b.uses {
			at := site{u.pos, b}
			if c.isLibrary(b) && r.via[b] != nil {
				at.pos = r.via[b].pos
			}
			for _, v := range c.targets(u, map[types.Object]bool{}) {
				if c.variables[v] == nil {
					c.variables[v] = &variable{}
				}
				f(c.variables[v], u.kind, at)
			}
		}
	}
}

// targets returns the package variables that u reads or changes.
func (c *checks) targets(u use, seen map[types.Object]bool) (vars []*types.Var) {
	if v, ok := u.obj.(*types.Var); ok {
		if v.Kind() != types.PackageVar || c.allowed[v] {
			return nil
		}
		return []*types.Var{v}
	}
	if u.kind < write || seen[u.obj] {
		return nil
	}
	seen[u.obj] = true
	for _, b := range c.bodies[u.obj] {
		for _, u.obj = range b.returns {
			vars = append(vars, c.targets(u, seen)...)
		}
	}
	return vars
}

func (c *checks) gather(startup *reach) {
	c.each(startup, func(v *variable, kind useKind, at site) {
		if kind == bind {
			v.flags = append(v.flags, at)
		}
	})
	c.each(c.job, func(v *variable, kind useKind, at site) {
		switch kind {
		case read:
			v.jobReads = append(v.jobReads, at)
		case write:
			v.jobWrites = append(v.jobWrites, at)
		default:
		}
	})
	// Then runs in the middle of a job, after the variables have been compared.
	c.each((&reach{program: c.program, startup: startup}).from(c.thens), func(v *variable, kind useKind, at site) {
		if kind == lend && !c.job.has(at.body) {
			v.lateLends = append(v.lateLends, at)
		}
	})
	c.each(c.driver, func(v *variable, kind useKind, at site) {
		// Code that both sides run may fill a cache, which is sound. A setter is not.
		s := at.body.signature
		setter := s != nil && s.Params().Len() > 0 && forEffect(s)
		switch shared := c.job.has(at.body); {
		case kind == bind:
			v.flags = append(v.flags, at)
		case kind == write && (!shared || setter):
			v.driverWrites = append(v.driverWrites, at)
		case kind == lend && !shared:
			v.driverLends = append(v.driverLends, at)
		case kind == read && !shared:
			v.driverReads = append(v.driverReads, at)
		}
	})
}

// checkVariable refuses a variable, has it compared at run time, or lets it be.
func (c *checks) checkVariable(obj *types.Var, v *variable) {
	if len(v.driverReads) > 0 && len(v.driverWrites) == 0 && c.roles[pathOf(obj)] > Library {
		for _, at := range v.jobWrites {
			if !c.driver.has(at.body) {
				c.find(at.pos, "", "job code changes %s on an executor, where the driver (%s) cannot see it: return the value from the job, or use a Counter",
					nameOf(obj, at.body.pkg), c.where(v.driverReads[0].pos))
				return
			}
		}
	}
	if len(v.jobReads) == 0 {
		return
	}
	refuse := func(why string, by []site) {
		for _, at := range v.jobReads {
			name := nameOf(obj, at.body.pkg)
			if c.isLibrary(at.body) {
				name = "the settings of package " + obj.Pkg().Name()
			}
			c.find(at.pos, "", "job code reads %s, which %s (%s) on the driver only: %s", name, why, c.where(by[0].pos), passIt)
		}
	}
	from := c.watcher(obj, v)
	switch {
	case len(v.flags) > 0:
		// An initialiser that binds the flag has been reported as a source.
		if !slices.Contains(c.bodies[obj], v.flags[0].body) {
			refuse("a flag sets", v.flags)
		}
	case len(v.driverWrites) > 0:
		refuse("the program sets", v.driverWrites)
	case len(v.lateLends) > 0 && c.holdsSettings(obj):
		refuse("Then may change", v.lateLends)
	case from != "":
		c.Watches = append(c.Watches, Watch{Package: pathOf(obj), Name: obj.Name(), From: from, ReadAt: c.fset.Position(v.jobReads[0].pos)})
	case len(v.driverLends) > 0 && c.holdsSettings(obj):
		refuse("the program may change", v.driverLends)
	}
}

// watcher returns the package that can hand the variable to the run-time
// comparison, or "" if there is none or the comparison would mislead.
func (c *checks) watcher(obj *types.Var, v *variable) string {
	switch role := c.roles[pathOf(obj)]; {
	case len(v.jobWrites) > 0 || role == 0 || isJob(obj.Type()):
		return ""
	case role == Own:
		return pathOf(obj)
	}
	for _, at := range v.jobReads {
		if path := at.body.pkg.Path(); c.roles[path] == Own {
			return path
		}
	}
	return ""
}

// holdsSettings tells a variable that could carry configuration from the
// standard library's pools, locks and files.
func (c *checks) holdsSettings(obj *types.Var) bool {
	t := named(obj.Type())
	return c.roles[pathOf(obj)] != 0 && (t == nil || c.roles[pathOf(t)] != 0 || strings.Contains(pathOf(t), "."))
}
