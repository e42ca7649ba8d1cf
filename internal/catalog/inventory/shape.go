package inventory

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// BandLimits divide the sizes of files for a histogram.
var BandLimits = []int64{100e3, 1e6, 10e6, 100e6}

// Band is SQL for the number of [BandLimits] that a data file's size reaches.
var Band = "len(list_filter([" + engine.Integers(BandLimits) + "], lambda bound: file_size_bytes >= bound))"

// CountBands returns how many data files a table has in each band at a snapshot.
func CountBands(ctx context.Context, tx *catalog.Tx, table, snapshot int64) ([]int64, error) {
	counts := make([]int64, len(BandLimits)+1)
	query := "SELECT " + Band + ", count(*) FROM ducklake_data_file f WHERE " + catalog.OfTables("f", []int64{table}) +
		" AND " + catalog.VisibleAt("f", snapshot) + " GROUP BY 1"
	err := backend.Of(tx).Select(ctx, query, func(row engine.Row) error {
		var band, files int64
		err := row.Scan(&band, &files)
		counts[band] = files
		return err
	})
	return counts, problem.During("count the files by size", err)
}

// PartitionHashes is a FROM item with data_file_id, and as keys a number that stands for the file's partition values.
// It is for reports, and takes a fraction of the time that lists of the values do.
const PartitionHashes = `(
	SELECT data_file_id, sum(hash(concat(partition_key_index, ':' || partition_value))) AS keys
	FROM ducklake_file_partition_value GROUP BY ALL)`

// Partitions sums up a table's present files that have rows and were written under one partitioning, or under none.
type Partitions struct {
	TableID     int64
	PartitionID catalog.Optional
	Bytes       int64
	// Begin is the earliest of the files' first snapshots, and MappingID the mapping of any that has one.
	Begin     int64
	MappingID catalog.Optional
	// Count is the number of partitions, and Tiny of those below a size.
	Count, Tiny int64
}

// CountPartitions covers all tables.
func CountPartitions(ctx context.Context, tx *catalog.Tx, tinyBelow int64) ([]Partitions, error) {
	query := `
		SELECT table_id, partition_id, sum(bytes)::BIGINT, min(earliest), min(mapping),
		       count(*), count(*) FILTER (bytes < ` + engine.Integers([]int64{tinyBelow}) + `)
		FROM (SELECT table_id, partition_id, keys, coalesce(sum(file_size_bytes), 0) AS bytes,
		             min(begin_snapshot) AS earliest, min(mapping_id) AS mapping
		      FROM ducklake_data_file
		      LEFT JOIN ` + PartitionHashes + ` USING (data_file_id)
		      WHERE end_snapshot IS NULL AND record_count > 0 GROUP BY ALL)
		GROUP BY ALL`
	all, err := engine.Collect(ctx, backend.Of(tx).Conn, query, func(p *Partitions) []any {
		return []any{&p.TableID, &p.PartitionID, &p.Bytes, &p.Begin, &p.MappingID, &p.Count, &p.Tiny}
	})
	return all, problem.During("count the partitions", err)
}
