package excerpt

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/problem"
)

// Rewind takes the rows back to a snapshot. Files that also hold what came later are the caller's to replace.
func (d Dump) Rewind(ctx context.Context, snapshot int64) error {
	horizons, err := d.tx.Snapshots().Horizons(ctx)
	if err != nil {
		return err
	}
	for _, table := range slices.Sorted(maps.Keys(horizons)) {
		if err := horizons[table].Refusal(snapshot); err != nil {
			return err
		}
	}
	id := fmt.Sprint(snapshot)
	err = d.sweepAll(ctx,
		sweep{"snapshot_id", "DELETE FROM %[1]s WHERE %[2]s > " + id},
		sweep{"begin_snapshot", "DELETE FROM %[1]s WHERE %[2]s > " + id},
		sweep{"end_snapshot", "UPDATE %[1]s SET %[2]s = NULL WHERE %[2]s > " + id},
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
