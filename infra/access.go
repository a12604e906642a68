package infra

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"

	"github.com/mayfly/mayfly/pkg/files"
	"github.com/mayfly/mayfly/pkg/stack"
)

// The grants are written out, because the CDK's Grant methods give whole
// families of actions. A test holds them against the calls that each part makes.
//
// Whoever reads objects may also list their bucket. Without that, S3 answers
// for a missing object as for a forbidden one, and lost shuffle output could
// not be told from a fault in the policy.

// grant is a statement of a policy. One with no resources is left out.
type grant struct {
	effect     awsiam.Effect
	actions    string // separated by spaces
	resources  []string
	conditions map[string]any
}

func allow(actions string, resources ...string) grant {
	return grant{effect: awsiam.Effect_ALLOW, actions: actions, resources: resources}
}

func (g grant) when(operator, key string, values ...string) grant {
	g.conditions = map[string]any{operator: map[string]any{key: values}}
	return g
}

const (
	writeObjects = "s3:PutObject s3:AbortMultipartUpload"
	consume      = "sqs:ReceiveMessage sqs:DeleteMessage"
	removeQueues = "sqs:GetQueueUrl sqs:DeleteQueue"
)

func (c *Cluster) driverAccess(workers []string) []grant {
	return slices.Concat([]grant{
		allow("cloudformation:DescribeStacks", *c.stack.StackId()),
		allow("lambda:InvokeFunction", workers...),
		allow("lambda:GetAccountSettings", "*"), // it has no resource
		allow("dynamodb:GetItem dynamodb:PutItem dynamodb:Query", *c.table.TableArn()),
		allow("s3:GetObject "+writeObjects, c.objects(stack.BinaryPrefix)),
		allow("s3:GetObject s3:PutObject", c.objects(stack.HistoryPrefix)),
		allow("s3:PutObject", c.objects(stack.AppsPrefix)),
		allow("sqs:CreateQueue", c.queues()...),
		allow("sqs:SendMessage", c.taskQueues()),
		allow(consume, c.statusQueues()),
		allow("s3:ListBucket", c.buckets(c.props.ReadBuckets)...),
		allow("s3:GetObject", c.prefixes(c.props.ReadBuckets)...),
		allow("s3:GetObject", c.manifests(slices.Concat(c.props.ReadBuckets, c.props.WriteBuckets))...),
	}, c.cleanUpAccess(), c.keyAccess(c.props.DataKeys...))
}

func (c *Cluster) workerAccess() []grant {
	readable := slices.Concat(c.props.ReadBuckets, c.props.WriteBuckets)
	secrets, parameters := c.secrets()
	return slices.Concat([]grant{
		c.rows("dynamodb:GetItem", stack.AppRows),
		c.rows("dynamodb:PutItem", stack.WorkerRows),
		allow("s3:ListBucket", append(c.buckets(readable), *c.bucket.BucketArn())...),
		allow("s3:GetObject", append(c.prefixes(readable), c.objects(stack.BinaryPrefix), c.objects(stack.AppsPrefix))...),
		allow(writeObjects, append(c.prefixes(c.props.WriteBuckets), c.objects(stack.AppsPrefix))...),
		allow("s3:DeleteObject", c.objects(stack.AppPrefix("*")+files.UploadNotesPrefix)),
		allow("s3:PutObject", c.objects(stack.HistoryPrefix+"logs/")),
		allow(consume+" sqs:SendMessage", c.taskQueues()), // to pass on what is for other executors
		allow("sqs:SendMessage", c.statusQueues()),
		allow("secretsmanager:GetSecretValue", secrets...),
		allow("ssm:GetParameter", parameters...),
	}, c.keyAccess(c.props.DataKeys...))
}

// standingAccess is for `mayfly worker`, which finds the stack and its work itself.
func (c *Cluster) standingAccess() []grant {
	return append(c.workerAccess(),
		allow("cloudformation:DescribeStacks", *c.stack.StackId()), c.rows("dynamodb:GetItem", stack.AllocationRows))
}

func (c *Cluster) sweeperAccess() []grant {
	return slices.Concat([]grant{
		allow("dynamodb:GetItem dynamodb:PutItem dynamodb:Query", *c.table.TableArn()),
		c.rows("dynamodb:DeleteItem", stack.WorkerRows),
	}, c.cleanUpAccess(), c.keyAccess(c.props.DataKeys...), c.networkAccess())
}

// cleanUpAccess is for ending an application: its saves are finished or
// aborted, and then its objects and queues are removed.
func (c *Cluster) cleanUpAccess() []grant {
	return []grant{
		allow("s3:ListBucket s3:ListBucketMultipartUploads", append(c.buckets(c.props.WriteBuckets), *c.bucket.BucketArn())...),
		allow("s3:GetObject s3:DeleteObject s3:AbortMultipartUpload", append(c.prefixes(c.props.WriteBuckets), c.objects(stack.AppsPrefix))...),
		allow("s3:PutObject", c.prefixes(c.props.WriteBuckets)...),
		allow(removeQueues, c.queues()...),
	}
}

func (c *Cluster) teardownAccess() []grant {
	return append([]grant{
		c.rows("dynamodb:Query", stack.AppRows),
		allow("s3:ListBucket s3:ListBucketMultipartUploads", *c.bucket.BucketArn()),
		allow("s3:DeleteObject s3:AbortMultipartUpload", c.objects("")),
		allow(removeQueues, c.queues()...),
	}, c.keyAccess()...)
}

// keyAccess lets the services, but not the caller, use these keys and the
// cluster's own.
func (c *Cluster) keyAccess(keys ...string) []grant {
	if c.props.Key != "" {
		keys = append(slices.Clip(keys), c.props.Key)
	}
	return []grant{allow("kms:Decrypt kms:GenerateDataKey", keys...).when("StringLike", "kms:ViaService",
		"s3.*.amazonaws.com", "dynamodb.*.amazonaws.com", "secretsmanager.*.amazonaws.com", "ssm.*.amazonaws.com")}
}

// networkAccess is what Lambda needs to attach a function to a VPC. It takes
// these grants only on every resource, so the function's own code is denied them.
func (c *Cluster) networkAccess() []grant {
	if c.props.Vpc == nil {
		return nil
	}
	attach := allow("ec2:CreateNetworkInterface ec2:DescribeNetworkInterfaces ec2:DescribeSubnets "+
		"ec2:DeleteNetworkInterface ec2:AssignPrivateIpAddresses ec2:UnassignPrivateIpAddresses", "*")
	fromCode := attach.when("ArnLike", "lambda:SourceFunctionArn", c.arn("lambda", "function:*"))
	fromCode.effect = awsiam.Effect_DENY
	return []grant{attach, fromCode}
}

func (c *Cluster) rows(actions string, kinds ...string) grant {
	return allow(actions, *c.table.TableArn()).when("ForAllValues:StringEquals", "dynamodb:LeadingKeys", kinds...)
}

func (c *Cluster) arn(service, resource string) string {
	return *c.stack.FormatArn(&awscdk.ArnComponents{Service: &service, Resource: &resource})
}

func (c *Cluster) objects(prefix string) string { return *c.bucket.ArnForObjects(new(prefix + "*")) }
func (c *Cluster) taskQueues() string           { return c.arn("sqs", c.resources.TaskQueue("*")) }
func (c *Cluster) statusQueues() string         { return c.arn("sqs", c.resources.StatusQueue("*")) }
func (c *Cluster) queues() []string             { return []string{c.taskQueues(), c.statusQueues()} }

// buckets returns the ARNs of the buckets of "bucket/prefix" places.
func (c *Cluster) buckets(places []string) (arns []string) {
	for _, place := range places {
		bucket, _, _ := strings.Cut(place, "/")
		arns = append(arns, "arn:"+*c.stack.Partition()+":s3:::"+bucket)
	}
	return arns
}

// prefixes returns the ARNs of the objects in "bucket/prefix" places.
func (c *Cluster) prefixes(places []string) []string {
	arns := c.buckets(places)
	for i, place := range places {
		_, prefix, _ := strings.Cut(place, "/")
		arns[i] += "/" + prefix + "*"
	}
	return arns
}

// manifests returns the ARNs of the manifests in the buckets that places grant
// only in part. A listing reads those of the folders above it, to leave out the
// files of an unfinished save.
func (c *Cluster) manifests(places []string) (arns []string) {
	for i, bucket := range c.buckets(places) {
		if strings.Contains(places[i], "/") {
			arns = append(arns, bucket+"/*"+files.ManifestName)
		}
	}
	return arns
}

func (c *Cluster) secrets() (secrets, parameters []string) {
	for _, name := range c.props.Secrets {
		if parameter, ok := strings.CutPrefix(name, stack.ParameterPrefix); ok {
			parameters = append(parameters, c.arn("ssm", "parameter/"+strings.TrimPrefix(parameter, "/")))
		} else { // Secrets Manager adds six random characters to each ARN
			secrets = append(secrets, c.arn("secretsmanager", "secret:"+name+"-??????"))
		}
	}
	return secrets, parameters
}

// role makes a function's role. It cannot create a log group, so a late line
// cannot bring back the one that `cdk destroy` removed.
func (c *Cluster) role(id string, grants []grant) awsiam.Role {
	grants = append(grants, allow("logs:CreateLogStream logs:PutLogEvents", *c.logs.LogGroupArn()))
	return awsiam.NewRole(c.scope, &id, &awsiam.RoleProps{
		AssumedBy:      awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil),
		InlinePolicies: &map[string]awsiam.PolicyDocument{"Mayfly": document(grants)},
	})
}

func document(grants []grant) awsiam.PolicyDocument {
	d := awsiam.NewPolicyDocument(nil)
	for _, g := range grants {
		if len(g.resources) == 0 {
			continue
		}
		props := &awsiam.PolicyStatementProps{
			Effect: g.effect, Actions: jsii.Strings(strings.Fields(g.actions)...), Resources: jsii.Strings(g.resources...),
		}
		if g.conditions != nil {
			props.Conditions = &g.conditions
		}
		d.AddStatements(awsiam.NewPolicyStatement(props))
	}
	return d
}
