// Package store is the contract for an object store, which S3 and a local
// folder both meet. Everything here is safe for concurrent use unless it says
// otherwise.
package store

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"
)

var (
	// ErrNotFound means that no object has the key.
	ErrNotFound = errors.New("no such object")
	// ErrConflict means that a Condition or an ETag did not hold.
	ErrConflict = errors.New("object has changed")
	// ErrDenied means that the caller lacks permission.
	ErrDenied = errors.New("access denied")
)

// Object describes a stored object.
type Object struct {
	Key      string
	Size     int64
	ETag     string // changes whenever the content does
	Modified time.Time
}

// Range selects bytes of an object. The zero Range is all of it.
type Range struct {
	Offset int64
	Length int64  // zero reads to the end; an overlong range is clipped
	ETag   string // if set, a read of any other version fails with ErrConflict
}

// Condition guards a Put. The zero Condition always holds.
type Condition struct {
	Absent bool   // no object has the key
	ETag   string // the object has this ETag
}

// Staged names an upload whose bytes are all stored but not yet visible.
type Staged struct {
	Key   string
	ID    string
	Size  int64
	Parts []string // whatever Complete needs to know of each part
}

// Upload streams one object. It is for one goroutine, which ends it with
// exactly one of Close, Stage and Abort. Write does not retain its argument.
type Upload interface {
	io.Writer
	// OnBegin has f called with the Key and ID that Store.Abort takes, once Uploads
	// lists the upload and before it stores a byte. That may be at once, or never
	// for a small object that is closed. An error from f is returned by the call
	// that ran it. If the request to begin fails, and so may have made an upload
	// all the same, f gets no ID. OnBegin must come before Write.
	OnBegin(f func(Staged) error) error
	// Close makes the object visible, whole.
	Close() error
	// Stage stores every byte but leaves the object invisible until Complete.
	Stage() (Staged, error)
	// Abort discards what was written, even if the context has ended. It does
	// nothing after Close or Stage, so it may be deferred.
	Abort()
}

// Store holds objects under slash-separated keys. Reads and lists see every
// finished write. Passing faults, a body cut short among them, are retried
// inside, so an error is worth reporting.
type Store interface {
	// Get reads a range. One that starts at or past the end is empty.
	Get(ctx context.Context, key string, r Range) (io.ReadCloser, error)
	Stat(ctx context.Context, key string) (Object, error)
	// Put writes a small object atomically and returns its ETag.
	Put(ctx context.Context, key string, data []byte, c Condition) (string, error)
	// Create starts an object of any size.
	Create(ctx context.Context, key string) (Upload, error)
	// Complete makes a staged upload visible. Repeating it is harmless; an
	// upload that was aborted gives ErrNotFound.
	Complete(ctx context.Context, s Staged) error
	// Uploads lists the unfinished uploads whose keys start with prefix. Only
	// Key and ID are set.
	Uploads(ctx context.Context, prefix string) iter.Seq2[Staged, error]
	// Abort discards an unfinished upload. One that is gone counts as aborted.
	Abort(ctx context.Context, s Staged) error
	// List gives the objects whose keys start with prefix, in key order.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]
	// Delete removes any number of objects. A missing one counts as removed.
	Delete(ctx context.Context, keys ...string) error
}

// Buckets opens users' buckets by name, in whichever region they are.
type Buckets func(ctx context.Context, bucket string) (Store, error)
