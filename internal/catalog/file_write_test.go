package catalog

import (
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

func TestANewFilesRowSaysOnlyWhatTheFileDoesNot(t *testing.T) {
	written := DataFile{File: File{PartialMax: Some(6)}}
	for _, c := range []struct {
		rule   string
		origin Origin
		want   DataFile
	}{
		{
			"it begins with its first row",
			Origin{FirstRowID: Some(10), FirstInserted: 4, ColumnsSince: 2},
			DataFile{File: File{Span: Span{Begin: 4}, PartialMax: Some(6)}, RowIDStart: Some(10)},
		},
		{
			"but not before its columns, nor after its own last snapshot",
			Origin{FirstRowID: Some(10), FirstInserted: 4, ColumnsSince: 8},
			DataFile{File: File{Span: Span{Begin: 8}, PartialMax: Some(8)}, RowIDStart: Some(10)},
		},
		{
			"with a row-id column it has no first row id, and with its last row it ends",
			Origin{FirstRowID: Some(10), StoresRowIDs: true, FirstInserted: 4, LastDeleted: Some(9)},
			DataFile{File: File{Span: Span{Begin: 4, End: Some(9)}, PartialMax: Some(6)}},
		},
	} {
		if got := (NewFile{Written: written, Origin: c.origin}).Row(); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v", c.rule, got)
		}
	}
}

// onlyFile returns the lake's one table, and its one data file.
func onlyFile(t *testing.T, tx *Tx) (Table, FileState) {
	t.Helper()
	tables, err := tx.Tables().At(t.Context(), Present)
	must(t, err)
	files, err := tx.Files().ToCompact(t.Context(), TableIDs(tables), Present, math.MaxInt64, nil)
	must(t, err)
	return tables[0], files[tables[0].ID][0]
}

func TestAReplacementTakesAllOfTheOldFileWithIt(t *testing.T) {
	t.Parallel()
	const setup = "CREATE TABLE t AS FROM range(100) r(i); DELETE FROM t WHERE i < 20; DELETE FROM t WHERE i = 50"
	laketest.Backends(t, func(t *testing.T, place laketest.Place) {
		stock := commitAfter(t, place, setup, func(commit *Commit) {
			table, old := onlyFile(t, commit.Tx)
			old.Checksum = "old"
			must(t, commit.Checksums().Add(t.Context(), []File{old.File}))
			// The same rows without their deletes, so that any that stayed behind would show.
			written := old.DataFile
			written.Path, written.Checksum = table.Dir+"copy.parquet", "new"
			must(t, os.Link(old.Path, written.Path))
			added := NewFile{Written: written, Origin: Origin{FirstRowID: old.RowIDStart, FirstInserted: old.Begin}}
			replacement := Replacement{Table: table, Replaced: []FileState{old}, Added: []NewFile{added}}
			released, err := commit.ReplaceFiles(t.Context(), replacement)
			if err != nil || len(released) != 2 {
				t.Errorf("released %v, with the error %v", released, err)
			}
		})
		stock.Expect("SELECT sum(i) FROM t", "4950")
		stock.Expect("SELECT changes_made FROM "+meta+"ducklake_snapshot_changes WHERE snapshot_id = 4", "inline_flush:1,merge_adjacent:1")
		stock.Expect("SELECT file_name, checksum FROM "+meta+"lakectl_checksum", "copy.parquet|new")
		for _, table := range []string{"delete_file", "inlined_delete_1", "file_column_stats"} {
			stock.Expect("SELECT count(*) FROM "+meta+"ducklake_"+table, "0")
		}
	})
}

func TestFilesThatWouldBreakARuleAreRefused(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t AS FROM range(100)")
	stock.Close()
	c, _ := open(t, place)
	for name, replacement := range map[string]func(FileState) Replacement{
		"a delete file beside those that a file has": func(file FileState) Replacement {
			return Replacement{Deletes: []DeleteFile{{DataFileID: file.ID}}}
		},
		"two delete files for one data file": func(file FileState) Replacement {
			deletes := []DeleteFile{{File: File{Path: "a"}, DataFileID: file.ID}, {File: File{Path: "b"}, DataFileID: file.ID}}
			return Replacement{Kept: []FileState{file}, Deletes: deletes}
		},
		"two rows for one path": func(file FileState) Replacement {
			return Replacement{Replaced: []FileState{file}, Added: []NewFile{{Written: file.DataFile}, {Written: file.DataFile}}}
		},
	} {
		_, err := c.Commit(t.Context(), func(commit *Commit) error {
			commit.Begin(SnapshotInfo{})
			_, file := onlyFile(t, commit.Tx)
			_, err := commit.ReplaceFiles(t.Context(), replacement(file))
			return err
		})
		if !strings.Contains(fmt.Sprint(err), "so nothing was changed") {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
}
