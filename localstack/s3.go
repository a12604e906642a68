package localstack

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/versity/versitygw/auth"
	"github.com/versity/versitygw/backend/meta"
	"github.com/versity/versitygw/backend/posix"
	"github.com/versity/versitygw/s3api"
	"github.com/versity/versitygw/s3api/middlewares"
)

const (
	region = "us-east-1"
	// s3Socket is relative to the gateway's root, which it makes the working
	// folder. A socket's path may have only about a hundred bytes.
	s3Socket = "../s3.sock"
	// s3Connections is past what a machine's executors can open.
	s3Connections = 1 << 16
)

// startS3 serves S3 from files under dir, for the rest of the process's life.
// It is versitygw's: kumo holds objects in memory, behind one lock.
func startS3(dir string) (http.Handler, error) {
	root := filepath.Join(dir, "s3")
	if err := os.Mkdir(root, 0o700); err != nil {
		return nil, err
	}
	attributes := meta.XattrMeta{}
	if err := attributes.Test(root); err != nil {
		return nil, fmt.Errorf("%s has no extended attributes, which the stack's S3 needs: set TMPDIR to a folder that has them, or on Windows use WSL (%w)", dir, err)
	}
	// ETags come from the checksums that uploads have anyway, which spares an MD5.
	files, err := posix.New(root, attributes, posix.PosixOpts{DataIntegrityEtag: true})
	if err != nil {
		return nil, err
	}
	// The socket's folder keeps others out, so the key is no secret.
	key := sdk.Credentials{AccessKeyID: "mayfly", SecretAccessKey: "mayfly"}
	started := make(chan error, 2)
	gateway, err := s3api.New(files, middlewares.RootUserConfig{Access: key.AccessKeyID, Secret: key.SecretAccessKey}, region,
		auth.NewIAMServiceSingle(auth.Account{Access: key.AccessKeyID, Secret: key.SecretAccessKey, Role: auth.RoleAdmin}),
		nil, nil, nil, nil,
		s3api.WithQuiet(), s3api.WithKeepAlive(), s3api.WithMpMaxParts(10_000),
		s3api.WithConcurrencyLimiter(s3Connections, s3Connections), s3api.WithOnListen(func() { started <- nil }))
	if err != nil {
		return nil, err
	}
	go func() { started <- gateway.ServeMultiPort([]string{s3Socket}) }()
	return relay(key), <-started
}

// relay passes requests to the gateway. It signs them afresh, because their
// paths have lost the endpoint's secret, and callers may use any credentials.
func relay(key sdk.Credentials) http.Handler {
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", "localhost", "localhost"
			const header = "X-Amz-Content-Sha256"
			if !strings.HasPrefix(r.Out.Header.Get(header), "STREAMING-") {
				r.Out.Header.Set(header, "UNSIGNED-PAYLOAD")
			}
			// If this fails, the gateway refuses the request.
			_ = signer.SignHTTP(r.In.Context(), key, r.Out, r.Out.Header.Get(header), "s3", region, time.Now())
		},
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, "unix", s3Socket)
			},
			MaxIdleConnsPerHost: 256,
			DisableCompression:  true,
		},
		BufferPool: new(buffers),
		ErrorLog:   log.New(io.Discard, "", 0), // Executors are killed in mid-request.
	}
}

type buffer = [256 << 10]byte

// buffers is an httputil.BufferPool.
type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if reused, ok := b.pool.Get().(*buffer); ok {
		return reused[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(data []byte) { b.pool.Put((*buffer)(data)) }
