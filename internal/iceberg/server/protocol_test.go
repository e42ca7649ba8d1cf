package server_test

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/laketest/tool"
)

// expectOpenAPI also goes by Iceberg's rest-catalog-open-api.yaml itself, if LAKETEST_ICEBERG_OPENAPI has its path.
func expectOpenAPI(t *testing.T, answers []answer) {
	// The last answer is wrong, which shows that the check can fail.
	wrong := answer{Method: http.MethodGet, Path: "/v1/config", Status: http.StatusOK, Type: "application/json", Body: `{"defaults": {}}`}
	text, err := json.Marshal(append(answers, wrong))
	must(t, err)
	description := strings.Fields(os.Getenv("LAKETEST_ICEBERG_OPENAPI"))
	cmd := exec.CommandContext(t.Context(), "python3", append([]string{"-B", "testdata/openapi.py"}, description...)...)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+filepath.Dir(ensure(t, tool.IcebergOpenAPI)))
	cmd.Stdin = bytes.NewReader(text)
	faults, err := cmd.CombinedOutput()
	want := 1 + len(description)
	if err != nil || bytes.Count(faults, []byte("\n")) != want || bytes.Count(faults, []byte("GET /v1/config 200")) != want {
		t.Errorf("%v:\n%s", err, faults)
	}
}

func TestAnswersAreAsTheSpecificationSays(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{Tables: []string{"t", "refused", `"a b/é".*`}}, `
		CREATE TABLE t (id INT NOT NULL, d DECIMAL(9, 2), day DATE, s STRUCT(l INT[], m MAP(VARCHAR, BLOB)));
		ALTER TABLE t SET PARTITIONED BY (year(day), bucket(2, id)); COMMENT ON TABLE t IS 'about t'; COMMENT ON COLUMN t.id IS 'its key';
		INSERT INTO t (id, day) SELECT i, DATE '2020-01-01' FROM range(30) r(i); DELETE FROM t WHERE id = 1;
		CREATE TABLE refused AS SELECT 9007199254740993::HUGEINT AS v; CREATE TABLE secret (i INT); CREATE VIEW v AS FROM t;
		CREATE SCHEMA hidden; CREATE TABLE hidden.t (i INT); CREATE SCHEMA "a b/é"; CREATE TABLE "a b/é"."x/y+z" (i INT)`)
	s.tag("first", 1)
	s.db.Exec(`CREATE TABLE "a b/é".later (i INT)`)
	const odd = "/v1/namespaces/a%20b%2F%C3%A9"
	var answers []answer
	expect := func(got answer, status int, saying string) answer {
		t.Helper()
		if got.Status != status || !strings.Contains(got.Body, saying) {
			t.Errorf("want %d and %s: %.700v", status, saying, got)
		}
		answers = append(answers, got)
		return got
	}
	for _, c := range []struct {
		request string
		status  int
		saying  string
	}{
		{"GET /v1/config?warehouse=any", 200, `"HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}"`},
		{"GET /v1/namespaces?pageToken=&pageSize=1", 200, `{"namespaces":[["a b/é"],["main"]]}`},
		{"GET /v1/namespaces?parent=main", 200, `{"namespaces":[]}`},
		{"GET /v1/namespaces?parent=hidden", 404, "NoSuchNamespaceException"},
		{"GET /v1/namespaces/MAIN", 200, `"namespace":["main"]`},
		{"GET /v1/namespaces/hidden", 404, "NoSuchNamespaceException"},
		{"HEAD /v1/namespaces/main", 204, ""},
		{"HEAD /v1/namespaces/hidden", 404, ""},
		{"GET /v1/namespaces/main/tables", 200, `:[{"name":"refused","namespace":["main"]},{"name":"t","namespace":["main"]}]`},
		{"GET /v1/namespaces/hidden/tables", 404, "NoSuchNamespaceException"},
		{"GET " + odd + "/tables", 200, `"later"`},
		{"GET " + odd + "/tables/x%2Fy+z", 200, `"current-snapshot-id"`},
		{"GET /v1/namespaces/a+b%2F%C3%A9/tables/later", 200, `"current-snapshot-id"`},
		{"GET " + inMain + "T", 200, `"comment":"about t"`},
		{"GET " + inMain + "t?snapshots=some", 400, "BadRequestException"},
		{"GET " + inMain + "refused", 400, "main.refused is not served"},
		{"GET " + inMain + "secret", 404, "NoSuchTableException"},
		{"GET " + inMain + "v", 404, "NoSuchTableException"},
		{"GET /v1/namespaces/hidden/tables/t", 404, "NoSuchTableException"},
		{"HEAD " + inMain + "t", 204, ""},
		{"HEAD " + inMain + "secret", 404, ""},
		{"POST " + inMain + "t/metrics", 204, ""},
		{"POST /v1/namespaces", 403, "read-only"},
		{"DELETE /v1/namespaces/main", 403, "read-only"},
		{"POST /v1/namespaces/main/properties", 403, "read-only"},
		{"POST /v1/namespaces/main/tables", 403, "read-only"},
		{"POST /v1/namespaces/main/register", 403, "read-only"},
		{"POST " + inMain + "t", 403, "read-only"},
		{"DELETE " + inMain + "t?purgeRequested=true", 403, "read-only"},
		{"POST /v1/tables/rename", 403, "read-only"},
		{"POST /v1/transactions/commit", 403, "read-only"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		expect(s.request(method, path), c.status, c.saying)
		for _, credentials := range []string{"", "Bearer " + token + "x", "Basic " + token} {
			expect(s.request(method, path, "Authorization", credentials), 401, "")
		}
	}

	whole := expect(s.request(http.MethodGet, inMain+"t"), 200, `"doc":"its key"`)
	named := expect(s.request(http.MethodGet, inMain+"t?snapshots=refs", "If-None-Match", whole.etag), 200, `"first"`)
	if strings.Count(whole.Body, "manifest-list") != 6 || strings.Count(named.Body, "manifest-list") != 2 {
		t.Errorf("all: %s\nrefs: %s", whole.Body, named.Body)
	}
	expect(s.request(http.MethodGet, inMain+"t", "If-None-Match", whole.etag), 304, "")
	s.db.Exec("INSERT INTO t (id) VALUES (50)")
	expect(s.request(http.MethodGet, inMain+"t", "If-None-Match", whole.etag), 200, "")
	s.db.Exec("DROP TABLE t")
	expect(s.request(http.MethodGet, inMain+"t"), 404, "NoSuchTableException")
	expect(s.request(http.MethodGet, "/v1/namespaces/hidden/tables/t"), 404, "NoSuchTableException")
	s.db.Exec("DROP TABLE __ducklake_metadata_lake.ducklake_snapshot")
	expect(s.request(http.MethodGet, "/v1/namespaces"), 503, "the server's log")
	expectOpenAPI(t, answers)
}

func TestOversizedAndSlowRequestsAreCutOff(t *testing.T) {
	t.Parallel()
	s := serve(t, server.Options{}, "CREATE TABLE t (i INT)")
	// The connection may be reset before the client has read the answer.
	got, err := s.ask(http.DefaultClient, http.MethodGet, "/v1/config", "", "X-Filler", strings.Repeat("x", 30<<10))
	if err == nil && got.Status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("%+v", got)
	}
	got, err = s.ask(http.DefaultClient, http.MethodPost, inMain+"t/metrics", strings.Repeat("x", 2<<20))
	if err == nil && got.Status != http.StatusBadRequest {
		t.Errorf("%+v", got)
	}
	var stalled []net.Conn
	for _, start := range []string{
		"GET /v1/conf",
		"POST /v1/namespaces HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer " + token + "\r\nContent-Length: 9\r\n\r\n{",
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.url, "http://"))
		must(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, start)
		must(t, err)
		stalled = append(stalled, conn)
	}
	s.load("t")
	for _, conn := range stalled {
		must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
		_, err := io.ReadAll(conn)
		must(t, err)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	// Only for its certificate, and a client that trusts it.
	model := httptest.NewTLSServer(nil)
	defer model.Close()
	key, err := x509.MarshalPKCS8PrivateKey(model.TLS.Certificates[0].PrivateKey)
	must(t, err)
	options := server.Options{CertFile: t.TempDir() + "/cert.pem", KeyFile: t.TempDir() + "/key.pem"}
	must(t, os.WriteFile(options.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: model.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(options.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	s := serve(t, options, "CREATE TABLE t (i INT)")
	if got, err := s.ask(model.Client(), http.MethodGet, inMain+"t", ""); err != nil || got.Status != http.StatusOK {
		t.Errorf("%v: %+v", err, got)
	}
	s.url = strings.Replace(s.url, "https", "http", 1)
	if got, err := s.ask(http.DefaultClient, http.MethodGet, inMain+"t", ""); err == nil && got.Status != http.StatusBadRequest {
		t.Errorf("without TLS: %+v", got)
	}
}

func TestWhatKeepsAServerFromStarting(t *testing.T) {
	t.Parallel()
	plain := newLake(t, laketest.NewPlace(t, laketest.KindSQLite), "CREATE TABLE orders (i INT)")
	encrypted := &served{place: laketest.NewPlace(t, laketest.KindSQLite)}
	laketest.Stock(t, encrypted.place, "ENCRYPTED")
	for saying, options := range map[string]server.Options{
		"is encrypted":          {Open: encrypted.open},
		"shorter than":          {Token: "short"},
		"not a host and a port": {Listen: ":0"},
		"both a certificate":    {CertFile: "cert.pem"},
		"cannot use":            {CertFile: "cert.pem", KeyFile: "key.pem"},
		"oders":                 {Open: plain.open, Tables: []string{"oders"}},
	} {
		options.Listen = cmp.Or(options.Listen, "127.0.0.1:0")
		if _, err := server.Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), saying) {
			t.Errorf("got %v, want %q", err, saying)
		}
	}
}
