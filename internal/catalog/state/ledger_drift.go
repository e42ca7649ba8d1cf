package state

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/problem"
)

// Drift is what others have done to an imported table since its last import.
type Drift struct {
	Inserted, Deleted bool
	// FilesGone means that files of the import have been ended or replaced.
	FilesGone bool
	Altered   bool
}

// DriftSince compares a table with its entry in the ledger. It goes by state, since expiry removes the log of changes.
func DriftSince(ctx context.Context, tx *catalog.Tx, entry Import) (Drift, error) {
	inlinedRows, err := tx.Inlined().CountRows(ctx, entry.TableID)
	if err != nil {
		return Drift{}, err
	}
	inlinedDeletes, err := tx.Inlined().CountDeletes(ctx, entry.TableID)
	if err != nil {
		return Drift{}, err
	}
	changed := func(table, owner string) string {
		return fmt.Sprintf("(SELECT count(*) FROM %s WHERE %s = %d AND greatest(begin_snapshot, end_snapshot) > %d)",
			table, owner, entry.TableID, entry.Snapshot)
	}
	alterations := []string{
		changed("ducklake_column", "table_id"),
		changed("ducklake_partition_info", "table_id"),
		changed("ducklake_sort_info", "table_id"),
		changed("ducklake_column_tag", "table_id"),
		changed("ducklake_tag", "object_id"),
	}
	query := fmt.Sprintf(`
		WITH live AS MATERIALIZED (SELECT data_file_id FROM ducklake_data_file WHERE table_id = %[1]d AND end_snapshot IS NULL),
		     seen AS MATERIALIZED (SELECT data_file_id FROM lakectl_import_file WHERE table_id = %[1]d)
		SELECT (SELECT count(*) FROM (FROM live EXCEPT FROM seen)),
		       (SELECT count(*) FROM (FROM seen EXCEPT FROM live)),
		       (SELECT coalesce(sum(delete_count), 0)::BIGINT FROM ducklake_delete_file WHERE table_id = %[1]d AND end_snapshot IS NULL),
		       %[2]s`, entry.TableID, strings.Join(alterations, " + "))
	var added, removed, deleted, altered int64
	if err := backend.Of(tx).Get(ctx, query, &added, &removed, &deleted, &altered); err != nil {
		return Drift{}, problem.During("compare the table with its last import", err)
	}
	return Drift{
		Inserted:  added > 0 || inlinedRows.All > 0,
		Deleted:   inlinedDeletes > 0 || deleted != entry.DeletedRows,
		FilesGone: removed > 0,
		Altered:   altered > 0,
	}, nil
}
