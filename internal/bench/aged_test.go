package bench

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/storage"
)

// started is when every aged lake had its last commit, so that twins are alike.
var started = time.Now()

const meta = "__ducklake_metadata_lake."

// shape describes an aged lake: 60 days of commits, each of which adds 100 rows in a file, or 5 inlined, to one table.
type shape struct {
	tables, commits int
	// versions is how many sets of columns each table has had.
	versions int
	// inlined makes every other commit to a table an inlined one.
	inlined bool
	// churn replaces each file a tenth of the history later, and gives one in ten a delete file.
	churn bool
}

func stream(files int) shape { return shape{tables: 1, commits: files, versions: 1} }
func churn(files int) shape  { return shape{tables: 1, commits: files, versions: 1, churn: true} }
func wide(tables int) shape {
	return shape{tables: tables, commits: 24 * tables, versions: 3, inlined: true}
}

var columnKinds = [][2]string{
	{"BIGINT", "(hash(i, %d) %% 1000000)::BIGINT"}, {"VARCHAR", "'user-' || hash(i, %d) %% 5000"},
	{"DOUBLE", "hash(i, %d) %% 100000 / 100"}, {"TIMESTAMP", "TIMESTAMP '2025-01-01' + to_seconds(i * %d)"},
}

func columnList(n int, each func(i int, kind [2]string) string) string {
	columns := make([]string, n)
	for i := range columns {
		columns[i] = each(i, columnKinds[i%len(columnKinds)])
	}
	return strings.Join(columns, ", ")
}

// build makes the lake. For each version the extension writes one file and one inlined insert to one table.
// The many other commits and tables are copies of those, made with set-based SQL.
func (s shape) build(tb testing.TB, place laketest.Place) {
	tb.Helper()
	const firstColumns = 8
	for version := range s.versions {
		db := laketest.Stock(tb, place)
		if version == 0 {
			definition := func(i int, kind [2]string) string { return fmt.Sprint("c", i, " ", kind[0]) }
			db.Exec("CREATE TABLE t0 (" + columnList(firstColumns, definition) + ")")
		} else {
			last := firstColumns + version - 1
			db.Exec(fmt.Sprint("ALTER TABLE t0 ADD c", last, " ", columnKinds[last%len(columnKinds)][0]))
		}
		values := columnList(firstColumns+version, func(i int, kind [2]string) string { return fmt.Sprintf(kind[1], i) })
		db.Exec("INSERT INTO t0 SELECT " + values + " FROM range(100) r(i)")
		if s.inlined {
			db.Exec("INSERT INTO t0 SELECT " + values + " FROM range(5) r(i)")
		}
		if s.churn {
			db.Exec("DELETE FROM t0 WHERE rowid < 20")
		}
		s.copyCommits(db)
		copyFiles(tb, db, place)
		if version == s.versions-1 {
			s.copyTable(tb, db, place)
			db.Exec("UPDATE " + meta + "ducklake_snapshot SET snapshot_time = " + engine.Time(started) +
				" - to_seconds(60 * 86400 * (1 - snapshot_id / (SELECT max(snapshot_id) FROM " + meta + "ducklake_snapshot)))")
		}
		db.Close()
	}
}

// copyCommits gives the lake's only table its share of one version's commits.
func (s shape) copyCommits(db *laketest.DuckDB) {
	n := s.commits / s.versions / s.tables
	db.Exec(strings.ReplaceAll(fmt.Sprintf(`
		CREATE TEMP TABLE base AS FROM ~snapshot ORDER BY snapshot_id DESC LIMIT 1;
		CREATE TEMP TABLE template AS FROM ~data_file QUALIFY data_file_id = max(data_file_id) OVER (PARTITION BY table_id);
		CREATE TEMP TABLE commits AS
			SELECT *, next_row_id + sum(added) OVER (PARTITION BY table_id ORDER BY i) - added AS first_row
			FROM (SELECT i, snapshot_id + 1 + i AS id, next_file_id + 2 * i AS file_id, 1 AS table_id,
			             %[2]t AND i %% 2 = 1 AS inlined, if(inlined, 5, (SELECT max(record_count) FROM template)) AS added,
			             if(%[3]t AND i + %[1]d // 10 < %[1]d, id + %[1]d // 10, NULL) AS ended,
			             printf('ducklake-00000000-0000-7000-8000-%%012x', file_id) AS name
			      FROM base, range(%[1]d) r(i))
			JOIN (SELECT table_id, next_row_id FROM ~table_stats) USING (table_id);
		BEGIN;
		INSERT INTO ~snapshot SELECT id, snapshot_time, schema_version, next_catalog_id, file_id + 2 FROM commits, base ORDER BY id;
		INSERT INTO ~snapshot_changes (snapshot_id, author, changes_made)
			SELECT id, 'copy', if(inlined, 'inlined_insert:', 'inserted_into_table:') || table_id
				|| if(%[3]t, ',deleted_from_table:' || table_id, '')
			FROM commits ORDER BY id;
		INSERT INTO ~data_file SELECT t.* REPLACE (file_id AS data_file_id, id AS begin_snapshot, ended AS end_snapshot,
			name || '.parquet' AS path, first_row AS row_id_start)
			FROM template t JOIN commits USING (table_id) WHERE NOT inlined ORDER BY id;
		CREATE TEMP TABLE template_stats AS FROM ~file_column_stats SEMI JOIN template USING (data_file_id);
		INSERT INTO ~file_column_stats SELECT t.* REPLACE (file_id AS data_file_id)
			FROM template_stats t JOIN commits USING (table_id) WHERE NOT inlined ORDER BY id, column_id;
		CREATE TEMP TABLE template_deletes AS FROM ~delete_file;
		INSERT INTO ~delete_file SELECT t.* REPLACE (file_id + 1 AS delete_file_id, file_id AS data_file_id, id AS begin_snapshot,
			name || '-delete.parquet' AS path) FROM template_deletes t JOIN commits USING (table_id) WHERE i %% 10 = 0;
		UPDATE ~table_stats s SET record_count = record_count + more, next_row_id = next_row_id + more
			FROM (SELECT table_id AS t, sum(added) AS more FROM commits GROUP BY ALL) WHERE table_id = t;
		COMMIT`, n, s.inlined, s.churn), "~", meta+"ducklake_"))
	if !s.inlined {
		return
	}
	db.Exec("BEGIN")
	newestInlined := "SELECT table_id, arg_max(table_name, schema_version) FROM " + meta + "ducklake_inlined_data_tables GROUP BY ALL"
	for _, table := range db.Rows(newestInlined) {
		db.Exec(fmt.Sprintf(`CREATE OR REPLACE TEMP TABLE five AS FROM %s;
			INSERT INTO %[1]s SELECT f.* REPLACE (first_row + row_id - (SELECT min(row_id) FROM five) AS row_id, id AS begin_snapshot)
			FROM five f, commits WHERE inlined AND table_id = %s ORDER BY 1`, meta+table[1], table[0]))
	}
	db.Exec("COMMIT")
}

// copyTable makes many tables of one, on a local disk and without churn.
// They share each commit that the extension made, and take turns at the others.
func (s shape) copyTable(tb testing.TB, db *laketest.DuckDB, place laketest.Place) {
	tb.Helper()
	if s.tables == 1 {
		return
	}
	sql := strings.NewReplacer("~", meta+"ducklake_", "$tables", fmt.Sprint(s.tables)).Replace
	db.Exec(sql(`
		CREATE TEMP TABLE copies AS FROM range($tables) r(t);
		CREATE TEMP TABLE turns AS
			SELECT old, t, shared, sum(if(shared, t = 0, true)::INTEGER) OVER (ORDER BY old, t) - 1 AS new
			FROM (SELECT snapshot_id AS old, author IS NULL AS shared FROM ~snapshot_changes), copies;
		BEGIN`))
	const (
		ofTable = "1 + t AS table_id"
		ofFile  = ofTable + ", data_file_id * $tables + t AS data_file_id"
		began   = ", new AS begin_snapshot) FROM @ x JOIN turns ON old = begin_snapshot"
	)
	for table, query := range map[string]string{
		"table":               ofTable + ", uuid() AS table_uuid, 't' || t AS table_name, 't' || t || '/' AS path" + began,
		"column":              ofTable + began,
		"schema_versions":     ofTable + began,
		"data_file":           ofFile + began,
		"file_column_stats":   ofFile + ") FROM @ x, copies",
		"table_stats":         ofTable + ") FROM @ x, copies",
		"table_column_stats":  ofTable + ") FROM @ x, copies",
		"inlined_data_tables": ofTable + ", replace(table_name, '_1_', '_' || (1 + t) || '_') AS table_name) FROM @ x, copies",
		"snapshot": `new AS snapshot_id, next_file_id * $tables AS next_file_id, if(old = 0, 1, 1 + $tables) AS next_catalog_id)
			FROM @ x JOIN (SELECT DISTINCT old, new FROM turns) ON old = snapshot_id`,
		"snapshot_changes": `new AS snapshot_id, NULL AS author, changes AS changes_made) FROM @ x JOIN (
			SELECT old, new, string_agg(DISTINCT replace(replace(changes_made, ':1', ':' || (1 + t)), '"t0"', '"t' || t || '"')) AS changes
			FROM @ JOIN turns ON old = snapshot_id GROUP BY ALL) ON old = snapshot_id`,
	} {
		const replace = "CREATE OR REPLACE TEMP TABLE many AS SELECT x.* REPLACE (%s ORDER BY 1, 2; DELETE FROM @; INSERT INTO @ FROM many"
		db.Exec(sql(strings.ReplaceAll(fmt.Sprintf(replace, query), "@", "~"+table)))
	}
	db.Exec("COMMIT")
	for _, version := range db.Rows(sql("SELECT DISTINCT schema_version FROM ~inlined_data_tables ORDER BY 1")) {
		// The tables' commits follow each other, so one number moves a row to its table's turn.
		db.Exec(sql(`BEGIN;
			CREATE OR REPLACE TEMP TABLE one AS SELECT x.* REPLACE (new::BIGINT AS begin_snapshot), shared
			FROM ~inlined_data_1_` + version[0] + ` x JOIN turns ON old = begin_snapshot AND t = 0 ORDER BY row_id;
			DROP TABLE ~inlined_data_1_` + version[0]))
		for t := range s.tables {
			db.Exec(sql(fmt.Sprintf(`CREATE TABLE ~inlined_data_%d_%s AS
				SELECT * EXCLUDE (shared) REPLACE (begin_snapshot + if(shared, 0, %d) AS begin_snapshot) FROM one`, 1+t, version[0], t)))
		}
		db.Exec("COMMIT")
	}
	first := place.DataPath + "main/t0/"
	files, err := os.ReadDir(first)
	must(tb, err)
	for t := 1; t < s.tables; t++ {
		dir := fmt.Sprint(place.DataPath, "main/t", t, "/")
		must(tb, os.Mkdir(dir, 0o700))
		for _, file := range files {
			must(tb, os.Link(first+file.Name(), dir+file.Name()))
		}
	}
}

// copyFiles makes the files that copyCommits named: hard links on disk, copies in a bucket.
func copyFiles(tb testing.TB, db *laketest.DuckDB, place laketest.Place) {
	tb.Helper()
	const linksPerFile = 60_000 // ext4 allows 65,000
	store := storage.New()
	var uploads errgroup.Group
	uploads.SetLimit(8)
	var template, original string
	var content []byte
	for i, row := range db.Rows(`
		SELECT dir || template, dir || copy FROM (
			SELECT table_id, path AS template, name || '.parquet' AS copy FROM template JOIN commits USING (table_id) WHERE NOT inlined
			UNION ALL SELECT table_id, path, name || '-delete.parquet' FROM template_deletes JOIN commits USING (table_id) WHERE i % 10 = 0)
		JOIN (SELECT table_id, ` + laketest.Quote(place.DataPath) + ` || 'main/' || path AS dir FROM ` + meta + `ducklake_table)
			USING (table_id)
		ORDER BY ALL`) {
		var err error
		fresh := row[0] != template || i%linksPerFile == 0
		template = row[0]
		if fresh {
			content, err = store.ReadFile(tb.Context(), template)
			must(tb, err)
		}
		switch body := content; {
		case !storage.IsLocal(template):
			uploads.Go(func() error {
				_, err := store.Put(tb.Context(), row[1], bytes.NewReader(body), storage.Condition{})
				return err
			})
		case fresh:
			original, err = row[1], os.WriteFile(row[1], body, 0o600)
		default:
			err = os.Link(original, row[1])
		}
		must(tb, err)
	}
	must(tb, uploads.Wait())
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
