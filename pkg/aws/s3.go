package aws

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/mayfly/mayfly/pkg/store"
)

// writerField is the user metadata that tells which call wrote an object. After
// a lost response, it is how a retry knows that the first attempt succeeded.
const writerField = "mayfly-writer"

type bucket struct {
	client *s3.Client
	name   string
	users  bool // and not the stack's own
}

// Bucket returns the store of a stack's bucket, which is in the clients' region.
func (c *Clients) Bucket(name string) store.Store {
	return &bucket{client: c.s3(c.Region()), name: name}
}

// OpenBucket is a store.Buckets. It asks once where each bucket is.
func (c *Clients) OpenBucket(ctx context.Context, name string) (store.Store, error) {
	if b, ok := c.buckets.Load(name); ok {
		return b.(*bucket), nil
	}
	if strings.HasSuffix(name, "--x-s3") {
		return nil, fmt.Errorf("s3://%s is a directory bucket, which lists its keys in no order: use a general purpose bucket", name)
	}
	var region string
	out, err := c.s3(c.Region()).HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &name})
	if err == nil {
		region = sdk.ToString(out.BucketRegion)
	} else if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.HTTPStatusCode() != 0 {
		// A redirect and a refusal both name the region.
		region = response.Response.Header.Get("X-Amz-Bucket-Region")
	}
	switch status := httpStatus(err); {
	case status == http.StatusNotFound:
		return nil, fmt.Errorf("the bucket s3://%s does not exist", name)
	case region != "":
	case err == nil, status == http.StatusForbidden: // the first real request will name what is denied
		region = c.Region()
	default:
		return nil, fmt.Errorf("s3://%s: %w", name, err)
	}
	b := &bucket{client: c.s3(region), name: name, users: true}
	c.buckets.Store(name, b)
	return b, nil
}

func (c *Clients) s3(region string) *s3.Client {
	client, ok := c.regions.Load(region)
	if !ok {
		client, _ = c.regions.LoadOrStore(region, s3.NewFromConfig(c.config, func(o *s3.Options) {
			o.Region = region
			o.UsePathStyle = o.BaseEndpoint != nil
			o.ContinueHeaderThresholdBytes = -1                // saves a round trip for each part
			o.DisableLogOutputChecksumValidationSkipped = true // ranges never have a checksum
		}))
	}
	return client.(*s3.Client)
}

// fail sorts an error from a request that needs the IAM action on a key.
func (b *bucket) fail(err error, action, key string) error {
	place := "s3://" + b.name + "/" + key
	switch code := errorCode(err); {
	case err == nil:
		return nil
	case code == "NoSuchKey", code == "NotFound", code == "NoSuchUpload":
		return fmt.Errorf("%s: %w", place, store.ErrNotFound)
	case httpStatus(err) == http.StatusPreconditionFailed:
		return fmt.Errorf("%s: %w", place, store.ErrConflict)
	case code == "AccessDenied", code == "Forbidden":
		return fmt.Errorf("%s: %w: this needs %s; %s (%w)", place, store.ErrDenied, action, b.remedy(action), err)
	}
	return fmt.Errorf("%s: %w", place, err)
}

func (b *bucket) remedy(action string) string {
	if !b.users {
		return "a driver gets it from the policy in the stack's output MayflyDriverPolicy"
	}
	option := "writeBuckets"
	if action == "s3:GetObject" || action == "s3:ListBucket" {
		option = "readBuckets"
	}
	return fmt.Sprintf("on a stack, add %q to its %s and deploy it again", b.name, option)
}

func (b *bucket) head(ctx context.Context, key string) (*s3.HeadObjectOutput, error) {
	out, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: &key})
	return out, b.fail(err, "s3:GetObject", key)
}

func (b *bucket) Stat(ctx context.Context, key string) (store.Object, error) {
	out, err := b.head(ctx, key)
	if err != nil {
		return store.Object{}, err
	}
	return store.Object{
		Key: key, Size: sdk.ToInt64(out.ContentLength), ETag: sdk.ToString(out.ETag), Modified: sdk.ToTime(out.LastModified),
	}, nil
}

func (b *bucket) Put(ctx context.Context, key string, data []byte, c store.Condition) (string, error) {
	in := &s3.PutObjectInput{Bucket: &b.name, Key: &key, Body: bytes.NewReader(data), ChecksumCRC32: checksum(data)}
	guarded := c != store.Condition{}
	if guarded {
		in.Metadata = map[string]string{writerField: rand.Text()}
	}
	if c.Absent {
		in.IfNoneMatch = new("*")
	}
	if c.ETag != "" {
		in.IfMatch = &c.ETag
	}
	out, err := b.client.PutObject(ctx, in)
	switch err = b.fail(err, "s3:PutObject", key); {
	case err == nil:
		return sdk.ToString(out.ETag), nil
	case guarded && (errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrNotFound)):
		return b.writtenBy(ctx, key, in.Metadata[writerField], store.ErrConflict)
	}
	return "", err
}

// writtenBy returns an object's ETag if writer wrote it, and else the error.
func (b *bucket) writtenBy(ctx context.Context, key, writer string, otherwise error) (string, error) {
	out, err := b.head(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return "", err
	}
	if err != nil || out.Metadata[writerField] != writer {
		return "", b.fail(otherwise, "", key)
	}
	return sdk.ToString(out.ETag), nil
}

// checksum is computed here, not by the SDK, which would send it as a trailer
// and copy the body into chunks for that.
func checksum(data []byte) *string {
	return new(base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))))
}
