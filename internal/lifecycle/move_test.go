package lifecycle

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const everyType = `SELECT true AS b, (-128)::TINYINT AS i8, 255::UTINYINT AS u8, 65535::USMALLINT AS u16, 4294967295::UINTEGER AS u32,
	18446744073709551615::UBIGINT AS u64, 170141183460469231731687303715884105727::HUGEINT AS huge, 'nan'::DOUBLE AS nan,
	'-0.0'::DOUBLE AS zero, 0.1::DOUBLE + 0.2 AS sum, 1.1::FLOAT AS f, 12345678901234567890.123::DECIMAL(38,3) AS dec,
	'a' || chr(0) || 'é''\' AS "o'd d", '{"a": 1}'::JSON AS j, '\x00\xFF'::BLOB AS bytes,
	DATE '0001-01-01' AS day, 'infinity'::DATE AS never,
	TIME '23:59:59.999999' AS clock, TIMETZ '10:00:00+02' AS zoned, TIMESTAMP '2026-03-14 10:00:00.5' AS us,
	TIMESTAMP_NS '2026-03-14 10:00:00.123456789' AS ns, TIMESTAMP_S '2026-03-14 10:00:00' AS s, TIMESTAMPTZ '2026-03-14 10:00:00+05' AS tz,
	INTERVAL '1 month 2 days 3 seconds' AS span, UUID '00000000-0000-4000-8000-000000000001' AS id, ['x''y', NULL, 'NULL'] AS list,
	{'at': TIMESTAMPTZ '2026-03-14 10:00:00+00', 'text': 'x''y\'} AS nested, MAP {'k': [1]} AS map`

func move(t *testing.T, from, to laketest.Place, writable bool) (*Move, error) {
	return moveUnder(t.Context(), t, from, to, writable)
}

func moveUnder(ctx context.Context, t *testing.T, from, to laketest.Place, writable bool) (m *Move, err error) {
	err = with(t, from, writable, func(lake *ducklake.Lake) error {
		if m, err = PlanMove(ctx, lake, MoveOptions{To: to.Catalog, MetadataSchema: to.MetadataSchema}); err != nil {
			return err
		}
		return m.Apply(ctx)
	})
	return m, err
}

func elsewhere(t *testing.T, kind string, from laketest.Place) laketest.Place {
	to := laketest.NewPlace(t, kind)
	to.DataPath = from.DataPath
	return to
}

func TestMoveInEveryDirection(t *testing.T) {
	t.Parallel()
	from := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	stock := laketest.Stock(t, from)
	stock.Exec("CREATE TABLE typed AS " + everyType + "; INSERT INTO typed (b) VALUES (NULL)")
	stock.Expect("FROM ducklake_list_files('lake', 'typed')", "")
	typed := stock.Text("FROM typed ORDER BY b")
	stock.Close()
	want := history(t, from)

	for i, kind := range []string{"sqlite", "postgres", "duckdb", "postgres", "postgres", "quack", "sqlite", "duckdb"} {
		to := elsewhere(t, kind, from)
		if i == 4 {
			to.Catalog, to.MetadataSchema = from.Catalog, "Second lake"
		}
		if m := must(move(t, from, to, true)); !m.Supersedes || !m.OwnsData {
			t.Errorf("to %s: %+v", kind, m)
		}
		sameHistory(t, history(t, to), want)
		if err := purge(t, from); !errors.Is(err, ErrReadOnly) {
			t.Errorf("maintenance of the old %s catalog: %v", from.Kind, err)
		}
		stock := laketest.Stock(t, to)
		stock.Expect("FROM typed ORDER BY b", typed)
		stock.Expect("SELECT option_name, value FROM lake.options() WHERE option_name SIMILAR TO '.*(older|lakectl).*'",
			"delete_older_than|3 days")
		stock.Exec("INSERT INTO t (i) VALUES (200); DELETE FROM t WHERE i = 200; INSERT INTO typed (b, day) VALUES (false, '2026-01-01')")
		stock.Expect("SELECT day FROM typed WHERE NOT b", "2026-01-01")
		stock.Exec("DELETE FROM typed WHERE NOT b")
		stock.Close()
		from, want = to, history(t, to)
	}
	stockExec(t, from, "DROP TABLE typed")
	must(0, purge(t, from))
}

func TestOldCatalogsCheckpointSparesNewFiles(t *testing.T) {
	t.Parallel()
	from := seed(t, laketest.NewPlace(t, laketest.KindDuckDB))
	stockExec(t, from, "CALL lake.set_option('delete_older_than', '0 seconds')")
	to := elsewhere(t, laketest.KindSQLite, from)
	must(move(t, from, to, true))
	stockExec(t, to, "INSERT INTO t (i) FROM range(1000, 1100)")
	want := history(t, to)
	stock := laketest.Stock(t, from)
	wantError(t, stock.Try("CHECKPOINT"), "superseded")
	stock.Exec("CALL ducklake_cleanup_old_files('lake'); CALL ducklake_delete_orphaned_files('lake')")
	sameHistory(t, history(t, to), want)
}

func TestAMoveRefusesAChangedSourceAndATakenTarget(t *testing.T) {
	if !failpoint.Enabled {
		t.Skip("needs -tags failpoints")
	}
	t.Parallel()
	from := seed(t, laketest.NewPlace(t, laketest.KindSQLite))
	withWriter := failpoint.With(t.Context(), failpoint.CatalogCopied, func() { stockExec(t, from, "INSERT INTO t (i) VALUES (7)") })
	for _, kind := range []string{laketest.KindDuckDB, laketest.KindPostgres} {
		to := elsewhere(t, kind, from)
		_, err := moveUnder(withWriter, t, from, to, true)
		if !errors.Is(err, ducklake.ErrConflict) {
			t.Fatalf("with a writer: %v", err)
		}
		wantError(t, with(t, to, false, nil), "there is no lake")
		stockExec(t, to, "CREATE TABLE other (i INT)")
		_, err = move(t, from, to, true)
		wantError(t, err, "already a lake")
	}
	must(0, purge(t, from))

	served := elsewhere(t, laketest.KindQuack, from)
	served.MetadataSchema = "Second lake"
	_, err := moveUnder(withWriter, t, from, served, true)
	wantError(t, err, "nothing was moved")
	wantError(t, with(t, served, false, nil), "there is no lake")
	must(move(t, from, served, true))
	sameHistory(t, history(t, served), history(t, from))
}

func TestAMoveRefusesInlinedRowsThatTheTargetCannotHold(t *testing.T) {
	t.Parallel()
	variants := laketest.NewPlace(t, laketest.KindDuckDB)
	stockExec(t, variants, "CREATE TABLE t AS SELECT 1::VARIANT AS v")
	to := elsewhere(t, laketest.KindSQLite, variants)
	_, err := move(t, variants, to, true)
	wantError(t, err, "cannot hold values of type VARIANT")
	if left := must(filepath.Glob(to.Dir + "/*")); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	backup := laketest.Place{Catalog: must(backUp(t, variants, variants.Dir)).Destination}
	_, err = move(t, backup, to, false)
	if !strings.Contains(problem.HintOf(err), "restore it to a DuckDB file") {
		t.Errorf("a restore: %v", err)
	}
	stockExec(t, variants, "CALL ducklake_flush_inlined_data('lake'); CREATE TABLE gone AS SELECT [2::VARIANT] AS v; DROP TABLE gone")
	_, err = move(t, variants, to, true)
	wantError(t, err, "the dropped table main.gone has inlined rows")
	must(0, purge(t, variants))
	must(move(t, variants, to, true))
	laketest.Stock(t, to).Expect("FROM t", "1")
}

// The extension inlines no GEOMETRY itself, but reads one that another writer has inlined.
func TestMoveInlinedGeometryAndNanoseconds(t *testing.T) {
	t.Parallel()
	from := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, from)
	stock.Exec(`CREATE TABLE t AS SELECT 'LINESTRING (0.1 0.30000000000000004, 1e100 -2)' AS g,
		'10:00:00.123456789'::TIME_NS AS clock, {'VARIANT': 1} AS s;
		UPDATE __ducklake_metadata_lake.ducklake_column SET column_type = 'geometry' WHERE column_name = 'g';
		ALTER TABLE __ducklake_metadata_lake.ducklake_inlined_data_1_1 ALTER g TYPE GEOMETRY`)
	stock.Close()
	for _, kind := range []string{laketest.KindSQLite, laketest.KindPostgres, laketest.KindDuckDB} {
		to := elsewhere(t, kind, from)
		must(move(t, from, to, true))
		stock := laketest.Stock(t, to)
		stock.Expect("SELECT typeof(g), * FROM t",
			"GEOMETRY|LINESTRING (0.1 0.30000000000000004, 1e+100 -2)|10:00:00.123456789|{'VARIANT': 1}")
		stock.Close()
		from = to
	}
}

func TestInlinedZerosKeepTheirSignsInACopyOfTheCatalog(t *testing.T) {
	t.Parallel()
	const contents = "SELECT x::VARCHAR, l::VARCHAR FROM t ORDER BY rowid"
	from := laketest.NewPlace(t, laketest.KindSQLite)
	stockExec(t, from, "CREATE TABLE t AS SELECT x, [x] AS l FROM unnest(['0.0', '-0.0', '0.0']::DOUBLE[]) r(x)")
	_, err := backUp(t, from, from.Dir)
	wantError(t, err, "both 0.0 and -0.0")

	stockExec(t, from, "INSERT INTO t VALUES (1, [1])")
	for _, kind := range []string{laketest.KindPostgres, laketest.KindDuckDB} {
		to := elsewhere(t, kind, from)
		must(move(t, from, to, true))
		laketest.Stock(t, to).Expect(contents, "0.0|[0.0]; -0.0|[-0.0]; 0.0|[0.0]; 1.0|[1.0]")
		from = to
	}
}

func TestNamesAndBoundsThatPostgresCannotHoldMoveAfterAFlush(t *testing.T) {
	t.Parallel()
	from := laketest.NewPlace(t, laketest.KindDuckDB)
	stockExec(t, from, `CREATE TABLE v AS SELECT chr(0) AS s FROM range(20); CREATE TABLE t AS SELECT 1 AS xmin;
		CREATE TABLE u AS SELECT 2 AS `+strings.Repeat("n", 70))
	to := elsewhere(t, laketest.KindPostgres, from)
	_, err := move(t, from, to, true)
	wantError(t, err, "has inlined rows")
	maintain(t, from)
	must(move(t, from, to, true))
	laketest.Stock(t, to).Expect("FROM t, u, (SELECT hex(s), count(*) FROM v GROUP BY 1)", "1|2|00|20")
}
