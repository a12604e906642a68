package aws

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/store"
)

func TestASlowWriteIsRepeatedWhereThatIsSafe(t *testing.T) {
	for name, c := range map[string]struct {
		size          int
		encryption    string
		users, repeat bool
	}{
		"an object of the stack's": {size: 10, repeat: true},
		"an object of the user's":  {size: 10, users: true},
		"a part":                   {size: firstPartSize + 1, encryption: "AES256", users: true, repeat: true},
		"a part under KMS":         {size: firstPartSize + 1, encryption: "aws:kms"},
	} {
		t.Run(name, func(t *testing.T) {
			var writes atomic.Int64
			_, s := faulty(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
				w.Header().Set("X-Amz-Server-Side-Encryption", c.encryption)
				if r.Method == http.MethodPut && r.ContentLength <= 10 && writes.Add(1) == 1 {
					body, _ := io.ReadAll(r.Body)
					r.Body = io.NopCloser(bytes.NewReader(body))
					if c.repeat {
						<-r.Context().Done()
						return
					}
					time.Sleep(2 * SlowWrite)
				}
				pass.ServeHTTP(w, r)
			})
			s.(*bucket).users = c.users
			want := bytes.Repeat([]byte("x"), c.size)
			upload, err := s.Create(t.Context(), "k")
			noError(t, err)
			_, err = upload.Write(want)
			noError(t, err)
			began := time.Now()
			noError(t, upload.Close())
			// The SDK would send it again too, but only after stallTimeout.
			if repeated := writes.Load() > 1 && time.Since(began) < stallTimeout; repeated != c.repeat {
				t.Errorf("%d writes in %v", writes.Load(), time.Since(began))
			}
			if got, err := store.Read(t.Context(), s, "k", store.Range{}); err != nil || !bytes.Equal(got, want) {
				t.Errorf("read back %d bytes, %v", len(got), err)
			}
		})
	}
}
