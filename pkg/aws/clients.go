// Package aws adapts AWS's services to Mayfly's contracts. It is the only
// package that uses the SDK, and it sorts the SDK's errors into the contracts'.
package aws

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/wait"
)

const (
	// maxAttempts bounds the tries of one request. With maxBackoff, a request
	// rides out about 15 s of throttling, while S3 adds partitions.
	maxAttempts = 8
	maxBackoff  = 5 * time.Second
	// maxIdle connections to each service stay open. Lambda allows 1,024 files.
	maxIdle = 128
	// stallTimeout fails a connection on which nothing moves. It exceeds SQS's
	// longest poll.
	stallTimeout = 30 * time.Second
)

// Clients makes the adapters for one account and region. It is safe for
// concurrent use.
type Clients struct {
	// Meter counts every attempt at a request.
	Meter cost.Meter

	config  sdk.Config
	patient sdk.HTTPClient // for invocations: no stallTimeout, no limit on connections

	buckets sync.Map // name to *bucket, for OpenBucket
	regions sync.Map // region to *s3.Client
}

// Load finds the region, credentials and endpoints as the AWS CLI does. It
// sends no request.
func Load(ctx context.Context) (*Clients, error) { return LoadIn(ctx, "") }

// LoadIn is Load for another region than the configured one, unless it is "".
func LoadIn(ctx context.Context, region string) (*Clients, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithHTTPClient(awshttp.NewBuildableClient()))
	if err != nil {
		return nil, fmt.Errorf("AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set: set AWS_REGION, or AWS_PROFILE to a profile that has one")
	}
	return newClients(cfg), nil
}

// Emulated returns clients for a stand-in that serves every service at one
// URL. They ignore the environment, so real credentials never reach it.
func Emulated(endpoint string) *Clients {
	return newClients(sdk.Config{
		Region:                     "us-east-1",
		BaseEndpoint:               &endpoint,
		Credentials:                credentials.NewStaticCredentialsProvider("mayfly", "mayfly", ""),
		HTTPClient:                 awshttp.NewBuildableClient(),
		ResponseChecksumValidation: sdk.ResponseChecksumValidationWhenSupported,
	})
}

func newClients(cfg sdk.Config) *Clients {
	// The configured client may carry the user's certificate authorities.
	base := cfg.HTTPClient.(*awshttp.BuildableClient).WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = 4*maxIdle, maxIdle
	})
	c := &Clients{config: cfg}
	c.patient = base.WithTransportOptions(func(t *http.Transport) { t.MaxConnsPerHost = 0 }).Freeze()
	c.config.HTTPClient = base.WithTransportOptions(failStalls).Freeze()
	c.config.Retryer = newRetryer
	c.config.RetryMaxAttempts = 0 // or AWS_MAX_ATTEMPTS would bring back the retries of an invocation
	c.config.APIOptions = append(c.config.APIOptions, c.addMeter)
	return c
}

// Region returns the region that the clients call.
func (c *Clients) Region() string { return c.config.Region }

// newRetryer has no retry budget. The SDK's default one runs out after a
// hundred throttles, which one stage of a shuffle can meet in a second.
func newRetryer() sdk.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.MaxBackoff, o.RateLimiter = maxAttempts, maxBackoff, ratelimit.None
		// From S3: two writes to one key raced, or the key that encrypts it is in too much demand.
		raced := map[string]struct{}{"ConditionalRequestConflict": {}, "OperationAborted": {}}
		throttled := map[string]struct{}{"KMS.ThrottlingException": {}}
		o.Retryables = append(o.Retryables, retry.RetryableErrorCode{Codes: raced}, retry.RetryableErrorCode{Codes: throttled})
		o.Throttles = append(o.Throttles, retry.ThrottleErrorCode{Codes: throttled})
	})
}

// pause waits before the next attempt at what the SDK does not retry itself.
func pause(ctx context.Context, attempt int) error {
	return wait.For(ctx, min(25*time.Millisecond<<attempt, maxBackoff))
}

func (c *Clients) addMeter(stack *middleware.Stack) error {
	count := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
		middleware.FinalizeOutput, middleware.Metadata, error,
	) {
		c.Meter.Count(middleware.GetServiceID(ctx), middleware.GetOperationName(ctx))
		return next.HandleFinalize(ctx, in)
	}
	// The end of this step is inside the retry loop.
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("MayflyMeter", count), middleware.After)
}

// failStalls is like the SDK's read timeout, but writing counts as progress
// too. Otherwise a part that takes longer than that to send could never arrive.
func failStalls(t *http.Transport) {
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn}, nil
	}
}

type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // fails only if Read will
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(p)
}

// errorCode returns the service's code for an error, or "".
func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// httpStatus returns the status of the response behind an error, or 0.
func httpStatus(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}
