package lifecycle

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// everythingIn is the name of every file and folder of a published copy, every value of its Parquet files, and all of its catalog.
func everythingIn(t *testing.T, site string) string {
	t.Helper()
	db := laketest.Plain(t)
	defer db.Close()
	var all strings.Builder
	must(0, filepath.WalkDir(site, func(path string, entry fs.DirEntry, err error) error {
		all.WriteString(entry.Name())
		if strings.HasSuffix(path, ".parquet") {
			all.WriteString(db.Text("FROM read_parquet(" + laketest.Quote(path) + ", hive_partitioning = false)"))
			footer := "parquet_metadata(" + laketest.Quote(path) + ")"
			all.WriteString(db.Text("SELECT path_in_schema, stats_min_value, stats_max_value FROM " + footer))
		}
		return err
	}))
	db.Exec("ATTACH " + laketest.Quote("duckdb:"+site+"/lake.ducklake") + " AS copy (READ_ONLY); USE copy")
	for _, table := range db.Rows("SHOW TABLES") {
		all.WriteString(db.Text("DESCRIBE "+table[0]) + db.Text("FROM "+table[0]))
	}
	return all.String()
}

func expectNoSecret(t *testing.T, site string) {
	t.Helper()
	all := everythingIn(t, site)
	if at := strings.Index(all, "secret"); at >= 0 {
		t.Errorf("the copy has ...%s...", all[max(at-80, 0):min(at+80, len(all))])
	}
	if !strings.Contains(all, "shown") {
		t.Error("the search does not see the values that are published")
	}
}

func copyAt(p *Publication) laketest.Place {
	return laketest.Place{Kind: laketest.KindDuckDB, Catalog: p.Catalog}
}

func ask(t *testing.T, place laketest.Place, queries ...string) (answers string) {
	t.Helper()
	stock := laketest.Stock(t, place, "READ_ONLY")
	defer stock.Close()
	for _, query := range queries {
		answers += stock.Text(query) + "\n"
	}
	return answers
}

func expectSound(t *testing.T, place laketest.Place) {
	t.Helper()
	must(0, with(t, place, false, func(lake *ducklake.Lake) error {
		if report := must(check.Run(t.Context(), lake, check.Options{Deep: true})); !report.Sound {
			t.Errorf("%+v", report.Findings)
		}
		return nil
	}))
}

func maintain(t *testing.T, place laketest.Place) {
	t.Helper()
	must(0, with(t, place, true, func(lake *ducklake.Lake) error {
		_, err := maintenance.Checkpoint(t.Context(), lake, maintenance.Options{})
		return err
	}))
}

const people = `CREATE TABLE t (id INT, name VARCHAR, home STRUCT(town VARCHAR)[]);
	INSERT INTO t SELECT i, 'shown ' || i, [{'town': 'shown'}] FROM range(40) r(i);`

var shown = []string{"SELECT rowid, * FROM t ORDER BY ALL", "SELECT count(*) FROM t", "SELECT id FROM t WHERE id = 17", "SHOW ALL TABLES"}

// secrets are ways to leave the word in a lake where no query shows it. Each starts from people, in a schema of its own.
var secrets = map[string]string{
	"a few deleted rows": `INSERT INTO t SELECT i, if(i = 45, 'secret', 'shown'), [] FROM range(40, 80) r(i);
		DELETE FROM t WHERE id = 45`,
	"many deleted rows": `INSERT INTO t SELECT i, if(i < 60, 'secret', 'shown'), [] FROM range(40, 80) r(i);
		DELETE FROM t WHERE name = 'secret'`,
	"a file deleted in full": `INSERT INTO t SELECT i, 'secret', [] FROM range(40, 52) r(i); DELETE FROM t WHERE id > 45;
		DELETE FROM t WHERE id >= 40`,
	"an updated inlined row": "INSERT INTO t VALUES (50, 'secret', []); UPDATE t SET name = 'shown' WHERE id = 50",
	"a dropped column": `ALTER TABLE t ADD COLUMN secret_column VARCHAR DEFAULT 'secret'; INSERT INTO t (id) FROM range(40, 80);
		INSERT INTO t (id) VALUES (99);
			ALTER TABLE t DROP COLUMN secret_column; ALTER TABLE t ALTER id TYPE BIGINT; INSERT INTO t (id) VALUES (100)`,
	"a dropped field": `ALTER TABLE t ADD COLUMN s STRUCT(a INT, b VARCHAR);
		INSERT INTO t (id, s) SELECT range, {'a': 1, 'b': 'secret'} FROM range(40, 80);
			INSERT INTO t (id, s) VALUES (99, {'a': 2, 'b': 'secret'}), (98, NULL); ALTER TABLE t DROP COLUMN s.b;
			ALTER TABLE t ADD COLUMN s.c INT`,
	"a dropped partition column": `ALTER TABLE t ADD COLUMN k VARCHAR; ALTER TABLE t SET PARTITIONED BY (k);
		INSERT INTO t (id, k) SELECT range, 'secret' FROM range(40, 80);
			ALTER TABLE t RESET PARTITIONED BY; ALTER TABLE t DROP COLUMN k`,
	"dropped objects": `CREATE SCHEMA secret; CREATE TABLE secret.u AS SELECT 'secret' FROM range(40); CREATE VIEW v AS SELECT 'secret';
		CREATE MACRO m() AS 'secret';
			COMMENT ON TABLE t IS 'secret'; COMMENT ON TABLE t IS 'shown'; DROP VIEW v; DROP MACRO m; DROP TABLE secret.u;
			DROP SCHEMA secret`,
	"a default that no row has any more": `ALTER TABLE t ADD COLUMN x VARCHAR DEFAULT 'secret'; ALTER TABLE t ALTER x SET DEFAULT 'shown';
		UPDATE t SET x = 'shown'`,
	"a default that old rows have": "ALTER TABLE t ADD COLUMN x VARCHAR DEFAULT 'shown'",
	"a commit message": `BEGIN; CALL lake.set_commit_message('secret', 'Remove secret'); DELETE FROM t WHERE id = 1;
		COMMIT`,
	"a column that was not imported": `COPY (SELECT 77 AS id, 'shown' AS name, [{'town': 'shown'}] AS home, 'secret' AS more)
		TO '@/outside.parquet';
			CALL ducklake_add_data_files('lake', 't', '@/outside.parquet',
				ignore_extra_columns => true, schema => 'a_column_that_was_not_imported')`,
	"buckets that old files lack": "ALTER TABLE t SET PARTITIONED BY (bucket(4, id)); INSERT INTO t (id) FROM range(40, 80)",
}

func TestOnlyWhatAQueryShowsIsPublished(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	scans, lookups := []string{"SHOW ALL TABLES"}, []string{}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		schema := strings.ReplaceAll(name, " ", "_")
		stock.Exec("CREATE SCHEMA " + schema + "; USE lake." + schema)
		stock.Exec(people + strings.ReplaceAll(secrets[name], "@", place.Dir))
		scans = append(scans, "SELECT rowid, * FROM "+schema+".t ORDER BY ALL", "SELECT count(*) FROM "+schema+".t")
		lookups = append(lookups, "SELECT id FROM "+schema+".t WHERE id = 17")
	}
	stock.Close()
	options := PublishOptions{Destination: place.Dir + "/site"}
	for _, maintained := range []bool{false, true} {
		if maintained {
			maintain(t, place)
		}
		p := must(publish(t, place, options))
		expectNoSecret(t, options.Destination)
		want := ask(t, place, scans...) + strings.Repeat("17\n", len(lookups))
		if got := ask(t, copyAt(p), slices.Concat(scans, lookups)...); got != want {
			t.Errorf("the copy shows\n%s\nand the lake\n%s", got, want)
		}
		expectSound(t, copyAt(p))
	}
}

func TestARowLeavesTheCopyWhenItLeavesTheLake(t *testing.T) {
	t.Parallel()
	laketest.AnyBackend(t, func(t *testing.T, place laketest.Place) {
		stockExec(t, place, people+`ALTER TABLE t SET PARTITIONED BY (name);
			INSERT INTO t (id, name) SELECT range, 'secret' FROM range(40, 80); DELETE FROM t WHERE id = 1`)
		options := PublishOptions{Destination: place.Dir + "/site"}
		must(publish(t, place, options))
		stockExec(t, place, "DELETE FROM t WHERE name = 'secret'")
		p := must(publish(t, place, options))
		if p.CopiedFiles != 0 || p.StaleFiles != 1 || ask(t, copyAt(p), shown...) != ask(t, place, shown...) {
			t.Errorf("%+v", p)
		}
		expectNoSecret(t, options.Destination)
	})
}

func TestNothingLaterThanTheSnapshotIsPublished(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stockExec(t, place, people+`INSERT INTO t (id) FROM range(40, 80); DELETE FROM t WHERE id BETWEEN 30 AND 49; DELETE FROM t WHERE id = 3;
		INSERT INTO t (id) VALUES (-1);
		INSERT INTO t (id, name) SELECT range, 'secret' FROM range(80, 120); DELETE FROM t WHERE id < 16; CREATE TABLE secret AS SELECT 1`)
	past := history(t, place)[1:7]
	maintain(t, place)
	for _, withHistory := range []bool{false, true} {
		options := PublishOptions{Destination: t.TempDir(), At: &ducklake.Point{ID: 6}, History: withHistory}
		must(publish(t, place, options))
		p := must(publish(t, place, options))
		if p.CopiedFiles+p.StaleFiles > 0 {
			t.Errorf("a second run: %+v", p)
		}
		expectNoSecret(t, options.Destination)
		expectSound(t, copyAt(p))
		if withHistory {
			sameHistory(t, history(t, copyAt(p))[1:], past)
		}
		fork := laketest.Place{Kind: laketest.KindDuckDB, Catalog: t.TempDir() + "/fork.ducklake"}
		must(move(t, copyAt(p), fork, false))
		stockExec(t, fork, "INSERT INTO t (id) VALUES (1000); INSERT INTO t (id) FROM range(2000, 2020)")
		if got := ask(t, fork, "SELECT rowid, * FROM t WHERE id < 1000 ORDER BY rowid", "SELECT count(*) FROM t"); got != past[5]+"\n81\n" {
			t.Errorf("a lake made of the copy has\n%s\nwant\n%s", got, past[5])
		}
		_, err := publish(t, place, options)
		wantError(t, err, "a working lake was made of the copy")
	}
}
