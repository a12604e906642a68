// Package registry is the master's state: applications, workers and the
// allocation of cores. It lives in a Table, which DynamoDB and a map in memory
// both provide, and changes only by conditional writes. There is no master
// process.
package registry

import (
	"context"
	"errors"
	"time"
)

// MaxData is the most Data in a Row: DynamoDB's 400 KB, less room for the rest.
const MaxData = 390_000

// AnyToken makes a Put unconditional.
const AnyToken = "*"

var (
	// ErrConflict means that a row is not the one that a Put meant to replace.
	ErrConflict = errors.New("registry item has changed")
	// ErrTooLarge means that a row has more than MaxData.
	ErrTooLarge = errors.New("registry item is too large")
)

// Row is one item of a Table.
type Row struct {
	Kind    string
	ID      string
	Token   string    // unique to the write that made the row
	Data    []byte    // JSON
	Expires time.Time // if set, the table may drop the row some time after this second
}

// Table is safe for concurrent use. Reads see every finished write, and may see
// expired rows. They also return the table's own time, which may be up to a
// second behind: it is the only clock that leases and heartbeats are judged by.
type Table interface {
	// Get reads a row. A missing one has no Token.
	Get(ctx context.Context, kind, id string) (row Row, now time.Time, err error)
	// List reads the rows of a kind whose IDs start with prefix, in ID order.
	List(ctx context.Context, kind, prefix string) (rows []Row, now time.Time, err error)
	// Put writes a row if the present one has the token previous, which is
	// empty for a missing row. It also succeeds if the present one has the new
	// row's token, so a write that is repeated does not conflict with itself.
	// After any error the write may have happened.
	Put(ctx context.Context, row Row, previous string) error
	// Delete removes a row. A missing one counts as removed.
	Delete(ctx context.Context, kind, id string) error
}
