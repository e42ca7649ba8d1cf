package excerpt

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// FilesWithDroppedColumns returns, in order, the data files that have statistics of a column which is gone.
func (d Dump) FilesWithDroppedColumns(ctx context.Context) ([]int64, error) {
	const query = `
		SELECT DISTINCT data_file_id
		FROM ducklake_file_column_stats
		ANTI JOIN (FROM ducklake_column WHERE end_snapshot IS NULL) USING (table_id, column_id)
		ORDER BY 1`
	ids, err := engine.Column[int64](ctx, d.sql.Conn, query)
	return ids, problem.During("look for files with dropped columns", err)
}

// Rename takes, by id, the names of the files that will replace some data files. Their rows stand in for those until they are written.
func (d Dump) Rename(ctx context.Context, names map[int64]string) error {
	rows := backend.NewRows("lakectl_names", "id", "name")
	for id, name := range names {
		rows.Add(id, name)
	}
	if err := d.sql.Stage(ctx, "id BIGINT, name VARCHAR", rows); err != nil {
		return err
	}
	// A partition's folder shows its values, so only a file that keeps its partition stays there.
	const folder = "if(partition_id IS NOT NULL AND path_is_relative AND mapping_id IS NULL, regexp_extract(path, '^.*/'), '')"
	return d.sql.Update(ctx, backend.Update{
		Table: "ducklake_data_file",
		Set:   map[string]string{"path": folder + " || name", "path_is_relative": "true", "mapping_id": "NULL"},
		From:  "lakectl_names",
		Where: "data_file_id = id",
	})
}

// Replace is [catalog.Files.Replace] without a new snapshot. New data files keep the ids that they have, and it numbers the delete files.
func (d Dump) Replace(ctx context.Context, replacements []catalog.Replacement) error {
	if err := d.advanceFileID(ctx); err != nil {
		return err
	}
	latest, err := d.tx.Snapshots().Latest(ctx)
	if err != nil {
		return err
	}
	next := latest.NextFileID
	number := func(file *catalog.DeleteFile) {
		file.ID = next
		next++
	}
	for _, r := range replacements {
		for _, added := range r.Added {
			if added.Deletes != nil {
				number(added.Deletes)
			}
		}
		for i := range r.Deletes {
			number(&r.Deletes[i])
		}
	}
	if _, err := d.tx.Files().Replace(ctx, replacements...); err != nil {
		return err
	}
	return d.advanceFileID(ctx)
}

// advanceFileID keeps the next id ahead of those of the files, which may have been merged after the newest snapshot.
func (d Dump) advanceFileID(ctx context.Context) error {
	return d.sql.Update(ctx, backend.Update{
		Table: "ducklake_snapshot",
		Set: map[string]string{"next_file_id": `greatest(
			next_file_id,
			(SELECT max(data_file_id) + 1 FROM ducklake_data_file WHERE ` + catalog.IsFile + `),
			(SELECT max(delete_file_id) + 1 FROM ducklake_delete_file))`},
		Where: "snapshot_id = (SELECT max(snapshot_id) FROM ducklake_snapshot)",
	})
}
