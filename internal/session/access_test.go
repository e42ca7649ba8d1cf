package session

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/storage"
)

func TestMain(m *testing.M) { laketest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reach returns a connection that may read s3:// paths from server.
func reach(t *testing.T, server *httptest.Server) *engine.Conn {
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	e, err := engine.Open(engine.Config{})
	must(t, err)
	access := NewAccess(e, storage.New())
	t.Cleanup(func() { access.Close(); _ = e.Close() })
	must(t, access.Reach(t.Context(), "s3://b/"))
	conn, err := e.Connect(t.Context())
	must(t, err)
	return conn
}

// echoKey answers with the id of the request's key.
func echoKey(w http.ResponseWriter, r *http.Request) {
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	id, _, _ := strings.Cut(credential, "/")
	http.ServeContent(w, r, "", time.Now(), strings.NewReader("key "+id))
}

func keyUsed(t *testing.T, conn *engine.Conn) (content string) {
	must(t, conn.Get(t.Context(), "SELECT content FROM read_text('s3://b/"+uuid.NewString()+"')", &content))
	return content
}

func TestAnOpenTransactionGetsRenewedCredentials(t *testing.T) {
	dir := t.TempDir()
	offer := func(id string) {
		const credentials = `{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": "s", "SessionToken": "t", "Expiration": %q}`
		must(t, os.WriteFile(dir+"/next", fmt.Appendf(nil, credentials,
			id, time.Now().Add(30*time.Second).Format(time.RFC3339)), 0o600))
		must(t, os.Rename(dir+"/next", dir+"/key"))
	}
	offer("first")
	must(t, os.WriteFile(dir+"/config", []byte("[default]\ncredential_process = cat "+dir+"/key\n"), 0o600))
	t.Setenv("AWS_CONFIG_FILE", dir+"/config")
	conn := reach(t, httptest.NewServer(http.HandlerFunc(echoKey)))
	must(t, conn.Transaction(t.Context(), func() error {
		if got := keyUsed(t, conn); got != "key first" {
			t.Errorf("at first: %s", got)
		}
		offer("second")
		for deadline := time.Now().Add(20 * time.Second); keyUsed(t, conn) != "key second"; time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				return errors.New("the transaction keeps the first key")
			}
		}
		return nil
	}))
}

func TestDuckDBTrustsTheBundleAndOutlastsThrottlingWithoutCredentials(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) <= 4 { // as many as DuckDB makes by default
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		echoKey(w, r)
	}))
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("AWS_CA_BUNDLE", bundle)
	if got := keyUsed(t, reach(t, server)); got != "key " {
		t.Errorf("got %q", got)
	}
}
