// Command teardown is the Lambda function that CloudFormation calls as it
// deletes a stack. It removes what applications left, of which CloudFormation
// knows nothing: their queues, and the objects that would keep the bucket alive.
package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
)

// physicalID never changes. CloudFormation would take a new one for a
// replacement, and send a Delete for the old one while the stack is in use.
const physicalID = "teardown"

// replyTime is kept for the answer, without which CloudFormation waits an hour.
const replyTime = 15 * time.Second

func main() { lambda.Start(cfn.LambdaWrap(handle)) }

func handle(ctx context.Context, event cfn.Event) (string, map[string]any, error) {
	if event.RequestType != cfn.RequestDelete {
		return physicalID, nil, nil
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(-replyTime))
	defer cancel()
	err := empty(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the bucket is not empty yet: run `cdk destroy` again")
	}
	return physicalID, nil, err
}

func empty(ctx context.Context) error {
	clients, err := aws.Load(ctx)
	if err != nil {
		return err
	}
	apps, _, err := registry.New(clients.Table(os.Getenv(stack.TableVariable))).Apps(ctx)
	if err != nil {
		return err
	}
	// The queues go first: that ends any executor that is still writing.
	queues, names := clients.Queues(), stack.Resources{QueuePrefix: os.Getenv(stack.QueuePrefixVariable)}
	for _, app := range apps {
		if app.Cleaned {
			continue
		}
		if err := errors.Join(queues.Remove(ctx, names.TaskQueue(app.ID)), queues.Remove(ctx, names.StatusQueue(app.ID))); err != nil {
			return err
		}
	}
	return store.DeleteAll(ctx, clients.Bucket(os.Getenv(stack.BucketVariable)), "")
}
