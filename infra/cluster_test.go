package infra_test

import (
	"debug/elf"
	"encoding/json/v2"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/mayfly/mayfly/infra"
	"github.com/mayfly/mayfly/internal/testtool"
)

const (
	stackKey = "arn:aws:kms:eu-west-1:123456789012:key/11111111-1111-1111-1111-111111111111"
	dataKey  = "arn:aws:kms:eu-west-1:123456789012:key/22222222-2222-2222-2222-222222222222"
)

func newStack(t *testing.T) awscdk.Stack {
	testtool.Path(t, "node")
	t.Cleanup(jsii.Close)
	return awscdk.NewStack(awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir())}), new("Test"), nil)
}

// template checks a synthesised stack against fragments of JSON.
type template struct {
	*testing.T
	assertions.Template
	outdir string
}

// synthesise also puts the stack through cdk-nag and cfn-lint.
func synthesise(t *testing.T, stack awscdk.Stack, props infra.Props) template {
	if _, err := infra.New(stack, "Cluster", props); err != nil {
		t.Fatal(err)
	}
	awscdk.Aspects_Of(stack).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	cdknag.NagSuppressions_AddStackSuppressions(stack, &[]*cdknag.NagPackSuppression{
		{Id: new("AwsSolutions-S1"), Reason: new("Access logs would record, and bill for, every read of a shuffle.")},
		{Id: new("AwsSolutions-DDB3"), Reason: new("The table holds leases and heartbeats, which a restore could only make wrong.")},
		{
			Id:        new("AwsSolutions-IAM5"),
			Reason:    new("Keys and queues are named at run time; GetAccountSettings and network interfaces take no resource."),
			AppliesTo: &[]any{&cdknag.RegexAppliesTo{Regex: new("/^Resource::/")}},
		},
	}, nil)
	tp := template{t, assertions.Template_FromStack(stack, nil), *awscdk.Stage_Of(stack).Outdir()}
	notes := assertions.Annotations_FromStack(stack)
	for _, note := range slices.Concat(*notes.FindError(new("*"), assertions.Match_AnyValue()), *notes.FindWarning(new("*"), assertions.Match_AnyValue())) {
		t.Error(tp.text(note))
	}
	t.Run("cfn-lint", func(t *testing.T) {
		// W3005 is the CDK's habit of stating a dependency that a reference implies.
		lint := exec.Command(testtool.Path(t, "cfn-lint"), "--ignore-checks", "W3005", "--", filepath.Join(tp.outdir, *stack.TemplateFile()))
		if out, err := lint.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	})
	return tp
}

// has checks how many resources of a type have some properties.
func (t template) has(want int, kind, properties string) {
	t.Helper()
	var fragment any
	if err := json.Unmarshal([]byte(properties), &fragment); err != nil {
		t.Fatal(err)
	}
	if got := len(*t.FindResources(&kind, map[string]any{"Properties": fragment})); got != want {
		t.Errorf("%d of %s have %s, want %d", got, kind, properties, want)
	}
}

func (t template) text(v any) string {
	data, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// mentions checks how often some text is in the template's JSON.
func (t template) mentions(want int, text string) {
	t.Helper()
	if got := strings.Count(t.text(t.ToJSON()), text); got != want {
		t.Errorf("%s is there %d times, want %d", text, got, want)
	}
}

// builtFor checks that the functions' code is static, and for a machine.
func (t template) builtFor(machine elf.Machine) {
	programs, _ := filepath.Glob(filepath.Join(t.outdir, "asset.*", "bootstrap"))
	if len(programs) != 3 {
		t.Errorf("the assets are %q, want three programs", programs)
	}
	for _, path := range programs {
		program, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if info, _ := os.Stat(path); program.Machine != machine || program.Section(".interp") != nil || info.Mode()&0o001 == 0 {
			t.Errorf("%s is for %v with the mode %v, want a static executable for %v", path, program.Machine, info.Mode(), machine)
		}
		_ = program.Close()
	}
}

// emptyFunctions has the go command build empty programs in their place, which
// spares it a second AWS SDK for another architecture. .ci/install builds them whole.
func emptyFunctions(t *testing.T) {
	dir := t.TempDir()
	empty, overlay, replace := filepath.Join(dir, "main.go"), filepath.Join(dir, "overlay.json"), map[string]string{}
	functions, errAbs := filepath.Abs("../functions")
	sources, errGlob := filepath.Glob(filepath.Join(functions, "*", "main.go"))
	for _, source := range sources {
		replace[source] = empty
	}
	data, errJSON := json.Marshal(map[string]any{"Replace": replace})
	err := errors.Join(errAbs, errGlob, errJSON, os.WriteFile(overlay, data, 0o600), os.WriteFile(empty, []byte("package main; func main() {}"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -overlay="+overlay)
}

func TestDefaults(t *testing.T) {
	emptyFunctions(t)
	tp := synthesise(t, newStack(t), infra.Props{})
	tp.has(1, "AWS::DynamoDB::Table", `{"BillingMode": "PAY_PER_REQUEST",
		"KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
		"TimeToLiveSpecification": {"AttributeName": "expires", "Enabled": true}}`)
	tp.has(1, "AWS::S3::Bucket", `{
		"BucketEncryption": {"ServerSideEncryptionConfiguration": [{"ServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}]},
		"PublicAccessBlockConfiguration":
			{"BlockPublicAcls": true, "BlockPublicPolicy": true, "IgnorePublicAcls": true, "RestrictPublicBuckets": true},
		"LifecycleConfiguration": {"Rules": [
			{"Status": "Enabled", "Prefix": "apps/", "ExpirationInDays": 7},
			{"Status": "Enabled", "Prefix": "bin/", "ExpirationInDays": 30},
			{"Status": "Enabled", "Prefix": "history/", "ExpirationInDays": 30},
			{"Status": "Enabled", "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7}}]}}`)
	tp.has(1, "AWS::S3::BucketPolicy", `{"PolicyDocument": {"Statement":
		[{"Effect": "Deny", "Action": "s3:*", "Condition": {"Bool": {"aws:SecureTransport": "false"}}}]}}`)
	tp.has(5, "AWS::Lambda::Function", `{"Architectures": ["arm64"], "Runtime": "provided.al2023", "LoggingConfig": {}}`)
	tp.has(1, "AWS::Lambda::Function", `{"Description": "Mayfly worker", "MemorySize": 1769, "Timeout": 900}`)
	tp.has(2, "AWS::Lambda::Function", `{"Description": "Mayfly worker", "MemorySize": 3008, "EphemeralStorage": {"Size": 10240}}`)
	tp.has(1, "AWS::Events::Rule", `{"ScheduleExpression": "rate(10 minutes)", "State": "ENABLED", "Targets": [{"Arn": {}}]}`)
	tp.has(1, "AWS::Lambda::Permission", `{"Action": "lambda:InvokeFunction", "Principal": "events.amazonaws.com", "SourceArn": {}}`)
	tp.has(1, "AWS::Lambda::EventInvokeConfig", `{"MaximumRetryAttempts": 0, "MaximumEventAgeInSeconds": 300}`)
	tp.has(1, "AWS::Logs::LogGroup", `{"RetentionInDays": 14}`)
	tp.builtFor(elf.EM_AARCH64)

	// A new account cannot reserve concurrency, and an idle stack pays for nothing.
	for _, absent := range []string{"ReservedConcurrent", "Provisioned", "EventSourceMapping", "AWS::KMS", "AWS::EC2", "ManagedPolicyArns"} {
		tp.mentions(0, absent)
	}
	// Destroying leaves nothing: all is deleted, and the four other functions before the teardown runs.
	tp.mentions(4, `"DeletionPolicy":"Delete"`)
	tp.mentions(0, "Retain")
	tp.mentions(0, "logs:CreateLogGroup")
	tp.has(1, "AWS::CloudFormation::CustomResource", `{}`)
	for id := range *tp.FindResources(new("AWS::CloudFormation::CustomResource"), nil) {
		after := map[string]any{"DependsOn": assertions.Match_ArrayWith(&[]any{id})}
		if n := len(*tp.FindResources(new("AWS::Lambda::Function"), after)); n != 4 {
			t.Errorf("%d functions depend on the teardown, want 4", n)
		}
	}
}

func TestEveryOption(t *testing.T) {
	stack := newStack(t)
	vpc := awsec2.Vpc_FromVpcAttributes(stack, new("Vpc"), &awsec2.VpcAttributes{
		VpcId: new("vpc-0123abcd"), AvailabilityZones: jsii.Strings("eu-west-1a"),
		IsolatedSubnetIds: jsii.Strings("subnet-0123abcd"), IsolatedSubnetRouteTableIds: jsii.Strings("rtb-0123abcd"),
	})
	tp := synthesise(t, stack, infra.Props{
		ReadBuckets: []string{"inputs"}, WriteBuckets: []string{"lake/results/"},
		Secrets: []string{"prod/db", "ssm:/team/*"}, DataKeys: []string{dataKey},
		Cores: 64, AppCores: 16, Architecture: "amd64", Sizes: []infra.Size{{MemoryMB: 10240, Cores: 6}},
		Vpc: vpc, Subnets: &awsec2.SubnetSelection{SubnetType: awsec2.SubnetType_PRIVATE_ISOLATED},
		Key: stackKey, PermissionsBoundary: "fence", Tags: map[string]string{"team": "data"},
	})
	tp.builtFor(elf.EM_X86_64)
	tp.has(3, "AWS::Lambda::Function", `{"Architectures": ["x86_64"], "Tags": [{"Key": "team", "Value": "data"}]}`)
	tp.has(2, "AWS::Lambda::Function", `{"VpcConfig": {"SubnetIds": ["subnet-0123abcd"]}}`)
	tp.has(1, "AWS::Lambda::Function", `{"MemorySize": 10240}`)
	tp.has(1, "AWS::DynamoDB::Table", `{"SSESpecification": {"KMSMasterKeyId": "`+stackKey+`"}}`)
	tp.has(1, "AWS::S3::Bucket", `{"BucketEncryption": {"ServerSideEncryptionConfiguration":
		[{"BucketKeyEnabled": true, "ServerSideEncryptionByDefault": {"KMSMasterKeyID": "`+stackKey+`"}}]}}`)
	tp.has(3, "AWS::IAM::Role", `{"PermissionsBoundary": {}}`)
	tp.mentions(3, ":policy/fence")
	tp.mentions(4, "ec2:CreateNetworkInterface")
	tp.mentions(2, `:function:*"]]}]}},"Effect":"Deny"`)
	tp.mentions(5, "kms:ViaService")
	tp.mentions(4, dataKey)
	tp.mentions(3, ":s3:::inputs/*")
	tp.mentions(0, `:s3:::lake/*"`)
	tp.mentions(2, ":secret:prod/db-??????")
	tp.mentions(2, ":parameter/team/*")
	tp.mentions(1, `\"platform\":\"linux/amd64\",\"cores\":64,\"appCores\":16`)
}

func TestBadProps(t *testing.T) {
	stack := newStack(t)
	for want, props := range map[string]infra.Props{
		"no s3://":       {ReadBuckets: []string{"s3://inputs"}},
		"no wildcard":    {WriteBuckets: []string{"*"}},
		"name of a":      {Secrets: []string{"arn:aws:secretsmanager:x"}},
		"ARN of a KMS":   {Key: "alias/mine"},
		"negative":       {Cores: -1},
		"arm64 or amd64": {Architecture: "x86"},
		"20000:1":        {Sizes: []infra.Size{{MemoryMB: 20000, Cores: 1}}},
		"must differ":    {Sizes: []infra.Size{{MemoryMB: 512, Cores: 1}, {MemoryMB: 512, Cores: 1}}},
		"needs a vpc":    {Subnets: &awsec2.SubnetSelection{}},
	} {
		if _, err := infra.New(stack, "Cluster", props); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", props, err, want)
		}
	}
	if _, err := infra.New(awscdk.NewNestedStack(stack, new("Nested"), nil), "Cluster", infra.Props{}); err == nil {
		t.Error("a nested stack was accepted")
	}
}
