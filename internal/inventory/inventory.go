// Package inventory counts a lake's files and rows from the plain catalog tables.
package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// Inlined holds FROM items over the inlined tables of some tables, whatever their number.
type Inlined struct {
	// Rows has table_id, row_id, begin_snapshot and end_snapshot.
	Rows string
	// Deletes has table_id, data_file_id, pos and begin_snapshot.
	Deletes string
}

// FindInlined covers the tables, or all if none is named.
func FindInlined(ctx context.Context, tx *catalog.Tx, tables ...int64) (Inlined, error) {
	type source struct {
		table   int64
		name    string
		deletes bool
	}
	sources, err := engine.Collect(ctx, tx.Conn, `
		SELECT DISTINCT * FROM (
			SELECT table_id, table_name, false FROM ducklake_inlined_data_tables
			UNION ALL SELECT table_id, 'ducklake_inlined_delete_' || table_id, true FROM ducklake_table
		) t WHERE `+catalog.OfTables("t", tables),
		func(s *source) []any { return []any{&s.table, &s.name, &s.deletes} })
	if err != nil {
		return Inlined{}, err
	}
	var rows, deletes []string
	for _, s := range sources {
		has, err := tx.Has(ctx, s.name)
		switch {
		case err != nil:
			return Inlined{}, err
		case has && s.deletes:
			deletes = append(deletes, fmt.Sprintf("SELECT %d AS t, file_id AS a, row_id AS b, begin_snapshot AS c FROM %s", s.table, tx.NativeTable(s.name)))
		case has:
			rows = append(rows, fmt.Sprintf("SELECT %d AS t, row_id AS a, begin_snapshot AS b, end_snapshot AS c FROM %s", s.table, tx.NativeTable(s.name)))
		}
	}
	return Inlined{
		Rows:    union(tx, rows, "t::BIGINT AS table_id, a::BIGINT AS row_id, b::BIGINT AS begin_snapshot, c::BIGINT AS end_snapshot"),
		Deletes: union(tx, deletes, "t::BIGINT AS table_id, a::BIGINT AS data_file_id, b::BIGINT AS pos, c::BIGINT AS begin_snapshot"),
	}, nil
}

// termsPerUnion stays below the 500 that SQLite allows.
const termsPerUnion = 200

func union(tx *catalog.Tx, selects []string, columns string) string {
	parts := []string{"SELECT NULL AS t, NULL AS a, NULL AS b, NULL AS c WHERE false"}
	for chunk := range slices.Chunk(selects, termsPerUnion) {
		parts = append(parts, "FROM "+tx.Native(strings.Join(chunk, " UNION ALL ")))
	}
	return "(SELECT " + columns + " FROM (" + strings.Join(parts, " UNION ALL ") + "))"
}

// Files is a FROM item with the data files at a snapshot: the columns of
// ducklake_data_file, and deleted_rows, delete_files, delete_bytes and spans_later.
// The last is true when the file or its deletes also hold later snapshots, so that its counts are too high.
func (i Inlined) Files(snapshot int64, tables ...int64) string {
	return fmt.Sprintf(`(
		SELECT f.*, (coalesce(d.marks, 0) + coalesce(i.marks, 0))::BIGINT AS deleted_rows,
		       coalesce(d.files, 0) AS delete_files, coalesce(d.bytes, 0)::BIGINT AS delete_bytes,
		       coalesce(greatest(f.partial_max, d.partial_max) > %[1]d, false) AS spans_later
		FROM ducklake_data_file f
		LEFT JOIN (SELECT data_file_id, sum(delete_count) AS marks, count(*) AS files, sum(file_size_bytes) AS bytes, max(partial_max) AS partial_max
		           FROM ducklake_delete_file f WHERE %[2]s GROUP BY ALL) d USING (data_file_id)
		LEFT JOIN (SELECT data_file_id, count(*) AS marks FROM %[3]s WHERE begin_snapshot <= %[1]d GROUP BY ALL) i USING (data_file_id)
		WHERE %[2]s)`, snapshot, catalog.VisibleAt("f", snapshot)+" AND "+catalog.OfTables("f", tables), i.Deletes)
}

// Totals is what one table holds at a snapshot.
type Totals struct {
	Files, DeleteFiles int64
	Bytes              int64 // of data and delete files
	FileRows           int64 // deleted ones included
	DeletedRows        int64
	InlinedRows        int64
	// Inexact means that some file also holds later snapshots, so only a scan can count the rows.
	Inexact bool
}

// Rows is the number of rows that a query sees.
func (t Totals) Rows() int64 { return t.FileRows - t.DeletedRows + t.InlinedRows }

// Totals returns each table's totals at a snapshot, by id.
func (i Inlined) Totals(ctx context.Context, tx *catalog.Tx, snapshot int64, tables ...int64) (map[int64]Totals, error) {
	all := map[int64]Totals{}
	err := tx.Select(ctx, `
		SELECT table_id, coalesce(COLUMNS(* EXCLUDE table_id), 0)::BIGINT FROM (
			SELECT table_id, count(*) AS files, sum(delete_files) AS delete_files, sum(file_size_bytes + delete_bytes) AS bytes,
			       sum(record_count) AS file_rows, sum(deleted_rows) AS deleted_rows, max(spans_later::INT) AS inexact
			FROM `+i.Files(snapshot, tables...)+` GROUP BY ALL
		) FULL JOIN (SELECT table_id, count(*) AS inlined FROM `+i.Rows+` r WHERE `+catalog.VisibleAt("r", snapshot)+` GROUP BY ALL) USING (table_id)`,
		func(row engine.Row) error {
			var id int64
			var t Totals
			err := row.Scan(&id, &t.Files, &t.DeleteFiles, &t.Bytes, &t.FileRows, &t.DeletedRows, &t.Inexact, &t.InlinedRows)
			all[id] = t
			return err
		})
	return all, err
}
