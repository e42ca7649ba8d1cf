package migrate_test

import (
	"fmt"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/migrate"
)

func structOf(id int, name, fields string) string {
	return fmt.Sprintf(`{"id": %d, "name": %q, "required": false, "type": {"type": "struct", "fields": [%s]}}`, id, name, fields)
}

func TestSchemaEvolution(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	tb := newTable(t, "1 id int", "2 f float", "3 gone string",
		structOf(4, "s", `{"id": 5, "name": "a", "type": "int", "required": false}`))
	tb.Version = 3
	first := tb.Commit(tb.Data("SELECT 1 AS id, 0.1::FLOAT AS f, 'it''s' AS gone, {a: 5} AS s"))
	tb.SetSchema("2 g double", `{"id": 1, "name": "id", "type": "long", "required": true, "doc": "the key"}`,
		structOf(4, "s", `{"id": 6, "name": "n", "type": "string", "required": false},
			{"id": 5, "name": "b", "type": "long", "required": false}`),
		`{"id": 7, "name": "gone", "type": "int", "required": false, "initial-default": 7, "write-default": 8}`, "8 secret string")
	tb.Commit(tb.Data("SELECT 2::DOUBLE AS g, 5000000000 AS id, {n: 'x', b: 6::BIGINT} AS s, 0 AS gone, 'hidden' AS secret"))
	tb.SetSchema("2 g double", `{"id": 1, "name": "id", "type": "long", "required": true, "doc": "the key"}`,
		structOf(4, "s", `{"id": 6, "name": "n", "type": "string", "required": false},
			{"id": 5, "name": "b", "type": "long", "required": false}`),
		`{"id": 7, "name": "gone", "type": "int", "required": false, "initial-default": 7, "write-default": 8}`)
	tb.Extra["properties"] = `{"comment": "all of it"}`
	tb.Extra["sort-orders"] = `[{"order-id": 0, "fields": [
		{"source-id": 2, "transform": "identity", "direction": "desc", "null-order": "nulls-last"},
		{"source-id": 7, "transform": "identity", "direction": "asc", "null-order": "nulls-first"}]}]`
	expectNote(t, l.bring(saved(tb), migrate.Options{}).Notes, `sort order stops before "gone"`)
	l.stock(func(db *laketest.DuckDB) {
		db.Expect("FROM "+at(db, "t", first), "1|0.1|it's|{'a': 5}")
		db.Expect("FROM t ORDER BY id", "0.10000000149011612|1|{'n': NULL, 'b': 5}|7; 2.0|5000000000|{'n': x, 'b': 6}|0")
		expectIDs(db, "t WHERE g = 0.1::FLOAT::DOUBLE AND gone = 7 AND id < 5", "1")
		db.Expect(`SELECT comment FROM duckdb_tables() WHERE table_name = 't'
			UNION ALL SELECT comment FROM duckdb_columns() WHERE table_name = 't' AND comment IS NOT NULL`, "all of it; the key")
		db.Expect("SELECT expression, sort_direction FROM __ducklake_metadata_lake.ducklake_sort_expression ORDER BY sort_id",
			`"f"|DESC; "g"|DESC`)
		db.Exec("INSERT INTO t (id) VALUES (3)")
		db.Expect("SELECT gone FROM t WHERE id = 3", "8")
		if db.Try("INSERT INTO t (g) VALUES (1)") == nil {
			t.Error("a required column took NULL")
		}
		db.Exec("CHECKPOINT")
	})
}

func TestADroppedColumnsDataStaysHidden(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long", "2 secret string")
	tb.Commit(tb.Data("SELECT 1::BIGINT AS id, 'hidden' AS secret"))
	tb.SetSchema("1 id long")
	tb.Commit(tb.Data(ids(2, 3)))
	l.bring(saved(tb), migrate.Options{History: 1})
	l.stock(func(db *laketest.DuckDB) {
		db.Exec("ALTER TABLE t ADD COLUMN fresh VARCHAR")
		db.Expect("FROM t ORDER BY id", "1|NULL; 2|NULL")
	})
}

func TestASortedTableWithARenamedKeyCanBeCompacted(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 old long")
	tb.Commit(tb.Data("SELECT 2::BIGINT AS old"), tb.Data("SELECT 1::BIGINT AS old"))
	tb.SetSchema("1 id long")
	tb.Extra["sort-orders"] = `[{"order-id": 0, "fields": [
		{"source-id": 1, "transform": "identity", "direction": "asc", "null-order": "nulls-last"}]}]`
	l.bring(saved(tb), migrate.Options{})
	l.stock(func(db *laketest.DuckDB) {
		db.Exec("CHECKPOINT; INSERT INTO t FROM range(3, 20); CHECKPOINT")
		expectIDs(db, "t WHERE id < 5", "1 2 3 4")
	})
}

func TestEveryTransform(t *testing.T) {
	t.Parallel()
	moment := func(text string) ice.Literal {
		at, err := time.Parse(time.DateTime, text)
		must(t, err)
		return ice.NewLiteral(ice.Timestamp(at.UnixMicro()))
	}
	type value struct {
		sql     string
		literal ice.Literal
	}
	moments := [2]value{
		{"TIMESTAMP '1969-12-31 23:30:00'", moment("1969-12-31 23:30:00")},
		{"TIMESTAMP '2024-02-29 05:00:00'", moment("2024-02-29 05:00:00")},
	}
	texts := [2]value{{"'o''clock/é'", ice.NewLiteral("o'clock/é")}, {"'zebra'", ice.NewLiteral("zebra")}}
	longs := [2]value{{"-5::BIGINT", ice.NewLiteral(int64(-5))}, {"34::BIGINT", ice.NewLiteral(int64(34))}}
	dates := [2]value{{"DATE '1969-12-31'", ice.NewLiteral(ice.Date(-1))}, {"DATE '1971-01-01'", ice.NewLiteral(ice.Date(365))}}
	one, two := uuid.MustParse("00000000-0000-0000-0000-000000000001"), uuid.MustParse("f0000000-0000-0000-0000-000000000002")
	uuids := [2]value{{"UUID '" + one.String() + "'", ice.NewLiteral(one)}, {"UUID '" + two.String() + "'", ice.NewLiteral(two)}}
	cases := []struct {
		transform, kind string
		values          [2]value
		keys, first     string
	}{
		{"identity", "string", texts, "identity", "o'clock/é"},
		{"identity", "date", dates, "identity", "1969-12-31"},
		{"identity", "timestamp", moments, "identity", "1969-12-31 23:30:00"},
		{"year", "date", dates, "year", "1969"},
		{"month", "timestamp", moments, "year month", "1969 12"},
		{"day", "timestamp", moments, "year month day", "1969 12 31"},
		{"hour", "timestamp", moments, "year month day hour", "1969 12 31 23"},
		{"bucket[16]", "long", longs, "bucket(16)", ""},
		{"bucket[16]", "string", texts, "bucket(16)", ""},
		{"bucket[16]", "uuid", uuids, "NULL", "NULL"},
		{"truncate[10]", "long", longs, "NULL", "NULL"},
		{"void", "long", longs, "NULL", "NULL"},
	}
	l := newLake(t)
	var tables []*icebergtest.Table
	for i, c := range cases {
		tb := icebergtest.New(t, fmt.Sprint(t.TempDir(), "/t", i), "1 id int", "2 v "+c.kind)
		tb.SetSpec("2 " + c.transform)
		for id, v := range []value{c.values[0], c.values[0], c.values[1], {"CASE WHEN false THEN " + c.values[0].sql + " END", nil}} {
			name := fmt.Sprintf("data/folder%d/f.parquet", id)
			tb.Commit(tb.Existing(name, tb.Parquet(name, fmt.Sprintf("SELECT %d AS id, %s AS v", id, v.sql), "{id: 1, v: 2}"), v.literal))
		}
		tables = append(tables, tb)
	}
	m, err := l.try(saved(tables...), migrate.Options{})
	must(t, err)
	expectNote(t, m.Tables[10].Notes, "truncate[10](v) is dropped")
	l.stock(func(db *laketest.DuckDB) {
		for i, c := range cases {
			table := fmt.Sprint("t", i)
			mine := "JOIN __ducklake_metadata_lake.ducklake_table USING (table_id) WHERE table_name = " + laketest.Quote(table)
			db.Expect(`SELECT string_agg(transform, ' ' ORDER BY partition_key_index)
				FROM __ducklake_metadata_lake.ducklake_partition_column
				SEMI JOIN (FROM __ducklake_metadata_lake.ducklake_partition_info WHERE end_snapshot IS NULL) USING (partition_id)
				`+mine, c.keys)
			if c.first != "" {
				db.Expect(`SELECT (SELECT string_agg(partition_value, ' ' ORDER BY partition_key_index)
					FROM __ducklake_metadata_lake.ducklake_file_partition_value `+
					mine+" GROUP BY data_file_id ORDER BY data_file_id LIMIT 1)", c.first)
			}
			expectFilesRead(t, db, "FROM "+table+" WHERE v = "+c.values[1].sql, 1)
			expectIDs(db, fmt.Sprintf("%s AT (VERSION => %d) WHERE v = %s", table, i+1, c.values[0].sql), "0")
			db.Exec(fmt.Sprintf("INSERT INTO %s SELECT 9, %s FROM range(11)", table, c.values[0].sql))
		}
		db.Exec("CHECKPOINT")
		for i, c := range cases {
			expectIDs(db, fmt.Sprintf("(SELECT DISTINCT id FROM t%d WHERE v = %s)", i, c.values[0].sql), "0 1 9")
			expectIDs(db, fmt.Sprintf("t%d WHERE v IS NULL", i), "3")
		}
	})
}

func TestBucketsAreDeclaredOnlyWhileEveryFileHasOne(t *testing.T) {
	t.Parallel()
	l, tb := newLake(t), newTable(t, "1 id long")
	plain := tb.Data(ids(1, 3))
	tb.Commit(plain)
	tb.SetSpec("1 bucket[8]")
	mixed := tb.Commit(tb.Data(ids(3, 4), ice.NewLiteral(int64(3))))
	expectNote(t, l.bring(saved(tb), migrate.Options{}).Notes, "bucket is dropped")
	tb.Replace(files(plain), tb.Data(ids(1, 2), ice.NewLiteral(int64(1))))
	l.bring(saved(tb), migrate.Options{})
	l.stock(func(db *laketest.DuckDB) {
		expectIDs(db, at(db, "t", mixed)+" WHERE id = 2", "2")
		expectIDs(db, "t WHERE id IN (1, 3)", "1 3")
		db.Expect("SELECT begin_snapshot FROM __ducklake_metadata_lake.ducklake_partition_info WHERE end_snapshot IS NULL", "3")
	})
}

func TestFilesThatTheExtensionWouldMisread(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	tb := newTable(t, "1 id long", "2 name string", "3 at timestamptz", "4 p string",
		`{"id": 5, "name": "l", "required": false,
			"type": {"type": "list", "element-id": 6, "element": "string", "element-required": false}}`)
	tb.Extra["properties"] = `{"schema.name-mapping.default": "[{\"field-id\": 1, \"names\": [\"id\", \"old_id\"]}, ` +
		`{\"field-id\": 2, \"names\": [\"name\"]}, {\"field-id\": 5, \"names\": [\"l\"]}]"}`
	tb.SetSpec("4 identity")
	file := func(name, query, ids, partition string) *icebergtest.File {
		return tb.Existing(name, tb.Parquet(name, query, ids), ice.NewLiteral(partition))
	}
	lineage := file("data/p=x/lineage.parquet", "SELECT id, 0::BIGINT AS _row_id, 77::BIGINT AS seq "+ids(6, 9),
		"{id: 1, _row_id: 2147483540, seq: 2147483539}", "x")
	tb.Commit(
		file("data/p=a%20b/[mapped].parquet", "SELECT 'n' AS name, 'junk' AS p0, 1 AS old_id, ['e'] AS l", "", "a b"),
		file("data/p=null/2.parquet", ids(2, 3), "{id: 1}", "null"),
		file("data/elsewhere/3.parquet", ids(3, 4), "{id: 1}", "y"),
		file("data/p=x/bytes.parquet", "SELECT 4 AS id, encode('é') AS name, [encode('ü')] AS l", "", "x"),
		file("data/p=x/naive.parquet", `SELECT 5 AS id, TIMESTAMP '2020-01-01' AS "at"`, "{id: 1, 'at': 3}", "x"),
		lineage)
	tb.Commit(tb.Positions(map[*icebergtest.File][]int64{lineage: {1}}, ice.NewLiteral("x")))
	if report := l.bring(saved(tb), migrate.Options{}); report.CopiedFiles != 5 {
		t.Errorf("%+v", report)
	}
	l.stock(func(db *laketest.DuckDB) {
		db.Exec("SET TimeZone = 'Asia/Tokyo'")
		db.Expect("FROM t ORDER BY id", "1|n|NULL|a b|[e]; 2|NULL|NULL|null|NULL; 3|NULL|NULL|y|NULL; 4|é|NULL|x|[ü]; "+
			"5|NULL|2020-01-01 09:00:00+09|x|NULL; 6|NULL|NULL|x|NULL; 8|NULL|NULL|x|NULL")
		db.Expect("SELECT count(DISTINCT rowid), max(snapshot_id) FROM t", "7|1")
		expectIDs(db, "t WHERE p = 'null' AND p IS NOT NULL", "2")
	})
}

func TestEveryTypeArrivesAndPrunesRightly(t *testing.T) {
	t.Parallel()
	types := [][3]string{
		{"boolean", "false", "true"}, {"int", "-7", "9"},
		{"float", "-1.1::FLOAT", "'nan'::FLOAT"}, {"double", "'-inf'::DOUBLE", "0.1::DOUBLE"},
		{"decimal(9,2)", "-1.5::DECIMAL(9,2)", "2.25::DECIMAL(9,2)"}, {"decimal(38,10)", "-1e20::DECIMAL(38,10)", "1e20::DECIMAL(38,10)"},
		{"date", "DATE '0044-03-15 (BC)'", "DATE '2024-02-29'"}, {"time", "TIME '00:00:01.5'", "TIME '23:00:00'"},
		{"timestamp", "TIMESTAMP '1969-12-31 23:59:59.999999'", "TIMESTAMP '2024-01-01'"},
		{"timestamptz", "TIMESTAMPTZ '2024-01-01 01:00:00+05'", "TIMESTAMPTZ '2024-01-01 00:00:00+00'"},
		{"timestamp_ns", "TIMESTAMP_NS '2024-01-01 00:00:00.000000001'", "TIMESTAMP_NS '2024-01-01 00:00:00.000000002'"},
		{"string", "''", "repeat('é', 400)"}, {"binary", `'\x00'::BLOB`, `'\xFF'::BLOB`}, {"fixed[1]", "'a'::BLOB", "'b'::BLOB"},
		{"variant", "1::VARIANT", "{a: 'b'}::VARIANT"},
	}
	columns, low, high := []string{"1 id int"}, "SELECT 1 AS id", "SELECT 2 AS id"
	for i, c := range types {
		columns = append(columns, fmt.Sprintf("%d c%d %s", i+2, i, c[0]))
		low, high = low+fmt.Sprintf(", %s AS c%d", c[1], i), high+fmt.Sprintf(", %s AS c%d", c[2], i)
	}
	for _, options := range [][]string{nil, {"ENCRYPTED"}} {
		l, tb := lakeAt(t, laketest.NewPlace(t, laketest.KindDuckDB), options...), newTable(t, columns...)
		tb.Version = 3
		both := tb.Data(low + " UNION ALL " + high + " UNION ALL " + high)
		tb.Commit(tb.Data(low), both, tb.Vector(both, []uint64{2}))
		l.bring(saved(tb), migrate.Options{})
		l.stock(func(db *laketest.DuckDB) {
			db.Expect("FROM t ORDER BY id", db.Text(low+" UNION ALL "+low+" UNION ALL "+high))
			for i, c := range types[:len(types)-1] {
				expectIDs(db, fmt.Sprintf("t WHERE c%d = %s", i, c[1]), "1 1")
				expectIDs(db, fmt.Sprintf("t WHERE c%d > %s", i, c[1]), "2")
				if options == nil {
					expectIDs(db, fmt.Sprintf("t WHERE c%d <> %s", i, c[1]), "2")
				}
			}
		})
	}
}
