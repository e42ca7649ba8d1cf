package twin_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/load"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func TestWhatHasNoTwinIsRefusedOnlyWhenItIsUsed(t *testing.T) {
	t.Parallel()
	py := newPyLake(t, laketest.KindSQLite)
	py.Run(`
		create("main.nanos", id="int64", at="timestamptz_ns")
		append("main.nanos", id=[1], at=[1]); append("main.nanos", id=[2], at=[2]); lake.merge_adjacent_files("main.nanos")
		create("main.fine", nanos="int64"); append("main.fine", nanos=[7])
		lake.create_view("main.over", "FROM nanos"); lake.create_view("main.modern", "SELECT 1 FROM fine OF THE FUTURE")
		lake.set_option("write_deletion_vectors", True); lake.set_option("data_inlining_row_limit", 0)
		create("main.torn", id="int64"); append("main.torn", id=range(3))
		table("main.torn").delete(col("id") == 0); table("main.torn").delete(col("id") == 1)`)
	vectors, err := filepath.Glob(py.Place.DataPath + "/main/torn/*.puffin")
	must(t, err)
	for _, vector := range vectors {
		must(t, os.Truncate(vector, 20))
	}
	db := laketest.Catalog(t, py.Place)
	addMacro(db, "100", "main", "first_of", "scalar", "l[1]", "'l', 'list', 'NULL', 'unknown'")
	addMacro(db, "101", "main", "with_default", "scalar", "l[1]", "'l', 'unknown', '[1]', 'expression'")
	addMacro(db, "102", "main", "unparsed", "table", "FROM fine OF THE FUTURE")
	db.Close()
	l := open(t, py.Place)

	l.expect("SELECT nanos, first_of([3]), 'torn' FROM fine", "7|3|torn")
	l.expect("SELECT table_name FROM information_schema.tables ORDER BY 1", "fine; modern; nanos; over; torn")
	for _, query := range []string{
		"FROM over", "SELECT count(*) FROM nanos", "FROM nanos WHERE filename LIKE '%.parquet'", "FROM table_insertions('nanos', 1, 3)",
	} {
		l.expectRefusal(query, "the table main.nanos", `timestamptz_ns of "at"`)
	}
	l.expectRefusal("FROM modern", "the view main.modern", "syntax error")
	l.expectRefusal("FROM unparsed()", "the macro main.unparsed", "syntax error")
	l.expectRefusal("SELECT with_default()", "the macro main.with_default", `default of "l"`)
	l.expectRefusal("FROM torn", "the deletes of main.torn")
	_, err = history.Changes(t.Context(), l.Lake, history.Range{Table: "nanos", To: 3})
	expectError(t, "changes", err, "main.nanos", "TIMESTAMPTZ_NS")
	tables, err := l.Tables(t.Context(), &ducklake.Point{ID: 2})
	if err != nil || len(tables) != 1 || tables[0].Rows != 1 {
		t.Errorf("the tables at snapshot 2 are %+v, %v", tables, err)
	}
}

func filesIn(t *testing.T, dir string) (files []string) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		files = append(files, path)
		return err
	}))
	return files
}

func TestNothingIsWrittenOrDeletedThroughTheExtension(t *testing.T) {
	t.Parallel()
	py := newPyLake(t, laketest.KindSQLite)
	py.Run(`
		for name in ["main.t", "main.left_out"]:
			create(name, id="int64"); append(name, id=[1]); append(name, id=[2]); append(name, id=[3], inline=True)
		lake.merge_adjacent_files("main.left_out")`)
	ctx, l := t.Context(), open(t, py.Place)
	files, latest := filesIn(t, py.Place.DataPath), py.Latest()

	_, err := l.Exec(ctx, "INSERT INTO t VALUES (4)", ducklake.ExecOptions{})
	expectError(t, "exec", err, "format 1.1", "DuckDB 2.0")
	_, err = load.NewPlan(ctx, l.Lake, load.Request{Table: "t", Sources: []string{"-"}, Stdin: iotest.ErrReader(errors.New("was read"))})
	expectError(t, "load", err, "format 1.1", "DuckDB 2.0", "lakectl migrate parquet")
	_, err = history.PlanRestore(ctx, l.Lake, history.Restore{Names: []string{"t"}, To: 2})
	expectError(t, "restore", err, "a restore", "DuckDB 2.0")
	_, err = history.PlanRevert(ctx, l.Lake, history.Revert{Snapshot: 2})
	expectError(t, "revert", err, "a revert", "DuckDB 2.0")
	_, err = session.Of(l.Lake).AttachLake(ctx, catalog.LakeMode{})
	expectError(t, "attach", err, "format 1.1")
	settings, err := lifecycle.Connect(ctx, l.Lake, lifecycle.ConnectOptions{Client: "duckdb"})
	must(t, err)
	expectError(t, "connect", errors.New(settings), "-- This lake has format 1.1, which needs DuckDB 2.0")

	// This connection has none of the guards on users' SQL.
	conn, err := session.Of(l.Lake).AttachLake(ctx, catalog.LakeMode{Reads: &catalog.Reads{SQL: []string{"FROM t"}}})
	must(t, err)
	for _, statement := range []string{
		"INSERT INTO t FROM range(100)", "DELETE FROM t", "DROP TABLE t", "CHECKPOINT lake",
		"CALL ducklake_delete_orphaned_files('lake', cleanup_all => true)", "CALL ducklake_cleanup_old_files('lake', cleanup_all => true)",
		"CALL ducklake_expire_snapshots('lake', versions => [2])", "CALL ducklake_merge_adjacent_files('lake')",
		"CALL ducklake_flush_inlined_data('lake')", "DELETE FROM __ducklake_metadata_lake.ducklake_data_file",
		"SELECT count(*) FROM left_out", "FROM left_out LIMIT 100", "FROM table_deletions('left_out', 5, 8)",
	} {
		if conn.Exec(ctx, statement) == nil {
			t.Errorf("%s has run", statement)
		}
	}
	conn.Close()
	if after := filesIn(t, py.Place.DataPath); !slices.Equal(after, files) || py.Latest() != latest {
		t.Errorf("the lake has changed: its files were %q, and are %q", files, after)
	}

	// The catalog takes writes beside the twin, and the next query sees another client's.
	must(t, session.Of(l.Lake).Catalog.Write(ctx, func(tx *catalog.Tx) error {
		return tx.Options().Set(ctx, catalog.Option{Key: "target_file_size", Value: "1000000"})
	}))
	l.expect("SELECT value FROM options() WHERE option_name = 'target_file_size'", "1000000")
	py.Run(`create("main.new", id="int64"); append("main.new", id=[4], inline=True)`)
	l.expect("FROM t UNION ALL FROM new ORDER BY id", "1; 2; 3; 4")
}
