package datafile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/native"
)

// flatTypes has, for each type that is written without DuckDB, SQL for a value by n, and then values at its edges.
var flatTypes = [][]string{
	{"BOOLEAN", "n % 2 = 0"},
	{"TINYINT", "n % 200 - 100", "-128", "127"},
	{"SMALLINT", "n % 30000 - 9", "-32768"},
	{"INTEGER", "n - 9", "-2147483648", "2147483647"},
	{"BIGINT", "n * 1000003 - 9", "-9223372036854775808", "9223372036854775807"},
	{"UTINYINT", "n % 256", "255"},
	{"USMALLINT", "n % 65536", "65535"},
	{"UINTEGER", "n * 7", "4294967295"},
	{"UBIGINT", "hash(n)", "18446744073709551615"},
	{"FLOAT", "n / 8 - 1", "nan", "-0.0", "-inf"},
	{"DOUBLE", "n / 7 - 1", "nan", "-0.0", "inf", "5e-324"},
	{"VARCHAR", "'é' || n", "", strings.Repeat("€", 100), strings.Repeat("z€", 100)},
	{"JSON", "'{\"a\":  ' || n || '}'", "1.0000000000000000000001"},
	{"BLOB", "encode(n::VARCHAR)", "", `\x00\xFF`},
	{"UUID", "md5(n::VARCHAR)", "ffffffff-ffff-ffff-ffff-ffffffffffff"},
	{"DATE", "DATE '1969-12-25' + n::INT", "infinity", "-infinity", "0044-03-15 (BC)"},
	{"TIME", "TIME '00:00:00.5' + to_milliseconds(n)", "24:00:00"},
	{"TIMESTAMP", "make_timestamp(n * 1000001 - 9)", "infinity", "-infinity", "12026-01-01"},
	{"TIMESTAMPTZ", "make_timestamptz(n * 1000001 - 9)", "infinity", "-infinity"},
	{"TIMESTAMP_MS", "make_timestamp(n * 1000 - 9000)", "0001-01-01"},
	{"TIMESTAMP_NS", "make_timestamp_ns(n * 1000001 - 9)", "2262-01-01 00:00:00.000000001"},
	{"DECIMAL(4,2)", "n % 9000 / 100 - 1", "-99.99"},
	{"DECIMAL(18,3)", "n / 8 - 1", "-999999999999999.999"},
	{"DECIMAL(38,2)", "n - 9", "-999999999999999999999999999999999999.99"},
}

func eachType(each func(name string, kind []string) string) string {
	all := make([]string, len(flatTypes))
	for i, kind := range flatTypes {
		all[i] = each(fmt.Sprint("c", i), kind)
	}
	return strings.Join(all, ", ")
}

var createFlat = "CREATE TABLE t (" + eachType(func(name string, kind []string) string { return name + " " + kind[0] }) + ");"

// insertFlat adds rows with so many distinct values, and some of NULLs.
func insertFlat(rows, distinct int) string {
	return fmt.Sprintf("INSERT INTO t SELECT %s FROM (SELECT if(i %% 7 = 3, NULL, i * 31 %% %d) AS n FROM range(%d) r(i));",
		eachType(func(_ string, kind []string) string { return "(" + kind[1] + ")::" + kind[0] }), distinct, rows)
}

func insertEdges() (sql string) {
	for edge := 2; edge < 6; edge++ {
		sql += "INSERT INTO t SELECT " + eachType(func(_ string, kind []string) string {
			return engine.Literal(kind[min(edge, len(kind)-1)]) + "::" + kind[0]
		}) + ";"
	}
	return strings.ReplaceAll(sql, "'n % 2 = 0'", "true")
}

// contents tells apart whatever prints differently, such as 0.0 and -0.0.
const contents = "SELECT count(*), md5(string_agg(concat(rowid, snapshot_id, t::VARCHAR), '' ORDER BY rowid)) FROM t t"

// lookups counts the rows that meet many conditions, each by the given SQL.
func lookups(db *laketest.DuckDB, count, from string) string {
	var counts []string
	for i, kind := range flatTypes {
		value := db.Text(fmt.Sprintf("SELECT (%s)::%s::VARCHAR FROM (SELECT 31::BIGINT AS n)", kind[1], kind[0]))
		for _, value := range append([]string{value}, kind[2:]...) {
			for _, operator := range []string{"=", ">=", "<="} {
				counts = append(counts, fmt.Sprintf(count, fmt.Sprintf("c%d %s %s::%s", i, operator, engine.Literal(value), kind[0])))
			}
		}
	}
	return db.Text("SELECT " + strings.Join(counts, ", ") + from)
}

// replaceAll makes a file the table's only one, with no rows left inlined.
func (tb table) replaceAll(t *testing.T, file catalog.DataFile, inlined ...catalog.InlinedRows) {
	t.Helper()
	file.ID, file.TableID = 1000, tb.id
	origin := catalog.Origin{FirstInserted: 2, FirstRowID: file.RowIDStart}
	replacement := catalog.Replacement{
		Table:   catalog.Table{ID: tb.id, Dir: tb.target.Dir},
		Flushed: inlined,
		Added:   []catalog.NewFile{{Written: file, Origin: origin}},
	}
	must(t, tb.catalog.Write(t.Context(), func(tx *catalog.Tx) error {
		files, err := tx.Files().Data(t.Context(), catalog.FileFilter{})
		must(t, err)
		for _, old := range files {
			replacement.Replaced = append(replacement.Replaced, catalog.FileState{DataFile: old})
		}
		_, err = tx.Files().Replace(t.Context(), replacement)
		return err
	}))
	tb.close()
}

func (tb table) merge(t *testing.T, rowIDs bool) (catalog.DataFile, error) {
	output := Output{To: tb.target, Output: native.Output{RowIDs: rowIDs, Snapshots: true}}
	for _, file := range tb.source.Files {
		output.Count += file.Rows
	}
	merge, err := tb.Inspect(t.Context(), tb.target, tb.source, native.Work{}, 1)
	must(t, err)
	if merge == nil {
		return catalog.DataFile{}, errUnsupported
	}
	files, err := merge.Write(t.Context(), []Output{output}, nil)
	return files[0].DataFile, err
}

var errUnsupported = errors.New("left to DuckDB")

// readInlined returns the rows of the table's only inlined table.
func (tb table) readInlined(t *testing.T) (inlined catalog.InlinedRows, rows Rows) {
	must(t, tb.catalog.Read(t.Context(), func(tx *catalog.Tx) error {
		all, err := tx.Inlined().Rows(t.Context(), nil, catalog.Present, 1)
		must(t, err)
		for _, ofTable := range all {
			inlined = ofTable[0]
		}
		tables, err := ReadInlined(t.Context(), tx, []catalog.InlinedRows{inlined}, tb.source.Columns)
		rows = tables[0]
		return err
	}))
	return inlined, rows
}

func TestAMergedFileReadsAndFiltersAsItsInputsDid(t *testing.T) {
	setCompression := func(name string) string { return "CALL lake.set_option('parquet_compression', '" + name + "');" }
	for name, test := range map[string]struct{ history, groups string }{
		"small files": {insertFlat(100, 5) + insertEdges() + insertFlat(300, 1000) + insertFlat(1, 1), "405"},
		"large groups are kept": {
			insertFlat(50, 5) + insertFlat(31_000, 300) + insertFlat(9, 5) + insertFlat(8, 5) +
				setCompression("zstd") + insertFlat(31_000, 31_001),
			"50; 31000; 17; 31000",
		},
		"changed columns": {
			setCompression("uncompressed") + insertFlat(20, 2) +
				"ALTER TABLE t ADD gone INT; ALTER TABLE t ADD a INT; INSERT INTO t (gone, a) VALUES (1, 2);" +
				"ALTER TABLE t DROP gone; ALTER TABLE t RENAME a TO \"b \"\"c\"; ALTER TABLE t ADD late VARCHAR", "21",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place := laketest.NewPlace(t, laketest.KindDuckDB)
			stock := laketest.Stock(t, place, "DATA_INLINING_ROW_LIMIT 0")
			stock.Exec(createFlat + test.history)
			want := stock.Text(contents) + lookups(stock, "count(*) FILTER (%s)", " FROM t")
			stock.Close()

			tb := openTable(t, place)
			merged, err := tb.merge(t, true)
			must(t, err)
			// Merging it once more reads what was written, its hidden columns too.
			tb.source.Files = []catalog.DataFile{merged}
			merged, err = tb.merge(t, false)
			must(t, err)
			merged.RowIDStart = catalog.Some(0)
			tb.replaceAll(t, merged)

			stock = laketest.Stock(t, place)
			// These go by the file's bounds and Bloom filters. The table's bounds are the extension's, which are too low for long text.
			stock.Exec("SET disabled_optimizers = 'statistics_propagation'")
			if got := stock.Text(contents) + lookups(stock, "(SELECT count(*) FROM t WHERE %s)", ""); got != want {
				t.Errorf("contents and lookups = %s\nwant                   %s", got, want)
			}
			groups := "SELECT row_group_num_rows FROM parquet_metadata('" + merged.Path + "') WHERE column_id = 0 ORDER BY row_group_id"
			if got := stock.Text(groups); got != test.groups {
				t.Errorf("row groups = %s, want %s", got, test.groups)
			}
		})
	}
}

func TestAMergedFileHasTheSchemaStatisticsAndFiltersOfDuckDBs(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec(createFlat + insertFlat(2000, 100))
	describe := func() (all string) {
		file := stock.Text("SELECT data_file FROM ducklake_list_files('lake', 't')")
		for i, kind := range flatTypes {
			bounds := fmt.Sprintf("min_value::%s, max_value::%[1]s", kind[0])
			if kind[0] == "BLOB" { // which the extension does not skip files by
				bounds = "0"
			}
			all += stock.Text(fmt.Sprintf(`SELECT value_count, null_count, contains_nan, %s
				FROM __ducklake_metadata_lake.ducklake_file_column_stats
				SEMI JOIN __ducklake_metadata_lake.ducklake_data_file USING (data_file_id) WHERE column_id = %d`, bounds, i+1)) + "\n"
		}
		return all + stock.Text("SELECT * EXCLUDE (file_name) FROM parquet_schema('"+file+"') WHERE name LIKE 'c%'") +
			stock.Text("SELECT bloom_filter_excludes FROM parquet_bloom_probe('"+file+"', 'c11', 'é5x')") +
			stock.Text("SELECT stats_min_value, stats_max_value, stats_null_count FROM parquet_metadata('"+file+"') "+
				"WHERE path_in_schema LIKE 'c%' AND type <> 'FLOAT'")
	}
	want := describe()
	stock.Close()

	tb := openTable(t, place)
	merged, err := tb.merge(t, true)
	must(t, err)
	tb.replaceAll(t, merged)
	stock = laketest.Stock(t, place)
	if got := describe(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestInlinedRowsOfEveryFlatTypeAreWrittenAsTheyRead(t *testing.T) {
	t.Parallel()
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		stock := laketest.Stock(t, place)
		stock.Exec(createFlat + insertFlat(9, 2) + insertEdges())
		want := stock.Text(contents)
		stock.Close()

		tb := openTable(t, place)
		inlined, rows := tb.readInlined(t)
		output := Output{To: tb.target, Count: 13, Output: native.Output{RowIDs: true, Snapshots: true}}
		written, err := tb.WriteRows(t.Context(), tb.source.Columns, output, slices.Values(rows))
		must(t, err)
		tb.replaceAll(t, written.DataFile, inlined)
		if got := laketest.Stock(t, place).Text(contents); got != want {
			t.Errorf("contents = %s, want %s", got, want)
		}
	})
}

func TestWhatIsUnusualIsLeftToDuckDBBeforehand(t *testing.T) {
	t.Parallel()
	const forgetVersion = "DELETE FROM __ducklake_metadata_lake.ducklake_metadata WHERE key = 'parquet_version'"
	for name, change := range map[string]string{
		"a finer type":        "ALTER TABLE t ALTER a TYPE DOUBLE",
		"a default":           "ALTER TABLE t ADD b INT DEFAULT 5",
		"another type":        "ALTER TABLE t ADD b INTERVAL",
		"a new field":         "ALTER TABLE t ADD b STRUCT(x INT); INSERT INTO t VALUES (1, {x: 2}); ALTER TABLE t ADD b.y INT",
		"another compression": "CALL lake.set_option('parquet_compression', 'brotli')",
		"a size of row group": "CALL lake.set_option('parquet_row_group_size', 5000)",
		"too few rows":        "UPDATE __ducklake_metadata_lake.ducklake_data_file SET record_count = 51",
		"too many rows":       "UPDATE __ducklake_metadata_lake.ducklake_data_file SET record_count = 49",
		"another encoding":    "CALL lake.set_option('parquet_version', 2); INSERT INTO t FROM range(5000); " + forgetVersion,
	} {
		place := laketest.NewPlace(t, laketest.KindDuckDB)
		stock := laketest.Stock(t, place, "DATA_INLINING_ROW_LIMIT 0")
		stock.Exec("CREATE TABLE t AS SELECT i::INT AS a FROM range(50) r(i);" + change)
		stock.Close()
		if file, err := openTable(t, place).merge(t, false); !errors.Is(err, errUnsupported) || file.Path != "" {
			t.Errorf("%s: wrote %q, with the error %v", name, file.Path, err)
		}
	}
}

func TestRowsWithOtherIDsThanPlannedAreAnError(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t AS FROM range(50); UPDATE __ducklake_metadata_lake.ducklake_data_file SET row_id_start = 1")
	stock.Close()
	if file, err := openTable(t, place).merge(t, false); !strings.Contains(fmt.Sprint(err), "another id") || file.Path != "" {
		t.Errorf("wrote %q, with the error %v", file.Path, err)
	}
}

func TestADamagedInputIsRefusedOrReadAsDuckDBReadsIt(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t AS SELECT nullif(i % 3, 1) AS a, 'v' || i AS s FROM range(20) r(i)")
	stock.Close()
	tb := openTable(t, place)
	input := tb.source.Files[0]
	sound, err := os.ReadFile(input.Path)
	must(t, err)
	must(t, tb.conn.Exec(t.Context(), "SET enable_external_file_cache = false"))
	refused := 0
	for i := 4; i < len(sound); i += 3 {
		damaged := append([]byte{}, sound...)
		damaged[i] ^= 1 << (i % 8)
		must(t, os.WriteFile(input.Path, damaged, 0o600))
		merged, err := tb.merge(t, true)
		if _, named := errors.AsType[*native.InputError](err); named || errors.Is(err, errUnsupported) {
			refused++
			continue
		}
		must(t, err)
		read := func(path string) ([]string, error) {
			return engine.Column[string](t.Context(), tb.conn, "SELECT concat(#1, #2) FROM '"+path+"'")
		}
		got, err := read(merged.Path)
		must(t, err)
		if want, err := read(input.Path); err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("with byte %d damaged the merged file has %q, and the input %q", i, got, want)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestRareValuesHaveBoundsThatOutliveTheExtensionsRewrite(t *testing.T) {
	t.Parallel()
	rare := [][3]string{
		{"JSON", "1", "2"},
		{"DOUBLE", "-inf", "inf"},
		{"FLOAT", "-inf", "-inf"},
		{"TIME", "24:00:00", "24:00:00"},
		{"DATE", "-infinity", "infinity"},
		{"DATE", "0001-02-29 (BC)", "12026-01-01"},
		{"TIMESTAMP", "0044-03-15 (BC) 01:02:03.5", "infinity"},
		{"TIMESTAMPTZ", "0044-03-15 (BC) 01:02:03+00", "12026-01-01 00:00:00.000001+00"},
		{"TIMESTAMP_MS", "-infinity", "12026-01-01 00:00:00.001"},
		{"TIMESTAMP_NS", "-infinity", "infinity"},
	}
	usual := map[string]string{"JSON": "3", "DOUBLE": "3", "FLOAT": "3", "TIME": "03:00"}
	var columns, lows, highs, others, bounds, counts []string
	for i, kind := range rare {
		columns, bounds = append(columns, fmt.Sprintf("c%d %s", i, kind[0])), append(bounds, kind[1]+" to "+kind[2])
		lows, highs, others = append(lows, kind[1]), append(highs, kind[2]), append(others, cmp.Or(usual[kind[0]], "2026-01-01"))
		counts = append(counts, fmt.Sprintf("(SELECT count(*) FROM t WHERE c%d BETWEEN '%s' AND '%[2]s') > 0", i, kind[1]))
	}
	insert := func(values []string) string { return "INSERT INTO t VALUES (" + engine.Literals(values) + ");" }
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place, "DATA_INLINING_ROW_LIMIT 0")
	stock.Exec("CREATE TABLE t (" + strings.Join(columns, ", ") + ");" + insert(lows) + insert(highs))
	stock.Close()

	tb := openTable(t, place)
	merged, err := tb.merge(t, true)
	must(t, err)
	for i, stats := range merged.Stats {
		if got := stats.Min.String + " to " + stats.Max.String; got != bounds[i] || !stats.Min.Valid || !stats.Max.Valid {
			t.Errorf("%s has the bounds %q, want %q", columns[i], got, bounds[i])
		}
	}
	tb.replaceAll(t, merged)

	stock = laketest.Stock(t, place, "DATA_INLINING_ROW_LIMIT 0")
	stock.Exec("INSERT INTO t SELECT " + engine.Literals(others) + " FROM range(2); DELETE FROM t WHERE rowid = 3")
	stock.Exec("BEGIN; CALL ducklake_rewrite_data_files('lake', delete_threshold => 0.1); COMMIT;" + insert(others))
	for i, count := range counts {
		if stock.Text("SELECT "+count) != "true" {
			t.Errorf("a filter on %s loses its row", columns[i])
		}
	}
}

func TestLongInlinedValuesAreNotHeld(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t (s VARCHAR, b BLOB); INSERT INTO t SELECT s, s::BLOB FROM (SELECT repeat('x', 200_000) AS s FROM range(3))")
	stock.Close()
	if inlined, rows := openTable(t, place).readInlined(t); inlined.Count() != 3 || rows != nil {
		t.Errorf("%d of %d rows are held", len(rows), inlined.Count())
	}
}
