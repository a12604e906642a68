package localstack

import (
	"bytes"
	"encoding/xml"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sivchari/kumo"

	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/stack"
)

// maxPart is S3's limit on one request's body.
const maxPart = 5 << 30

// front sends Lambda's and the stack's own requests to own, answers for
// CloudFormation, whose stand-in has no outputs, and leaves the rest to kumo.
func front(own http.Handler, description []byte) http.Handler {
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
		case r.Method == http.MethodPut && r.ContentLength > 0:
			// kumo holds one lock over all of S3 while it reads an upload, so a
			// stalled executor would stall them all.
			if r.ContentLength > maxPart {
				http.Error(w, "<Error><Code>EntityTooLarge</Code></Error>", http.StatusBadRequest)
				return
			}
			body := make([]byte, r.ContentLength)
			if _, err := io.ReadFull(r.Body, body); err != nil {
				http.Error(w, "<Error><Code>IncompleteBody</Code></Error>", http.StatusBadRequest)
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			services.ServeHTTP(w, r)
		default:
			services.ServeHTTP(w, r)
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
