package aws

import (
	"context"
	"errors"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// Identity returns the ARN of the caller. It needs no permission, so it fails
// only if the credentials do.
func (c *Clients) Identity(ctx context.Context) (string, error) {
	out, err := sts.NewFromConfig(c.config).GetCallerIdentity(ctx, nil)
	if err != nil {
		return "", err
	}
	return sdk.ToString(out.Arn), nil
}

// Concurrency returns how many invocations the account may run at once in the
// region, less those that other functions have reserved.
func (c *Clients) Concurrency(ctx context.Context) (int, error) {
	out, err := lambda.NewFromConfig(c.config).GetAccountSettings(ctx, nil)
	if err != nil {
		return 0, err
	}
	if out.AccountLimit == nil || out.AccountLimit.UnreservedConcurrentExecutions == nil {
		return 0, errors.New("the account's settings give no concurrency")
	}
	return int(*out.AccountLimit.UnreservedConcurrentExecutions), nil
}
