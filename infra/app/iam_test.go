//go:build linux

package main

import (
	"cmp"
	"encoding/json/v2"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// moto's account and region.
const (
	account = "123456789012"
	region  = "us-east-1"
)

func arn(service, resource string) string {
	return "arn:aws:" + service + ":" + region + ":" + account + ":" + resource
}

// need is a permission that a request needs, by AWS's authorization reference.
type need struct {
	action, resource string
	leadingKey       string // for DynamoDB
}

var scopePattern = regexp.MustCompile(`Credential=([^/]+)/\d+/[^/]+/([^/]+)/`)

// signer returns a request's access key, which here names its principal, and
// its service.
func signer(r *http.Request) (principal, service string) {
	if m := scopePattern.FindStringSubmatch(r.Header.Get("Authorization")); m != nil {
		return m[1], m[2]
	}
	return "", ""
}

// needs returns the permissions behind a request and the status of its answer.
func needs(r *http.Request, body []byte, status int) []need {
	_, service := signer(r)
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	type value struct{ S string }
	var in struct {
		QueueName, QueueUrl, TableName, SecretId, Name string
		Key, Item, ExpressionAttributeValues           map[string]value
	}
	_ = json.Unmarshal(body, &in) // not every protocol is JSON
	form, _ := url.ParseQuery(string(body[:min(len(body), 1024)]))
	n := need{action: service + ":" + cmp.Or(operation, form.Get("Action"))}
	switch service {
	case "s3":
		return s3Needs(r, body, status)
	case "sts":
		if n.action == "sts:GetCallerIdentity" { // it cannot be denied
			return nil
		}
	case "sqs":
		n.action, n.resource = strings.TrimSuffix(n.action, "Batch"), arn(service, cmp.Or(in.QueueName, path.Base(in.QueueUrl)))
	case "dynamodb":
		n.resource = arn(service, "table/"+in.TableName)
		n.leadingKey = cmp.Or(in.Key["pk"].S, in.Item["pk"].S, in.ExpressionAttributeValues[":kind"].S)
	case "secretsmanager":
		n.resource = arn(service, "secret:"+in.SecretId+"-a1B2c3")
	case "ssm":
		n.resource = arn(service, "parameter/"+strings.TrimPrefix(in.Name, "/"))
	case "cloudformation":
		n.resource = stackID(form.Get("StackName"))
	case "lambda":
		if function, ok := invoked(r); ok {
			n.action, n.resource = "lambda:InvokeFunction", arn(service, "function:"+function)
		} else if strings.Contains(r.URL.Path, "account-settings") {
			n.action, n.resource = "lambda:GetAccountSettings", "*"
		}
	}
	return []need{n}
}

func stackID(name string) string { return arn("cloudformation", "stack/"+name+"/id") }

func s3Needs(r *http.Request, body []byte, status int) (all []need) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	add := func(action, key string) {
		all = append(all, need{action: "s3:" + action, resource: strings.TrimSuffix("arn:aws:s3:::"+bucket+"/"+key, "/")})
	}
	query, reads := r.URL.Query(), r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case query.Has("delete"):
		var in struct {
			Keys []string `xml:"Object>Key"`
		}
		_ = xml.Unmarshal(body, &in) // with no keys, the grant shows as unused
		for _, key := range in.Keys {
			add("DeleteObject", key)
		}
	case reads && query.Has("uploads"):
		add("ListBucketMultipartUploads", "")
	case reads && key == "":
		add("ListBucket", "")
	case reads:
		if add("GetObject", key); status == http.StatusNotFound { // or it would be 403
			add("ListBucket", "")
		}
	case r.Method == http.MethodDelete && query.Has("uploadId"):
		add("AbortMultipartUpload", key)
	case r.Method == http.MethodDelete:
		add("DeleteObject", key)
	default:
		if add("PutObject", key); r.Header.Get("If-Match") != "" {
			add("GetObject", key)
		}
	}
	return all
}

// template is a CloudFormation template, with its resources' names once deployed.
type template struct {
	Resources map[string]struct {
		Type       string
		Properties map[string]any
	}
	stack string
	names map[string]string // by logical ID
}

// resolve replaces the intrinsic functions in a value.
func (tp *template) resolve(v any) any {
	switch v := v.(type) {
	case []any:
		out := make([]any, len(v))
		for i := range v {
			out[i] = tp.resolve(v[i])
		}
		return out
	case map[string]any:
		out := map[string]any{}
		for key := range v {
			out[key] = tp.resolve(v[key])
			if key == "Ref" || strings.HasPrefix(key, "Fn::") {
				return tp.call(key, out[key])
			}
		}
		return out
	}
	return v
}

func (tp *template) call(function string, argument any) string {
	pseudo := map[string]string{"AWS::Partition": "aws", "AWS::Region": region, "AWS::AccountId": account, "AWS::StackId": stackID(tp.stack)}
	switch args, _ := argument.([]any); function {
	case "Ref":
		return cmp.Or(pseudo[argument.(string)], tp.names[argument.(string)])
	case "Fn::Sub":
		return strings.NewReplacer("${AWS::AccountId}", account, "${AWS::Region}", region).Replace(argument.(string))
	case "Fn::Join":
		return strings.Join(texts(args[1]), args[0].(string))
	case "Fn::GetAtt":
		id := args[0].(string)
		return cmp.Or(map[string]string{
			"AWS::S3::Bucket":       "arn:aws:s3:::" + tp.names[id],
			"AWS::DynamoDB::Table":  arn("dynamodb", "table/"+tp.names[id]),
			"AWS::Lambda::Function": arn("lambda", "function:"+tp.names[id]),
		}[tp.Resources[id].Type], id)
	}
	panic("unknown function " + function)
}

// texts reads a string or a list of them.
func texts(v any) (out []string) {
	list, ok := v.([]any)
	if !ok {
		list = []any{v}
	}
	for _, item := range list {
		out = append(out, item.(string))
	}
	return out
}

// properties decodes the resolved properties of the resource whose logical ID
// starts with prefix.
func (tp *template) properties(t *testing.T, kind, prefix string, into any) (name string) {
	t.Helper()
	for id, r := range tp.Resources {
		if r.Type == kind && strings.HasPrefix(id, prefix) {
			data, err := json.Marshal(tp.resolve(r.Properties))
			must(t, err)
			must(t, json.Unmarshal(data, into))
			return tp.names[id]
		}
	}
	t.Fatalf("the template has no %s named %s", kind, prefix)
	return ""
}

// permit is one action on one resource, out of a statement.
type permit struct {
	action, resource string
	leadingKeys      []string // nil allows any
}

func (p permit) allows(n need) bool {
	pattern := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(p.resource))
	return p.action == n.action && regexp.MustCompile("^"+pattern+"$").MatchString(n.resource) &&
		(p.leadingKeys == nil || slices.Contains(p.leadingKeys, n.leadingKey))
}

// permits reads a managed policy, or that of a function's role.
func (tp *template) permits(t *testing.T, principal string) (permits []permit) {
	type policy struct {
		PolicyDocument struct {
			Statement []struct {
				Effect           string
				Action, Resource any
				Condition        map[string]map[string][]string
			}
		}
	}
	var role struct{ Policies []policy }
	if principal == "Driver" || principal == "Standing" {
		role.Policies = make([]policy, 1)
		tp.properties(t, "AWS::IAM::ManagedPolicy", "Cluster"+principal+"Policy", &role.Policies[0])
	} else {
		tp.properties(t, "AWS::IAM::Role", "Cluster"+principal+"Role", &role)
	}
	for _, policy := range role.Policies {
		for _, s := range policy.PolicyDocument.Statement {
			keys := s.Condition["ForAllValues:StringEquals"]["dynamodb:LeadingKeys"]
			if s.Effect != "Allow" || len(s.Condition) > 0 && keys == nil {
				t.Fatalf("this test cannot judge the statement %+v", s)
			}
			for _, action := range texts(s.Action) {
				for _, resource := range texts(s.Resource) {
					permits = append(permits, permit{action, resource, keys})
				}
			}
		}
	}
	return permits
}

// audit holds what a principal needed against its policy, in both directions.
func audit(permits []permit, needed []need) (faults []string) {
	for _, n := range needed {
		if !slices.ContainsFunc(permits, func(p permit) bool { return p.allows(n) }) {
			faults = append(faults, fmt.Sprint("denied: ", n))
		}
	}
	for _, p := range permits {
		// Lambda itself writes the logs, as the function's role.
		if !strings.HasPrefix(p.action, "logs:") && !slices.ContainsFunc(needed, p.allows) {
			faults = append(faults, fmt.Sprint("unused: ", p))
		}
	}
	return faults
}

func TestAuditFindsFaults(t *testing.T) {
	permits := []permit{{"s3:GetObject", "b/apps/*", nil}, {"s3:GetObject", "b/bin/*", nil}, {"dynamodb:PutItem", "t", []string{"worker"}}}
	got := audit(permits, []need{{"s3:GetObject", "b/apps/1/x", ""}, {"s3:PutObject", "b/bin/x", ""}, {"dynamodb:PutItem", "t", "app"}})
	want := []string{
		"denied: {s3:PutObject b/bin/x }", "denied: {dynamodb:PutItem t app}",
		"unused: {s3:GetObject b/bin/* []}", "unused: {dynamodb:PutItem t [worker]}",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
