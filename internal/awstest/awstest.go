// Package awstest starts stand-ins for AWS on loopback, for tests. kumo is
// quick but lenient, so what passes on it must also pass on moto.
package awstest

import (
	"crypto/rand"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/sivchari/kumo"
	"go.uber.org/goleak"

	"github.com/mayfly/mayfly/internal/testtool"
)

// Kumo returns the URL of kumo in this process, so give things unique names.
// There is one server, since a second would rewire the services under the first.
var Kumo = sync.OnceValue(func() string {
	server := kumo.NewServer()
	stopKumo = server.Close
	return server.URL
})

var stopKumo = func() {}

// Main runs a package's tests, stops kumo, and fails if a goroutine is left
// besides those that packages start when they are loaded.
func Main(m *testing.M) { goleak.VerifyTestMain(withKumo{m}, goleak.IgnoreCurrent()) }

type withKumo struct{ *testing.M }

func (m withKumo) Run() int {
	code := m.M.Run()
	stopKumo()
	return code
}

// Moto starts moto_server with these additions to its environment, and returns
// its URL. See testtool.Path for what happens if it is not installed.
func Moto(t testing.TB, env ...string) string {
	t.Helper()
	program := testtool.Path(t, "moto_server")
	address := testtool.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	cmd := exec.Command(program, "-H", host, "-p", port)
	cmd.Env = append(append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true"), env...)
	testtool.Serve(t, cmd, address)
	server := httptest.NewServer(mendMoto(address))
	t.Cleanup(server.Close)
	return server.URL
}

// mendMoto passes requests to moto, and makes up for two of its differences from AWS.
func mendMoto(address string) http.Handler {
	moto := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address },
		Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		ErrorLog:  log.New(io.Discard, "", 0), // Tests cancel requests.
		// S3 ends a checksum of parts' checksums with their count, as it does the
		// ETag. moto 5.1 does not, so the SDK would hold it against the bytes.
		ModifyResponse: func(r *http.Response) error {
			_, count, multipart := strings.Cut(strings.Trim(r.Header.Get("ETag"), `"`), "-")
			for _, header := range []string{"X-Amz-Checksum-Crc32", "X-Amz-Checksum-Sha256"} { // Mayfly's, and the CDK's
				if sum := r.Header.Get(header); multipart && sum != "" && !strings.Contains(sum, "-") {
					r.Header.Set(header, sum+"-"+count)
				}
			}
			return nil
		},
	}
	var guarded sync.Mutex // moto takes no lock between checking a condition and writing.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("X-Amz-Target"), "DynamoDB") ||
			r.Method == http.MethodPut && r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != "" {
			guarded.Lock()
			defer guarded.Unlock()
		}
		moto.ServeHTTP(w, r)
	})
}

// Each runs a subtest on each stand-in.
func Each(t *testing.T, test func(t *testing.T, endpoint string)) {
	t.Run("kumo", func(t *testing.T) { test(t, Kumo()) })
	t.Run("moto", func(t *testing.T) { test(t, Moto(t)) })
}

// Setenv points the SDK, in this test and its child processes, at an endpoint
// with dummy credentials, and hides the user's own AWS settings.
func Setenv(t testing.TB, endpoint string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "") // so that it is restored
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("AWS_ENDPOINT_URL", endpoint)
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
}

// Name returns a unique name that suits a bucket, a queue or a table.
func Name() string { return "test-" + strings.ToLower(rand.Text()) }

// CreateBucket makes a new bucket on a stand-in and returns its name.
func CreateBucket(t testing.TB, endpoint string) string {
	t.Helper()
	name := Name()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, endpoint+"/"+name, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("create bucket %s: %s", name, response.Status)
	}
	return name
}
