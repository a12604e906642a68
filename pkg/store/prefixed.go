package store

import (
	"context"
	"io"
	"iter"
	"strings"
)

// Prefixed returns the part of s whose keys start with prefix, which usually
// ends in a slash. Its keys, those of Staged uploads included, omit the prefix.
func Prefixed(s Store, prefix string) Store { return &prefixed{s, prefix} }

type prefixed struct {
	inner  Store
	prefix string
}

func (p *prefixed) Get(ctx context.Context, key string, r Range) (io.ReadCloser, error) {
	return p.inner.Get(ctx, p.prefix+key, r)
}

func (p *prefixed) Stat(ctx context.Context, key string) (Object, error) {
	o, err := p.inner.Stat(ctx, p.prefix+key)
	o.Key = strings.TrimPrefix(o.Key, p.prefix)
	return o, err
}

func (p *prefixed) Put(ctx context.Context, key string, data []byte, c Condition) (string, error) {
	return p.inner.Put(ctx, p.prefix+key, data, c)
}

func (p *prefixed) Create(ctx context.Context, key string) (Upload, error) {
	u, err := p.inner.Create(ctx, p.prefix+key)
	if err != nil {
		return nil, err
	}
	return prefixedUpload{u, key}, nil
}

type prefixedUpload struct {
	Upload
	key string
}

func (u prefixedUpload) OnBegin(f func(Staged) error) error {
	return u.Upload.OnBegin(func(s Staged) error { return f(Staged{Key: u.key, ID: s.ID}) })
}

func (u prefixedUpload) Stage() (Staged, error) {
	s, err := u.Upload.Stage()
	s.Key = u.key
	return s, err
}

func (p *prefixed) Complete(ctx context.Context, s Staged) error {
	s.Key = p.prefix + s.Key
	return p.inner.Complete(ctx, s)
}

func (p *prefixed) Abort(ctx context.Context, s Staged) error {
	s.Key = p.prefix + s.Key
	return p.inner.Abort(ctx, s)
}

func (p *prefixed) Uploads(ctx context.Context, prefix string) iter.Seq2[Staged, error] {
	return func(yield func(Staged, error) bool) {
		p.inner.Uploads(ctx, p.prefix+prefix)(func(s Staged, err error) bool {
			s.Key = strings.TrimPrefix(s.Key, p.prefix)
			return yield(s, err)
		})
	}
}

func (p *prefixed) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		p.inner.List(ctx, p.prefix+prefix)(func(o Object, err error) bool {
			o.Key = strings.TrimPrefix(o.Key, p.prefix)
			return yield(o, err)
		})
	}
}

func (p *prefixed) Delete(ctx context.Context, keys ...string) error {
	full := make([]string, len(keys))
	for i, key := range keys {
		full[i] = p.prefix + key
	}
	return p.inner.Delete(ctx, full...)
}
