package aws

import (
	"context"
	"iter"
	"net/url"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/mayfly/mayfly/pkg/store"
)

// maxDelete is the most keys in one DeleteObjects.
const maxDelete = 1000

// decodeKey undoes the encoding that lets a listing carry keys that XML cannot.
func decodeKey(key *string, encoding types.EncodingType) (string, error) {
	if encoding != types.EncodingTypeUrl {
		return sdk.ToString(key), nil
	}
	return url.QueryUnescape(sdk.ToString(key))
}

func (b *bucket) List(ctx context.Context, prefix string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		in := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix, EncodingType: types.EncodingTypeUrl}
		for pages := s3.NewListObjectsV2Paginator(b.client, in); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(store.Object{}, b.fail(err, "s3:ListBucket", prefix))
				return
			}
			for _, o := range page.Contents {
				key, err := decodeKey(o.Key, page.EncodingType)
				object := store.Object{
					Key: key, Size: sdk.ToInt64(o.Size), ETag: sdk.ToString(o.ETag), Modified: sdk.ToTime(o.LastModified),
				}
				if !yield(object, err) || err != nil {
					return
				}
			}
		}
	}
}

// Uploads pages by hand, because the SDK's paginator would send the marker back
// still encoded.
func (b *bucket) Uploads(ctx context.Context, prefix string) iter.Seq2[store.Staged, error] {
	return func(yield func(store.Staged, error) bool) {
		in := &s3.ListMultipartUploadsInput{Bucket: &b.name, Prefix: &prefix, EncodingType: types.EncodingTypeUrl}
		for {
			page, err := b.client.ListMultipartUploads(ctx, in)
			if err != nil {
				yield(store.Staged{}, b.fail(err, "s3:ListBucketMultipartUploads", prefix))
				return
			}
			for _, u := range page.Uploads {
				key, err := decodeKey(u.Key, page.EncodingType)
				if !yield(store.Staged{Key: key, ID: sdk.ToString(u.UploadId)}, err) || err != nil {
					return
				}
			}
			if !sdk.ToBool(page.IsTruncated) {
				return
			}
			marker, err := decodeKey(page.NextKeyMarker, page.EncodingType)
			if err != nil {
				yield(store.Staged{}, err)
				return
			}
			in.KeyMarker, in.UploadIdMarker = &marker, page.NextUploadIdMarker
		}
	}
}

func (b *bucket) Delete(ctx context.Context, keys ...string) error {
	var batched []types.ObjectIdentifier
	for _, key := range keys {
		if !strings.ContainsFunc(key, unfitForXML) {
			batched = append(batched, types.ObjectIdentifier{Key: &key})
		} else if _, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: &key}); err != nil {
			return b.fail(err, "s3:DeleteObject", key)
		}
	}
	for batch := range slices.Chunk(batched, maxDelete) {
		if err := b.deleteBatch(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func unfitForXML(r rune) bool { return r < ' ' || r == 0xFFFE || r == 0xFFFF }

// deleteBatch retries the keys that fail inside a successful response.
func (b *bucket) deleteBatch(ctx context.Context, batch []types.ObjectIdentifier) error {
	for attempt := 1; ; attempt++ {
		in := &s3.DeleteObjectsInput{Bucket: &b.name, Delete: &types.Delete{Objects: batch, Quiet: new(true)}}
		out, err := b.client.DeleteObjects(ctx, in)
		if err != nil {
			return b.fail(err, "s3:DeleteObject", *batch[0].Key)
		}
		batch = nil
		for _, e := range out.Errors {
			cause := &smithy.GenericAPIError{Code: sdk.ToString(e.Code), Message: sdk.ToString(e.Message)}
			if cause.Code == "AccessDenied" || attempt == maxAttempts {
				return b.fail(cause, "s3:DeleteObject", sdk.ToString(e.Key))
			}
			batch = append(batch, types.ObjectIdentifier{Key: new(sdk.ToString(e.Key))})
		}
		if len(batch) == 0 {
			return nil
		}
		if err := pause(ctx, attempt); err != nil {
			return err
		}
	}
}
