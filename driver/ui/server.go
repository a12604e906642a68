// Package ui serves the web pages of `mayfly ui`: static files, and the JSON
// from which they draw applications, jobs, stages and tasks.
package ui

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/history"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/store"
)

//go:embed assets
var assets embed.FS

const (
	listedApps = 200
	// openApps are held in memory, the last to be looked at.
	openApps = 4
	// policy lets a page load only its own files, and make no markup from strings.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

var errNotFound = errors.New("not found")

// Source is what the pages show.
type Source struct {
	Master  string
	History store.Store
	Stack   Stack // nil for the local master
}

// Stack is the part of a *cluster.Stack that the pages use.
type Stack interface {
	Workers(ctx context.Context) ([]registry.Worker, error)
	Kill(ctx context.Context, app string) (cluster.AppStatus, error)
}

// Server is the web UI, on a loopback port.
type Server struct {
	source   Source
	listener net.Listener
	// token guards the data against other users of this machine and other sites'
	// pages. It is sent as a header: a cookie would go to every port of the host.
	token string

	indexMu sync.Mutex
	index   *history.Index

	mu   sync.Mutex
	open []*app // the last to be looked at is last
}

// Listen takes a port, or any free one for 0.
func Listen(source Source, port int) (*Server, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	return &Server{source: source, listener: listener, token: rand.Text(), index: history.NewIndex(source.History)}, nil
}

// URL is the address to open. Its fragment, which browsers do not send, has the token.
func (s *Server) URL() string {
	return fmt.Sprintf("http://%s/#token=%s", s.listener.Addr(), s.token)
}

// Serve answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	static, err := fs.Sub(assets, "assets")
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(static))
	mux.Handle("GET /api/apps", s.api(s.apps))
	mux.Handle("GET /api/workers", s.api(s.workers))
	mux.Handle("POST /api/apps/{app}/kill", s.api(s.kill))
	mux.Handle("GET /api/apps/{app}", s.appAPI((*app).overview))
	mux.Handle("GET /api/apps/{app}/jobs/{job}", s.appAPI((*app).job))
	mux.Handle("GET /api/apps/{app}/jobs/{job}/timeline", s.appAPI((*app).timeline))
	mux.Handle("GET /api/apps/{app}/stages/{stage}", s.appAPI((*app).stage))
	mux.Handle("GET /api/apps/{app}/logs", s.appAPI((*app).log))
	server := &http.Server{
		Handler:           guard(http.NewCrossOriginProtection().Handler(mux)),
		ReadHeaderTimeout: 10 * time.Second,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// guard refuses a request for any other host name: a site that points its own
// name at this machine would otherwise count as the same origin. Any port will
// do, so that the UI works through an SSH tunnel.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if host, _, _ := strings.Cut(r.Host, ":"); host != "127.0.0.1" && host != "localhost" {
			http.Error(w, "use the address that mayfly ui printed", http.StatusForbidden)
			return
		}
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func (s *Server) api(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1 {
			http.Error(w, "Open the whole address that mayfly ui printed: it ends in this run's token.", http.StatusUnauthorized)
			return
		}
		value, err := answer(r)
		var body []byte
		if err == nil {
			body, err = encode(value)
		}
		switch {
		case errors.Is(err, errNotFound), errors.Is(err, history.ErrNoApp):
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body) // the page has gone
		}
	}
}

// encode is deterministic, so that a page can tell that nothing has changed.
func encode(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsonv1.FormatDurationAsNano(true), jsontext.AllowInvalidUTF8(true))
}

func (s *Server) appAPI(answer func(*app, *http.Request) (any, error)) http.HandlerFunc {
	return s.api(func(r *http.Request) (any, error) {
		a := s.app(r.PathValue("app"))
		a.Lock()
		defer a.Unlock()
		if err := a.refresh(r.Context()); err != nil {
			return nil, err
		}
		return answer(a, r)
	})
}

func (s *Server) app(id string) *app {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &app{id: id, history: s.source.History}
	if i := slices.IndexFunc(s.open, func(a *app) bool { return a.id == id }); i >= 0 {
		a = s.open[i]
		s.open = slices.Delete(s.open, i, i+1)
	} else if len(s.open) == openApps {
		s.open = slices.Delete(s.open, 0, 1)
	}
	s.open = append(s.open, a)
	return a
}

func (s *Server) apps(r *http.Request) (any, error) {
	s.indexMu.Lock()
	defer s.indexMu.Unlock()
	summaries, err := s.index.Recent(r.Context(), listedApps)
	rows := make([]appRow, len(summaries))
	for i, summary := range summaries {
		rows[i] = appRow{summary, summary.State()}
	}
	return map[string]any{"master": s.source.Master, "stack": s.source.Stack != nil, "apps": rows}, err
}

func (s *Server) workers(r *http.Request) (any, error) {
	if s.source.Stack == nil {
		return []registry.Worker{}, nil
	}
	return s.source.Stack.Workers(r.Context())
}

func (s *Server) kill(r *http.Request) (any, error) {
	if s.source.Stack == nil {
		return nil, errors.New("an application on the local master is stopped by interrupting its process")
	}
	return s.source.Stack.Kill(r.Context(), r.PathValue("app"))
}
