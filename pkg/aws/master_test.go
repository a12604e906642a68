package aws_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/internal/awstest"
	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/registry/registrytest"
	"github.com/mayfly/mayfly/pkg/worker"
)

func TestTable(t *testing.T) {
	awstest.Each(t, func(t *testing.T, endpoint string) {
		clients, name := aws.Emulated(endpoint), awstest.Name()
		if err := clients.CreateTable(t.Context(), name); err != nil {
			t.Fatal(err)
		}
		registrytest.Run(t, clients.Table(name))
	})
}

func TestTableTellsTheServicesTime(t *testing.T) {
	want := time.Now().Add(-4 * time.Minute).Truncate(time.Second)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", want.UTC().Format(http.TimeFormat))
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	if _, now, err := aws.Emulated(server.URL).Table("table").Get(t.Context(), "kind", "id"); err != nil || !now.Equal(want) {
		t.Fatalf("got %v, %v; want %v", now, err, want)
	}
}

func TestInvokerSortsOutcomesAndNeverRetries(t *testing.T) {
	unknown := errors.New("neither throttled nor refused")
	for name, c := range map[string]struct {
		status  int
		failed  bool
		body    string
		want    registry.Cause
		wantErr error
	}{
		"left":      {200, false, `{"cause":"left"}`, registry.Left, nil},
		"exit":      {200, true, `{"errorType":"Runtime.ExitError","errorMessage":"signal: killed"}`, registry.Crashed, nil},
		"memory":    {200, true, `{"errorType":"Runtime.OutOfMemory"}`, registry.OutOfMemory, nil},
		"timeout":   {200, true, `{"errorType":"Sandbox.Timedout"}`, registry.OutOfTime, nil},
		"not JSON":  {200, true, "\xff", registry.Crashed, nil},
		"throttled": {429, false, `{}`, "", worker.ErrThrottled},
		"inactive":  {502, false, `{"__type":"ResourceNotReadyException"}`, "", worker.ErrThrottled},
		"pending":   {409, false, `{"__type":"ResourceConflictException"}`, "", worker.ErrThrottled},
		"no subnet": {502, false, `{"__type":"InvalidSubnetIDException"}`, "", worker.ErrRefused},
		"no EC2":    {502, false, `{"__type":"EC2UnexpectedException"}`, "", worker.ErrRefused},
		"runtime":   {502, false, `{"__type":"InvalidRuntimeException"}`, "", worker.ErrRefused},
		"zip":       {502, false, `{"__type":"InvalidZipFileException"}`, "", worker.ErrRefused},
		"gateway":   {502, false, `{}`, "", unknown},
		"denied":    {403, false, `{}`, "", worker.ErrRefused},
		"missing":   {404, false, `{}`, "", worker.ErrRefused},
		"fault":     {500, false, `{}`, "", unknown},
		"dropped":   {0, false, "", "", unknown},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				calls.Add(1)
				if c.status == 0 {
					panic(http.ErrAbortHandler)
				}
				if c.failed {
					w.Header().Set("X-Amz-Function-Error", "Unhandled")
				}
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			defer server.Close()
			exit, err := aws.Emulated(server.URL).Invoker().Invoke(t.Context(), "worker", &worker.Request{})
			if err != nil && !errors.Is(err, worker.ErrThrottled) && !errors.Is(err, worker.ErrRefused) {
				err = unknown
			}
			if exit.Cause != c.want || exit.Abrupt != c.failed || !errors.Is(err, c.wantErr) || calls.Load() != 1 {
				t.Fatalf("got %+v and %v after %d calls", exit, err, calls.Load())
			}
		})
	}
}

func TestDescribe(t *testing.T) {
	endpoint := awstest.Moto(t)
	const good = `{"version":1,"bucket":"b","table":"t","queuePrefix":"q","platform":"linux/arm64","cores":4,` +
		`"functions":[{"name":"f","cores":1,"memoryMB":1769}]}`
	for name, outputs := range map[string]string{
		"good":    `"Mayfly":{"Value":` + strconv.Quote(good) + `}`,
		"older":   `"Mayfly":{"Value":"{\"version\":0}"}`,
		"newer":   `"Mayfly":{"Value":"{\"version\":99,\"functions\":7}"}`,
		"foreign": `"Other":{"Value":"x"}`,
	} {
		form := url.Values{"Action": {"CreateStack"}, "Version": {"2010-05-15"}, "StackName": {name},
			"TemplateBody": {`{"Resources":{"Queue":{"Type":"AWS::SQS::Queue"}},"Outputs":{` + outputs + `}}`}}
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, endpoint, strings.NewReader(form.Encode()))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/cloudformation/aws4_request")
		response, err := http.DefaultClient.Do(request)
		if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("creating %s: %v, %v", name, response, err)
		}
	}
	clients := aws.Emulated(endpoint)
	if d, err := clients.Describe(t.Context(), "good"); err != nil || d.Cores != 4 || d.Functions[0].Name != "f" {
		t.Errorf("got %+v, %v", d, err)
	}
	for name, advice := range map[string]string{"older": "cdk deploy", "newer": "go get", "foreign": "not a Mayfly stack", "absent": "not in us-east-1"} {
		if _, err := clients.Describe(t.Context(), name); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: got %v, want %q in it", name, err, advice)
		}
	}
}
