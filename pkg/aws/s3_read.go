package aws

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/mayfly/mayfly/pkg/store"
)

func (b *bucket) Get(ctx context.Context, key string, r store.Range) (io.ReadCloser, error) {
	o := &objectReader{ctx: ctx, bucket: b, key: key, rest: r}
	if err := o.open(); err != nil {
		return nil, err
	}
	return o, nil
}

// objectReader resumes a body that is cut short, which the SDK does not.
type objectReader struct {
	ctx    context.Context
	bucket *bucket
	key    string
	rest   store.Range // once open: exactly what is unread, and of which version
	body   io.ReadCloser
	cuts   int // since the last byte arrived
	err    error
}

func (o *objectReader) open() error {
	b, r := o.bucket, o.rest
	in := &s3.GetObjectInput{Bucket: &b.name, Key: &o.key}
	if r.ETag != "" {
		in.IfMatch = &r.ETag
	}
	if r.Offset > 0 || r.Length > 0 {
		in.Range = new("bytes=" + strconv.FormatInt(r.Offset, 10) + "-")
		if r.Length > 0 && r.Length < math.MaxInt64-r.Offset {
			*in.Range += strconv.FormatInt(r.Offset+r.Length-1, 10)
		}
	}
	out, err := b.client.GetObject(o.ctx, in)
	if httpStatus(err) == http.StatusRequestedRangeNotSatisfiable {
		return o.openPastEnd()
	}
	if err != nil {
		return b.fail(err, "s3:GetObject", o.key)
	}
	etag := sdk.ToString(out.ETag)
	switch {
	case r.ETag != "" && etag != r.ETag:
		err = store.ErrConflict
	case out.ContentLength == nil, r.Length > 0 && *out.ContentLength > r.Length, r.Offset > 0 && out.ContentRange == nil:
		err = errors.New("the response is not the range that was asked for")
	}
	if err != nil {
		_ = out.Body.Close()
		return b.fail(err, "", o.key)
	}
	o.body, o.rest.Length, o.rest.ETag = out.Body, *out.ContentLength, etag
	return nil
}

// openPastEnd makes the range empty, unless it is past the end only because a
// shorter object has replaced the one wanted.
func (o *objectReader) openPastEnd() error {
	if o.rest.ETag != "" {
		object, err := o.bucket.Stat(o.ctx, o.key)
		if err != nil {
			return err
		}
		if object.ETag != o.rest.ETag {
			return o.bucket.fail(store.ErrConflict, "", o.key)
		}
	}
	o.body, o.rest.Length = http.NoBody, 0
	return nil
}

func (o *objectReader) Read(p []byte) (int, error) {
	for o.err == nil {
		if o.rest.Length == 0 {
			return 0, io.EOF
		}
		n, err := o.body.Read(p)
		o.rest.Offset += int64(n)
		o.rest.Length -= int64(n)
		if n > 0 {
			o.cuts = 0
		}
		switch {
		case o.rest.Length == 0:
			// The SDK compares checksums on meeting the end. The last bytes are
			// held back until then, because a caller may never read past them.
			if err == nil {
				_, err = io.Copy(io.Discard, o.body)
			}
			if err != nil && !errors.Is(err, io.EOF) {
				o.err = o.bucket.fail(err, "", o.key)
				return 0, o.err
			}
		case err != nil:
			o.err = o.resume(err)
		}
		if n > 0 || len(p) == 0 {
			return n, nil
		}
	}
	return 0, o.err
}

func (o *objectReader) resume(cause error) error {
	_ = o.body.Close()
	if o.cuts++; o.cuts == maxAttempts {
		// The cause is not wrapped: nobody may take it for the end of the object.
		return o.bucket.fail(fmt.Errorf("cut short at byte %d, %d times: %s", o.rest.Offset, o.cuts, cause.Error()), "", o.key)
	}
	if err := pause(o.ctx, o.cuts-1); err != nil {
		return err
	}
	return o.open()
}

func (o *objectReader) Remaining() int64 { return o.rest.Length }
func (o *objectReader) Close() error     { return o.body.Close() }
