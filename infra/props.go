package infra

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
)

// Props are the options of a Cluster. The zero value deploys on a new account.
type Props struct {
	// ReadBuckets lists what jobs may read, each as "bucket" or "bucket/prefix".
	ReadBuckets []string
	// WriteBuckets lists what jobs may read, write and overwrite, likewise.
	WriteBuckets []string
	// Secrets lists the names that tasks may read from Secrets Manager, or with
	// "ssm:" in front from Parameter Store. A name may end in "*".
	Secrets []string
	// DataKeys lists the ARNs of your own KMS keys that encrypt any of the above.
	DataKeys []string

	// Cores is the budget that all applications share. The default is 500, half
	// of Lambda's usual concurrency quota.
	Cores int
	// AppCores caps each application that sets no cap of its own.
	AppCores int
	// Architecture is "arm64", the default, or "amd64".
	Architecture string
	// Sizes lists the worker functions, the default one first. The default is
	// 1,769 MB with one core, and 3,008 MB with one and with two.
	Sizes []Size

	// Vpc, if set, is where workers and the sweeper run. It needs a way to S3,
	// SQS and DynamoDB.
	Vpc awsec2.IVpc
	// Subnets narrows the choice in Vpc, which is otherwise its private subnets.
	Subnets *awsec2.SubnetSelection
	// Key is the ARN of a KMS key for the cluster's bucket and table, which are
	// otherwise encrypted with keys of AWS's own.
	Key string
	// PermissionsBoundary names the managed policy that bounds each role.
	PermissionsBoundary string
	// Tags go on every resource that takes them.
	Tags map[string]string
}

// Size is one size of worker function. Lambda gives one vCPU for each 1,769 MB.
type Size struct {
	MemoryMB int
	Cores    int // tasks that it runs at once
}

var (
	bucketPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[^*?$]*)?$`)
	secretPattern = regexp.MustCompile(`^(ssm:)?[\w/+=.@-]+\*?$`)
	keyPattern    = regexp.MustCompile(`^arn:[\w-]+:kms:[\w-]+:\d{12}:key/[\w-]+$`)
)

// complete returns the props with their defaults, or what is wrong with them.
func (p Props) complete() (Props, error) {
	p.Cores, p.Architecture = cmp.Or(p.Cores, 500), cmp.Or(p.Architecture, "arm64")
	if len(p.Sizes) == 0 {
		p.Sizes = slices.DeleteFunc([]Size{{1769, 1}, {3008, 1}, {3008, 2}}, func(s Size) bool { return s.Cores > p.Cores })
	}
	switch {
	case p.Cores < 0 || p.AppCores < 0:
		return p, fmt.Errorf("cores (%d) and appCores (%d) cannot be negative", p.Cores, p.AppCores)
	case p.Architecture != "arm64" && p.Architecture != "amd64":
		return p, fmt.Errorf("architecture is %q, and must be arm64 or amd64", p.Architecture)
	case p.Subnets != nil && p.Vpc == nil:
		return p, errors.New("subnets needs a vpc")
	}
	for i, s := range p.Sizes {
		if s.MemoryMB < 256 || s.MemoryMB > 10240 || s.Cores < 1 || s.Cores > p.Cores || slices.Contains(p.Sizes[:i], s) {
			return p, fmt.Errorf("sizes has %d:%d; each must differ, and have 256 to 10240 MB and 1 to %d cores", s.MemoryMB, s.Cores, p.Cores)
		}
	}
	keys := p.DataKeys
	if p.Key != "" {
		keys = append(slices.Clip(keys), p.Key)
	}
	return p, cmp.Or(
		match(slices.Concat(p.ReadBuckets, p.WriteBuckets), bucketPattern, `"bucket" or "bucket/prefix", with no s3:// and no wildcard`),
		match(p.Secrets, secretPattern, `the name of a secret, or "ssm:" and the name of a parameter`),
		match(keys, keyPattern, "the ARN of a KMS key"),
	)
}

// match checks the values that are known before the stack is deployed.
func match(values []string, pattern *regexp.Regexp, want string) error {
	for _, v := range values {
		if !pattern.MatchString(v) && !*awscdk.Token_IsUnresolved(v) {
			return fmt.Errorf("%q is not %s", v, want)
		}
	}
	return nil
}
