package registry

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

// Memory is a Table in this process, on this process's clock.
type Memory struct {
	mu   sync.Mutex
	rows map[rowKey]Row
}

type rowKey struct{ kind, id string }

// NewMemory returns an empty table.
func NewMemory() *Memory { return &Memory{rows: map[rowKey]Row{}} }

// Get implements Table.
func (m *Memory) Get(ctx context.Context, kind, id string) (Row, time.Time, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.rows[rowKey{kind, id}], wholeSeconds(time.Now()), ctx.Err()
}

// List implements Table.
func (m *Memory) List(ctx context.Context, kind, prefix string) ([]Row, time.Time, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var rows []Row
	for key, row := range m.rows {
		if key.kind == kind && strings.HasPrefix(key.id, prefix) {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b Row) int { return strings.Compare(a.ID, b.ID) })
	return rows, wholeSeconds(time.Now()), ctx.Err()
}

// Put implements Table.
func (m *Memory) Put(ctx context.Context, row Row, previous string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(row.Data) > MaxData {
		return ErrTooLarge
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	key := rowKey{row.Kind, row.ID}
	if present := m.rows[key].Token; previous != AnyToken && present != previous && present != row.Token {
		return ErrConflict
	}
	row.Expires = wholeSeconds(row.Expires)
	m.rows[key] = row
	return nil
}

// Delete implements Table.
func (m *Memory) Delete(ctx context.Context, kind, id string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.rows, rowKey{kind, id})
	return nil
}

// wholeSeconds gives times the resolution of a Date header and of a TTL.
func wholeSeconds(t time.Time) time.Time { return t.Truncate(time.Second).UTC() }
