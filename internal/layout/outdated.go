package layout

import (
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
)

// A file is far too large at more than this many times the target size. Writers overshoot by a row group.
const tooLargeFactor = 2

// Outdated counts the files that are not as the table would have them written now. One file may be so for several causes.
type Outdated struct {
	Files, Bytes                      int64
	Partitioning, SortOrder, TooLarge int64
}

// Outdated counts what the catalog shows. Only a file itself tells its compression, and whether a later writer has sorted it.
func (t *Table) Outdated() (o Outdated) {
	count := func(n *int64, is bool) bool {
		if is {
			*n++
		}
		return is
	}
	for _, file := range t.Files {
		partitioning := count(&o.Partitioning, t.PredatesPartitioning(file))
		sortOrder := count(&o.SortOrder, t.PredatesSortOrder(file))
		tooLarge := count(&o.TooLarge, t.TooLarge(file))
		if partitioning || sortOrder || tooLarge {
			o.Files++
			o.Bytes += file.Size
		}
	}
	return o
}

// PredatesPartitioning reports whether a file was written under other partition keys than the table has, which may be none.
func (t *Table) PredatesPartitioning(file catalog.DataFile) bool {
	keys, known := t.partitionKeys(file)
	return file.Rows > 0 && (!known || !slices.Equal(keys, catalog.PartitioningAt(t.Partitionings, catalog.Present).Keys))
}

// PredatesSortOrder reports whether a file is known to have been written before the table got its sort order.
// A rewritten file begins with its first row, so its snapshots alone do not tell. But if it was sorted, it stores its row ids.
func (t *Table) PredatesSortOrder(file catalog.DataFile) bool {
	if len(t.SortOrder) == 0 || file.Rows < 2 || t.followsSortOrder(file) {
		return false
	}
	older := max(file.Begin, file.PartialMax.V) < t.SortStart.Snapshot
	return older && (file.RowIDStart.Valid || file.ID < t.SortStart.NextFileID)
}

// SortedByMaintenance reports whether a flush or a compaction is known to have written a file under the present sort order.
func (t *Table) SortedByMaintenance(file catalog.DataFile) bool {
	return !file.RowIDStart.Valid && t.followsSortOrder(file)
}

// followsSortOrder reports whether a file is known to have been committed after the sort order.
func (t *Table) followsSortOrder(file catalog.DataFile) bool {
	start := t.SortStart
	return max(file.Begin, file.PartialMax.V) > start.Snapshot || (start.Exact && file.ID >= start.NextFileID)
}

// TooLarge reports whether a file is so far above the target size that it is worth splitting.
func (t *Table) TooLarge(file catalog.DataFile) bool {
	return file.Rows > 1 && (file.Size-file.FooterSize.V)/tooLargeFactor > t.TargetSize
}
