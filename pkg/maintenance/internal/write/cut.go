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
	// sortedTable has the live rows in their order, and startsTable the place in it at which each file starts.
	sortedTable = "lakectl_sorted"
	startsTable = "lakectl_starts"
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
	for _, table := range []string{placesTable, sortedTable, heldTable} {
		_ = w.tools.Conn.Exec(ctx, "DROP TABLE IF EXISTS "+table)
	}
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
		keyed = plan.Keyed{From: live, Keys: []string{datafile.RowID}, Order: []string{datafile.RowID}}
	}
	// A window over all rows would not spill, as a sort does. So a row's place is its rowid in a sorted table,
	// and only the few keys that lie at an even cut are looked at.
	sort := fmt.Sprintf(`
		CREATE OR REPLACE TEMP TABLE %s AS
		SELECT %s, %s, %s AS partition, %s AS first_key FROM %s ORDER BY %[4]s, %[7]s, %[8]s`,
		sortedTable, datafile.FileID, datafile.Position, partitionColumn, keyed.Keys[0], keyed.From,
		strings.Join(keyed.Order, ", "), datafile.RowID)
	findStarts := fmt.Sprintf(`
		CREATE OR REPLACE TEMP TABLE %[1]s AS
		WITH partitions AS MATERIALIZED (
			SELECT min(rowid) AS start, count(*) AS size, (size - 1) // %[3]d + 1 AS pieces FROM %[2]s GROUP BY partition
		), cuts AS MATERIALIZED (
			SELECT partition, first_key, cut
			FROM %[2]s s JOIN (SELECT start + unnest(range(1, pieces)) * size // pieces AS cut FROM partitions) ON s.rowid = cut
		), keys AS MATERIALIZED (
			SELECT s.partition, s.first_key, min(s.rowid) AS start, count(*) AS size, (size - 1) // %[3]d + 1 AS pieces
			FROM %[2]s s SEMI JOIN cuts c ON s.partition = c.partition AND s.first_key IS NOT DISTINCT FROM c.first_key
			GROUP BY s.partition, s.first_key
		), starts AS (
			SELECT start FROM partitions
			UNION SELECT start + unnest(range(pieces + 1)) * size // pieces FROM keys WHERE size > %[4]d
			UNION SELECT if(start + size // 2 >= cut, start, start + size)
			      FROM keys k JOIN cuts c ON k.partition = c.partition AND k.first_key IS NOT DISTINCT FROM c.first_key
			      WHERE size <= %[4]d
		)
		SELECT start, lead(start, 1, (SELECT count(*) FROM %[2]s)) OVER (ORDER BY start) AS next,
		       row_number() OVER (ORDER BY start) AS %[5]s
		FROM starts`,
		startsTable, sortedTable, rowsPerFile, mostOfOneKey, partColumn)
	// Blocks of places make this a join on equality, which needs no second sort.
	place := fmt.Sprintf(`
		CREATE OR REPLACE TEMP TABLE %s AS
		SELECT %s, %s, %s
		FROM %s s JOIN (SELECT *, unnest(range(start // 1024, next // 1024 + 1)) AS block FROM %s) p
		ON s.rowid // 1024 = p.block AND s.rowid >= p.start AND s.rowid < p.next`,
		placesTable, datafile.FileID, datafile.Position, partColumn, sortedTable, startsTable)
	for _, statement := range []string{sort, findStarts, place, "DROP TABLE " + sortedTable} {
		if err := w.tools.Conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
