//go:build linux

package main

import (
	"archive/zip"
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/mayfly/mayfly/internal/testtool"
	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/store"
)

// front stands before moto and records what each principal needs. It plays
// Lambda itself, because moto runs functions only in Docker.
type front struct {
	*httptest.Server
	moto      http.Handler
	functions map[string]chan string // the addresses of each one's idle environments

	mu     sync.Mutex
	needed map[string]map[need]bool
	hook   hook
}

// A hook sees each request first, and may have it answered with an error.
type hook func(r *http.Request, body []byte) (refuse bool)

func newFront(t *testing.T, moto string) *front {
	target, err := url.Parse(moto)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	f := &front{moto: proxy, functions: map[string]chan string{}, needed: map[string]map[need]bool{}}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

func (f *front) setHook(h hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = h
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	principal, service := signer(r)
	f.mu.Lock()
	refused := f.hook != nil && f.hook(r, body)
	f.mu.Unlock()

	answer := httptest.NewRecorder()
	switch function, ok := invoked(r); {
	case refused:
		http.Error(answer, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
	case ok:
		f.invoke(answer, function, body)
	case service == "lambda":
		_, _ = io.WriteString(answer, `{"AccountLimit": {"ConcurrentExecutions": 10, "UnreservedConcurrentExecutions": 10}}`)
	default:
		f.moto.ServeHTTP(answer, r)
	}

	f.mu.Lock()
	if f.needed[principal] == nil {
		f.needed[principal] = map[need]bool{}
	}
	for _, n := range needs(r, body, answer.Code) {
		f.needed[principal][n] = true
	}
	f.mu.Unlock()
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func invoked(r *http.Request) (function string, ok bool) {
	function, ok = strings.CutPrefix(r.URL.Path, "/2015-03-31/functions/")
	return strings.TrimSuffix(function, "/invocations"), ok
}

// invoke gives an invocation to an idle emulator, since each takes only one.
func (f *front) invoke(w http.ResponseWriter, function string, payload []byte) {
	select {
	case address := <-f.functions[function]:
		defer func() { f.functions[function] <- address }()
		response, err := http.Post("http://"+address+"/2015-03-31/functions/function/invocations", "application/json", bytes.NewReader(payload))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer response.Body.Close()
		// The emulator never sets this header. A failure's payload gives it away.
		result, _ := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK || bytes.Contains(result, []byte(`"errorMessage"`)) {
			w.Header().Set("X-Amz-Function-Error", "Unhandled")
		}
		_, _ = w.Write(result)
	default:
		w.Header().Set("X-Amzn-Errortype", "TooManyRequestsException")
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

// start runs environments of a function under AWS's runtime interface emulator,
// with the code that cdk uploaded and the template's settings. It returns the
// function's name.
func (f *front) start(t *testing.T, tp *template, id, principal string, environments int) string {
	var function struct {
		Code                struct{ S3Bucket, S3Key string }
		Environment         struct{ Variables map[string]string }
		Handler             string
		MemorySize, Timeout int
	}
	name := tp.properties(t, "AWS::Lambda::Function", id, &function)
	code, err := store.Read(t.Context(), aws.Emulated(f.URL).Bucket(function.Code.S3Bucket), function.Code.S3Key, store.Range{})
	must(t, err)
	archive, err := zip.NewReader(bytes.NewReader(code), int64(len(code)))
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, archive))

	f.functions[name] = make(chan string, environments)
	for range environments {
		address := testtool.FreeAddress(t)
		cmd := exec.Command(testtool.Path(t, "aws-lambda-rie"), "--runtime-interface-emulator-address", address,
			"--runtime-api-address", testtool.FreeAddress(t), filepath.Join(dir, function.Handler))
		cmd.Env = append(f.env(principal), "LOG_LEVEL=error", "TMPDIR="+t.TempDir(), "AWS_LAMBDA_FUNCTION_NAME="+name,
			"AWS_LAMBDA_FUNCTION_MEMORY_SIZE="+strconv.Itoa(function.MemorySize), "AWS_LAMBDA_FUNCTION_TIMEOUT="+strconv.Itoa(function.Timeout))
		for key, value := range function.Environment.Variables {
			cmd.Env = append(cmd.Env, key+"="+value)
		}
		cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
		testtool.Serve(t, cmd, address)
		f.functions[name] <- address
	}
	return name
}

// env returns the environment in which a process calls as a principal.
func (f *front) env(principal string) []string {
	return append(os.Environ(), "AWS_ENDPOINT_URL="+f.URL, "AWS_ACCESS_KEY_ID="+principal)
}
