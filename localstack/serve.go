package localstack

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/worker"
)

const (
	// fileVariable says where a detached stack keeps its endpoint.
	fileVariable = "MAYFLY_LOCAL_FILE"
	// ownPrefix starts the paths that are not AWS's. No bucket has such a name.
	ownPrefix     = "/_mayfly"
	downPath      = ownPrefix + "/down"
	sweepInterval = 10 * time.Minute
)

var resources = stack.Resources{Bucket: "mayfly", Table: "mayfly", QueuePrefix: "mayfly-"}

// serve is the stack's own process.
func serve(ctx context.Context) error {
	var o Options
	if err := json.Unmarshal([]byte(os.Getenv(optionsVariable)), &o); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE) // It must outlive its parent, at least to clean up.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if !o.Detached {
		ctx = untilParentEnds(ctx)
	}
	description, err := json.Marshal(stack.Description{
		Version: stack.Version, Resources: resources, Platform: worker.Platform, Cores: o.Cores, Functions: o.Functions,
	})
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mayfly-stack-")
	if err != nil {
		return err
	}
	program, err := os.Executable()
	if err == nil && o.Detached {
		program, err = keep(program, dir)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	s3, err := startS3(dir)
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	// Without the secret, any user of the machine or page in a browser could run code here.
	secret := "/" + strings.ToLower(rand.Text())
	endpoint := "http://" + listener.Addr().String() + secret
	functions := newLambda(o, program, endpoint, filepath.Join(dir, "functions"))
	var file string
	teardown := sync.OnceValue(func() error {
		functions.close()
		return errors.Join(os.RemoveAll(dir), os.RemoveAll(file))
	})

	own := http.NewServeMux()
	functions.route(own)
	own.HandleFunc("POST "+downPath, func(w http.ResponseWriter, _ *http.Request) {
		if err := teardown(); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
		w.Header().Set("Content-Length", "0")
		_ = http.NewResponseController(w).Flush() // The caller may have gone.
		stop()
	})
	server := &http.Server{Handler: http.StripPrefix(secret, front(own, s3, description)), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener); stop() }()

	if err = deploy(ctx, endpoint, o.Buckets); err == nil && o.Detached {
		file = os.Getenv(fileVariable)
		err = errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(endpoint), 0o600))
	}
	if err == nil {
		err = announce(Stack{Endpoint: endpoint, Dir: dir})
	}
	for sweep := time.Tick(sweepInterval); err == nil && ctx.Err() == nil; {
		select {
		case <-sweep:
			functions.invoke(SweeperFunction, []byte("{}"))
		case <-ctx.Done():
		}
	}
	return errors.Join(err, teardown())
}

// keep copies a program into dir, since an upgrade or the end of `go run` may
// take the original away while the stack is up.
func keep(program, dir string) (string, error) {
	data, err := os.ReadFile(program)
	if err != nil {
		return "", err
	}
	kept := filepath.Join(dir, "program")
	return kept, os.WriteFile(kept, data, 0o700)
}

// deploy makes what the CDK app would.
func deploy(ctx context.Context, endpoint string, buckets []string) error {
	for _, name := range append(buckets, resources.Bucket) {
		if err := call(ctx, http.MethodPut, endpoint+"/"+url.PathEscape(name)); err != nil {
			return fmt.Errorf("making the bucket %q: %w", name, err)
		}
	}
	return aws.Emulated(endpoint).CreateTable(ctx, resources.Table)
}

// announce tells Start that the stack is ready.
func announce(s Stack) error {
	ready, err := json.Marshal(s)
	if err == nil {
		_, err = fmt.Printf("%s\n", ready)
	}
	return err
}
