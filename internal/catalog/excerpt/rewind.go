package excerpt

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/problem"
)

// Rewind takes the rows back to a snapshot. Files that also hold what came later are the caller's to replace.
func (d Dump) Rewind(ctx context.Context, snapshot int64) error {
	id := fmt.Sprint(snapshot)
	err := d.sweepAll(ctx,
		sweep{"snapshot_id", "DELETE FROM %s WHERE snapshot_id > " + id},
		sweep{"begin_snapshot", "DELETE FROM %s WHERE begin_snapshot > " + id},
		sweep{"end_snapshot", "UPDATE %s SET end_snapshot = NULL WHERE end_snapshot > " + id},
	)
	if err != nil {
		return err
	}
	latest, err := d.tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	if latest.ID != snapshot {
		return problem.New("snapshot %d has expired", snapshot).
			Hint("`lakectl snapshots` lists those that remain").Kind(problem.ErrNotFound)
	}
	if _, err := d.sql.Delete(ctx, "ducklake_inlined_data_tables", fmt.Sprint("schema_version > ", latest.SchemaVersion)); err != nil {
		return err
	}
	return d.RemoveDangling(ctx)
}
