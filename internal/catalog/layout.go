package catalog

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine"
)

// Partitioning is one version of how a table is partitioned.
type Partitioning struct {
	Span
	ID   int64
	Keys []PartitionKey
}

// PartitionKey is a column and its transform: identity, year, month, day, hour or bucket(N).
type PartitionKey struct {
	ColumnID  int64
	Transform string
}

// Partitionings returns every version for each of the tables, or for all if none is named.
func (t Tables) Partitionings(ctx context.Context, tables ...int64) (map[int64][]Partitioning, error) {
	all := map[int64][]Partitioning{}
	err := t.sql.Select(ctx, `
		SELECT p.table_id, p.partition_id, begin_snapshot, end_snapshot, column_id, transform
		FROM ducklake_partition_info p JOIN ducklake_partition_column USING (partition_id, table_id)
		WHERE `+OfTables("p", tables)+` ORDER BY p.partition_id, partition_key_index`,
		func(row engine.Row) error {
			var table int64
			var p Partitioning
			var key PartitionKey
			if err := row.Scan(&table, &p.ID, &p.Begin, &p.End, &key.ColumnID, &key.Transform); err != nil {
				return err
			}
			if n := len(all[table]); n == 0 || all[table][n-1].ID != p.ID {
				all[table] = append(all[table], p)
			}
			last := &all[table][len(all[table])-1]
			last.Keys = append(last.Keys, key)
			return nil
		})
	return all, err
}

// PartitioningAt returns the version in force at a snapshot. Without one, it has no Keys.
func PartitioningAt(versions []Partitioning, snapshot int64) Partitioning {
	for _, version := range versions {
		if version.Covers(snapshot) {
			return version
		}
	}
	return Partitioning{}
}

// SortKey is one expression of a table's sort order, over the column names of its time.
type SortKey struct {
	Expression string
	Descending bool
	NullsFirst bool
}

// Direction is the SQL that follows the expression in ORDER BY.
func (k SortKey) Direction() string {
	direction, nulls := "ASC", " NULLS LAST"
	if k.Descending {
		direction = "DESC"
	}
	if k.NullsFirst {
		nulls = " NULLS FIRST"
	}
	return direction + nulls
}

// SortOrders returns the sort order at a snapshot of each of the tables, or of all if none is named.
func (t Tables) SortOrders(ctx context.Context, snapshot int64, tables ...int64) (map[int64][]SortKey, error) {
	all := map[int64][]SortKey{}
	err := t.sql.Select(ctx, `
		SELECT s.table_id, expression, upper(sort_direction) = 'DESC', upper(null_order) = 'NULLS_FIRST'
		FROM ducklake_sort_info s JOIN ducklake_sort_expression USING (sort_id, table_id)
		WHERE dialect = 'duckdb' AND `+OfTables("s", tables)+` AND `+VisibleAt("s", snapshot)+` ORDER BY sort_key_index`,
		func(row engine.Row) error {
			var table int64
			var key SortKey
			err := row.Scan(&table, &key.Expression, &key.Descending, &key.NullsFirst)
			all[table] = append(all[table], key)
			return err
		})
	return all, err
}
