package write

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

const (
	// partColumn numbers the files of live rows from 1, in the order of their partitions and keys. It is 0 for a deleted row.
	partColumn = "_lakectl_part"
	// hashColumn is taken as a row is read, so that its file is held against the input, and not against a sorted copy.
	hashColumn = "_lakectl_hash"
	// placesTable has the FileID, Position and partColumn of each live row.
	placesTable = "lakectl_places"
)

// writeCut writes a compaction's rows, of which the live ones go to files of at most about so many rows.
// The set's queries also give FileID and Position.
func (w *Writer) writeCut(ctx context.Context, set rowSet, rowsPerFile int64) error {
	defer w.dropTables(ctx)
	if err := w.placeRows(ctx, set, rowsPerFile); err != nil {
		return explainMemory(err)
	}
	// The inputs are read once, and held in the order of their parts, so that writing one reads no other.
	for i, query := range set.queries {
		set.queries[i] = fmt.Sprintf(`
			SELECT r.* EXCLUDE (%s, %s), coalesce(p.%s, 0) AS %[3]s
			FROM (SELECT *, %s AS %s FROM (%s)) r LEFT JOIN %s p USING (%[1]s, %[2]s)
			ORDER BY coalesce(p.%[3]s, 0)`,
			datafile.FileID, datafile.Position, partColumn, datafile.RowHash(set.columns), hashColumn, query, placesTable)
	}
	set.held = true
	set.hashed = true
	return w.writeParts(ctx, set, partColumn)
}

// dropTables frees what may fill the memory and the temporary folder, and so does not wait until the next task replaces it.
func (w *Writer) dropTables(ctx context.Context) {
	_ = w.tools.Conn.Exec(ctx, "DROP TABLE IF EXISTS "+placesTable+"; DROP TABLE IF EXISTS "+heldTable)
}

// placeRows fills placesTable. It reads only the columns that the partitions and the sort keys need.
//
// A partition is cut into files of equal numbers of rows, by the sort order or else by row id. Rows with equal first keys
// go together, to the file in which their middle falls. A key with more rows than a file has files to itself.
func (w *Writer) placeRows(ctx context.Context, set rowSet, rowsPerFile int64) error {
	mostOfOneKey := rowsPerFile * 8 / 5 // rowsPerFile may be as few as five eighths of what the target size holds
	live := fmt.Sprintf("(FROM %s WHERE %s IS NULL)", set.union(), datafile.Deleted)
	keyed, applies := w.keyed(ctx, set.columns, live)
	if !applies {
		keyed = plan.Keyed{From: live, Order: []string{datafile.RowID}}
	}
	query := fmt.Sprintf(`
		CREATE OR REPLACE TEMP TABLE %[1]s AS
		WITH ranked AS (
			SELECT %[2]s, %[3]s, %[4]s AS partition,
			       row_number() OVER (PARTITION BY %[4]s ORDER BY %[8]s, %[9]s) - 1 AS place,
			       rank() OVER by_first_key - 1 AS key_start,
			       count(*) OVER (by_first_key RANGE BETWEEN CURRENT ROW AND CURRENT ROW) AS key_rows,
			       count(*) OVER (by_first_key ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS all_rows
			FROM %[6]s
			WINDOW by_first_key AS (PARTITION BY %[4]s ORDER BY %[7]s)
		), cut AS MATERIALIZED (
			SELECT %[2]s, %[3]s, partition, place,
			       if(key_rows > %[11]d, key_start, -1) AS large_key,
			       if(key_rows > %[11]d,
			          (place - key_start) * ((key_rows - 1) // %[10]d + 1) // key_rows,
			          (key_start + key_rows // 2) * ((all_rows - 1) // %[10]d + 1) // all_rows) AS piece
			FROM ranked
		), parts AS (
			SELECT partition, large_key, piece, row_number() OVER (ORDER BY partition, min(place)) AS %[5]s
			FROM cut GROUP BY partition, large_key, piece
		)
		SELECT %[2]s, %[3]s, %[5]s FROM cut JOIN parts USING (partition, large_key, piece)`,
		placesTable, datafile.FileID, datafile.Position, partitionColumn, partColumn,
		keyed.From, keyed.Order[0], strings.Join(keyed.Order, ", "), datafile.RowID, rowsPerFile, mostOfOneKey)
	return w.tools.Conn.Unordered(ctx, func() error { return w.tools.Conn.Exec(ctx, query) })
}
