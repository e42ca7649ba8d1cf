package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/problem"
)

// Contents sums up a catalog, for whoever copies or upgrades it.
type Contents struct {
	// SnapshotID is the newest snapshot.
	SnapshotID int64
	Snapshots  int64
	Tables     int64
	// Files and Bytes count the data and delete files of all snapshots.
	Files int64
	Bytes int64
}

// Contents asks only for what every format since 0.1 has.
func (l Lake) Contents(ctx context.Context) (c Contents, err error) {
	query := `
		FROM (SELECT max(snapshot_id), count(*) FROM ducklake_snapshot),
		     (SELECT count(*) FROM ducklake_table WHERE end_snapshot IS NULL),
		     (SELECT count(*), coalesce(sum(file_size_bytes), 0)::BIGINT
		      FROM (SELECT file_size_bytes FROM ducklake_data_file WHERE ` + IsFile + `
		            UNION ALL SELECT file_size_bytes FROM ducklake_delete_file))`
	err = l.sql.Get(ctx, query, &c.SnapshotID, &c.Snapshots, &c.Tables, &c.Files, &c.Bytes)
	return c, problem.During("sum up the catalog", err)
}

// Fingerprint changes with every commit, expiry and option.
func (l Lake) Fingerprint(ctx context.Context) (fingerprint string, err error) {
	const query = `
		SELECT concat((SELECT [max(snapshot_id), count(*)]::VARCHAR FROM ducklake_snapshot),
		              (SELECT list(m ORDER BY m)::VARCHAR FROM ducklake_metadata m))`
	err = l.sql.Get(ctx, query, &fingerprint)
	return fingerprint, problem.During("read the catalog's state", err)
}

// ReadAll reads every value of every table. A DuckDB file compares a block with its checksum only then.
func (l Lake) ReadAll(ctx context.Context) error {
	tables, err := l.tx.catalogTables(ctx)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := l.sql.Exec(ctx, "SELECT max(hash(COLUMNS(*))) FROM "+l.sql.Table(table)); err != nil {
			return err
		}
	}
	return nil
}

// CountLaterThan counts the data and delete files that also hold changes from after a snapshot.
func (f Files) CountLaterThan(ctx context.Context, snapshot int64) (files int, err error) {
	query := fmt.Sprintf(`
		SELECT count(*)
		FROM (SELECT partial_max FROM ducklake_data_file WHERE %s UNION ALL SELECT partial_max FROM ducklake_delete_file)
		WHERE partial_max > %d`, IsFile, snapshot)
	err = f.sql.Get(ctx, query, &files)
	return files, problem.During("look for files with later changes", err)
}

// ForgetBoundsWithNUL makes unknown the files' bounds that have a zero byte; see [Location.HoldsNUL].
func (s Stats) ForgetBoundsWithNUL(ctx context.Context) error {
	const table = "ducklake_file_column_stats"
	set := map[string]string{"min_value": "NULL", "max_value": "NULL", "min_is_exact": "NULL", "max_is_exact": "NULL"}
	return s.sql.Update(ctx, backend.Update{
		Table: table,
		Set:   s.tx.format.Fit(table, set),
		Where: "contains(concat(min_value, max_value), chr(0))",
	})
}
