package ducklake_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func rowsText(t *testing.T, rows *ducklake.Rows, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	var texts []string
	for rows.Next() {
		row, targets := make([]any, len(rows.Columns())), make([]any, len(rows.Columns()))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			t.Fatal(err)
		}
		texts = append(texts, strings.TrimSpace(fmt.Sprintln(row...)))
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return strings.Join(texts, "; ")
}

func queryText(t *testing.T, lake *ducklake.Lake, query string, args ...any) string {
	t.Helper()
	rows, err := lake.Query(t.Context(), query, args...)
	if err != nil {
		t.Fatalf("%s with %v: %v", query, args, err)
	}
	return rowsText(t, rows, nil)
}

func TestABoundFilterFindsWhatAFullScanFinds(t *testing.T) {
	t.Parallel()
	lake := madeByStock(t, laketest.NewPlace(t, laketest.KindDuckDB), `
		CREATE TABLE late AS FROM range(100) r(id); ALTER TABLE late SET PARTITIONED BY (bucket(4, id));
		CREATE TABLE promoted AS SELECT range::INT AS x FROM range(20); ALTER TABLE promoted ALTER x TYPE DOUBLE;
		CREATE TABLE spelled AS SELECT '3.4028235e38'::FLOAT AS large, '0.43323618'::FLOAT AS long FROM range(20);
		INSERT INTO spelled SELECT 0.25, 0.25 FROM range(20);
		CREATE TABLE words AS SELECT ['m', 'm {AUTHOR}', 'z'][1 + range % 3] AS s FROM range(21);
		CREATE TABLE bloom AS SELECT unhex('00ff0' || range % 3) AS b, ['-0.0', '1', '-1'][1 + range % 3]::DOUBLE AS d,
			['nan', '1', '1'][1 + range % 3]::DOUBLE AS n FROM range(300)`)
	for _, test := range []struct {
		table, condition string
		args             []any
		want             string
	}{
		{"late", "id = ?", []any{4}, "1"},
		{"late", "id = ?", []any{"4"}, "1"},
		{"late", "id IN ($2, $1)", []any{4, 9}, "2"},
		{"late", "id = ANY(?)", []any{[]int64{4, 9}}, "2"},
		{"promoted", "x > ?", []any{1.5}, "18"},
		{"promoted", "x = ?", []any{1.5}, "0"},
		{"spelled", "large = ?::FLOAT", []any{float32(math.MaxFloat32)}, "20"},
		{"spelled", "long = ?::FLOAT", []any{float32(0.43323618)}, "20"},
		{"spelled", "long = ?", []any{float32(0.43323618)}, "20"},
		{"words", "s = ?", []any{"m {AUTHOR}"}, "7"},
		{"words", "s = $word", []any{sql.Named("word", new("m {AUTHOR}"))}, "7"},
		{"words", "s = ? || ?", []any{"m {AUT", "HOR}"}, "7"},
		{"bloom", "b = ?", []any{[]byte{0, 0xff, 1}}, "100"},
		{"bloom", "d = ?", []any{0.0}, "100"},
		{"bloom", "d = ?", []any{0}, "100"},
		{"bloom", "d = ?", []any{sql.NullFloat64{Valid: true}}, "100"},
		{"bloom", "d IN (?, ?)", []any{0.0, 0.5}, "100"},
		{"bloom", "d = ANY(?)", []any{[]float64{0, 0.5}}, "100"},
		{"bloom", "n = ?", []any{math.NaN()}, "100"},
		{"bloom", "n <> ?", []any{1.0}, "100"},
	} {
		filtered := queryText(t, lake, "SELECT count(*) FROM "+test.table+" WHERE "+test.condition, test.args...)
		scanned := queryText(t, lake, "SELECT count(*) FILTER ("+test.condition+") FROM "+test.table, test.args...)
		if filtered != scanned || scanned != test.want {
			t.Errorf("%+v: the filter finds %s, and a full scan %s", test, filtered, scanned)
		}
	}
	// The guard sees the value, and so leaves a harmless one to skip files.
	for value, want := range map[float64]string{1: "false", 0: "true"} {
		got := queryText(t, lake, "SELECT DISTINCT "+scansAll+" FROM bloom WHERE d = ?", value)
		if got != want {
			t.Errorf("with %v, scanning all is %s", value, got)
		}
	}
	result, err := lake.Exec(t.Context(), "DELETE FROM bloom WHERE d = ?", ducklake.ExecOptions{}, 0.0)
	if err != nil || *result.Statements[0].Rows != 100 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestParametersGetTheirArguments(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	for _, test := range []struct {
		query string
		args  []any
		want  string
	}{
		{"SELECT ?, '?', ? -- ?", []any{1, "a"}, "1 ? a"},
		{"SELECT $2, ?1, $2, ?", []any{1, 2, 3}, "2 1 2 3"},
		{"SELECT $B, $a, $$ $c $$", []any{sql.Named("a", 1), sql.Named("b", 2)}, "2 1  $c"},
		{"SET VARIABLE v = 5; SELECT id FROM t WHERE id>?AND id<getvariable('v') LIMIT?", []any{3, 1}, "4"},
		{"SELECT ? IS NULL, count(*) FROM query_table(?)", []any{nil, "t"}, "true 100"},
	} {
		got := queryText(t, lake, test.query, test.args...)
		if got != test.want {
			t.Errorf("%s gives %q, want %q", test.query, got, test.want)
		}
	}
	for query, args := range map[string][]any{
		"SELECT ?":                     nil,
		"SELECT ?, ?":                  {1},
		"SELECT 1":                     {1},
		"SELECT $0":                    {1},
		"SELECT $a":                    {sql.Named("b", 1)},
		"SET VARIABLE v = ?; SELECT 1": {1},
	} {
		_, err := lake.Query(t.Context(), query, args...)
		if ducklake.KindOf(err) != ducklake.KindUsage {
			t.Errorf("%s with %v: %v", query, args, err)
		}
	}
	_, err := lake.Query(t.Context(), "DELETE FROM t WHERE id = ?", 1)
	expectRefusal(t, "a delete", err, "a query is read-only")
	_, err = lake.Query(t.Context(), "FROM query(?)", "FROM ducklake_expire_snapshots('lake', versions => [0])")
	expectRefusal(t, "maintenance in an argument", err, "use `lakectl expire`")
}

func TestABoundPathIsReachedAndReadOnce(t *testing.T) {
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	file := place.OnS3(t).DataPath + "a.parquet"
	lake := filledLake(t, place)
	execute(t, lake, "COPY t TO "+laketest.Quote(file))
	if err := lake.Close(); err != nil {
		t.Fatal(err)
	}
	lake, err := ducklake.Open(t.Context(), place.Catalog, ducklake.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer lake.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	fmt.Fprint(writer, "id\n3\n4\n")
	writer.Close()
	got := queryText(t, lake, "SELECT sum(id) FROM read_parquet(?) JOIN read_csv(?) USING (id)", file, fmt.Sprint("/dev/fd/", reader.Fd()))
	if got != "7" {
		t.Errorf("got %s", got)
	}
}

func TestABoundTimeInAGapIsRefused(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	lake := madeByStock(t, place, "CREATE TABLE t AS SELECT 1 AS id; INSERT INTO t VALUES (2); INSERT INTO t VALUES (4)")
	log, err := lake.Snapshots(t.Context(), ducklake.SnapshotFilter{})
	if err != nil {
		t.Fatal(err)
	}
	laketest.Stock(t, place).Exec("CALL ducklake_expire_snapshots('lake', versions => [2])")
	east := time.FixedZone("", 5*60*60)
	const query = "SET TimeZone = 'America/Lima'; SELECT ?, sum(id) FROM t AT (TIMESTAMP => ?)"
	got := queryText(t, lake, query, "sum", log[2].Time.In(east))
	if got != "sum 1" {
		t.Errorf("got %s", got)
	}
	_, err = lake.Query(t.Context(), query, "sum", log[1].Time.In(east))
	expectRefusal(t, query, err, "may have expired")
}

func TestRowsAreTypedAndOutliveTheLake(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	const id = "0198c0de-0000-7000-8000-000000000001"
	rows, err := lake.Query(t.Context(), `SELECT sum(id) AS n, -0.50::DECIMAL(38,2) AS n, 1.25 AS f, ?::UUID AS u,
		DATE '2026-03-14' AS d, NULL::VARCHAR AS s, [1, 2] AS l FROM t`, id)
	if err != nil {
		t.Fatal(err)
	}
	execute(t, lake, "DROP TABLE t")
	if err := lake.Close(); err != nil {
		t.Fatal(err)
	}
	var (
		sum           int
		decimal, uuid string
		fraction      float64
		day           time.Time
		null          *string
		list          []any
	)
	if !rows.Next() {
		t.Fatal(rows.Err())
	}
	if err := rows.Scan(&sum, &decimal, &fraction, &uuid, &day, &null, &list); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(rows.Columns(), sum, decimal, fraction, uuid, day.Format(time.DateOnly), null, list, rows.Next(), rows.Close())
	want := "[{n HUGEINT} {n DECIMAL(38,2)} {f DECIMAL(3,2)} {u UUID} {d DATE} {s VARCHAR} {l INTEGER[]}] " +
		"4950 -0.50 1.25 " + id + " 2026-03-14 <nil> [1 2] false <nil>\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestEveryTypeCanBeRead(t *testing.T) {
	t.Parallel()
	lake := filledLake(t, laketest.NewPlace(t, laketest.KindDuckDB))
	queryText(t, lake, "SELECT *, row(1, 2), NULL FROM test_all_types()")
	got := queryText(t, lake, `SELECT id, {a: id}::VARIANT, [id::VARIANT], ?::JSON, '10:00:00.123456789'::TIME_NS
		FROM t WHERE id < ? ORDER BY id DESC`, "[9007199254740993]", 2)
	const rest = " [9007199254740993] 10:00:00.123456789"
	if got != `1 {"a":1} [1]`+rest+`; 0 {"a":0} [0]`+rest {
		t.Errorf("got %s", got)
	}
	for _, query := range []string{"EXPLAIN FROM t", "PRAGMA version", "CALL range(2)", "SUMMARIZE t", "PIVOT t ON id % 2"} {
		queryText(t, lake, query)
	}
}

func TestBoundWritesAreExactOrRefused(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		lake := madeByStock(t, place, "CREATE TABLE t (id INT, d DOUBLE, s VARCHAR, h HUGEINT)")
		exec := func(sql string, args ...any) error {
			_, err := lake.Exec(t.Context(), sql, ducklake.ExecOptions{}, args...)
			return err
		}
		negativeZero := math.Copysign(0, -1)
		err := errors.Join(
			exec("INSERT INTO t (id, d, s) VALUES (1, ?, ?)", 0.09387810013778071, "it's"),
			exec("INSERT INTO t (id, d) VALUES (?, ?)", 2, negativeZero),
			exec("INSERT INTO t (id, d) SELECT 3 + range % 2, if(range % 2 = 0, ?, ?) FROM range(40)", 0.0, negativeZero),
			exec("UPDATE t SET s = ? WHERE id = ?", "new", 4))
		if err != nil {
			t.Fatal(err)
		}
		for want, err := range map[string]error{
			"holds {AUTHOR}":       exec("INSERT INTO t (s) VALUES (?)", "{AUTHOR}"),
			"holds {DATA_PATH}":    exec("UPDATE t SET s = ? WHERE id = 1", "{DATA_PATH}"),
			"type HUGEINT":         exec("INSERT INTO t (h) SELECT ?::HUGEINT FROM range(20)", "1180591620717411303425"),
			"only a single INSERT": exec("CREATE TABLE u AS SELECT ? AS x", 1),
			"takes arguments":      exec("DELETE FROM t; DELETE FROM t WHERE id = ?", 1),
		} {
			expectRefusal(t, "a bound write", err, want)
		}
		judge(t, lake, place).Expect("SELECT id, d::VARCHAR, s, count(*) FROM t GROUP BY ALL ORDER BY id",
			"1|0.09387810013778071|it's|1; 2|-0.0|NULL|1; 3|0.0|NULL|20; 4|-0.0|new|20")
	})
}
