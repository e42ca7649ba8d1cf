package session

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

func TestMain(m *testing.M) { laketest.Main(m) }

func TestAPushThatIsCutOffIsJudgedByWhatTheStoreHolds(t *testing.T) {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			panic(http.ErrAbortHandler)
		}
		content := filepath.Base(r.URL.Path)
		w.Header().Set("ETag", `"`+content+`"`)
		_, _ = io.WriteString(w, content)
	}))
	t.Cleanup(store.Close)
	for name, value := range map[string]string{"AWS_ENDPOINT_URL": store.URL, "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"} {
		t.Setenv(name, value)
	}
	path := filepath.Join(t.TempDir(), "copy")
	if err := os.WriteFile(path, []byte("ours"), 0o600); err != nil {
		t.Fatal(err)
	}
	for held, want := range map[string]struct{ saved, conflict bool }{"ours": {saved: true}, "theirs": {conflict: true}, "pulled": {}} {
		t.Run(held, func(t *testing.T) {
			t.Parallel()
			o := &object{store: storage.New(), etag: `"pulled"`, location: catalog.Location{URL: "s3://bucket/" + held, Path: path}}
			if err := o.push(t.Context()); (err == nil) != want.saved || errors.Is(err, problem.ErrConflict) != want.conflict {
				t.Errorf("got the error %v, want %+v", err, want)
			}
		})
	}
}
