package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/units"
)

// MostVersions is how many old versions of one row a flush writes. Each needs a
// file of its own, so those of a row that was updated more often stay inlined until they expire.
const MostVersions = 8

// FlushTable plans the flush of a table's inlined rows, and of the deletes of some of its files.
func FlushTable(t *Table, inlined []catalog.InlinedRows, files []catalog.FileState) Tasks {
	plan := Tasks{Table: t}
	var flush Flush
	var skipped int64
	for _, rows := range inlined {
		skipped += rows.SkippedVersions
		if rows.Count() == 0 {
			continue
		}
		flushed, err := t.flushed(rows)
		if err != nil {
			plan.Reasons = append(plan.Reasons, fmt.Sprintf("left %s inlined: %v", units.Plural(rows.Count(), "row"), err))
			continue
		}
		flush.Rows = append(flush.Rows, flushed)
	}
	if skipped > 0 {
		plan.Reasons = append(plan.Reasons, fmt.Sprintf("%d old versions of often updated rows stay inlined until they expire", skipped))
	}
	flush.Deletes = slices.DeleteFunc(slices.Clone(files), catalog.FileState.HasUndoneDeletes)
	if left := len(files) - len(flush.Deletes); left > 0 {
		plan.Reasons = append(plan.Reasons, "left "+units.Plural(left, "file")+" "+leftUndone)
	}
	if len(flush.Rows)+len(flush.Deletes) > 0 {
		plan.Tasks = []Task{{Flush: &flush}}
	}
	return plan
}

// flushed says with which snapshot's columns inlined rows are written: their own if that will do, and else the newest that have expired.
// Filters find inlined rows whatever has changed since, and must go on finding them.
func (t *Table) flushed(rows catalog.InlinedRows) (FlushedRows, error) {
	if flushed, err := t.flushedAs(rows, rows.Version); err == nil {
		return flushed, nil
	}
	return t.flushedAs(rows, max(rows.Version, t.Columns.ChangedAt(t.expiredColumns())))
}

var errPromoted = errors.New("a column has got a finer type within the retained history, " +
	"and filters on a file of the old type would miss rows")

func (t *Table) flushedAs(rows catalog.InlinedRows, version int64) (FlushedRows, error) {
	if err := t.Writing.Format.CheckRewrite(slices.Concat(t.Columns.At(rows.Version), t.Columns.At(version))); err != nil {
		return FlushedRows{}, err
	}
	partitioner, err := t.Partitioner(version)
	if err != nil {
		return FlushedRows{}, err
	}
	for _, column := range t.Columns {
		if len(t.Columns.Promoted(version, column.Begin)) > 0 {
			return FlushedRows{}, errPromoted
		}
	}
	return FlushedRows{InlinedRows: rows, WrittenAs: version, Partitioned: partitioner.ID.Valid}, nil
}
