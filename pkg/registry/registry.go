package registry

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/wait"
)

// ErrVersion means that an item was written by a newer Mayfly.
var ErrVersion = errors.New("registry item has a newer format")

// maxConflicts bounds the rounds of an update. Each conflict means that another
// writer succeeded, so this is also about how many may race for one item.
const maxConflicts = 100

// Registry reads and writes the items of one stack.
type Registry struct {
	table Table
}

// New returns the registry that a table holds.
func New(table Table) *Registry { return &Registry{table} }

// envelope is the Data of every row.
type envelope struct {
	Version int            `json:"version"`
	Item    jsontext.Value `json:"item"`
}

// Reasons quote users' output, which need not be UTF-8.
var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

func encode(item any) ([]byte, error) {
	data, err := json.Marshal(item, encoding)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{stack.Version, data})
}

// decode gives the zero item for a missing row.
func decode[T any](row Row) (item T, err error) {
	if row.Token == "" {
		return item, nil
	}
	var e envelope
	switch err = json.Unmarshal(row.Data, &e); {
	case err != nil:
	case e.Version > stack.Version:
		err = fmt.Errorf("%w (%d, and this program knows %d): upgrade Mayfly", ErrVersion, e.Version, stack.Version)
	default:
		err = json.Unmarshal(e.Item, &item)
	}
	if err != nil {
		err = fmt.Errorf("%s %s: %w", row.Kind, row.ID, err)
	}
	return item, err
}

func (r *Registry) get[T any](ctx context.Context, kind, id string) (item T, now time.Time, err error) {
	row, now, err := r.table.Get(ctx, kind, id)
	if err == nil {
		item, err = decode[T](row)
	}
	return item, now, err
}

func (r *Registry) list[T any](ctx context.Context, kind, prefix string) ([]T, time.Time, error) {
	rows, now, err := r.table.List(ctx, kind, prefix)
	if err != nil {
		return nil, now, err
	}
	items := make([]T, len(rows))
	for i, row := range rows {
		if items[i], err = decode[T](row); err != nil {
			return nil, now, err
		}
	}
	return items, now, nil
}

// expiring is an item that knows when it becomes garbage.
type expiring interface{ expires() time.Time }

// update reads an item, changes it, and writes it back unless nothing changed,
// starting again if another writer came between. A lost response can make
// change see its own result, so it must be idempotent.
func (r *Registry) update[T expiring](ctx context.Context, kind, id string, change func(*T, time.Time) error) (T, error) {
	for round := 1; ; round++ {
		var item T
		row, now, err := r.table.Get(ctx, kind, id)
		if err != nil {
			return item, err
		}
		if item, err = decode[T](row); err != nil {
			return item, err
		}
		if err := change(&item, now); err != nil {
			return item, err
		}
		data, err := encode(item)
		if err != nil || bytes.Equal(data, row.Data) {
			return item, err
		}
		err = r.table.Put(ctx, Row{kind, id, rand.Text(), data, item.expires()}, row.Token)
		if !errors.Is(err, ErrConflict) || round == maxConflicts {
			return item, err
		}
		if err := wait.For(ctx, mathrand.N(time.Duration(min(round, 20))*10*time.Millisecond)); err != nil {
			return item, err
		}
	}
}
