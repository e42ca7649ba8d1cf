package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Deletion says that a snapshot records a delete from a table.
type Deletion struct {
	Snapshot, Table int64
	// AfterGap means that the snapshot before it has expired.
	AfterGap bool
}

// DeletesAfter returns those of the later snapshots, oldest first. The backend passes on no other snapshot.
func (s Snapshots) DeletesAfter(ctx context.Context, snapshot int64) (deletes []Deletion, err error) {
	deleting := s.sql.Native(fmt.Sprintf(`
		SELECT c.snapshot_id, c.changes_made, c.commit_extra_info, p.snapshot_id AS previous
		FROM %s c LEFT JOIN %s p ON p.snapshot_id = c.snapshot_id - 1
		WHERE c.snapshot_id > %d AND (c.changes_made LIKE '%%delete%%' OR c.commit_extra_info = '%s')`,
		s.sql.NativeTable("ducklake_snapshot_changes"), s.sql.NativeTable("ducklake_snapshot"), snapshot, StepInfo(RetentionStep)))
	query := "SELECT snapshot_id::BIGINT AS id, changes_made, coalesce(commit_extra_info, ''), previous IS NULL FROM " +
		deleting + " ORDER BY id"
	err = s.sql.Select(ctx, query, func(row engine.Row) error {
		var entry LogEntry
		var recorded string
		var afterGap bool
		err := row.Scan(&entry.ID, &recorded, &entry.ExtraInfo, &afterGap)
		first := len(deletes)
		for _, change := range ParseChanges(recorded) {
			table, ofRows := entry.RowsChanged(change)
			d := Deletion{entry.ID, table, afterGap}
			if ofRows && entry.KindOf(change) == "deleted" && !slices.Contains(deletes[first:], d) {
				deletes = append(deletes, d)
			}
		}
		return err
	})
	return deletes, problem.During("read the log of snapshots", err)
}
