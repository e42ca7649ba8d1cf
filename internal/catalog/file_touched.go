package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
)

// Touched returns the data files, ended ones too, in which users' commits have inserted or deleted rows from a snapshot on.
// A file that maintenance has written counts by the snapshots of its rows.
func (f Files) Touched(ctx context.Context, tables []int64, since int64) ([]DataFile, error) {
	changes := f.sql.Native(fmt.Sprintf("SELECT snapshot_id, changes_made, commit_extra_info FROM %s WHERE snapshot_id >= %d",
		f.sql.NativeTable("ducklake_snapshot_changes"), since))
	maintenance, err := engine.Column[int64](ctx, f.sql.Conn, "SELECT snapshot_id::BIGINT FROM "+changes+" c WHERE "+IsMaintenance("c"))
	if err != nil {
		return nil, err
	}
	inlined, err := f.tx.Inlined().deleteCountsSince(ctx, tables, since)
	if err != nil {
		return nil, err
	}
	byUser := func(column string) string {
		return fmt.Sprintf("(%s >= %d AND (%s) IS NOT TRUE)", column, since, engine.Among(column, maintenance))
	}
	return f.dataWhere(ctx, fmt.Sprintf(`%s AND (%s OR %s OR %s OR %s
		OR f.data_file_id IN (SELECT data_file_id FROM ducklake_delete_file d WHERE %s OR %s))`,
		OfTables("f", tables), byUser("f.begin_snapshot"), byUser("f.partial_max"), byUser("f.end_snapshot"),
		engine.Among("f.data_file_id", slices.Collect(maps.Keys(inlined))), byUser("d.begin_snapshot"), byUser("d.partial_max")))
}
