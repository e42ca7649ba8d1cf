package main

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

const ordersFiles = "SELECT count(*) FROM " + meta + "ducklake_data_file WHERE table_id = 2 AND end_snapshot IS NULL"

func soakSite(t *testing.T) (site, *laketest.DuckDB) {
	laketest.Soak(t)
	s := newSite(t)
	db := laketest.Stock(t, s.place)
	db.Exec(orders)
	return s, db
}

func TestSoakAnInterruptCancelsTheCheckpoint(t *testing.T) {
	s, db := soakSite(t)
	ids := db.Text(rowIDs)
	gate := newGate(t, 2)
	s.worker(gate.env)
	starter := s.start(nil, "checkpoint")
	eventually(t, "the worker is within a task", gate.holding.Load)
	must(t, starter.cmd.Process.Signal(syscall.SIGINT))
	starter.exits(cli.ExitInterrupted)
	eventually(t, "the task lets go", func() bool { return db.Text("SELECT count(*) FROM "+meta+"lakectl_lease") == "0" })
	gate.open()
	eventually(t, "the workflow ends", func() bool { return strings.Contains(s.history(), "the run was cancelled") })
	db.Expect(rowIDs, ids)
	if db.Text(ordersFiles) == "6" {
		t.Error("the compaction went on")
	}

	says(t, s.run(cli.ExitDone, "checkpoint", "--max-duration", "0s"), "deferred; the time allowed ran out")
	says(t, s.run(cli.ExitDone, "checkpoint", "--quiet-for", "1h"), "in a partition that was written to within 1 hour")
	t.Log(s.run(cli.ExitDone, "checkpoint"))
	db.Expect(ordersFiles, "6")
	db.Expect(rowIDs, ids)
}

func TestSoakAWorkerOfAnotherLakeGetsNoWork(t *testing.T) {
	s, db := soakSite(t)
	other := site{t, laketest.NewPlace(t, laketest.KindPostgres).OnS3(t), s.temporal}
	otherDB := laketest.Stock(t, other.place)
	otherDB.Exec(orders)
	other.worker()

	starter := s.start(nil, "checkpoint", "--keep-last", "2", "--allow-recent")
	starter.await("No worker is running for this lake")
	s.worker()
	starter.exits(cli.ExitDone)
	t.Log(&starter.stdout)
	db.Expect(ordersFiles, "6")
	otherDB.Expect(ordersFiles, "18")
	says(t, s.run(cli.ExitFailed, "checkpoint", "--namespace", "absent"), "has no namespace absent")
}

func TestSoakAFailedTaskFailsOnlyItself(t *testing.T) {
	s, db := soakSite(t)
	db.Exec("UPDATE " + meta + "ducklake_data_file SET path = 'gone?password=hunter2' WHERE table_id = 2 AND data_file_id = " +
		"(SELECT max(data_file_id) FROM " + meta + "ducklake_data_file)")
	s.worker()
	metrics := filepath.Join(t.TempDir(), "checkpoint.prom")
	output := s.run(cli.ExitPartial, "checkpoint", "--skip", "cleanup", "--metrics-file", metrics)
	t.Log(output)
	says(t, output, "compact main.orders failed")
	says(t, output, "tasks: 5 done, 1 left")
	db.Expect(ordersFiles, "8")
	db.Expect("SELECT outcome FROM "+meta+"lakectl_run WHERE command = 'checkpoint'", "partial")
	written, err := os.ReadFile(metrics)
	must(t, err)
	says(t, string(written), "} 3\n")
	history := s.history()
	says(t, history, "password=***")
	s.expectNoSecrets(history, "hunter2")
}

func TestSoakAScheduleStartsCheckpointsThatExcludeOthers(t *testing.T) {
	s, db := soakSite(t)
	says(t, s.run(cli.ExitUsage, "schedule", "--cron", "often"), "Temporal refuses the schedule")
	says(t, s.run(cli.ExitUsage, "schedule", "--cron", "0 3 30 2 *"), "names no day that exists")
	says(t, s.run(cli.ExitUsage, "schedule", "--every", "1h", "--backup", "backups/"), "the disk of whichever worker")
	says(t, s.run(cli.ExitDone, "schedule", "--every", "1h", "--dry-run"), "Would create")
	output := s.run(cli.ExitDone, "schedule", "--cron", "0 3 29 2 *")
	t.Log(output)
	says(t, output, "No worker is running")

	gate := newGate(t, 1)
	s.worker(gate.env)
	says(t, s.run(cli.ExitDone, "schedule", "--every", "3s", "--backup", laketest.S3(t), "--target-size", "64MB"), "Replaced")
	eventually(t, "a scheduled checkpoint is within a task", gate.holding.Load)
	s.run(cli.ExitBusy, "checkpoint")
	says(t, s.run(cli.ExitDone, "schedule", "--remove"), "Removed")
	says(t, s.run(cli.ExitDone, "schedule", "--remove"), "has no schedule")
	gate.open()
	eventually(t, "it has ended", func() bool {
		return db.Text("SELECT outcome FROM "+meta+"lakectl_run WHERE command = 'checkpoint'") == "ok"
	})
	db.Expect(ordersFiles, "6")
	db.Expect("SELECT purpose FROM "+meta+"lakectl_hold", "backup")
	s.expectNoSecrets(s.history())
}

func TestSoakWorkersClusterBesideAWriter(t *testing.T) {
	laketest.Soak(t)
	s := newSite(t)
	db := laketest.Stock(t, s.place)
	const fill = `CREATE TABLE t (day INTEGER, id BIGINT); ALTER TABLE t SET PARTITIONED BY (day);
		INSERT INTO t SELECT i % 120, i * 2 FROM range(12000) r(i); INSERT INTO t SELECT i % 120, i * 2 + 1 FROM range(12000) r(i);
		ALTER TABLE t SET SORTED BY (id)`
	db.Exec(fill + "; CREATE TEMP TABLE ledger AS SELECT rowid AS row_id, * FROM t")
	s.worker()
	s.start(nil, "worker", "--slots", "2").await("Waiting for work")
	starter := s.start(nil, "checkpoint", "--cluster", "--rewrite")
	for n := 0; starter.stdout.String() == "" && n < 40; n++ {
		condition := " WHERE day = " + strconv.Itoa(n*3) + " AND id < 6000"
		if db.Try("DELETE FROM t"+condition) == nil { // It loses to a task that moves its rows first.
			db.Exec("DELETE FROM ledger" + condition)
		}
		time.Sleep(300 * time.Millisecond)
	}
	starter.exits(cli.ExitDone)
	t.Log(&starter.stdout)
	says(t, starter.stdout.String(), "The catalog now has indexes")
	db.Expect("SELECT rowid, * FROM t ORDER BY ALL", db.Text("FROM ledger ORDER BY ALL"))

	lake, err := ducklake.Open(t.Context(), s.place.Catalog, ducklake.Options{})
	must(t, err)
	defer lake.Close()
	left, err := maintenance.ListTasks(t.Context(), lake, maintenance.Options{Cluster: true, Rewrite: true})
	must(t, err)
	if len(left.Tasks) > 0 {
		t.Errorf("%d tasks are left", len(left.Tasks))
	}
}

func TestSoakTLSAndAnAPIKeyComeFromTheUsualVariables(t *testing.T) {
	s, db := soakSite(t)
	const key = "temporal-s3cret-key"
	plain := new(http.Protocols)
	plain.SetUnencryptedHTTP2(true)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.temporal.Address})
	forward.Transport = &http.Transport{Protocols: plain}
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	front.EnableHTTP2 = true
	front.StartTLS()
	t.Cleanup(front.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
	address := "--address=" + front.Listener.Addr().String()
	env := []string{"TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + authority, "TEMPORAL_API_KEY=" + key}

	refused := s.start(env[:1], "checkpoint", address)
	refused.exits(cli.ExitFailed)
	says(t, refused.stderr.String(), "TEMPORAL_API_KEY")
	s.start(env, "worker", address).await("Waiting for work")
	s.start(env, "checkpoint", address).exits(cli.ExitDone)
	db.Expect(ordersFiles, "6")
	s.expectNoSecrets(s.history(), key)
}
