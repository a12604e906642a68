package aws

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/wait"
)

const (
	maxBatch      = 10
	maxBatchBytes = 1 << 20
	maxPoll       = 20 * time.Second
	// newQueueWait is how long SQS asks callers to leave a new queue alone.
	newQueueWait = time.Second
	// parallelBatches bounds the requests in flight for one call.
	parallelBatches = 16
)

type queues struct{ client *sqs.Client }

// Queues returns the service of SQS standard queues. An address is a queue's URL.
func (c *Clients) Queues() queue.Service { return queues{sqs.NewFromConfig(c.config)} }

func queueError(err error, name string) error {
	switch errorCode(err) {
	case "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue":
		err = queue.ErrNotFound
	}
	if err != nil {
		return fmt.Errorf("queue %s: %w", name, err)
	}
	return nil
}

func (s queues) Create(ctx context.Context, name string) (string, error) {
	out, err := s.client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: map[string]string{
		string(types.QueueAttributeNameVisibilityTimeout): strconv.Itoa(int(queue.Visibility.Seconds())),
	}})
	if err != nil {
		return "", queueError(err, name)
	}
	if s.client.Options().BaseEndpoint == nil { // stand-ins are ready at once
		err = wait.For(ctx, newQueueWait)
	}
	return sdk.ToString(out.QueueUrl), err
}

func (s queues) Open(address string) queue.Queue { return &sqsQueue{s.client, address} }

func (s queues) Remove(ctx context.Context, name string) error {
	out, err := s.client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name})
	if err == nil {
		_, err = s.client.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: out.QueueUrl})
	}
	if err = queueError(err, name); !errors.Is(err, queue.ErrNotFound) {
		return err
	}
	return nil
}

type sqsQueue struct {
	client *sqs.Client
	url    string
}

func (q *sqsQueue) Send(ctx context.Context, bodies ...[]byte) error {
	if err := queue.CheckBodies(bodies); err != nil {
		return err
	}
	var batches [][]string
	var size int
	for _, body := range bodies {
		text := base64.StdEncoding.EncodeToString(body)
		if size += len(text); len(batches) == 0 || len(batches[len(batches)-1]) == maxBatch || size > maxBatchBytes {
			batches, size = append(batches, nil), len(text)
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], text)
	}
	return q.each(ctx, batches, func(ctx context.Context, batch []string) ([]types.BatchResultErrorEntry, error) {
		in := &sqs.SendMessageBatchInput{QueueUrl: &q.url}
		for i := range batch {
			in.Entries = append(in.Entries, types.SendMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), MessageBody: &batch[i]})
		}
		out, err := q.client.SendMessageBatch(ctx, in)
		if err != nil {
			return nil, err
		}
		return out.Failed, nil
	})
}

// Receive rounds wait up to whole seconds.
func (q *sqsQueue) Receive(ctx context.Context, limit int, wait time.Duration) ([]queue.Message, error) {
	out, err := q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:            &q.url,
		MaxNumberOfMessages: int32(min(max(limit, 1), queue.MaxReceive)),
		WaitTimeSeconds:     int32((min(max(wait, 0), maxPoll) + time.Second - 1) / time.Second),
	})
	if err != nil {
		return nil, queueError(err, q.url)
	}
	messages := make([]queue.Message, len(out.Messages))
	for i, m := range out.Messages {
		body, err := base64.StdEncoding.DecodeString(sdk.ToString(m.Body))
		if err != nil {
			// Not from Send. Failing would lose the others; the receiver rejects this one.
			body = []byte(*m.Body)
		}
		messages[i] = queue.Message{Body: body, Receipt: sdk.ToString(m.ReceiptHandle)}
	}
	return messages, nil
}

func (q *sqsQueue) Delete(ctx context.Context, receipts ...string) error {
	batches := slices.Collect(slices.Chunk(receipts, maxBatch))
	return q.each(ctx, batches, func(ctx context.Context, batch []string) ([]types.BatchResultErrorEntry, error) {
		in := &sqs.DeleteMessageBatchInput{QueueUrl: &q.url}
		for i := range batch {
			in.Entries = append(in.Entries, types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: &batch[i]})
		}
		out, err := q.client.DeleteMessageBatch(ctx, in)
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(out.Failed, func(e types.BatchResultErrorEntry) bool {
			return sdk.ToString(e.Code) == "ReceiptHandleIsInvalid" // that delivery is over
		}), nil
	})
}

// batchCall sends one request whose entries have their indexes as IDs, and
// returns the entries that failed.
type batchCall func(ctx context.Context, batch []string) ([]types.BatchResultErrorEntry, error)

func (q *sqsQueue) each(ctx context.Context, batches [][]string, call batchCall) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallelBatches)
	for _, batch := range batches {
		g.Go(func() error { return retryEntries(ctx, batch, call) })
	}
	return queueError(g.Wait(), q.url)
}

// retryEntries repeats the entries that fail inside a successful response.
func retryEntries(ctx context.Context, batch []string, call batchCall) error {
	for attempt := 1; ; attempt++ {
		failed, err := call(ctx, batch)
		if err != nil || len(failed) == 0 {
			return err
		}
		var again []string
		for _, e := range failed {
			i, err := strconv.Atoi(sdk.ToString(e.Id))
			if err != nil || i < 0 || i >= len(batch) || e.SenderFault || attempt == maxAttempts {
				return &smithy.GenericAPIError{Code: sdk.ToString(e.Code), Message: sdk.ToString(e.Message)}
			}
			again = append(again, batch[i])
		}
		if err := pause(ctx, attempt); err != nil {
			return err
		}
		batch = again
	}
}
