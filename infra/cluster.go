// Package infra deploys Mayfly with the AWS CDK. New adds a cluster to a stack
// of your own; the command in app makes a stack that holds nothing else.
// Synthesis needs Go and Node.js, and no Docker.
package infra

import (
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/mayfly/mayfly/pkg/stack"
)

// Cluster is what the master aws://STACK names. A stack holds at most one.
type Cluster struct {
	// DriverPolicy lets a user or a role run applications and operate the cluster.
	DriverPolicy awsiam.ManagedPolicy
	// StandingPolicy lets a machine of yours run `mayfly worker`.
	StandingPolicy awsiam.ManagedPolicy
	// WorkerRole is what tasks run as. Grant it whatever else they call.
	WorkerRole awsiam.Role
	// SecurityGroup holds the functions. It is nil without Props.Vpc.
	SecurityGroup awsec2.SecurityGroup

	scope     constructs.Construct
	stack     awscdk.Stack
	props     Props
	resources stack.Resources
	bucket    awss3.Bucket
	table     awsdynamodb.Table
	logs      awslogs.LogGroup
	code      string // the folder that holds each function's folder
}

// New adds a cluster to scope, whose stack must not be a nested one. It
// compiles the functions with the go command.
func New(scope constructs.Construct, id string, props Props) (*Cluster, error) {
	props, err := props.complete()
	if err != nil {
		return nil, err
	}
	c := &Cluster{stack: awscdk.Stack_Of(scope), props: props}
	if *c.stack.Nested() {
		return nil, errors.New("a Mayfly cluster cannot be in a nested stack: drivers find it by its stack's name")
	}
	if c.code, err = buildFunctions(*awscdk.Stage_Of(scope).Outdir(), props.Architecture); err != nil {
		return nil, err
	}
	c.scope = constructs.NewConstruct(scope, &id)
	for key, value := range props.Tags {
		awscdk.Tags_Of(c.scope).Add(&key, &value, nil)
	}
	if props.PermissionsBoundary != "" {
		boundary := awsiam.ManagedPolicy_FromManagedPolicyName(c.scope, new("Boundary"), &props.PermissionsBoundary)
		awsiam.PermissionsBoundary_Of(c.scope).Apply(boundary)
	}
	if props.Vpc != nil {
		c.SecurityGroup = awsec2.NewSecurityGroup(c.scope, new("SecurityGroup"), &awsec2.SecurityGroupProps{Vpc: props.Vpc})
	}
	c.addStorage()
	teardown := c.addTeardown()
	c.addSweeper(teardown)
	return c, c.addWorkers(teardown)
}

func days(n float64) awscdk.Duration { return awscdk.Duration_Days(&n) }

func (c *Cluster) addStorage() {
	// The rules are a second line behind the sweeper. What they take from a live
	// application is uploaded or computed again.
	bucket := &awss3.BucketProps{
		BlockPublicAccess: awss3.BlockPublicAccess_BLOCK_ALL(),
		Encryption:        awss3.BucketEncryption_S3_MANAGED,
		EnforceSSL:        new(true),
		RemovalPolicy:     awscdk.RemovalPolicy_DESTROY,
		LifecycleRules: &[]*awss3.LifecycleRule{
			{Prefix: new(stack.AppsPrefix), Expiration: days(7)},
			{Prefix: new(stack.BinaryPrefix), Expiration: days(30)},
			{Prefix: new(stack.HistoryPrefix), Expiration: days(30)},
			{AbortIncompleteMultipartUploadAfter: days(7)},
		},
	}
	table := &awsdynamodb.TableProps{
		PartitionKey:        &awsdynamodb.Attribute{Name: new(stack.PartitionKey), Type: awsdynamodb.AttributeType_STRING},
		SortKey:             &awsdynamodb.Attribute{Name: new(stack.SortKey), Type: awsdynamodb.AttributeType_STRING},
		TimeToLiveAttribute: new(stack.TTLAttribute),
		BillingMode:         awsdynamodb.BillingMode_PAY_PER_REQUEST,
		RemovalPolicy:       awscdk.RemovalPolicy_DESTROY,
	}
	if c.props.Key != "" {
		key := awskms.Key_FromKeyArn(c.scope, new("Key"), &c.props.Key)
		// Without a bucket key, every read of a shuffle would be a KMS request too.
		bucket.Encryption, bucket.EncryptionKey, bucket.BucketKeyEnabled = awss3.BucketEncryption_KMS, key, new(true)
		table.Encryption, table.EncryptionKey = awsdynamodb.TableEncryption_CUSTOMER_MANAGED, key
	}
	c.bucket = awss3.NewBucket(c.scope, new("Bucket"), bucket)
	c.table = awsdynamodb.NewTable(c.scope, new("Registry"), table)
	c.logs = awslogs.NewLogGroup(c.scope, new("Logs"), &awslogs.LogGroupProps{
		Retention: awslogs.RetentionDays_TWO_WEEKS, RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	// Policies grant queues by prefix, so no stack's may start with another's,
	// as their names can.
	digest := sha256.Sum256([]byte(*c.stack.StackName()))
	c.resources = stack.Resources{
		Bucket: *c.bucket.BucketName(), Table: *c.table.TableName(), QueuePrefix: fmt.Sprintf("mayfly-%x-", digest[:6]),
	}
}

// function returns the settings that all the functions share.
func (c *Cluster) function(program string, role awsiam.Role, memoryMB, minutes float64) *awslambda.FunctionProps {
	architecture := awslambda.Architecture_ARM_64()
	if c.props.Architecture == "amd64" {
		architecture = awslambda.Architecture_X86_64()
	}
	return &awslambda.FunctionProps{
		Description:  new("Mayfly " + program),
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: architecture,
		Handler:      new(handler),
		Code:         awslambda.Code_FromAsset(new(c.code+"/"+program), nil),
		Role:         role,
		LogGroup:     c.logs,
		MemorySize:   &memoryMB,
		Timeout:      awscdk.Duration_Minutes(&minutes),
		Environment: &map[string]*string{
			stack.BucketVariable:      &c.resources.Bucket,
			stack.TableVariable:       &c.resources.Table,
			stack.QueuePrefixVariable: &c.resources.QueuePrefix,
		},
	}
}

// addTask adds a function that touches users' data. CloudFormation deletes it
// before the teardown, so nothing new starts to write after that.
func (c *Cluster) addTask(id string, props *awslambda.FunctionProps, teardown awscdk.CustomResource) awslambda.Function {
	if c.props.Vpc != nil {
		props.Vpc, props.VpcSubnets, props.SecurityGroups = c.props.Vpc, c.props.Subnets, &[]awsec2.ISecurityGroup{c.SecurityGroup}
	}
	f := awslambda.NewFunction(c.scope, &id, props)
	f.Node().AddDependency(teardown)
	return f
}

// addTeardown stands in for the CDK's AutoDeleteObjects, which knows nothing of
// queues and leaves a log group behind.
func (c *Cluster) addTeardown() awscdk.CustomResource {
	role := c.role("TeardownRole", c.teardownAccess())
	f := awslambda.NewFunction(c.scope, new("TeardownFunction"), c.function("teardown", role, 512, 15))
	return awscdk.NewCustomResource(c.scope, new("Teardown"), &awscdk.CustomResourceProps{ServiceToken: f.FunctionArn()})
}

func (c *Cluster) addSweeper(teardown awscdk.CustomResource) {
	role := c.role("SweeperRole", c.sweeperAccess())
	props := c.function("sweeper", role, 256, 9)
	// The next sweep is the retry. By default Lambda would run a failing one three
	// times, and save up six hours of throttled ones to run together.
	props.RetryAttempts, props.MaxEventAge = new(0.0), awscdk.Duration_Minutes(new(5.0))
	f := c.addTask("Sweeper", props, teardown)
	// Package awseventstargets would say this in a line, and have users compile twenty more services.
	rule := awsevents.NewCfnRule(c.scope, new("Sweep"), &awsevents.CfnRuleProps{
		ScheduleExpression: new("rate(10 minutes)"),
		State:              new("ENABLED"),
		Targets:            []any{&awsevents.CfnRule_TargetProperty{Id: new("Sweeper"), Arn: f.FunctionArn()}},
	})
	f.AddPermission(new("Sweep"), &awslambda.Permission{
		Principal: awsiam.NewServicePrincipal(new("events.amazonaws.com"), nil), SourceArn: rule.AttrArn(),
	})
}

// addWorkers adds the worker functions, and what tells drivers of them.
func (c *Cluster) addWorkers(teardown awscdk.CustomResource) error {
	description := stack.Description{
		Version: stack.Version, Resources: c.resources,
		Platform: "linux/" + c.props.Architecture, Cores: c.props.Cores, AppCores: c.props.AppCores,
	}
	c.WorkerRole = c.role("WorkerRole", append(c.workerAccess(), c.networkAccess()...))
	var arns []string
	for _, size := range c.props.Sizes {
		props := c.function("worker", c.WorkerRole, float64(size.MemoryMB), 15)
		props.EphemeralStorageSize = awscdk.Size_Gibibytes(new(10.0)) // for spills; about 1% of the price
		f := c.addTask(fmt.Sprintf("Worker%dx%d", size.MemoryMB, size.Cores), props, teardown)
		arns = append(arns, *f.FunctionArn())
		description.Functions = append(description.Functions, stack.Function{
			Name: *f.FunctionName(), Cores: size.Cores, MemoryMB: size.MemoryMB,
		})
	}
	c.DriverPolicy = c.policy("DriverPolicy", "For the users and roles that run Mayfly jobs", c.driverAccess(arns))
	c.StandingPolicy = c.policy("StandingPolicy", "For machines that run mayfly worker", c.standingAccess())
	value, err := json.Marshal(description)
	if err != nil {
		return err
	}
	c.output(stack.OutputKey, "What drivers read of the cluster", string(value))
	c.output(stack.OutputKey+"Master", "The value for --master", "aws://"+*c.stack.StackName())
	return nil
}

// policy adds a managed policy, and an output with its ARN.
func (c *Cluster) policy(id, description string, grants []grant) awsiam.ManagedPolicy {
	policy := awsiam.NewManagedPolicy(c.scope, &id, &awsiam.ManagedPolicyProps{Description: &description, Document: document(grants)})
	c.output(stack.OutputKey+id, description, *policy.ManagedPolicyArn())
	return policy
}

func (c *Cluster) output(key, description, value string) {
	awscdk.NewCfnOutput(c.scope, new(key+"Output"), &awscdk.CfnOutputProps{Description: &description, Value: &value}).OverrideLogicalId(&key)
}
