//go:build linux

package localstack_test

import (
	"testing"

	"github.com/mayfly/mayfly/internal/awstest"
	"github.com/mayfly/mayfly/localstack"
	"github.com/mayfly/mayfly/localstack/stacktest"
	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/queue/queuetest"
	"github.com/mayfly/mayfly/pkg/registry/registrytest"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/store/storetest"
)

func TestConformance(t *testing.T) {
	endpoint := stacktest.Start(t, localstack.Options{}).Endpoint
	clients := aws.Emulated(endpoint)
	t.Run("S3", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store {
			s, err := clients.OpenBucket(t.Context(), awstest.CreateBucket(t, endpoint))
			check(t, err)
			return s
		})
	})
	t.Run("SQS", func(t *testing.T) { queuetest.Run(t, clients.Queues()) })
	t.Run("DynamoDB", func(t *testing.T) { registrytest.Run(t, clients.Table(connect(t).Table)) })
}
