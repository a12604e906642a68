package infra

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"

	"github.com/mayfly/mayfly/pkg/stack"
)

// These give plain names where the CDK gives tokens.
type (
	plainStack  struct{ awscdk.Stack }
	plainBucket struct{ awss3.Bucket }
	plainTable  struct{ awsdynamodb.Table }
)

func (plainStack) StackId() *string                          { return new("stack") }
func (plainStack) FormatArn(c *awscdk.ArnComponents) *string { return c.Service }
func (plainBucket) BucketArn() *string                       { return new("bucket") }
func (plainBucket) ArnForObjects(keys *string) *string       { return new("bucket/" + *keys) }
func (plainTable) TableArn() *string                         { return new("table") }

func TestExecutorsCannotWriteBinariesOrApplications(t *testing.T) {
	c := &Cluster{stack: plainStack{}, bucket: plainBucket{}, table: plainTable{}}
	binary := "bucket/" + stack.BinaryPrefix
	for _, g := range slices.Concat(c.workerAccess(), c.standingAccess()) {
		condition, _ := g.conditions["ForAllValues:StringEquals"].(map[string]any)
		rows, _ := condition["dynamodb:LeadingKeys"].([]string)
		for action := range strings.FieldsSeq(g.actions) {
			if strings.Contains(action, ":Get") || strings.Contains(action, ":List") {
				continue
			}
			for _, resource := range g.resources {
				prefix, _, _ := strings.Cut(resource, "*")
				binaries := strings.HasPrefix(action, "s3:") && strings.HasPrefix(binary, prefix)
				if binaries || strings.HasPrefix(action, "dynamodb:") && !slices.Equal(rows, []string{stack.WorkerRows}) {
					t.Errorf("executors may call %s on %s %v", action, resource, rows)
				}
			}
		}
	}
}
