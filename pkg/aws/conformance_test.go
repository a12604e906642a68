package aws_test

import (
	"testing"

	"github.com/mayfly/mayfly/internal/awstest"
	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/queue/queuetest"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/store/storetest"
)

func TestConformance(t *testing.T) {
	awstest.Each(t, func(t *testing.T, endpoint string) {
		clients := aws.Emulated(endpoint)
		t.Run("S3", func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) store.Store {
				s, err := clients.OpenBucket(t.Context(), awstest.CreateBucket(t, endpoint))
				if err != nil {
					t.Fatal(err)
				}
				return s
			})
		})
		t.Run("SQS", func(t *testing.T) { queuetest.Run(t, clients.Queues()) })
	})
}
