package localstack

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	invokePrefix = "/2015-03-31/functions/"
	// maxPayload is Lambda's limit on a synchronous call, each way.
	maxPayload = 6 << 20
)

// lambda is the part of the service that a stack relies on: synchronous
// invocations, a concurrency limit, a timeout, and environments that stay warm.
// kumo's never throttles, and does not notice that a process has died.
type lambda struct {
	options  Options
	program  string // that every function runs
	endpoint string
	dir      string
	memoryMB map[string]int // by function

	mu           sync.Mutex
	environments map[string]*environment   // by ID
	idle         map[string][]*environment // by function
	active       int
	closed       bool
	invocations  sync.WaitGroup
}

// result is what Invoke answers.
type result struct {
	status  int
	payload []byte
	failure string // the type of the error, if it is one
}

// failed describes an error of the service or, with the status 200, of the function.
func failed(status int, kind, format string, args ...any) result {
	message := fmt.Sprintf(format, args...)
	payload, _ := json.Marshal(map[string]string{"errorType": kind, "errorMessage": message, "message": message})
	return result{status, payload, kind}
}

func newLambda(o Options, program, endpoint, dir string) *lambda {
	l := &lambda{
		options: o, program: program, endpoint: endpoint, dir: dir,
		memoryMB:     map[string]int{SweeperFunction: 256},
		environments: map[string]*environment{},
		idle:         map[string][]*environment{},
	}
	for _, f := range o.Functions {
		l.memoryMB[f.Name] = f.MemoryMB
	}
	return l
}

func (l *lambda) route(mux *http.ServeMux) {
	mux.HandleFunc("POST "+invokePrefix+"{function}/invocations", l.serveInvoke)
	for pattern, serve := range map[string]func(*environment, http.ResponseWriter, *http.Request){
		"GET %snext":                 (*environment).serveNext,
		"POST %s{request}/{outcome}": (*environment).serveOutcome,
	} {
		path := runtimePrefix + "{environment}/2018-06-01/runtime/invocation/"
		mux.HandleFunc(fmt.Sprintf(pattern, path), func(w http.ResponseWriter, r *http.Request) {
			l.mu.Lock()
			e := l.environments[r.PathValue("environment")]
			l.mu.Unlock()
			if e == nil {
				http.NotFound(w, r)
				return
			}
			serve(e, w, r)
		})
	}
}

func (l *lambda) serveInvoke(w http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPayload))
	var res result
	if err != nil {
		res = failed(http.StatusRequestEntityTooLarge, "RequestTooLargeException", "%v", err)
	} else {
		res = l.invoke(r.PathValue("function"), payload)
	}
	w.Header().Set("Content-Type", "application/json")
	if res.status != http.StatusOK {
		w.Header().Set("X-Amzn-ErrorType", res.failure)
	} else if res.failure != "" {
		w.Header().Set("X-Amz-Function-Error", "Unhandled")
	}
	w.WriteHeader(res.status)
	_, _ = w.Write(res.payload) // The caller may have gone.
}

// invoke runs a function to its end, even if the caller disconnects.
func (l *lambda) invoke(function string, payload []byte) result {
	e, refusal := l.acquire(function)
	if e == nil {
		return refusal
	}
	defer l.release(e)
	return e.invoke(payload, time.Duration(l.options.TimeoutSeconds)*time.Second)
}

func (l *lambda) acquire(function string) (*environment, result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch _, exists := l.memoryMB[function]; {
	case !exists || l.closed:
		return nil, failed(http.StatusNotFound, "ResourceNotFoundException", "Function not found: %q", function)
	case l.active >= l.options.Concurrency:
		return nil, failed(http.StatusTooManyRequests, "TooManyRequestsException", "Rate Exceeded.")
	}
	var e *environment
	if idle := l.idle[function]; len(idle) > 0 {
		e, l.idle[function] = idle[len(idle)-1], idle[:len(idle)-1]
	} else {
		e = l.newEnvironment(function)
		l.environments[e.id] = e
	}
	if err := e.ensureProcess(l.program); err != nil {
		l.idle[function] = append(l.idle[function], e)
		return nil, failed(http.StatusInternalServerError, "ServiceException", "%v", err)
	}
	l.active++
	l.invocations.Add(1)
	return e, result{}
}

func (l *lambda) release(e *environment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active--
	l.idle[e.function] = append(l.idle[e.function], e)
	l.invocations.Done()
}

// close returns when no function's process is left. Each ends by itself within
// drainTime of losing its standard input; those that are idle need not wait.
func (l *lambda) close() {
	l.mu.Lock()
	l.closed = true // so environments no longer changes
	l.mu.Unlock()
	for _, e := range l.environments {
		e.drain()
	}
	stuck := time.AfterFunc(drainTime, l.killAll)
	defer stuck.Stop()
	l.invocations.Wait()
	l.killAll()
}

func (l *lambda) killAll() {
	for _, e := range l.environments {
		e.kill()
	}
}
