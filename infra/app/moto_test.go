//go:build linux

package main

import (
	"bufio"
	"bytes"
	"encoding/json/v2"
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/internal/awstest"
	"github.com/mayfly/mayfly/internal/testtool"
	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/wire"
	"github.com/mayfly/mayfly/pkg/worker"
)

// deployment is a stack that the real cdk command has deployed to moto.
type deployment struct {
	*commands
	moto         string
	clients      *aws.Clients // they bypass the front, so their calls are not recorded
	front        *front
	template     *template
	description  *stack.Description
	inputs, lake string // the user's buckets
}

func deploy(t *testing.T) *deployment {
	testtool.Path(t, "aws-lambda-rie")
	d := &deployment{commands: newCommands(t, "Test"), moto: awstest.Moto(t, "MOTO_IAM_LOAD_MANAGED_POLICIES=true")}
	awstest.Setenv(t, d.moto)
	t.Setenv("AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION", strings.Replace(d.moto, "127.0.0.1", "localhost", 1))
	d.clients, d.inputs, d.lake = aws.Emulated(d.moto), awstest.CreateBucket(t, d.moto), awstest.CreateBucket(t, d.moto)
	d.cdk("bootstrap", "aws://"+account+"/"+region, "--app", "")
	d.deploy("architecture="+runtime.GOARCH, "cores=2", "sizes=1769:1",
		"readBuckets="+d.inputs, "writeBuckets="+d.lake+"/results/", "secrets=db,ssm:/team/token")

	var err error
	d.description, err = d.clients.Describe(t.Context(), d.stack)
	must(t, err)
	d.template = &template{stack: d.stack, names: map[string]string{}}
	data, err := os.ReadFile(filepath.Join(d.assembly(), d.stack+".template.json"))
	must(t, err)
	must(t, json.Unmarshal(data, d.template))
	var resources struct {
		All []struct{ LogicalResourceId, PhysicalResourceId string } `xml:"DescribeStackResourcesResult>StackResources>member"`
	}
	must(t, xml.Unmarshal(d.call("cloudformation", "", "Action=DescribeStackResources&Version=2010-05-15&StackName="+d.stack), &resources))
	for _, r := range resources.All {
		d.template.names[r.LogicalResourceId] = r.PhysicalResourceId
	}
	d.front = newFront(t, d.moto)
	d.env = d.front.env("Driver")
	return d
}

// call asks moto directly, for what Mayfly's own clients never do.
func (d *deployment) call(service, target, body string) []byte {
	d.Helper()
	r, err := http.NewRequest(http.MethodPost, d.moto, strings.NewReader(body))
	must(d.T, err)
	r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20270101/"+region+"/"+service+"/aws4_request")
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if target != "" {
		r.Header.Set("Content-Type", "application/x-amz-json-1.0")
		r.Header.Set("X-Amz-Target", target)
	}
	response, err := http.DefaultClient.Do(r)
	must(d.T, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		d.Fatalf("%s %s: %s, %v", target, body, answer, err)
	}
	return answer
}

// invoke calls a function as a schedule or CloudFormation would.
func (d *deployment) invoke(function, payload string) {
	d.Helper()
	answer := httptest.NewRecorder()
	d.front.invoke(answer, function, []byte(payload))
	if answer.Code != http.StatusOK || answer.Header().Get("X-Amz-Function-Error") != "" {
		d.Fatalf("%s: %d %s", function, answer.Code, answer.Body)
	}
}

// leftovers lists the queues, the unfinished uploads, and the objects under a
// prefix of the stack's bucket.
func (d *deployment) leftovers(prefix string) []string {
	var queues struct{ QueueUrls []string }
	must(d.T, json.Unmarshal(d.call("sqs", "AmazonSQS.ListQueues", "{}"), &queues))
	left := queues.QueueUrls
	for _, bucket := range []string{d.description.Bucket, d.lake} {
		for u, err := range d.clients.Bucket(bucket).Uploads(d.Context(), "") {
			must(d.T, err)
			left = append(left, "upload of "+u.Key)
		}
	}
	for o, err := range d.clients.Bucket(d.description.Bucket).List(d.Context(), prefix) {
		must(d.T, err)
		left = append(left, o.Key)
	}
	return left
}

func (d *deployment) wantNothingLeft(after, prefix string) {
	d.Helper()
	if left := d.leftovers(prefix); len(left) > 0 {
		d.Errorf("left after %s: %q", after, left)
	}
}

// submit runs the job on one core, so that its partitions run in order.
func (d *deployment) submit(success bool, text string, args ...string) {
	d.Helper()
	d.mayfly(success, text, append([]string{"submit", "--cores", "1", job, "--"}, args...)...)
}

// strayOffer gives the first executor that polls a message for another.
func (d *deployment) strayOffer() hook {
	sent := false
	return func(r *http.Request, body []byte) bool {
		var in struct{ QueueUrl string }
		if principal, _ := signer(r); !sent && principal == "Worker" && json.Unmarshal(body, &in) == nil && strings.HasSuffix(in.QueueUrl, "-tasks") {
			offer := wire.Seal(wire.Offer{ID: -1, Shares: []wire.Share{{Executor: "another"}}})
			sent = d.clients.Queues().Open(in.QueueUrl).Send(r.Context(), offer) == nil
		}
		return false
	}
}

// expireProgram removes the stored programs just before the first invocation,
// as a lifecycle rule might.
func (d *deployment) expireProgram() hook {
	expired := false
	return func(r *http.Request, _ []byte) bool {
		if _, ok := invoked(r); ok && !expired {
			expired = store.DeleteAll(r.Context(), d.clients.Bucket(d.description.Bucket), stack.BinaryPrefix) == nil
		}
		return false
	}
}

// orphans leaves an upload in each application's store, as a killed executor would.
func (d *deployment) orphans(r *http.Request, body []byte) bool {
	var in worker.Request
	if _, ok := invoked(r); ok && json.Unmarshal(body, &in) == nil {
		u, err := d.clients.Bucket(d.description.Bucket).Create(r.Context(), stack.AppPrefix(in.App)+"orphan")
		if err == nil {
			_, err = u.Stage()
		}
		if err != nil {
			d.Error(err)
		}
	}
	return false
}

// noCleanUp lets a driver start things, but neither finish nor remove them.
func (d *deployment) noCleanUp(r *http.Request, body []byte) bool {
	d.orphans(r, body)
	principal, _ := signer(r)
	completes := r.URL.Query().Has("uploadId") && strings.HasPrefix(r.URL.Path, "/"+d.lake)
	return principal == "Driver" && (completes || r.Method == http.MethodDelete || r.Header.Get("X-Amz-Target") == "AmazonSQS.DeleteQueue")
}

// TestMoto takes a stack through its life: jobs that succeed and fail, a sweep,
// and its removal. Then it holds every call against the template's policies.
func TestMoto(t *testing.T) {
	d := deploy(t)
	d.front.start(t, d.template, "ClusterWorker", "Worker", 2)
	sweeper := d.front.start(t, d.template, "ClusterSweeper", "Sweeper", 1)
	teardown := d.front.start(t, d.template, "ClusterTeardownFunction", "Teardown", 1)
	_, err := d.clients.Bucket(d.inputs).Put(t.Context(), "words", words(), store.Condition{})
	must(t, err)
	d.call("secretsmanager", "secretsmanager.CreateSecret", `{"Name": "db", "SecretString": "hunter22"}`)
	d.call("ssm", "AmazonSSM.PutParameter", `{"Name": "/team/token", "Value": "open sesame", "Type": "String"}`)
	in, results := "s3://"+d.inputs+"/words", "s3://"+d.lake+"/results/"

	d.front.setHook(func(r *http.Request, _ []byte) bool { return r.URL.Query().Has("partNumber") })
	d.submit(false, "uploading the program", "count", in, results+"counts")
	d.front.setHook(d.expireProgram())
	d.submit(true, "[8 11]", "secrets", "db", "ssm:/team/token")
	d.mayfly(true, "read a secret", "logs")
	d.front.setHook(func(r *http.Request, _ []byte) bool {
		principal, _ := signer(r)
		return principal == "Worker" && r.Method == http.MethodPut && strings.HasPrefix(r.URL.Path, "/"+d.lake)
	})
	d.mayfly(false, "this needs s3:PutObject", "doctor", "--read", in, "--write", results)
	d.front.setHook(d.strayOffer())
	d.shuffle()
	d.submit(true, wordsSummary, "count", in, results+"counts")
	d.submit(true, wordsSummary, "count", in, results+"counts")
	d.front.setHook(d.orphans)
	d.submit(true, "created", "create", results+"large")
	d.standBy()
	d.wantNothingLeft("the drivers", stack.AppsPrefix)

	d.front.setHook(d.noCleanUp)
	d.submit(false, "access denied", "count", in, results+"counts")
	d.submit(false, "failed on purpose", "fail", results+"failed")
	d.submit(false, "failed on purpose", "fail", filepath.Join(d.dir, "failed"))
	d.invoke(sweeper, `{"graceSeconds": 0}`)
	d.wantNothingLeft("the sweeper", stack.AppsPrefix)
	d.submit(false, "failed on purpose", "fail", filepath.Join(d.dir, "failed"))
	d.front.setHook(nil)
	d.submit(true, wordsSummary, "summarise", results+"counts")

	d.customResource(teardown, "Update")
	if len(d.leftovers(stack.AppsPrefix)) == 0 {
		t.Error("nothing is left for the teardown to remove")
	}
	d.customResource(teardown, "Delete")
	d.wantNothingLeft("the teardown", "")
	d.destroy()
	d.env = d.front.env("Nobody")
	d.mayfly(false, "cdk deploy", "doctor")

	d.front.mu.Lock()
	defer d.front.mu.Unlock()
	maps.Copy(d.front.needed["Standing"], d.front.needed["Worker"]) // it runs executors with the same code
	for _, principal := range []string{"Driver", "Worker", "Standing", "Sweeper", "Teardown"} {
		for _, fault := range audit(d.template.permits(t, principal), slices.Collect(maps.Keys(d.front.needed[principal]))) {
			t.Error(principal, fault)
		}
	}
}

// standBy runs a standing worker until it has registered.
func (d *deployment) standBy() {
	d.Helper()
	cmd := exec.Command(filepath.Join(d.dir, "mayfly"), "worker")
	cmd.Env = append(d.front.env("Standing"), "TMPDIR="+d.TempDir())
	log, err := cmd.StderrPipe()
	must(d.T, err)
	must(d.T, cmd.Start())
	line, _ := bufio.NewReader(log).ReadString('\n')
	_ = cmd.Process.Signal(os.Interrupt) // Wait tells if it had exited
	if err := cmd.Wait(); err != nil || !strings.Contains(line, "registered") {
		d.Fatalf("the worker said %q, and ended with %v", line, err)
	}
}

// customResource sends what CloudFormation would. moto skips custom resources.
func (d *deployment) customResource(function, request string) {
	d.Helper()
	answers := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answers <- body
	}))
	defer server.Close()
	d.invoke(function, `{"RequestType": "`+request+`", "ResponseURL": "`+server.URL+`"}`)
	if len(answers) == 0 {
		d.Fatalf("%s had no answer", request)
	}
	if answer := <-answers; !bytes.Contains(answer, []byte(`"Status":"SUCCESS"`)) {
		d.Fatalf("%s was answered with %s", request, answer)
	}
}

func TestBadOptions(t *testing.T) {
	testtool.Path(t, "node")
	cmd := exec.Command("go", "run", "./infra/app")
	cmd.Env = append(os.Environ(), "CDK_OUTDIR="+t.TempDir(), `CDK_CONTEXT_JSON={"cores": "many", "sizes": ["1769:1x"], "tags": "team"}`)
	(&commands{T: t}).expect(false, `cores has "many", which is not a whole number above zero
sizes has "1769:1x", which is not megabytes and cores, as in 3008:2
tags has "team", which is not key=value`, cmd)
}
