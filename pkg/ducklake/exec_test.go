package ducklake_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func filledLake(t *testing.T, place laketest.Place) *ducklake.Lake {
	t.Helper()
	lake, err := ducklake.Create(t.Context(), place.Catalog, ducklake.CreateOptions{DataPath: place.DataPath})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = lake.Close() })
	if _, err := lake.Exec(t.Context(), "CREATE TABLE t AS FROM range(100) r(id)", ducklake.ExecOptions{}); err != nil {
		t.Fatal(err)
	}
	return lake
}

func TestWhatIsRefusedChangesNothing(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	lake := filledLake(t, place)
	refused := func(sql, want string, err error) {
		if err == nil || !strings.Contains(err.Error()+problem.HintOf(err), want) {
			t.Errorf("%s: %v", sql, err)
		}
	}
	for sql, want := range map[string]string{
		"DELETE FROM t; INSERT INTO t FROM t AT (VERSION => 1)":       "lakectl restore",
		"ALTER TABLE main.t ADD c INT; ALTER TABLE T RENAME TO u":     "a transaction of its own",
		"DELETE FROM t;\nINSERT INTO t VALUES ('x')":                  "line 2 failed, and nothing was committed",
		"DELETE FROM t; COMMIT":                                       "cannot be used in a single transaction",
		"ALTER TABLE t ADD d DATE DEFAULT DATE '2026-01-01' -- later": "write ALTER TABLE t ADD d DATE DEFAULT '2026-01-01'",
		"-- only a comment":                                           "no SQL",
	} {
		_, err := lake.Exec(t.Context(), sql, ducklake.ExecOptions{SingleTransaction: true})
		refused(sql, want, err)
	}
	for _, sql := range []string{"DELETE FROM t; BEGIN; DELETE FROM t", "BEGIN DELETE FROM t; COMMIT"} {
		_, err := lake.Exec(t.Context(), sql, ducklake.ExecOptions{})
		refused(sql, "", err)
	}
	for _, sql := range []string{
		"WITH x AS (SELECT 1) INSERT INTO t FROM x", "EXPLAIN ANALYZE DELETE FROM t", "SELECT 1; DROP TABLE t", "CHECKPOINT",
		"COPY t TO '" + place.Dir + "/out.csv'", "FROM ducklake_cleanup_old_files('lake', cleanup_all => true)",
		"CALL lake.set_option('auto_compact', false)",
	} {
		refused(sql, "", queryError(t, lake, sql))
	}
	if _, err := lake.Exec(t.Context(), "BEGIN; DELETE FROM t; ROLLBACK", ducklake.ExecOptions{}); err != nil {
		t.Error(err)
	}
	plan, err := lake.PlanSetting(t.Context(), ducklake.Scope{}, "require_commit_message", new("true"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := plan.Apply(t.Context()); err != nil {
		t.Fatal(err)
	}
	_, err = lake.Exec(t.Context(), "DELETE FROM t", ducklake.ExecOptions{Author: "etl"})
	refused("without a message", "give one with ExecOptions.Message", err)
	if err := lake.Close(); err != nil {
		t.Fatal(err)
	}
	laketest.Stock(t, place).Expect("SELECT sum(id), (FROM current_snapshot()) FROM t", "4950|1")
}

func TestAFailedScriptSaysWhatWasCommitted(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	result, err := lake.Exec(t.Context(), "DELETE FROM t WHERE id < 5;\nDELETE FROM tt; DELETE FROM t", ducklake.ExecOptions{})
	if !errors.Is(err, ducklake.ErrNotFound) || !strings.Contains(err.Error(), "line 2 failed, and earlier statements were committed") {
		t.Errorf("got %v", err)
	}
	if len(result.Statements) != 1 || *result.Statements[0].Rows != 5 || *result.Statements[0].Snapshot != 2 {
		t.Errorf("got %+v", result)
	}
}

func TestACommitThatSQLiteRefusesIsRunAgainOnce(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	lake, other := filledLake(t, place), laketest.Stock(t, place)
	attempts := 0
	_, err := lake.Exec(t.Context(), "INSERT INTO t VALUES (1000); INSERT INTO t VALUES (2000)", ducklake.ExecOptions{
		SingleTransaction: true,
		Progress: func(done, _ int) {
			attempts += done
			if done == 1 && attempts == 1 {
				other.Exec("INSERT INTO t VALUES (4000)")
			}
		},
	})
	if err != nil || attempts != 2 {
		t.Fatalf("%d attempts: %v", attempts, err)
	}
	other.Expect("SELECT id FROM t WHERE id >= 1000 ORDER BY id", "1000; 2000; 4000")
}

func TestTheExtensionsFlushOfDeletesIsNoDelete(t *testing.T) {
	t.Parallel()
	lake := madeByStock(t, laketest.NewPlace(t, laketest.KindDuckDB),
		"CREATE TABLE t AS FROM range(100) r(id); DELETE FROM t WHERE id = 1; CALL ducklake_flush_inlined_data('lake')")
	log, err := lake.Snapshots(t.Context(), ducklake.SnapshotFilter{Kinds: []string{"delete"}})
	if err != nil || len(log) != 1 || log[0].ID != 2 || *log[0].RowsRemoved() != 1 {
		t.Errorf("got %+v, %v", log, err)
	}
}
