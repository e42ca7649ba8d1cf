package excerpt

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// DropHistory makes the dump look as if its newest snapshot had made all that it shows.
// Files that hold more than that, or have inlined deletes, are the caller's to replace.
func (d Dump) DropHistory(ctx context.Context, conversion Conversion) error {
	latest, err := d.tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	if err := d.keepPresentPartitions(ctx); err != nil {
		return problem.During("remove earlier partitionings", err)
	}
	if err := d.gatherInlined(ctx, latest, conversion); err != nil {
		return problem.During("gather the inlined rows", err)
	}
	if err := d.forgetInitialDefaults(ctx); err != nil {
		return err
	}
	if err := d.dropTables(ctx, func(name string) bool { return strings.HasPrefix(name, d.names.DeletePrefix) }); err != nil {
		return err
	}
	id := fmt.Sprint(latest.ID)
	err = d.sweepAll(ctx,
		sweep{"snapshot_id", "DELETE FROM %s WHERE snapshot_id < " + id},
		sweep{"end_snapshot", "DELETE FROM %s WHERE end_snapshot <= " + id},
		sweep{"begin_snapshot", "UPDATE %s SET begin_snapshot = " + id},
		sweep{"partial_max", "UPDATE %s SET partial_max = " + id + " WHERE partial_max IS NOT NULL"},
	)
	if err != nil {
		return err
	}
	if err := d.restateSnapshot(ctx, latest); err != nil {
		return err
	}
	return d.RemoveDangling(ctx)
}

// forgetInitialDefaults is for the columns that no row is older than. Only such rows show an initial default.
func (d Dump) forgetInitialDefaults(ctx context.Context) error {
	const statement = `
		UPDATE ducklake_column c SET initial_default = NULL
		WHERE NOT EXISTS (
			FROM ducklake_data_file f
			WHERE f.table_id = c.table_id AND f.end_snapshot IS NULL
			  AND (f.mapping_id IS NOT NULL OR f.begin_snapshot <=
			       (SELECT min(begin_snapshot) FROM ducklake_column o WHERE o.table_id = c.table_id AND o.column_id = c.column_id)))`
	return problem.During("remove initial defaults", d.sql.Exec(ctx, statement))
}

// restateSnapshot replaces the one snapshot's entry, which may speak of what it removed.
func (d Dump) restateSnapshot(ctx context.Context, latest catalog.Snapshot) error {
	statements := fmt.Sprintf(`
		DELETE FROM ducklake_schema_versions;
		INSERT INTO ducklake_schema_versions (begin_snapshot, schema_version, table_id)
		SELECT %d, %d, table_id FROM ducklake_table;
		UPDATE ducklake_snapshot_changes SET author = NULL, commit_message = NULL, commit_extra_info = NULL, changes_made =
			(SELECT string_agg('created_schema:"' || replace(schema_name, '"', '""') || '"', ',' ORDER BY schema_id) FROM ducklake_schema)`,
		latest.ID, latest.SchemaVersion)
	return problem.During("remove the audit log", d.sql.Exec(ctx, statements))
}

// keepPresentPartitions gives today's partitioning to the files that have its keys, and none to the others.
// A table in which lookups would then skip a file goes without partitioning.
func (d Dump) keepPresentPartitions(ctx context.Context) error {
	all, err := d.tx.Tables().Partitionings(ctx)
	if err != nil {
		return err
	}
	misbucketed, err := d.tx.Files().Misbucketed(ctx, catalog.Present)
	if err != nil {
		return err
	}
	for table, versions := range all {
		present := catalog.PartitioningAt(versions, catalog.Present)
		var alike []int64
		for _, version := range versions {
			if slices.Equal(version.Keys, present.Keys) {
				alike = append(alike, version.ID)
			}
		}
		ofTable, isAlike := fmt.Sprint("table_id = ", table), engine.Among("partition_id", alike)
		query := `
			SELECT count(*) FROM ducklake_data_file
			WHERE end_snapshot IS NULL AND ` + ofTable + ` AND NOT coalesce(` + isAlike + `, false)`
		var others int
		if err := d.sql.Get(ctx, query, &others); err != nil {
			return err
		}
		statement := fmt.Sprintf("UPDATE ducklake_data_file SET partition_id = if(%s, %d, NULL) WHERE %s", isAlike, present.ID, ofTable)
		if present.HasBuckets() && others+len(misbucketed[table]) > 0 {
			statement = "DELETE FROM ducklake_partition_info WHERE " + ofTable
		}
		if err := d.sql.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
