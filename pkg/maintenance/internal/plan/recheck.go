package plan

import (
	"math"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/layout"
)

// Choice is what an earlier plan has chosen for one compaction. Nothing in it decides which rows are written.
type Choice struct {
	Table int64
	Files []int64
	// Rewrite and Cluster are those of that plan's [Goal], and FileSize is the [Compaction]'s.
	Rewrite, Cluster bool
	FileSize         int64
}

// Recheck makes a task of a choice's files, as they and their table are now. They go through the same grouping as in [Compact],
// which decides their columns and partition anew. It reports false unless they all come out in one group.
func Recheck(t *Table, files []catalog.FileState, choice Choice) (_ Task, allowed bool) {
	anySize := catalog.CompactionPolicy{TargetSize: math.MaxInt64, DeleteThreshold: 1}
	definition := &layout.Table{Layouts: t.Layouts, SortOrder: t.SortOrder, TargetSize: anySize.TargetSize}
	p := newCompactPlanner(t, anySize, Goal{Rewrite: choice.Rewrite, Cluster: choice.Cluster, Layout: definition})
	p.group(files)
	if len(p.order) != 1 || len(p.groups[p.order[0]]) != len(files) {
		return Task{}, false
	}
	task := p.task(p.order[0], p.groups[p.order[0]], false)
	task.Compaction.FileSize = choice.FileSize
	return task, true
}
