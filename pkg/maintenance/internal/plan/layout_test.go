package plan

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/layout"
)

func keys(low, high int) func(*catalog.FileState) {
	bound := func(n int) sql.NullString { return sql.NullString{String: fmt.Sprint(n), Valid: true} }
	return func(f *catalog.FileState) {
		f.Stats = []catalog.ColumnStats{{ColumnID: 1, Min: bound(low), Max: bound(high)}}
	}
}

func underTwin(id int64) func(*catalog.FileState) {
	return func(f *catalog.FileState) { f.PartitionID = catalog.Some(id) }
}

func TestCompactOfASortedTable(t *testing.T) {
	type files = []catalog.FileState
	const small, large = 30 * megabyte, 90 * megabyte
	byValue := []catalog.PartitionKey{{ColumnID: 1, Transform: "identity"}}
	twins := []catalog.Partitioning{{ID: 1, Keys: byValue}, {ID: 2, Keys: byValue, Span: catalog.Span{End: catalog.Some(0)}}}
	for _, c := range []struct {
		rule          string
		goal          Goal
		partitionings []catalog.Partitioning
		files         files
		// tasks has the ids of each task's files, followed by "cut" and "anew". left is a phrase of the reasons.
		tasks, left string
	}{
		{
			rule:  "small files are not merged across one that stays",
			files: files{file(1, small, keys(0, 9)), file(2, large, keys(10, 19)), file(3, small, keys(20, 29))},
			left:  "2 files with no small neighbour",
		},
		{
			rule:  "nor across a small one that is not worth rewriting",
			files: files{file(1, megabyte, keys(0, 9)), file(2, small, keys(10, 19)), file(3, megabyte, keys(20, 29))},
			left:  "2 files with no small neighbour",
		},
		{
			rule: "neighbours go by keys, not by age",
			files: files{
				file(1, 40*megabyte, keys(0, 9)), file(2, 40*megabyte, keys(20, 29)),
				file(3, 40*megabyte, keys(10, 19)), file(4, 40*megabyte, keys(30, 39)),
			},
			tasks: "[1 3] [2 4]",
		},
		{
			rule: "files that overlap those that stay are merged with each other",
			files: files{
				file(1, large, keys(0, 9)), file(2, large, keys(10, 19)), file(3, small, keys(20, 29)),
				file(4, 100, keys(5, 5)), file(5, 100, keys(15, 15)), file(6, 100, keys(1, 28)), file(7, 100),
			},
			tasks: "[4 5 6 7]",
			left:  "1 file with no small neighbour",
		},
		{
			rule:  "a file without bounds is nobody's neighbour",
			files: files{file(1, 100, keys(0, 9)), file(2, 100)},
			left:  "left 2 files with no small neighbour",
		},
		{
			rule: "the worst overlap comes first",
			goal: Goal{Cluster: true},
			files: files{
				file(1, large, keys(0, 9)), file(2, large, keys(0, 9)), file(3, large, keys(10, 19)),
				file(4, large, keys(20, 29)), file(5, large, keys(20, 29)), file(6, large, keys(20, 29)),
			},
			tasks: "[4 5 6] cut [1 2] cut",
		},
		{
			rule:  "an excluded file is not clustered",
			goal:  Goal{Cluster: true, Excluded: map[int64]string{2: "by request"}},
			files: files{file(1, large, keys(0, 9)), file(2, large, keys(0, 9)), file(3, large)},
			left:  "left 1 file by request; left 1 file without bounds",
		},
		{
			rule:          "an import's twins are one partition, and their rows join the partitioning in force",
			goal:          Goal{Cluster: true},
			partitionings: twins,
			files:         files{file(1, large, keys(0, 9), inPartition("a")), file(2, large, keys(0, 9), inPartition("a"), underTwin(2))},
			tasks:         "[1 2] cut anew",
		},
		{
			rule:          "but a twin is no cause for a rewrite",
			goal:          Goal{Rewrite: true},
			partitionings: twins,
			files:         files{file(1, large, inPartition("a"), underTwin(2)), file(2, large), file(3, large)},
			tasks:         "[2 3] cut anew",
		},
		{
			rule:  "a file is split at more than twice the target",
			goal:  Goal{Rewrite: true},
			files: files{file(1, 200*megabyte, keys(0, 9)), file(2, 201*megabyte, keys(10, 19))},
			tasks: "[2] cut",
		},
	} {
		table := &Table{SortOrder: []catalog.SortKey{{Expression: "c1"}}}
		table.Layouts = catalog.Layouts{Partitionings: c.partitionings, Columns: catalog.ColumnHistory{column(1, 0, "int32")}}
		table.Writing.Format = catalog.CreatedFormat
		policy := catalog.CompactionPolicy{TargetSize: 100 * megabyte, DeleteThreshold: 0.5}
		c.goal.Layout = &layout.Table{
			Layouts: table.Layouts, SortOrder: table.SortOrder, TargetSize: policy.TargetSize, Files: catalog.DataFilesOf(c.files),
		}
		plan := Compact(table, c.files, policy, c.goal)
		var tasks []string
		for _, task := range plan.Tasks {
			tasks = append(tasks, fmt.Sprint(catalog.FileIDs(task.Compaction.Files)))
			if task.Compaction.FileSize > 0 {
				tasks = append(tasks, "cut")
			}
			if task.Compaction.Repartition {
				tasks = append(tasks, "anew")
			}
		}
		got, left := strings.Join(tasks, " "), strings.Join(plan.Reasons, "; ")
		if got != c.tasks || !strings.Contains(left, c.left) || (c.left == "") != (left == "") {
			t.Errorf("%s: got %q and %q, want %q and %q", c.rule, got, left, c.tasks, c.left)
		}
	}
}
