package aws

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/mayfly/mayfly/pkg/store"
)

const (
	firstPartSize = 8 << 20
	maxParts      = 10_000
	// MaxInFlight bounds the bytes of the parts that one upload is sending. A
	// larger part goes alone.
	MaxInFlight  = 8 * firstPartSize
	abortTimeout = 10 * time.Second
)

// PartSize gives the size of a part from its index. An upload's length is not
// known ahead, so sizes start small and double up to MaxInFlight: a thousand
// executors with smaller parts would pass S3's rate, and pay more for requests
// than for their time. Later they double every 1,000 parts, so 7.9 TiB fit in
// maxParts, and the last size is within S3's 5 GiB.
func PartSize(index int) int { return firstPartSize << max(min(index/2, 3), index/1000) }

// upload is one PUT if it is closed within the first part, and else multipart.
type upload struct {
	ctx    context.Context
	bucket *bucket
	buffer []byte
	ended  bool
	begun  func(store.Staged) error // or nil

	// staged.Parts is the writer's token, then "checksum etag" for each part.
	// Parts in flight fill in their elements of parts.
	staged store.Staged
	parts  []*string

	// repeatable says that a part's ETag depends only on its bytes, so that a late
	// copy changes nothing. That is not so under KMS.
	repeatable bool

	senders *errgroup.Group
	sendCtx context.Context
	room    *semaphore.Weighted
}

func (b *bucket) Create(ctx context.Context, key string) (store.Upload, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	u := &upload{ctx: ctx, bucket: b, staged: store.Staged{Key: key}, room: semaphore.NewWeighted(MaxInFlight)}
	u.senders, u.sendCtx = errgroup.WithContext(ctx)
	return u, nil
}

func (u *upload) OnBegin(f func(store.Staged) error) error {
	u.begun = f
	return nil
}

func (u *upload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		size := PartSize(len(u.parts))
		if len(u.buffer) == size {
			if err := u.sendPart(); err != nil {
				return len(p) - len(rest), err
			}
			u.buffer = make([]byte, 0, PartSize(len(u.parts)))
			continue
		}
		n := min(len(rest), size-len(u.buffer))
		if len(u.buffer)+n > cap(u.buffer) { // append grows large slices in small steps
			u.buffer = append(make([]byte, 0, min(4*(len(u.buffer)+n), size)), u.buffer...)
		}
		u.buffer, rest = append(u.buffer, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (u *upload) begin() error {
	b, writer := u.bucket, rand.Text()
	out, err := b.client.CreateMultipartUpload(u.ctx, &s3.CreateMultipartUploadInput{
		Bucket: &b.name, Key: &u.staged.Key,
		ChecksumAlgorithm: types.ChecksumAlgorithmCrc32, Metadata: map[string]string{writerField: writer},
	})
	if err = b.fail(err, "s3:PutObject", u.staged.Key); err == nil {
		u.staged.ID, u.staged.Parts = sdk.ToString(out.UploadId), []string{writer}
		u.repeatable = out.ServerSideEncryption == types.ServerSideEncryptionAes256
	}
	if u.begun != nil {
		err = cmp.Or(err, u.begun(store.Staged{Key: u.staged.Key, ID: u.staged.ID}))
	}
	return err
}

// sendPart starts to send the buffer, once there is room for it.
func (u *upload) sendPart() error {
	b, key, data := u.bucket, u.staged.Key, u.buffer
	if len(u.parts) == maxParts {
		return b.fail(errors.New("the object is too large for one upload"), "", key)
	}
	if u.staged.ID == "" {
		if err := u.begin(); err != nil {
			return err
		}
	}
	weight := int64(min(len(data), MaxInFlight))
	if err := u.room.Acquire(u.sendCtx, weight); err != nil {
		return context.Cause(u.sendCtx)
	}
	part := new(string)
	u.parts, u.buffer = append(u.parts, part), nil
	u.staged.Size += int64(len(data))
	id, number := u.staged.ID, int32(len(u.parts))
	u.senders.Go(func() error {
		defer u.room.Release(weight)
		sum := checksum(data)
		out, err := repeatIfSlow(u.sendCtx, u.repeatable, func(ctx context.Context) (*s3.UploadPartOutput, error) {
			return b.client.UploadPart(ctx, &s3.UploadPartInput{
				Bucket: &b.name, Key: &key, UploadId: &id, PartNumber: &number, ChecksumCRC32: sum, Body: bytes.NewReader(data),
			}, unsignedPayload)
		})
		if err == nil {
			*part = *sum + " " + sdk.ToString(out.ETag)
		}
		return b.fail(err, "s3:PutObject", key)
	})
	return nil
}

// unsignedPayload does over a stand-in's HTTP what the SDK does over HTTPS: it
// leaves a part to its checksum, which is ten times quicker than a SHA-256.
func unsignedPayload(o *s3.Options) {
	o.APIOptions = append(o.APIOptions, v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)
}

// flush stores the last part, which is empty only if the object is.
func (u *upload) flush() error {
	if err := u.sendPart(); err != nil {
		return err
	}
	if err := u.senders.Wait(); err != nil {
		return err
	}
	for _, part := range u.parts {
		u.staged.Parts = append(u.staged.Parts, *part)
	}
	return nil
}

func (u *upload) Stage() (store.Staged, error) {
	defer u.Abort()
	if err := u.flush(); err != nil {
		return store.Staged{}, err
	}
	u.ended = true
	return u.staged, nil
}

func (u *upload) Close() error {
	defer u.Abort()
	if u.staged.ID == "" {
		// In a user's bucket, a second write could be a second version or notification.
		_, err := repeatIfSlow(u.ctx, !u.bucket.users, func(ctx context.Context) (string, error) {
			return u.bucket.Put(ctx, u.staged.Key, u.buffer, store.Condition{})
		})
		return err
	}
	err := u.flush()
	if err == nil {
		err = u.bucket.Complete(u.ctx, u.staged)
	}
	u.ended = err == nil
	return err
}

func (u *upload) Abort() {
	if u.ended {
		return
	}
	u.ended, u.buffer = true, nil
	_ = u.senders.Wait() // a part that arrives after the abort would be kept, and billed
	if u.staged.ID != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
		defer cancel()
		_ = u.bucket.Abort(ctx, u.staged) // if this fails, Uploads still lists it for the final clean-up
	}
}

func (b *bucket) Complete(ctx context.Context, s store.Staged) error {
	if len(s.Parts) < 2 || len(s.Parts) > maxParts+1 {
		return b.fail(fmt.Errorf("upload %s was not staged in S3", s.ID), "", s.Key)
	}
	writer, parts := s.Parts[0], make([]types.CompletedPart, len(s.Parts)-1)
	for i, part := range s.Parts[1:] {
		sum, etag, _ := strings.Cut(part, " ")
		parts[i] = types.CompletedPart{PartNumber: new(int32(i + 1)), ChecksumCRC32: &sum, ETag: &etag}
	}
	_, err := b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &b.name, Key: &s.Key, UploadId: &s.ID, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	// An upload that is gone was either completed or aborted. After a server
	// error it may be gone as well.
	err = b.fail(err, "s3:PutObject", s.Key)
	if errors.Is(err, store.ErrNotFound) || httpStatus(err) >= http.StatusInternalServerError && b.gone(ctx, s) {
		_, err = b.writtenBy(ctx, s.Key, writer, store.ErrNotFound)
	}
	return err
}

// gone reports whether an upload is known to be no longer unfinished.
func (b *bucket) gone(ctx context.Context, s store.Staged) bool {
	for u, err := range b.Uploads(ctx, s.Key) {
		if err != nil || u.ID == s.ID {
			return false
		}
	}
	return true
}

func (b *bucket) Abort(ctx context.Context, s store.Staged) error {
	_, err := b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: &s.Key, UploadId: &s.ID})
	if err = b.fail(err, "s3:AbortMultipartUpload", s.Key); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}
