package localstack

import (
	"encoding/xml"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sivchari/kumo"

	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/stack"
)

// front serves the stack's one endpoint. Lambda's requests and the stack's own go
// to own, and those of the JSON protocol, SQS and DynamoDB among them, to kumo.
// It answers for CloudFormation itself, since kumo's has no outputs.
func front(own, s3 http.Handler, description []byte) http.Handler {
	services := kumo.NewTestServer(forever{}).Config.Handler
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "" {
			r.URL.Path = "/"
		}
		switch {
		case strings.HasPrefix(r.URL.Path, ownPrefix+"/"), signedFor(r, "lambda"), strings.HasPrefix(r.URL.Path, invokePrefix):
			own.ServeHTTP(w, r)
		case signedFor(r, "cloudformation"):
			describeStacks(w, r, description)
		case r.Header.Get("X-Amz-Target") != "", r.URL.Path == "/health":
			services.ServeHTTP(w, r)
		default:
			s3.ServeHTTP(w, r)
		}
	})
}

// forever is the "test" for whose length kumo's server lasts. Its constructor
// for tests is the only one that yields a handler and opens no unguarded port.
type forever struct{ testing.TB }

func (forever) Helper()        {}
func (forever) Cleanup(func()) {}

func signedFor(r *http.Request, service string) bool {
	return strings.Contains(r.Header.Get("Authorization"), "/"+service+"/aws4_request")
}

func describeStacks(w http.ResponseWriter, r *http.Request, description []byte) {
	w.Header().Set("Content-Type", "text/xml")
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	if r.FormValue("Action") != "DescribeStacks" || r.FormValue("StackName") != cluster.LocalName {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, "<ErrorResponse><Error><Code>ValidationError</Code>"+
			"<Message>The only stack here is "+cluster.LocalName+"</Message></Error></ErrorResponse>")
		return
	}
	type output struct{ OutputKey, OutputValue string }
	_ = xml.NewEncoder(w).Encode(struct { // The caller may have gone.
		XMLName xml.Name `xml:"DescribeStacksResponse"`
		Name    string   `xml:"DescribeStacksResult>Stacks>member>StackName"`
		Status  string   `xml:"DescribeStacksResult>Stacks>member>StackStatus"`
		Output  output   `xml:"DescribeStacksResult>Stacks>member>Outputs>member"`
	}{Name: cluster.LocalName, Status: "CREATE_COMPLETE", Output: output{stack.OutputKey, string(description)}})
}
