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
		sweep{"snapshot_id", "DELETE FROM %[1]s WHERE %[2]s < " + id},
		sweep{"end_snapshot", "DELETE FROM %[1]s WHERE %[2]s <= " + id},
		sweep{"begin_snapshot", "UPDATE %[1]s SET %[2]s = " + id},
		sweep{"partial_max", "UPDATE %[1]s SET %[2]s = " + id + " WHERE %[2]s IS NOT NULL"},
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
	schemas, err := d.tx.Schemas().Live(ctx)
	if err != nil {
		return err
	}
	created := make([]string, len(schemas))
	for i, schema := range schemas {
		created[i] = catalog.CreatedSchema + ":" + engine.Ident(schema.Name.Parts()...)
	}
	statements := fmt.Sprintf(`
		DELETE FROM ducklake_schema_versions;
		INSERT INTO ducklake_schema_versions (begin_snapshot, schema_version, table_id)
		SELECT %d, %d, table_id FROM ducklake_table;
		UPDATE ducklake_snapshot_changes SET author = NULL, commit_message = NULL, commit_extra_info = NULL, changes_made = %s`,
		latest.ID, latest.SchemaVersion, engine.Literal(strings.Join(created, ",")))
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
