package aws

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/mayfly/mayfly/pkg/stack"
)

// Describe reads a CloudFormation stack's description of its Mayfly parts.
func (c *Clients) Describe(ctx context.Context, name string) (*stack.Description, error) {
	out, err := cloudformation.NewFromConfig(c.config).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	if errorCode(err) == "ValidationError" { // CloudFormation has no code of its own for a missing stack
		return nil, fmt.Errorf("it is not in %s: check the name and AWS_REGION, or run `cdk deploy` (%w)", c.Region(), err)
	} else if err != nil {
		return nil, err
	}
	for _, s := range out.Stacks {
		for _, output := range s.Outputs {
			if sdk.ToString(output.OutputKey) == stack.OutputKey {
				return stack.Parse(sdk.ToString(output.OutputValue))
			}
		}
	}
	return nil, errors.New("it has no output named " + stack.OutputKey + ": it is not a Mayfly stack, or `cdk deploy` has not finished")
}
