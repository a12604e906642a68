package aws

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/store"
)

// These tests give answers that AWS gives and its stand-ins do not.

func TestPassingRefusalsAreRetried(t *testing.T) {
	for code, status := range map[string]int{"OperationAborted": http.StatusConflict, "KMS.ThrottlingException": http.StatusBadRequest} {
		t.Run(code, func(t *testing.T) {
			var n atomic.Int64
			_, s := faulty(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
				if n.Add(1) == 1 {
					s3Error(w, status, code)
					return
				}
				pass.ServeHTTP(w, r)
			})
			putAlphabet(t, s)
		})
	}
}

func TestDenialWithNoBody(t *testing.T) {
	_, s := faulty(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusForbidden) })
	if _, err := s.Stat(t.Context(), "k"); !errors.Is(err, store.ErrDenied) {
		t.Errorf("got %v", err)
	}
}

func TestCompletionFailsInsideASuccess(t *testing.T) {
	var failures atomic.Int64
	_, s := faulty(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method != http.MethodPost || !r.URL.Query().Has("uploadId") || failures.Add(1) > maxAttempts+1 {
			pass.ServeHTTP(w, r)
			return
		}
		// S3 sends white space while it works.
		_, _ = io.WriteString(w, `<?xml version="1.0" encoding="UTF-8"?>`+"\n  \n<Error><Code>InternalError</Code></Error>")
	})
	u, err := s.Create(t.Context(), "k")
	noError(t, err)
	staged, err := u.Stage()
	noError(t, err)
	if err := s.Complete(t.Context(), staged); errorCode(err) != "InternalError" {
		t.Errorf("with every attempt failing: %v", err)
	}
	noError(t, s.Complete(t.Context(), staged))
}

func TestUploadsOnSeveralPages(t *testing.T) {
	_, s := faulty(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		page := `<IsTruncated>true</IsTruncated><NextKeyMarker>a+%2B</NextKeyMarker><NextUploadIdMarker>1</NextUploadIdMarker>` +
			`<Upload><Key>a+%2B</Key><UploadId>1</UploadId></Upload>`
		if q := r.URL.Query(); q.Has("key-marker") {
			page = `<Upload><Key>b</Key><UploadId>after ` + q.Get("key-marker") + q.Get("upload-id-marker") + `</UploadId></Upload>`
		}
		_, _ = io.WriteString(w, "<ListMultipartUploadsResult><EncodingType>url</EncodingType>"+page+"</ListMultipartUploadsResult>")
	})
	var got []string
	for u, err := range s.Uploads(t.Context(), "") {
		noError(t, err)
		got = append(got, u.Key, u.ID)
	}
	if want := []string{"a +", "1", "b", "after a +1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMissingQueueUnderItsOlderCode(t *testing.T) {
	c, _ := faulty(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("X-Amzn-Query-Error", "AWS.SimpleQueueService.NonExistentQueue;Sender")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"__type":"com.amazonaws.sqs#QueueDoesNotExist"}`)
	})
	if _, err := c.Queues().Open("gone").Receive(t.Context(), 1, 0); !errors.Is(err, queue.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}
