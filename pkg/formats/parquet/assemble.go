package parquet

import (
	"fmt"
	"reflect"

	"github.com/parquet-go/parquet-go/format"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/formats"
)

// A record is assembled by a tree of closures that mirrors the wanted part of the
// schema. Each takes the entries that make one value from the columns under it,
// and sets a variable. The first of those columns shows whether a group is null,
// and whether a list goes on.

// compileRecord also lists the columns to read, in r.columns.
func (r *reader) compileRecord(root *node, slot any) (func(), error) {
	fields, err := formats.Fields(slot, tag, r.in.Filled)
	if err != nil {
		return nil, err
	}
	if !formats.IsGroup(reflect.TypeOf(slot).Elem()) && len(root.children) == 1 {
		fields[0].Name = root.children[0].Name
	}
	return r.compileGroup(root, fields)
}

func (r *reader) compileGroup(n *node, fields []formats.Field) (func(), error) {
	names := make([]string, len(n.children))
	for i, child := range n.children {
		names[i] = child.Name
	}
	columns := formats.NewColumns(names)
	var steps []func()
	for _, f := range fields {
		i, err := columns.Find(f)
		if err != nil {
			return nil, err
		}
		if i < 0 {
			f.Value.SetZero()
			continue
		}
		step, err := r.compileField(n.children[i], f)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return func() {
		for _, step := range steps {
			step()
		}
	}, nil
}

// compileField reads a node, as a list if it is repeated.
func (r *reader) compileField(n *node, f formats.Field) (func(), error) {
	if n.repeated() {
		return r.compileList(n, n, f)
	}
	return r.compileValue(n, f)
}

// compileValue reads one occurrence of a node, which may be null.
func (r *reader) compileValue(n *node, f formats.Field) (func(), error) {
	null := f.Value.SetZero
	var store func()
	switch f.Value.Kind() {
	case reflect.Pointer:
		field := formats.NewNullable(f.Value)
		f.Value, null, store = field.Target, field.Clear, field.Store
	case reflect.String, reflect.Slice, reflect.Map:
	default:
		if !f.Optional() {
			null = func() { r.reject(n, "null", formats.ErrMissing) }
		}
	}
	if n.isLeaf() {
		return r.compileLeaf(n, f, null, store)
	}
	first := len(r.columns)
	present, err := r.compileComposite(n, f)
	if err != nil {
		return nil, err
	}
	under := r.columns[first:]
	if len(under) == 0 {
		return nil, fmt.Errorf("nothing in the field %s has a column in %q", f.GoName, n.path)
	}
	return func() {
		if !enter(n, under) {
			null()
		} else if present(); store != nil {
			store()
		}
	}, nil
}

// enter reports whether n is there. If not, each column under it has one entry
// that says so, which enter consumes.
func enter(n *node, under []*column) bool {
	if c := under[0]; c.defs[c.peek()] >= n.def {
		return true
	}
	for _, c := range under {
		if c.defs[c.peek()] >= n.def {
			c.fail(corruptf("it has a value where its neighbour has none"))
		}
		c.i++
	}
	return false
}

func (r *reader) compileLeaf(n *node, f formats.Field, null, store func()) (func(), error) {
	if n.width() <= 0 && n.Type.V != format.ByteArray {
		return nil, fmt.Errorf("the column %q has the physical type %d and the length %d, which is not supported", n.path, n.Type.V, n.TypeLength.V)
	}
	c := &column{node: n, reader: r}
	r.columns = append(r.columns, c)
	set := c.converter(f.Value)
	if set == nil {
		return nil, mismatch(n, f)
	}
	def := n.def
	return func() {
		i := c.peek()
		if c.i++; c.defs[i] != def {
			null()
			return
		}
		if err := set(c.v); err != nil {
			r.reject(n, c.show(c.v), err)
		}
		if c.v++; store != nil {
			store()
		}
	}, nil
}

func mismatch(n *node, f formats.Field) error {
	kind := n.describe()
	if n.repeated() {
		kind = "repeated " + kind
	}
	return fmt.Errorf("reading the column %q, which is %s, into %s of the field %s is not supported", n.path, kind, f.Value.Type(), f.GoName)
}

// reject marks the row as bad. Its assembly goes on, to keep the columns in step.
func (r *reader) reject(n *node, value string, err error) {
	if r.bad == nil {
		r.bad = &files.BadRecord{Offset: -1, Column: n.path, Value: value, Err: err}
	}
}

func (r *reader) compileComposite(n *node, f formats.Field) (func(), error) {
	entries := n.entries()
	switch {
	case entries != nil && f.Value.Kind() == reflect.Map && len(entries.children) == 2:
		return r.compileMap(entries, f)
	case entries != nil:
		return r.compileList(entries, n.element(), f)
	case formats.IsGroup(f.Value.Type()):
		fields, err := formats.Members(f.Value, tag)
		if err != nil {
			return nil, err
		}
		return r.compileGroup(n, fields)
	}
	return nil, mismatch(n, f)
}

// part makes a variable for the elements, keys or values of a field.
func part(f formats.Field, t reflect.Type) formats.Field {
	f.Value = reflect.New(t).Elem()
	return f
}

func (r *reader) compileList(entries, element *node, f formats.Field) (func(), error) {
	t := f.Value.Type()
	if t.Kind() != reflect.Slice && t.Kind() != reflect.Array {
		return nil, mismatch(entries, f)
	}
	item, first := part(f, t.Elem()), len(r.columns)
	readItem, err := r.compileValue(element, item)
	if err != nil {
		return nil, err
	}
	// Items gather in a slice that is used again; the record gets an exact copy.
	items := reflect.New(reflect.SliceOf(t.Elem())).Elem()
	readAll := r.repeat(entries, r.columns[first:], t.Elem().Size(), func() {
		readItem()
		n := items.Len()
		items.Grow(1)
		items.SetLen(n + 1)
		items.Index(n).Set(item.Value)
	})
	return func() {
		items.SetLen(0)
		readAll()
		if n := items.Len(); t.Kind() == reflect.Slice {
			f.Value.Set(reflect.MakeSlice(t, n, n))
		} else if n != t.Len() {
			r.reject(entries, fmt.Sprint(n, " elements"), fmt.Errorf("does not fit %s", t))
		}
		reflect.Copy(f.Value, items)
	}, nil
}

func (r *reader) compileMap(entries *node, f formats.Field) (func(), error) {
	t := f.Value.Type()
	key, value, first := part(f, t.Key()), part(f, t.Elem()), len(r.columns)
	readKey, err := r.compileField(entries.children[0], key)
	if err != nil {
		return nil, err
	}
	readValue, err := r.compileField(entries.children[1], value)
	if err != nil {
		return nil, err
	}
	readAll := r.repeat(entries, r.columns[first:], t.Key().Size()+t.Elem().Size(), func() {
		readKey()
		readValue()
		f.Value.SetMapIndex(key.Value, value.Value)
	})
	return func() {
		f.Value.Set(reflect.MakeMap(t))
		readAll()
	}, nil
}

// repeat calls readOne for each occurrence of a repeated node.
func (r *reader) repeat(n *node, under []*column, size uintptr, readOne func()) func() {
	c, limit := under[0], r.in.MaxRecord()
	return func() {
		for more := enter(n, under); more; more = c.more() && c.reps[c.peek()] == n.rep {
			if r.weight += max(int(size), 1); r.weight > limit {
				c.fail(fmt.Errorf("the lists of a row take more than %d bytes; raise MaxRecordSize", limit))
			}
			readOne()
		}
	}
}
