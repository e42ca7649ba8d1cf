package inventory

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// Activity says how many rows each snapshot added to and removed from each table, where the catalog can tell.
type Activity struct {
	counts map[activityKey]int64
	// blurred holds, for each table and direction, the sorted and disjoint ranges of snapshots that share a file.
	blurred map[activityKey][][2]int64
}

type activityKey struct {
	table, snapshot int64
	removed         bool
}

// LoadActivity covers the snapshots from first to last, of the tables or of all if none is named.
func LoadActivity(ctx context.Context, tx *catalog.Tx, first, last int64, tables ...int64) (*Activity, error) {
	inlined, err := FindInlined(ctx, tx, tables...)
	if err != nil {
		return nil, err
	}
	a := &Activity{counts: map[activityKey]int64{}, blurred: map[activityKey][][2]int64{}}
	// The backend passes on only the files to which something has happened since the first snapshot.
	db := backend.Of(tx)
	data := db.Native(fmt.Sprintf(`
		SELECT data_file_id, table_id, begin_snapshot, end_snapshot, partial_max, record_count FROM %s
		WHERE begin_snapshot >= %d OR end_snapshot >= %[2]d OR partial_max >= %[2]d
		   OR data_file_id IN (SELECT data_file_id FROM %s WHERE end_snapshot >= %[2]d)`,
		db.NativeTable("ducklake_data_file"), first, db.NativeTable("ducklake_delete_file")))
	ofTables := catalog.OfTables("f", tables)
	// A file's deletes are added when its delete file begins and taken back when that ends, and a file
	// that ends takes with it the rows that were not deleted. What remains is the rows newly removed.
	// Nothing is known of the history that a table has given up.
	// A stand-in blurs the snapshots that its table has given up.
	err = db.Select(ctx, `
		WITH data AS MATERIALIZED (FROM (SELECT COLUMNS(*)::BIGINT FROM `+data+`) f WHERE `+ofTables+`),
		deletes AS MATERIALIZED (FROM ducklake_delete_file f WHERE `+ofTables+`),
		inlined AS MATERIALIZED (FROM `+inlined.Rows+`),
		inlined_deletes AS MATERIALIZED (SELECT i.*, end_snapshot FROM `+inlined.Deletes+` i LEFT JOIN data USING (data_file_id)),
		events(table_id, snapshot, until, removed, n) AS (
			SELECT table_id, begin_snapshot, partial_max, false, record_count FROM data
			UNION ALL SELECT table_id, begin_snapshot, partial_max, true, 0 FROM data WHERE NOT `+catalog.IsFile+` AND partial_max > 0
			UNION ALL SELECT table_id, begin_snapshot, NULL, false, 1 FROM inlined
			UNION ALL SELECT table_id, end_snapshot, NULL, true, 1 FROM inlined
			UNION ALL SELECT table_id, end_snapshot, NULL, true, record_count FROM data
			UNION ALL SELECT table_id, begin_snapshot, end_snapshot, true, 0 FROM data WHERE NOT `+catalog.IsFile+`
			UNION ALL SELECT table_id, begin_snapshot, partial_max, true, delete_count FROM deletes
			UNION ALL SELECT d.table_id, least(d.end_snapshot, data.end_snapshot), NULL, true, -delete_count
			          FROM deletes d JOIN data USING (data_file_id)
			UNION ALL SELECT table_id, begin_snapshot, NULL, true, 1 FROM inlined_deletes
			UNION ALL SELECT table_id, end_snapshot, NULL, true, -1 FROM inlined_deletes)
		SELECT table_id, snapshot, removed, max(greatest(snapshot, until)), coalesce(sum(n), 0)::BIGINT
		FROM events
		WHERE snapshot <= `+fmt.Sprint(last)+` AND greatest(snapshot, until) >= `+fmt.Sprint(first)+`
		GROUP BY ALL ORDER BY snapshot`,
		func(row engine.Row) error {
			var key activityKey
			var until, n int64
			if err := row.Scan(&key.table, &key.snapshot, &key.removed, &until, &n); err != nil {
				return err
			}
			a.counts[key] = n
			if until > key.snapshot {
				a.blur(key, until)
			}
			return nil
		})
	return a, problem.During("count the rows that snapshots changed", err)
}

func (a *Activity) blur(from activityKey, until int64) {
	key := activityKey{table: from.table, removed: from.removed}
	ranges := a.blurred[key]
	n := len(ranges)
	if n > 0 && ranges[n-1][1] >= from.snapshot {
		ranges[n-1][1] = max(ranges[n-1][1], until)
		return
	}
	a.blurred[key] = append(ranges, [2]int64{from.snapshot, until})
}

// Rows returns the rows that a snapshot added to a table, or removed from it.
// It cannot tell once they share a file with another snapshot's. Removals are
// right only while the snapshot before is retained.
func (a *Activity) Rows(table, snapshot int64, removed bool) (int64, bool) {
	ranges := a.blurred[activityKey{table: table, removed: removed}]
	i, _ := slices.BinarySearchFunc(ranges, snapshot, func(r [2]int64, snapshot int64) int { return int(r[1] - snapshot) })
	if i < len(ranges) && ranges[i][0] <= snapshot {
		return 0, false
	}
	return a.counts[activityKey{table, snapshot, removed}], true
}
