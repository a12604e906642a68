package store

import (
	"context"
	"io"
)

// Read returns a whole range. The buffer has just the size needed when the
// store's reader has a method Remaining() int64, as those of Mayfly's stores do.
func Read(ctx context.Context, s Store, key string, r Range) ([]byte, error) {
	body, err := s.Get(ctx, key, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	sized, ok := body.(interface{ Remaining() int64 })
	if !ok {
		return io.ReadAll(body)
	}
	data := make([]byte, sized.Remaining())
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, err
	}
	return data, nil
}

// DeleteAll aborts the uploads and removes the objects whose keys start with
// prefix.
func DeleteAll(ctx context.Context, s Store, prefix string) error {
	for upload, err := range s.Uploads(ctx, prefix) {
		if err == nil {
			err = s.Abort(ctx, upload)
		}
		if err != nil {
			return err
		}
	}
	const batch = 1000
	var keys []string
	for object, err := range s.List(ctx, prefix) {
		if err != nil {
			return err
		}
		if keys = append(keys, object.Key); len(keys) == batch {
			if err := s.Delete(ctx, keys...); err != nil {
				return err
			}
			keys = nil
		}
	}
	return s.Delete(ctx, keys...)
}

// clip returns the part of r that lies within an object of that size.
func (r Range) clip(size int64) (offset, length int64) {
	offset = min(max(r.Offset, 0), size)
	if r.Length > 0 {
		return offset, min(r.Length, size-offset)
	}
	return offset, size - offset
}

// holds judges c, given the object's ETag, or "" if there is no object.
func (c Condition) holds(etag string) bool {
	return (!c.Absent || etag == "") && (c.ETag == "" || c.ETag == etag)
}
