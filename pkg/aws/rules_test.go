package aws

import (
	"net/http"
	"testing"

	"github.com/mayfly/mayfly/pkg/store"
)

func TestAReadOfOneVersionCarriesIfMatch(t *testing.T) {
	_, s := faulty(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method == http.MethodGet && r.Header.Get("If-Match") == "" {
			t.Errorf("%s is read without If-Match", r.URL.Path)
		}
		pass.ServeHTTP(w, r)
	})
	putAlphabet(t, s)
	object, err := s.Stat(t.Context(), "k")
	noError(t, err)
	_, err = store.Read(t.Context(), s, "k", store.Range{ETag: object.ETag})
	noError(t, err)
}
