// Command app is the CDK app that cdk.json names: one stack, with one cluster.
// Its options are context values, given as `cdk deploy -c cores=100` or in
// cdk.json. docs/deploying.md lists them.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/jsii-runtime-go"

	"github.com/mayfly/mayfly/infra"
)

func main() {
	app := awscdk.NewApp(nil)
	err := addStack(app)
	if err == nil {
		app.Synth(nil)
	}
	jsii.Close()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mayfly:", err)
		os.Exit(1)
	}
}

func addStack(app awscdk.App) error {
	o := options{app: app}
	props := infra.Props{
		ReadBuckets: o.list("readBuckets"), WriteBuckets: o.list("writeBuckets"),
		Secrets: o.list("secrets"), DataKeys: o.list("dataKeys"),
		Cores: o.number("cores"), AppCores: o.number("appCores"),
		Architecture: o.text("architecture"), Sizes: o.sizes(),
		Key: o.text("key"), PermissionsBoundary: o.text("permissionsBoundary"), Tags: o.tags(),
	}
	if o.err != nil {
		return o.err
	}
	stackProps := &awscdk.StackProps{
		Description: new("Mayfly: Spark Core for AWS Lambda"),
		// The cdk command makes this check itself, and stand-ins for AWS cannot
		// update a stack that has the rule.
		Synthesizer: awscdk.NewDefaultStackSynthesizer(&awscdk.DefaultStackSynthesizerProps{GenerateBootstrapVersionRule: new(false)}),
	}
	vpc := o.text("vpc")
	if vpc != "" { // a look-up needs to know where
		stackProps.Env = &awscdk.Environment{Account: new(os.Getenv("CDK_DEFAULT_ACCOUNT")), Region: new(os.Getenv("CDK_DEFAULT_REGION"))}
	}
	stack := awscdk.NewStack(app, new(cmp.Or(o.text("name"), "Mayfly")), stackProps)
	if vpc != "" {
		props.Vpc = awsec2.Vpc_FromLookup(stack, new("Vpc"), &awsec2.VpcLookupOptions{VpcId: &vpc})
	}
	var subnets []awsec2.ISubnet
	for _, id := range o.list("subnets") {
		subnets = append(subnets, awsec2.Subnet_FromSubnetId(stack, &id, &id))
		props.Subnets = &awsec2.SubnetSelection{Subnets: &subnets}
	}
	_, err := infra.New(stack, "Cluster", props)
	return err
}

// options reads context values, and gathers what is wrong with them.
type options struct {
	app awscdk.App
	err error
}

func (o *options) reject(name, value, want string) {
	o.err = errors.Join(o.err, fmt.Errorf("%s has %q, which is not %s", name, value, want))
}

func (o *options) text(name string) string { return strings.Join(o.list(name), ",") }

// list takes values between commas, or an array in cdk.json.
func (o *options) list(name string) (values []string) {
	switch v := o.app.Node().TryGetContext(&name).(type) {
	case nil:
	case []any:
		for _, item := range v {
			values = append(values, fmt.Sprint(item))
		}
	default:
		for item := range strings.SplitSeq(fmt.Sprint(v), ",") {
			if item = strings.TrimSpace(item); item != "" {
				values = append(values, item)
			}
		}
	}
	return values
}

func (o *options) number(name string) int {
	text := o.text(name)
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < 1) {
		o.reject(name, text, "a whole number above zero")
	}
	return n
}

func (o *options) sizes() (sizes []infra.Size) {
	for _, text := range o.list("sizes") {
		var s infra.Size
		if _, err := fmt.Sscanf(text+"\n", "%d:%d\n", &s.MemoryMB, &s.Cores); err != nil {
			o.reject("sizes", text, "megabytes and cores, as in 3008:2")
		}
		sizes = append(sizes, s)
	}
	return sizes
}

func (o *options) tags() map[string]string {
	tags := map[string]string{}
	for _, text := range o.list("tags") {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			o.reject("tags", text, "key=value")
		}
		tags[key] = value
	}
	return tags
}
