package main

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/ui"
)

func TestCleanupRemovesWhatAKilledIcebergServerWrote(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t AS FROM range(20) r(i); INSERT INTO t VALUES (100); DELETE FROM t WHERE i = 1")
	const token = "the-tests-token"
	m := startService(t, []string{server.TokenVariable + "=" + token},
		"serve", "iceberg", "-c", place.Catalog, "--listen", "127.0.0.1:0", "--scan-time", "3s")
	if status, _ := m.get("/v1/config"); status != http.StatusUnauthorized {
		t.Errorf("without the token: %d", status)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, m.url+"/v1/namespaces/main/tables/t", nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	answer, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, answer.Body.Close())
	must(t, m.process.Process.Kill())
	<-m.ended
	_ = m.process.Wait() // It was killed.

	written := place.DataPath + "_lakectl_iceberg"
	if _, err := os.Stat(written); err != nil || answer.StatusCode != http.StatusOK || strings.Contains(m.said(), token) {
		t.Fatalf("%v, %s, and it said:\n%s", err, answer.Status, m.said())
	}
	stock.Expect("SELECT purpose FROM __ducklake_metadata_lake.lakectl_hold", "serve")
	time.Sleep(4 * time.Second)
	var said strings.Builder
	code := run(t.Context(), []string{"checkpoint", "-c", place.Catalog}, nil, &said, &said)
	if _, err := os.Stat(written); code != 0 || err == nil {
		t.Errorf("the folder is still there after exit code %d:\n%s", code, &said)
	}
	stock.Expect("FROM __ducklake_metadata_lake.lakectl_hold", "")
	stock.Expect("SELECT sum(i) FROM t", "289")
}

// No test listens beyond loopback, so this one only announces such a server.
func TestAnIcebergServerBeyondLoopbackWarnsOfTLS(t *testing.T) {
	var out, stderr strings.Builder
	running := &server.Server{URL: "http://0.0.0.0:8181", Token: "made-at-random", Exposed: true}
	err := announceIceberg(newApp(&cli.App{Console: ui.New(&out, &stderr)}), &cobra.Command{}, running, true)
	if err != nil || !strings.Contains(stderr.String(), "--tls-cert") || !strings.Contains(out.String(), running.Token) {
		t.Errorf("%v, with %q and %q", err, &out, &stderr)
	}
}
