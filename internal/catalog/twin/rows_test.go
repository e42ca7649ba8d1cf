package twin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// A life with what format 1.1 adds. Its columns have types that Python and Go print alike.
const life = `
	lake.create_namespace("a"); lake.create_namespace("a.b")
	lake.set_option("write_deletion_vectors", True)
	lake.set_option("data_inlining_row_limit", 1)
	def t(): return table("a.b.t")
	create("a.b.t", id="int64", row_id="varchar", begin_snapshot="int32", end_snapshot="int64", n="null")
	def add(ids, n=None, **how):
		append("a.b.t", id=ids, row_id=[f"r{i}" for i in ids], begin_snapshot=[-i for i in ids], end_snapshot=[0] * len(ids),
			n=[n] * len(ids), **how)
	add(range(10)); add(range(10, 14), inline=True)
	t().delete(col("id") < 2)
	t().delete((col("id") == 5) | (col("id") == 6) | (col("id") == 11))
	t().update(col("id") == 12, {"row_id": "new"})
	t().update_schema().set_column_type("n", type_of("varchar")).commit()
	add(range(14, 16), n="x", inline=True); add(range(16, 19), n="y")
	t().delete(col("id") == 17)`

const lifeBegins = 3

func TestEverySnapshotReadsAsItsWriterReadsIt(t *testing.T) {
	t.Parallel()
	py := newPyLake(t, laketest.KindPostgres)
	py.Run(life)
	containers := laketest.Catalog(t, py.Place)
	containers.Expect("SELECT count(*) FROM ducklake_delete_file WHERE format = 'puffin' AND partial_max > begin_snapshot", "1")
	containers.Close()
	l, latest := open(t, py.Place), py.Latest()
	var atEach, want []string
	for snapshot, state := range py.History(lifeBegins) {
		atEach = append(atEach, fmt.Sprintf(
			"SELECT %d, rowid, id, row_id, begin_snapshot, end_snapshot, n::VARCHAR FROM a.b.t AT (VERSION => %[1]d)", snapshot))
		for _, row := range state["rows of a.b.t"] {
			want = append(want, fmt.Sprint(snapshot, "|", row))
		}
	}
	l.expectLines(strings.Join(atEach, " UNION ALL "), want)
	l.expectAt(&ducklake.Point{ID: 6}, "SELECT rowid, * FROM a.b.t ORDER BY rowid", py.Text("a.b.t", 6))
	l.expect("SELECT count(*) FROM a.b.t", "13")
	l.expect("SELECT id FROM a.b.t WHERE n = 'x' OR row_id = 'new' ORDER BY id", "12; 14; 15")
	l.expect("SELECT id FROM a.b.t WHERE n > 'x' ORDER BY id", "16; 18")

	feed := py.Changes("a.b.t", lifeBegins+1, latest)
	l.expectLines(fmt.Sprintf("FROM a.b.table_changes('t', %d, %d)", lifeBegins+1, latest), feed)
	if got := l.changes(history.Range{Table: "a.b.t", From: lifeBegins, To: latest}); !slices.Equal(got, feed) {
		t.Errorf("the changes are\n%q, want\n%q", got, feed)
	}
	tables, err := l.Tables(t.Context(), &ducklake.Point{ID: 6})
	if err != nil || len(tables) != 1 || tables[0].Rows != 12 {
		t.Errorf("the tables at snapshot 6 are %+v, %v", tables, err)
	}
}

func (l lake) expectLines(query string, want []string) {
	l.t.Helper()
	text, err := l.try(nil, query)
	must(l.t, err)
	got := slices.Sorted(slices.Values(strings.Split(text, "; ")))
	want = slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		l.t.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

// lines is a sink of rows, as "1|a".
type lines []string

func (*lines) JSON() bool                       { return false }
func (*lines) Columns([]resultset.Column) error { return nil }

func (l *lines) Row(values []resultset.Value) error {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.Text
		if value.Null {
			texts[i] = "NULL"
		}
	}
	*l = append(*l, strings.Join(texts, "|"))
	return nil
}

func (l lake) changes(r history.Range) []string {
	l.t.Helper()
	feed, err := history.Changes(l.t.Context(), l.Lake, r)
	must(l.t, err)
	defer feed.Close()
	var rows lines
	must(l.t, feed.Rows(l.t.Context(), &rows))
	return slices.Sorted(slices.Values(rows))
}

// DuckDB cannot read the files that ducklakepy encrypts.
func TestAnEncryptedLakeWithoutACountOfRows(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	db := laketest.Stock(t, place, "ENCRYPTED")
	db.Load("httpfs")
	db.Exec(`CREATE TABLE t AS FROM range(40) r(id); DELETE FROM t WHERE id > 1; INSERT INTO t VALUES (50);
		UPDATE __ducklake_metadata_lake.ducklake_table_stats SET record_count = NULL`)
	db.Close()
	laketest.ToFormat11(t, place)
	l := open(t, place)
	l.expect("FROM t ORDER BY id", "0; 1; 50")
	l.expect("SELECT count(*) FROM t", "3")
}

func TestNullColumnsAfterPromotion(t *testing.T) {
	t.Parallel()
	py := newPyLake(t, laketest.KindSQLite)
	py.Run(`
		create("main.t", id="int32", d="null", s={"n": "null"}, l=["null"])
		append("main.t", id=[1], d=[None], s=[{"n": None}], l=[[None]])
		append("main.t", id=[2], d=[None], s=[{"n": None}], l=[[None, None]], inline=True)
		change = table("main.t").update_schema().set_column_type("d", type_of("date"))
		change.set_column_type(("s", "n"), type_of("uuid")).set_column_type(("l", "element"), type_of("blob")).commit()
		append("main.t", id=[3], d=[1], s=[None], l=[[b"x"]])`)
	l := open(t, py.Place)
	const text = "SELECT COLUMNS(*)::VARCHAR FROM t "
	l.expect(text+"AT (VERSION => 3) ORDER BY id", "1|NULL|{'n': NULL}|[NULL]; 2|NULL|{'n': NULL}|[NULL, NULL]")
	l.expect(text+"ORDER BY id", "1|NULL|{'n': NULL}|[NULL]; 2|NULL|{'n': NULL}|[NULL, NULL]; 3|1970-01-02|NULL|[x]")
	l.expect("SELECT id FROM t WHERE d > DATE '1970-01-01'", "3")
	l.expect("SELECT id FROM t WHERE d IS NULL ORDER BY id", "1; 2")
	want := []string{
		"2|0|insert|1|NULL|{'n': NULL}|[NULL]", "3|1|insert|2|NULL|{'n': NULL}|[NULL, NULL]", "5|2|insert|3|1970-01-02|NULL|[x]",
	}
	if got := l.changes(history.Range{Table: "t", From: 1, To: 5}); !slices.Equal(got, want) {
		t.Errorf("the changes are\n%q, want\n%q", got, want)
	}
}

func TestStatisticsSkipFilesButGiveNoAnswers(t *testing.T) {
	t.Parallel()
	py := newPyLake(t, laketest.KindSQLite)
	py.Run(`
		create("main.t", id="int64", at="timestamp", s="varchar", k="int32").set_partitioning(by.epoch_day("at"), by.bucket("id", 2))
		table("main.t").set_option("skip_stats_columns", "k")
		day = 86_400_000_000
		append("main.t", id=range(6), at=[-1, -1, 0, 0, day, day], s=["x" * 300 + str(i) for i in range(6)], k=range(6))`)
	catalog := laketest.Catalog(t, py.Place)
	for _, table := range []string{"ducklake_table_column_stats", "ducklake_file_column_stats"} { // as DuckDB cuts them
		catalog.Exec("UPDATE " + table + ` SET min_value = repeat('x', 256), max_value = repeat('x', 255) || 'y',
			min_is_exact = 0, max_is_exact = 0 WHERE min_value LIKE 'x%'`)
	}
	catalog.Close()
	l := open(t, py.Place)
	l.expect("SET disabled_optimizers = ''; SELECT min(s)[300:], max(s)[300:], count(*) FROM t", "x0|x5|6")
	l.expect("SELECT id FROM t WHERE s = repeat('x', 300) || '5'", "5")
	l.expect("SELECT id FROM t WHERE k = 4", "4")
	l.expect("SELECT k FROM t WHERE id IN (1, 2, 3) ORDER BY k", "1; 2; 3")
	l.expect("SELECT id FROM t ORDER BY 1 DESC LIMIT 1", "5")

	// A query that would open a file of the other days now fails.
	for _, day := range []string{"0", "1"} {
		folders, err := filepath.Glob(py.Place.DataPath + "/main/t/epoch_day=" + day)
		must(t, err)
		must(t, os.RemoveAll(folders[0]))
	}
	l.expect(`SELECT id FROM t WHERE "at" < '1970-01-01' ORDER BY id`, "0; 1")
	l.expectRefusal("FROM t", "epoch_day=")
}

// A plain DuckDB is the judge here: it reads the lake before that gets the new format.
func TestAMigratedLakeReadsAsBefore(t *testing.T) {
	laketest.NeedsExtensions(t)
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		foreign := laketest.Quote(filepath.Join(t.TempDir(), "foreign.parquet"))
		db := laketest.Stock(t, place)
		db.Exec(`
			CREATE TABLE t (id INT, f DOUBLE, s STRUCT(a INT, b VARCHAR[]), ts TIMESTAMPTZ, b BLOB, j JSON, ok BOOLEAN);
			INSERT INTO t VALUES (1, 'nan', {a: 1, b: ['it''s', NULL]}, '2020-01-01 00:00:00.5+00', '\x00', '{"a": 1}', true);
			INSERT INTO t (id) FROM range(10, 40); DELETE FROM t WHERE id = 11; DELETE FROM t WHERE id > 20;
			ALTER TABLE t ADD COLUMN d DECIMAL(5, 2) DEFAULT 1.5; ALTER TABLE t RENAME f TO g; INSERT INTO t (id, g) VALUES (2, -0.0);
			CREATE TABLE u (x BIGINT); COPY (SELECT 5::BIGINT AS x) TO ` + foreign + `;
			CALL ducklake_add_data_files('lake', 'u', ` + foreign + `);
			CALL ducklake_expire_snapshots('lake', versions => [1]);`)
		queries := map[string]string{}
		for _, sources := range [][]string{
			{"SELECT rowid, snapshot_id, * FROM t", "FROM t AT (VERSION => 4)", "FROM u", "FROM table_changes('t', 2, 8)"},
			{"SELECT snapshot_id, epoch_us(snapshot_time), changes FROM snapshots()", "FROM table_info()", "SHOW ALL TABLES"},
		} {
			query := "SELECT r::VARCHAR FROM (" + strings.Join(sources, ") r UNION ALL SELECT r::VARCHAR FROM (") + ") r ORDER BY 1"
			queries[query] = db.Text(query)
		}
		db.Close()
		laketest.ToFormat11(t, place)
		l := open(t, place)
		for query, want := range queries {
			l.expect(query, want)
		}
	})
}

func TestInlinedVariants(t *testing.T) {
	t.Parallel()
	py := newPyLake(t, laketest.KindSQLite)
	py.Run(`
		create("main.t", id="int64", v="variant")
		append("main.t", id=[1, 2, 3], v=[variant(7), variant("seven"), None], inline=True)`)
	open(t, py.Place).expect("SELECT id, v::VARCHAR FROM t ORDER BY id", "1|7; 2|seven; 3|NULL")
}
