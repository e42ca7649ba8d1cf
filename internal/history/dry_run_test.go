package history_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func sampled(sample resultset.Sample) (rows lines) {
	for _, cells := range sample.Rows {
		values := make([]resultset.Value, len(cells))
		for i, cell := range cells {
			values[i] = cell.Value
		}
		_ = rows.Row(values)
	}
	return rows
}

func TestADryRunTellsWhatARealOneDoesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	if laketest.Everywhere() {
		place = laketest.NewPlace(t, laketest.KindPostgres).OnS3(t)
	}
	f := newLake(t, place, `CREATE TABLE t AS SELECT range AS id, 'a' AS v FROM range(100); ALTER TABLE t SET PARTITIONED BY (v);
		DELETE FROM t WHERE id >= 80; INSERT INTO t VALUES (200, NULL); CREATE TABLE gone AS FROM range(2);
		CREATE TABLE r AS FROM range(20); CREATE VIEW kept AS FROM t; CREATE VIEW old AS FROM t`)
	const script = `UPDATE t SET v = 'b' WHERE id < 15; UPDATE t SET v = v WHERE id = 50; DELETE FROM t WHERE id >= 60;
		BEGIN; DELETE FROM t; ROLLBACK; ALTER TABLE t RENAME TO u; DROP TABLE gone; CREATE OR REPLACE TABLE r AS FROM range(1, 21);
		CREATE TABLE brief AS FROM range(50); DROP TABLE brief; DROP VIEW old; CREATE SCHEMA s; CREATE TABLE s.n AS SELECT 7`
	db := laketest.Stock(t, place)
	state := "SELECT (FROM current_snapshot()), list(file ORDER BY file) FROM glob(" + laketest.Quote(place.DataPath+"**") + ")"
	before, temp := db.Text(state), t.TempDir()
	lake, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{TempDir: temp})
	must(t, err)
	defer lake.Close()

	run, err := history.DryRunSQL(t.Context(), lake, script+";\nINSERT INTO r SELECT if(range < 5000, 1, error('x')) FROM range(9000)",
		ducklake.ExecOptions{})
	if err == nil || errors.Is(err, ducklake.ErrPartial) || run == nil || run.FailedLine != 4 || len(run.Snapshots) > 0 {
		t.Fatalf("got %+v, %v", run, err)
	}
	var got lines
	for _, d := range run.Changes {
		got = append(got, fmt.Sprint(d.Step, d.RowsUpdated, " +", sampled(d.Added), " -", sampled(d.Removed)))
	}
	expect(t, strings.Join(got, "\n"), `{s schema create 0 0 []} 0 + -
{main.u table update 15 36 [renamed from main.t]} 15 +0|b; 1|b; 2|b; 3|b; 4|b -0|a; 1|a; 2|a; 3|a; 4|a
{main.r table replace 1 1 []} 0 +20 -0
{s.n table create 1 0 []} 0 +7 -
{main.gone table drop 0 2 []} 0 + -0; 1
{main.old view drop 0 0 []} 0 + -`)

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err = history.DryRunSQL(ctx, lake, script, ducklake.ExecOptions{Progress: func(done, _ int) {
		if done == 1 {
			interrupt()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	db.Expect(state, before)
	left, err := os.ReadDir(temp)
	must(t, err)
	expect(t, left, "[]")

	then := fmt.Sprintf("FROM t AT (VERSION => %d)", f.latest())
	f.exec(script)
	db.Expect("SELECT (SELECT count(*) FROM (FROM u EXCEPT ALL "+then+")), (SELECT count(*) FROM ("+then+" EXCEPT ALL FROM u))", "15|36")
}

func TestADryRunRefusesWhatWouldLast(t *testing.T) {
	f := fileLake(t, `CREATE TABLE t AS FROM range(3); CREATE SCHEMA s`)
	f.unguarded("CREATE VIEW hidden AS FROM ducklake_set_option('lake', 'auto_compact', false)")
	out := t.TempDir()
	for _, sql := range []string{
		"COPY t TO '@/t.csv'", "COPY (FROM t) TO '@/t.csv'", "EXPLAIN ANALYZE COPY t TO '@/t.csv'", "PREPARE p AS COPY t TO '@/t.csv'",
		"EXPORT DATABASE '@/all'", "ATTACH '@/other.db'", "ATTACH '@/other.db' (READ_ONLY false)", "CHECKPOINT", "INSTALL excel",
		"ATTACH ':memory:' AS m (TYPE ducklake, DATA_PATH '@')", "CALL lake.set_option('auto_compact', false)", "CALL dbgen(sf = 0)",
		"FROM ducklake_add_data_files('lake', 't', '@/x.parquet')", "CALL enable_logging(storage = 'file', storage_path = '@')",
		"CREATE PERSISTENT SECRET x (TYPE http)", "CREATE SECRET x IN local_file (TYPE http)", "DROP SECRET x", "UPDATE EXTENSIONS",
		`SET GLOBAL "log_query_path" = '@/log'`, "PRAGMA profiling_output = '@/profile'", "FROM hidden",
	} {
		_, err := history.DryRunSQL(t.Context(), f.Lake, strings.ReplaceAll(sql, "@", out), ducklake.ExecOptions{})
		if !errors.Is(err, ducklake.ErrUsage) {
			t.Errorf("%s: %v", sql, err)
		}
	}
	left, err := os.ReadDir(out)
	must(t, err)
	expect(t, left, "[]")
}
