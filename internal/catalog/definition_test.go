package catalog

import (
	"cmp"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

const meta = "__ducklake_metadata_lake."

func intColumn(id int64, name string) Column {
	return Column{ID: id, Order: id, Name: name, Type: "int32", DefaultType: "literal", Nullable: true}
}

func intColumns(names ...string) []Column {
	var columns []Column
	for i, name := range names {
		if name != "" { // a dropped one
			columns = append(columns, intColumn(int64(i+1), name))
		}
	}
	return columns
}

// createTable makes a table in the lake's only schema.
func createTable(t *testing.T, commit *Commit, name string, definition Definition) *TableEditor {
	t.Helper()
	schemas, err := commit.Schemas().Live(t.Context())
	must(t, err)
	editor, err := commit.Definitions().CreateTable(t.Context(), schemas[0], name, schemas[0].Dir+"t/", &definition)
	must(t, err)
	return editor
}

// editTable returns the editor of the lake's only table.
func editTable(t *testing.T, commit *Commit) *TableEditor {
	t.Helper()
	tables, err := commit.Tables().At(t.Context(), Present)
	must(t, err)
	return commit.Definitions().Edit(tables[0])
}

// commitAfter has a plain DuckDB run setup, commits work with its first snapshot begun, and returns a plain DuckDB.
func commitAfter(t *testing.T, place laketest.Place, setup string, work func(*Commit)) *laketest.DuckDB {
	t.Helper()
	stock := laketest.Stock(t, place)
	stock.Exec(cmp.Or(setup, "SELECT 1"))
	stock.Close()
	c, closeCatalog := open(t, place)
	_, err := c.Commit(t.Context(), func(commit *Commit) error {
		commit.Begin(SnapshotInfo{})
		work(commit)
		return nil
	})
	must(t, err)
	closeCatalog()
	return laketest.Stock(t, place)
}

func whereverCommitsRun(t *testing.T, test func(*testing.T, laketest.Place)) {
	laketest.Backends(t, test)
	t.Run(laketest.KindQuack, func(t *testing.T) { test(t, laketest.NewPlace(t, laketest.KindQuack)) })
}

func TestEachDefinitionGetsItsSchemaVersionAndItsChange(t *testing.T) {
	whereverCommitsRun(t, func(t *testing.T, place laketest.Place) {
		ctx := t.Context()
		first := &Definition{
			Columns:   intColumns("a", "b"),
			Comments:  map[int64]string{WholeTable: "old", 1: "key"},
			Partition: []PartitionKey{{ColumnID: 1, Transform: "identity"}},
			Sort:      []SortKey{{Expression: "a"}},
		}
		second := &Definition{
			Columns:   intColumns("a", "renamed"),
			Comments:  map[int64]string{WholeTable: "new"},
			Partition: []PartitionKey{{ColumnID: 2, Transform: "identity"}},
			Sort:      []SortKey{{Expression: "renamed", Descending: true}},
		}
		db := commitAfter(t, place, "", func(commit *Commit) {
			schema := commit.Definitions().CreateSchema(nil, "s", commit.Settings().DataPath+"s/")
			editor, err := commit.Definitions().CreateTable(ctx, schema, "t", schema.Dir+"t/", first)
			must(t, err)
			for _, definition := range []*Definition{first, second} {
				commit.Begin(SnapshotInfo{})
				must(t, editor.Alter(ctx, definition))
				editor.RecordInserts()
			}
		})
		db.Expect("SELECT schema_version FROM "+meta+"ducklake_snapshot ORDER BY snapshot_id", "0; 1; 1; 2")
		db.Expect("SELECT changes_made FROM "+meta+"ducklake_snapshot_changes WHERE snapshot_id > 0 ORDER BY snapshot_id",
			`created_schema:"s",created_table:"s"."t"; inserted_into_table:2; altered_table:2,inserted_into_table:2`)
		db.Expect("SELECT begin_snapshot, schema_version FROM "+meta+"ducklake_schema_versions WHERE table_id = 2 ORDER BY 1", "1|1; 3|2")
		db.Expect("SELECT column_name FROM (DESCRIBE FROM s.t AT (VERSION => 2))", "a; b")
		db.Expect("SELECT column_name, comment FROM duckdb_columns() WHERE table_name = 't' ORDER BY 1", "a|NULL; renamed|NULL")
		db.Expect("SELECT comment FROM duckdb_tables() WHERE table_name = 't'", "new")

		db.Exec("INSERT INTO s.t SELECT range, 7 FROM range(100)")
		db.Expect("SELECT data_file LIKE '%/s/t/renamed=7/%' FROM ducklake_list_files('lake', 't', schema => 's')", "true")
		db.Expect("SELECT begin_snapshot, end_snapshot FROM "+meta+"ducklake_sort_info ORDER BY sort_id", "1|3; 3|NULL")
		db.Expect("SELECT expression, sort_direction FROM "+meta+"ducklake_sort_expression ORDER BY sort_id", "a|ASC; renamed|DESC")
	})
}

func TestNewColumnsGetTheirInlinedTableInTheSameCommit(t *testing.T) {
	whereverCommitsRun(t, func(t *testing.T, place laketest.Place) {
		db := commitAfter(t, place, "CREATE TABLE t (a INT)", func(commit *Commit) {
			editor := editTable(t, commit)
			must(t, editor.Alter(t.Context(), &Definition{Columns: intColumns("a", "b")}))
			commit.Begin(SnapshotInfo{})
			must(t, editor.Alter(t.Context(), &Definition{Columns: intColumns("", "b", "c")}))
		})
		db.Expect("SELECT table_name FROM "+meta+"ducklake_inlined_data_tables", "ducklake_inlined_data_1_3")
		db.Expect("SELECT count(*) FROM "+meta+"ducklake_inlined_data_1_1", "0") // still there for clients that are attached
		db.Exec("INSERT INTO t VALUES (2, 3)")
		db.Close()

		db = laketest.Stock(t, place)
		db.Expect("SELECT b, c FROM t", "2|3")
		db.Expect("SELECT count(*) FROM ducklake_list_files('lake', 't')", "0")
	})
}

func TestNewColumnsDoNotHideInlinedRows(t *testing.T) {
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	db := commitAfter(t, place, "CREATE TABLE t (a INT); INSERT INTO t VALUES (1)", func(commit *Commit) {
		err := editTable(t, commit).Alter(t.Context(), &Definition{Columns: intColumns("a", "b")})
		if err == nil || !strings.Contains(err.Error(), "inlined rows") {
			t.Errorf("error = %v", err)
		}
	})
	db.Expect("FROM t", "1")
}

func TestALaterColumnNeverShowsTheDataOfAnother(t *testing.T) {
	const setup = "CREATE TABLE t AS SELECT range::INT AS a, 5 AS b FROM range(100)"
	for name, c := range map[string]struct {
		reserved int64
		wantID   string
	}{
		"after a dropped one": {reserved: 1, wantID: "3"},
		"after reserved ids":  {reserved: 9, wantID: "10"},
	} {
		t.Run(name, func(t *testing.T) {
			db := commitAfter(t, laketest.NewPlace(t, laketest.KindDuckDB), setup, func(commit *Commit) {
				editor := editTable(t, commit)
				must(t, editor.Alter(t.Context(), &Definition{Columns: intColumns("a")}))
				must(t, editor.ReserveColumnIDs(t.Context(), c.reserved))
			})
			db.Exec("ALTER TABLE t ADD COLUMN later INT")
			db.Expect("SELECT column_id FROM "+meta+"ducklake_column WHERE column_name = 'later'", c.wantID)
			db.Expect("FROM t WHERE a = 1", "1|NULL")
			db.Expect("FROM t AT (VERSION => 1) WHERE a = 1", "1|5")
		})
	}
}

// parquetFile has a plain DuckDB write one row, and returns the file as the catalog needs it.
func parquetFile(t *testing.T, path, query string) DataFile {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	laketest.Plain(t).Exec("COPY (" + query + ") TO " + laketest.Quote(path))
	info, err := os.Stat(path)
	must(t, err)
	return DataFile{File: File{Path: path, Rows: 1, Size: info.Size()}, RowIDStart: Some(0)}
}

func TestAForeignFileIsReadByItsMappingAndCanBeAdopted(t *testing.T) {
	whereverCommitsRun(t, func(t *testing.T, place laketest.Place) {
		ctx := t.Context()
		file := parquetFile(t, filepath.Join(t.TempDir(), "foreign.parquet"), "SELECT 7 AS other_name")
		var table Table
		db := commitAfter(t, place, "", func(commit *Commit) {
			editor := createTable(t, commit, "t", Definition{Columns: intColumns("a")})
			table = editor.Table
			mapping := NameMapping{{Source: "other_name", ColumnID: 1}}
			file.MappingID = Some(editor.AddNameMapping(mapping))
			if again := editor.AddNameMapping(mapping); again != file.MappingID.V {
				t.Errorf("one mapping has the ids %d and %d", file.MappingID.V, again)
			}
			file.PartitionID = editor.AddUnusedPartitioning([]PartitionKey{{ColumnID: 1, Transform: "identity"}})
			file.PartitionValues = []sql.NullString{NullIfEmpty("7")}
			file.ID, file.TableID, file.Begin = commit.NewFileID(), table.ID, table.Begin
			must(t, commit.Files().Add(ctx, Addition{Table: table, Data: []DataFile{file}, NextRowID: 1}))
		})
		db.Expect("FROM t WHERE a = 7", "7")
		db.Expect("SELECT count(*) FROM "+meta+"ducklake_partition_info WHERE end_snapshot IS NULL", "0")
		db.Close()

		own := parquetFile(t, table.Dir+"own.parquet", "SELECT 7 AS other_name, 'larger' AS unused")
		own.ID, own.MappingID = file.ID, file.MappingID
		db = commitAfter(t, place, "", func(commit *Commit) { must(t, commit.AdoptFiles(ctx, table, []DataFile{own})) })
		must(t, os.Remove(file.Path))
		db.Expect("FROM t AT (VERSION => 1)", "7")
		db.Expect("SELECT path, path_is_relative::BOOLEAN FROM "+meta+"ducklake_data_file", "own.parquet|true")
		db.Expect("SELECT changes_made FROM "+meta+"ducklake_snapshot_changes WHERE snapshot_id = 2", "inline_flush:1,merge_adjacent:1")
	})
}

func TestASmallDeleteCannotCommitOnFilesThatHaveEnded(t *testing.T) {
	place := laketest.NewPlace(t, laketest.KindPostgres)
	rival := laketest.Stock(t, place)
	rival.Exec("CREATE TABLE t AS SELECT range AS a FROM range(100)")
	rival.Exec("BEGIN; DELETE FROM t WHERE a = 1")
	db := commitAfter(t, place, "", func(commit *Commit) {
		files, err := commit.Files().Data(t.Context(), FileFilter{})
		must(t, err)
		must(t, commit.Files().End(t.Context(), commit.Base.ID+1, FileIDs(files)))
		editTable(t, commit).RecordDeletes()
	})
	if err := rival.Try("COMMIT"); err == nil || !strings.Contains(strings.ToLower(err.Error()), "conflict") {
		t.Errorf("error = %v", err)
	}
	db.Expect("SELECT count(*) FROM t", "0")
}
