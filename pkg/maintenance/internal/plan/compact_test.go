package plan

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
)

const megabyte = 1 << 20

// file has a thousand rows, and was added by the snapshot of its id.
func file(id, size int64, changes ...func(*catalog.FileState)) catalog.FileState {
	var f catalog.FileState
	f.ID, f.Begin, f.Rows, f.Size = id, id, 1000, size
	f.Path = fmt.Sprintf("t/ducklake-%036d.parquet", id)
	for _, change := range changes {
		change(&f)
	}
	return f
}

func deleted(rows int64) func(*catalog.FileState) {
	return func(f *catalog.FileState) { f.InlinedDeletes = rows }
}

func inPartition(value string) func(*catalog.FileState) {
	return func(f *catalog.FileState) {
		f.PartitionID = catalog.Some(1)
		f.PartitionValues = []sql.NullString{{String: value, Valid: true}}
	}
}

func at(path string) func(*catalog.FileState) { return func(f *catalog.FileState) { f.Path = path } }

func undone(f *catalog.FileState) {
	f.Deletes = []catalog.DeleteFile{{File: catalog.File{Rows: 1, Span: catalog.Span{End: catalog.Some(9)}}}}
}

func column(id, begin int64, kind string) catalog.Column {
	return catalog.Column{ID: id, Span: catalog.Span{Begin: begin}, Name: fmt.Sprint("c", id), Type: kind}
}

func until(end int64, c catalog.Column) catalog.Column {
	c.End = catalog.Some(end)
	return c
}

func expiredUpTo(last int64) catalog.History {
	return catalog.History{Gaps: []catalog.Gap{{Last: last}}}
}

func bucketedSince(snapshot int64) []catalog.Partitioning {
	keys := []catalog.PartitionKey{{ColumnID: 1, Transform: "bucket(4)"}}
	return []catalog.Partitioning{{ID: 1, Span: catalog.Span{Begin: snapshot}, Keys: keys}}
}

func TestCompact(t *testing.T) {
	type files = []catalog.FileState
	addedAt3 := catalog.ColumnHistory{column(1, 0, "int32"), column(2, 3, "int32")}
	for _, c := range []struct {
		rule          string
		columns       catalog.ColumnHistory
		partitionings []catalog.Partitioning
		history       catalog.History
		files         files
		// tasks has the ids of each task's files, and left a phrase of the one reason.
		tasks, left string
	}{
		{
			rule:  "small files are merged, oldest first",
			files: files{file(2, megabyte), file(1, megabyte), file(3, megabyte)},
			tasks: "[1 2 3]",
		},
		{
			rule:  "a file alone stays",
			files: files{file(1, megabyte)},
		},
		{
			rule:  "so does one of more than half the target",
			files: files{file(1, 51*megabyte), file(2, 50*megabyte), file(3, 50*megabyte)},
			tasks: "[2 3]",
		},
		{
			rule:  "a task fills the target, and the one that saves most files comes first",
			files: files{file(1, 50*megabyte), file(2, 50*megabyte), file(3, 30*megabyte), file(4, 30*megabyte), file(5, 30*megabyte)},
			tasks: "[3 4 5] [1 2]",
		},
		{
			rule:  "a file is rewritten only if it grows by a quarter",
			files: files{file(1, 40*megabyte), file(2, megabyte), file(3, megabyte)},
			tasks: "[2 3]",
			left:  "1 file not worth rewriting",
		},
		{
			rule:  "or if that costs next to nothing",
			files: files{file(1, NegligibleSize), file(2, 100)},
			tasks: "[1 2]",
		},
		{
			rule:  "partitions stay apart",
			files: files{file(1, 100, inPartition("a")), file(2, 100, inPartition("b")), file(3, 100, inPartition("a")), file(4, 100)},
			tasks: "[1 3]",
		},
		{
			rule:  "a file of any size is rewritten once enough of it is deleted",
			files: files{file(1, 90*megabyte, deleted(500))},
			tasks: "[1]",
		},
		{
			rule:  "and not before",
			files: files{file(1, 90*megabyte, deleted(499))},
			left:  "1 file with less than 50% of the rows deleted",
		},
		{
			rule:  "deleted rows do not count toward the target, up to four times that in all",
			files: files{file(1, 150*megabyte, deleted(900)), file(2, 150*megabyte, deleted(900)), file(3, 150*megabyte, deleted(900))},
			tasks: "[1 2] [3]",
		},
		{
			rule:  "a file whose deletes were taken back stays",
			files: files{file(1, 100, undone), file(2, 100), file(3, 100)},
			tasks: "[2 3]",
			left:  UndoneDeletes,
		},
		{
			rule:  "so does one that two rows name",
			files: files{file(1, 100, at("t/x.parquet")), file(2, 100, at("t/x.parquet"))},
			left:  "2 files that the table names more than once",
		},
		{
			rule:    "a change of columns keeps files apart while it is in the retained history",
			columns: addedAt3,
			files:   files{file(1, 100), file(4, 100)},
			left:    "2 files kept apart by a change of columns",
		},
		{
			rule:    "and not after it has expired",
			columns: addedAt3,
			history: expiredUpTo(3),
			files:   files{file(1, 100), file(4, 100)},
			tasks:   "[1 4]",
		},
		{
			rule:    "unless a dropped column has come back, whose old values would be lost",
			columns: catalog.ColumnHistory{column(1, 0, "int32"), until(3, column(2, 0, "int32")), column(2, 6, "int32")},
			history: expiredUpTo(4),
			files:   files{file(1, 100), file(4, 100)},
			left:    "kept apart by a change of columns",
		},
		{
			rule:    "imported files wait for a later change of columns to expire, as they may hold the new column",
			columns: addedAt3,
			files:   files{file(1, 100, at("a.parquet")), file(2, 100, at("b.parquet"))},
			left:    "2 files imported before a change of columns",
		},
		{
			rule:          "a file of any size that lacks the table's buckets gets them",
			partitionings: bucketedSince(5),
			files:         files{file(1, 90*megabyte), file(6, 90*megabyte, inPartition("0"))},
			tasks:         "rebucket[1]",
		},
		{
			rule:          "unless no one hash is right at every retained snapshot",
			columns:       catalog.ColumnHistory{until(7, column(1, 0, "int32")), column(1, 7, "float64")},
			partitionings: bucketedSince(5),
			files:         files{file(1, 90*megabyte)},
			left:          "1 file without the right buckets",
		},
	} {
		t.Run(c.rule, func(t *testing.T) {
			if c.columns == nil {
				c.columns = catalog.ColumnHistory{column(1, 0, "int32")}
			}
			table := &Table{Layouts: catalog.Layouts{Columns: c.columns, Partitionings: c.partitionings}, History: c.history}
			before := slices.Clone(c.files)
			plan := Compact(table, c.files, catalog.CompactionPolicy{TargetSize: 100 * megabyte, DeleteThreshold: 0.5}, Goal{})
			var tasks []string
			for _, task := range plan.Tasks {
				kind := map[bool]string{true: "rebucket"}[task.Compaction.Repartition]
				tasks = append(tasks, fmt.Sprint(kind, catalog.FileIDs(task.Compaction.Files)))
			}
			if got := strings.Join(tasks, " "); got != c.tasks {
				t.Errorf("tasks = %s, want %s", got, c.tasks)
			}
			expectReason(t, plan, c.left)
			if !reflect.DeepEqual(c.files, before) {
				t.Error("the planner changed its input")
			}
		})
	}
}

func expectReason(t *testing.T, plan Tasks, phrase string) {
	t.Helper()
	if len(plan.Reasons) != min(len(phrase), 1) || !strings.Contains(strings.Join(plan.Reasons, ""), phrase) {
		t.Errorf("reasons = %q, want %q", plan.Reasons, phrase)
	}
}

func TestAPlanIsPlainData(t *testing.T) {
	table := &Table{Layouts: catalog.Layouts{Columns: catalog.ColumnHistory{column(1, 0, "int32")}, Partitionings: bucketedSince(0)}}
	files := []catalog.FileState{file(1, 100, inPartition("1"), deleted(3)), file(2, 100, inPartition("1"))}
	inlined := []catalog.InlinedRows{{Tally: catalog.Tally{Rows: 3}, Skipped: []int64{7}}}
	compaction := Compact(table, files, catalog.CompactionPolicy{TargetSize: megabyte}, Goal{})
	for _, plan := range []Tasks{compaction, FlushTable(table, inlined, files)} {
		text, err := json.Marshal(plan)
		if err != nil {
			t.Fatal(err)
		}
		var again Tasks
		if err := json.Unmarshal(text, &again); err != nil || len(plan.Tasks) != 1 || !reflect.DeepEqual(again, plan) {
			t.Errorf("%s is read back as %+v, with the error %v", text, again, err)
		}
	}
}

func TestAPlanIsTheLastOnlyIfItJoinsAllFiles(t *testing.T) {
	table := &Table{Layouts: catalog.Layouts{Columns: catalog.ColumnHistory{column(1, 0, "int32")}}}
	for _, c := range []struct {
		megabytes []int64
		last      bool
	}{
		{[]int64{1, 1, 1}, true},
		{[]int64{40, 1, 1}, false},
		{[]int64{50, 50, 30, 30}, false},
	} {
		var files []catalog.FileState
		for i, size := range c.megabytes {
			files = append(files, file(int64(i+1), size*megabyte))
		}
		if plan := Compact(table, files, catalog.CompactionPolicy{TargetSize: 100 * megabyte}, Goal{}); plan.Last != c.last {
			t.Errorf("the plan for files of %v MB is the last: %t", c.megabytes, plan.Last)
		}
	}
}
