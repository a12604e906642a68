package files

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/mayfly/mayfly/pkg/store"
)

const (
	// ManifestName is the file that records a folder's last save. It starts with
	// a dot, so that neither other engines nor a shell's * take it for data.
	ManifestName = ".mayfly-manifest"
	successName  = "_SUCCESS"

	// formatVersion is that of manifests and of notes.
	formatVersion = 1
)

// state is how far a commit has come. It moves from claimed through committed
// to done or, if an upload has been lost, through withdrawn to abandoned.
type state string

const (
	claimed   state = "claimed"   // new files are appearing; readers ignore them
	committed state = "committed" // all are there; readers ignore the old ones
	done      state = "done"
	withdrawn state = "withdrawn" // new files are being removed again
	abandoned state = "abandoned"
)

// manifest records the latest commit to a folder. It holds all that is needed
// to finish the commit, so anyone may, and each step is a conditional write. It
// names only what changes: files that other programs add or remove count as
// they would in any folder.
type manifest struct {
	Version    int     `json:"version"`
	Job        string  `json:"job"`
	State      state   `json:"state"`
	HadSuccess bool    `json:"had_success,omitzero"`
	Add        []added `json:"add,omitempty"`
	Remove     []name  `json:"remove,omitempty"`

	etag string // empty if the folder has no manifest
}

type added struct {
	Name   name     `json:"name"`
	Size   int64    `json:"size"`
	Upload string   `json:"upload"`
	Parts  []string `json:"parts"`
}

// name is a path relative to an output folder. JSON holds it escaped, because
// a file's name need not be UTF-8.
type name string

func (n name) MarshalText() ([]byte, error) { return appendEscaped(nil, []byte(n), "%"), nil }

func (n *name) UnmarshalText(text []byte) error {
	*n = name(unescape(string(text)))
	return nil
}

func (m *manifest) added() []name {
	names := make([]name, len(m.Add))
	for i, a := range m.Add {
		names[i] = a.Name
	}
	return names
}

// hidden returns the files that are not part of the output, though they may exist.
func (m *manifest) hidden() []name {
	if m.State == committed {
		return m.Remove
	}
	return m.added()
}

func (m *manifest) saved() bool { return m.State == committed || m.State == done }

func (m *manifest) unfinished() bool {
	return m.State == claimed || m.State == committed || m.State == withdrawn
}

// decodeVersioned checks the version before the rest, whose shape depends on it.
func decodeVersioned(data []byte, into any) error {
	var head struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if head.Version != formatVersion {
		return fmt.Errorf("it has format version %d, and this release of Mayfly reads version %d", head.Version, formatVersion)
	}
	return json.Unmarshal(data, into)
}

// output is a folder that jobs save to.
type output struct {
	path   string // absolute, with a final slash
	store  store.Store
	prefix string
}

func (fs *FS) output(ctx context.Context, folder string) (output, error) {
	s, prefix, err := fs.locate(ctx, folder)
	return output{folder, s, prefix}, err
}

// read returns the folder's manifest, or an empty one.
func (o output) read(ctx context.Context) (*manifest, error) {
	for range maxListings {
		object, err := o.store.Stat(ctx, o.prefix+ManifestName)
		var data []byte
		if err == nil {
			data, err = store.Read(ctx, o.store, object.Key, store.Range{ETag: object.ETag})
		}
		switch {
		case errors.Is(err, store.ErrConflict):
			continue
		case errors.Is(err, store.ErrNotFound):
			return &manifest{}, nil
		case err != nil:
			return nil, err
		}
		m := &manifest{etag: object.ETag}
		if err = decodeVersioned(data, m); err == nil && isLocal(o.path) && slices.ContainsFunc(append(m.added(), m.Remove...), name.escapes) {
			err = errors.New("it names a file outside its folder")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot use %s: %w", o.path+ManifestName, err)
		}
		return m, nil
	}
	return nil, fmt.Errorf("%s keeps changing", o.path+ManifestName)
}

func (n name) escapes() bool { return !filepath.IsLocal(string(n)) }

// write replaces the version of the manifest that m.etag names.
func (o output) write(ctx context.Context, m *manifest) error {
	m.Version = formatVersion
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	m.etag, err = o.store.Put(ctx, o.prefix+ManifestName, append(data, '\n'), store.Condition{Absent: m.etag == "", ETag: m.etag})
	return err
}
