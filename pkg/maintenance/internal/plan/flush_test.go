package plan

import (
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
)

func TestFlushTable(t *testing.T) {
	promotedAt5 := catalog.ColumnHistory{until(5, column(1, 0, "int32")), column(1, 5, "float64")}
	for _, c := range []struct {
		rule    string
		columns catalog.ColumnHistory
		history catalog.History
		skipped int64
		files   []catalog.FileState
		// Ten rows were inlined with the columns of snapshot 2.
		want      Work
		writtenAs int64
		left      string
	}{
		{
			rule:      "rows are written with the columns that they were inlined with",
			want:      Work{Rows: 10, FilesWritten: 1, Snapshots: 1},
			writtenAs: 2,
		},
		{
			rule:      "each file with inlined deletes gets a delete file, in the same commit",
			files:     []catalog.FileState{file(1, 100, deleted(3)), file(2, 100, deleted(4))},
			want:      Work{Rows: 10, Deletes: 7, FilesWritten: 3, Snapshots: 1},
			writtenAs: 2,
		},
		{
			rule:      "but not one whose deletes were taken back",
			files:     []catalog.FileState{file(1, 100, deleted(3), undone)},
			want:      Work{Rows: 10, FilesWritten: 1, Snapshots: 1},
			writtenAs: 2,
			left:      UndoneDeletes,
		},
		{
			rule:      "old versions of an often updated row stay",
			skipped:   9,
			want:      Work{Rows: 1, FilesWritten: 1, Snapshots: 1},
			writtenAs: 2,
			left:      "9 old versions",
		},
		{
			rule:    "rows stay while a finer type of their column is in the retained history",
			columns: promotedAt5,
			left:    "left 10 rows inlined",
		},
		{
			rule:      "and get that type once the change has expired",
			columns:   promotedAt5,
			history:   expiredUpTo(5),
			want:      Work{Rows: 10, FilesWritten: 1, Snapshots: 1},
			writtenAs: 5,
		},
	} {
		t.Run(c.rule, func(t *testing.T) {
			if c.columns == nil {
				c.columns = catalog.ColumnHistory{column(1, 0, "int32")}
			}
			table := &Table{Layouts: catalog.Layouts{Columns: c.columns}, History: c.history}
			rows := catalog.InlinedRows{Tally: catalog.Tally{Rows: 10}, SkippedVersions: c.skipped}
			rows.Version = 2
			plan := FlushTable(table, []catalog.InlinedRows{rows}, c.files)
			if got := plan.Estimate(); got != c.want {
				t.Fatalf("work = %+v, want %+v", got, c.want)
			}
			for _, task := range plan.Tasks {
				if got := task.Flush.Rows[0].WrittenAs; got != c.writtenAs {
					t.Errorf("written with the columns of snapshot %d, want %d", got, c.writtenAs)
				}
			}
			expectReason(t, plan, c.left)
		})
	}
}
