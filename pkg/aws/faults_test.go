package aws

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/mayfly/mayfly/internal/awstest"
	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/store"
)

// fault stands between the clients and kumo, to which pass sends a request.
type fault func(w http.ResponseWriter, r *http.Request, pass http.Handler)

// faulty returns clients that retry without delay, and a bucket's store.
func faulty(t *testing.T, f fault) (*Clients, store.Store) {
	endpoint := awstest.Kumo()
	target, err := url.Parse(endpoint)
	noError(t, err)
	pass := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f(w, r, pass) }))
	t.Cleanup(server.Close)
	c := Emulated(server.URL)
	c.config.Retryer = func() sdk.Retryer { return retry.AddWithMaxBackoffDelay(newRetryer(), time.Millisecond) }
	return c, &bucket{client: c.s3(c.Region()), name: awstest.CreateBucket(t, endpoint), users: true}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func s3Error(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

// editBodies changes the bytes of each GET's response, but not its headers.
func editBodies(edit func([]byte) []byte) fault {
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method != http.MethodGet {
			pass.ServeHTTP(w, r)
			return
		}
		whole := httptest.NewRecorder()
		pass.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		if body := whole.Body.Bytes(); whole.Code == http.StatusOK {
			w.Header().Set("X-Amz-Checksum-Crc32", *checksum(body))
		}
		w.WriteHeader(whole.Code)
		if whole.Code < http.StatusMultipleChoices {
			whole.Body = bytes.NewBuffer(edit(whole.Body.Bytes()))
		}
		_, _ = whole.Body.WriteTo(w)
	}
}

const alphabet = "abcdefghijklmnopqrstuvwxyz"

func putAlphabet(t *testing.T, s store.Store) {
	_, err := s.Put(t.Context(), "k", []byte(alphabet), store.Condition{})
	noError(t, err)
}

func TestCutBodyIsResumed(t *testing.T) {
	_, s := faulty(t, editBodies(func(b []byte) []byte { return b[:min(len(b), 2)] }))
	putAlphabet(t, s)
	for r, want := range map[store.Range]string{{}: alphabet, {Offset: 3, Length: 7}: alphabet[3:10]} {
		if got, err := store.Read(t.Context(), s, "k", r); err != nil || string(got) != want {
			t.Errorf("%+v = %q, %v, want %q", r, got, err, want)
		}
	}

	body, err := s.Get(t.Context(), "k", store.Range{})
	noError(t, err)
	defer body.Close()
	_, err = s.Put(t.Context(), "k", []byte(strings.ToUpper(alphabet)), store.Condition{})
	noError(t, err)
	if got, err := io.ReadAll(body); !errors.Is(err, store.ErrConflict) {
		t.Errorf("resuming a replaced object gave %q, %v", got, err)
	}
}

func TestBadBodyIsAnError(t *testing.T) {
	for name, edit := range map[string]func([]byte) []byte{"empty": func([]byte) []byte { return nil }, "corrupt": bytes.ToUpper} {
		t.Run(name, func(t *testing.T) {
			_, s := faulty(t, editBodies(edit))
			putAlphabet(t, s)
			if got, err := store.Read(t.Context(), s, "k", store.Range{}); err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

func TestLostResponses(t *testing.T) {
	// Every request is carried out twice, as after a reset connection.
	_, s := faulty(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		body, _ := io.ReadAll(r.Body)
		for _, to := range []http.ResponseWriter{httptest.NewRecorder(), w} {
			r.Body = io.NopCloser(bytes.NewReader(body))
			pass.ServeHTTP(to, r)
		}
	})
	etag, err := s.Put(t.Context(), "k", []byte("1"), store.Condition{Absent: true})
	noError(t, err)
	_, err = s.Put(t.Context(), "k", []byte("2"), store.Condition{ETag: etag})
	noError(t, err)
	u, err := s.Create(t.Context(), "staged")
	noError(t, err)
	staged, err := u.Stage()
	noError(t, err)
	noError(t, s.Complete(t.Context(), staged))
}

func TestThrottlingOutlastsAnyRetryBudget(t *testing.T) {
	var n atomic.Int64
	c, s := faulty(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		switch n.Add(1) % maxAttempts {
		case 0:
			pass.ServeHTTP(w, r)
		case 1:
			s3Error(w, http.StatusConflict, "ConditionalRequestConflict")
		default:
			s3Error(w, http.StatusServiceUnavailable, "SlowDown")
		}
	})
	for range 30 {
		putAlphabet(t, s)
	}
	if got, want := c.Meter.Requests(), (cost.Requests{S3Writes: 30 * maxAttempts}); got != want {
		t.Errorf("counted %+v, want %+v", got, want)
	}
}

func TestFailedPartAbortsTheUpload(t *testing.T) {
	_, s := faulty(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.URL.Query().Get("partNumber") != "1" {
			pass.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		s3Error(w, http.StatusForbidden, "AccessDenied")
	})
	u, err := s.Create(t.Context(), "k")
	noError(t, err)
	_, _ = u.Write(make([]byte, firstPartSize+1)) // Close must fail whether or not this did
	err = u.Close()
	if !errors.Is(err, store.ErrDenied) || !strings.Contains(err.Error(), "s3:PutObject") || !strings.Contains(err.Error(), "writeBuckets") {
		t.Errorf("Close: %v, want the missing grant", err)
	}
	for left, err := range s.Uploads(t.Context(), "") {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestPartSizesFitS3(t *testing.T) {
	var total int64
	for i := range maxParts {
		total += int64(PartSize(i))
	}
	if PartSize(0) < 5<<20 || PartSize(maxParts-1) > 5<<30 || total < 5<<40 {
		t.Errorf("parts of %d to %d bytes hold %d", PartSize(0), PartSize(maxParts-1), total)
	}
}

func TestBucketInAnotherRegion(t *testing.T) {
	c, _ := faulty(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/missing"):
			w.WriteHeader(http.StatusNotFound)
		case strings.Contains(r.Header.Get("Authorization"), "/eu-west-3/"):
			_, _ = io.WriteString(w, "bonjour")
		default:
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-3")
			w.WriteHeader(http.StatusMovedPermanently)
		}
	})
	s, err := c.OpenBucket(t.Context(), "paris")
	noError(t, err)
	if got, err := store.Read(t.Context(), s, "k", store.Range{}); string(got) != "bonjour" {
		t.Errorf("got %q, %v", got, err)
	}
	for name, want := range map[string]string{"missing": "does not exist", "fast--use1-az4--x-s3": "directory bucket"} {
		if _, err := c.OpenBucket(t.Context(), name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", name, err, want)
		}
	}
}

func TestFailuresInsideASuccess(t *testing.T) {
	var deletes, sends atomic.Int64
	c, s := faulty(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		switch {
		case r.URL.Query().Has("delete") && deletes.Add(1) == 1:
			_, _ = io.WriteString(w, "<DeleteResult><Error><Key>k</Key><Code>InternalError</Code></Error></DeleteResult>")
		case r.Header.Get("X-Amz-Target") == "AmazonSQS.SendMessageBatch" && sends.Add(1) == 1:
			_, _ = io.WriteString(w, `{"Failed": [{"Id": "1", "Code": "InternalError", "SenderFault": false}]}`)
		default:
			pass.ServeHTTP(w, r)
		}
	})
	putAlphabet(t, s)
	noError(t, s.Delete(t.Context(), "k"))
	if _, err := s.Stat(t.Context(), "k"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("Stat after Delete: %v", err)
	}

	address, err := c.Queues().Create(t.Context(), awstest.Name())
	noError(t, err)
	q := c.Queues().Open(address)
	noError(t, q.Send(t.Context(), []byte("taken"), []byte("failed")))
	if got, err := q.Receive(t.Context(), 10, time.Second); len(got) != 1 || string(got[0].Body) != "failed" {
		t.Errorf("sent again: %q, %v, want only the entry that failed", got, err)
	}
}

func TestSecret(t *testing.T) {
	awstest.Each(t, func(t *testing.T, endpoint string) {
		c, name := Emulated(endpoint), awstest.Name()
		_, err := secretsmanager.NewFromConfig(c.config).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{
			Name: &name, SecretString: new("one"),
		})
		noError(t, err)
		_, err = ssm.NewFromConfig(c.config).PutParameter(t.Context(), &ssm.PutParameterInput{
			Name: new("/" + name), Value: new("two"), Type: "SecureString",
		})
		noError(t, err)
		for name, want := range map[string]string{name: "one", "ssm:/" + name: "two"} {
			if got, err := c.Secret(t.Context(), name); got != want {
				t.Errorf("%s = %q, %v, want %q", name, got, err, want)
			}
			if _, err := c.Secret(t.Context(), name+"x"); err == nil || !strings.Contains(err.Error(), "does not exist") {
				t.Errorf("a missing secret gave %v", err)
			}
		}
	})
}
