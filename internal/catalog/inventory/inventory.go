// Package inventory counts a lake's files and rows from the plain catalog tables.
package inventory

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/catalog/internal/format"
	"github.com/lakectl/lakectl/internal/problem"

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
	db := backend.Of(tx)
	names := format.Of(tx.Settings().Version).Inlined
	sources, err := engine.Collect(ctx, db.Conn, `
		SELECT DISTINCT * FROM (
			SELECT table_id, table_name, false FROM ducklake_inlined_data_tables
			UNION ALL SELECT table_id, '`+names.DeletePrefix+`' || table_id, true FROM ducklake_table
		) t WHERE `+catalog.OfTables("t", tables),
		func(s *source) []any { return []any{&s.table, &s.name, &s.deletes} })
	if err != nil {
		return Inlined{}, problem.During("list the inlined tables", err)
	}
	const query = "SELECT %d AS t, %s AS a, %s AS b, %s AS c FROM %s"
	var rows, deletes []string
	for _, s := range sources {
		has, err := db.Has(ctx, s.name)
		switch {
		case err != nil:
			return Inlined{}, err
		case has && s.deletes:
			deletes = append(deletes, fmt.Sprintf(query, s.table, "file_id", "row_id", "begin_snapshot", db.NativeTable(s.name)))
		case has:
			rows = append(rows, fmt.Sprintf(query, s.table, names.RowID, names.Begin, names.End, db.NativeTable(s.name)))
		}
	}
	return Inlined{
		Rows:    union(db, rows, "t::BIGINT AS table_id, a::BIGINT AS row_id, b::BIGINT AS begin_snapshot, c::BIGINT AS end_snapshot"),
		Deletes: union(db, deletes, "t::BIGINT AS table_id, a::BIGINT AS data_file_id, b::BIGINT AS pos, c::BIGINT AS begin_snapshot"),
	}, nil
}

func union(db *backend.Tx, queries []string, columns string) string {
	parts := []string{"SELECT NULL AS t, NULL AS a, NULL AS b, NULL AS c WHERE false"}
	for _, some := range db.NativeUnions(queries) {
		parts = append(parts, "FROM "+some)
	}
	return "(SELECT " + columns + " FROM (" + strings.Join(parts, " UNION ALL ") + "))"
}

// deletesByFile is a query for data_file_id and the number of its inlined deletes at a snapshot, as deleted.
func (i Inlined) deletesByFile(snapshot int64) string {
	return fmt.Sprintf("SELECT data_file_id, count(*) AS deleted FROM %s WHERE begin_snapshot <= %d GROUP BY ALL", i.Deletes, snapshot)
}

// InlinedDeletes returns how many inlined deletes each data file of a table has at a snapshot.
func InlinedDeletes(ctx context.Context, tx *catalog.Tx, table, snapshot int64) (map[int64]int64, error) {
	inlined, err := FindInlined(ctx, tx, table)
	if err != nil {
		return nil, err
	}
	counts := map[int64]int64{}
	err = backend.Of(tx).Select(ctx, inlined.deletesByFile(snapshot), func(row engine.Row) error {
		var file, deleted int64
		err := row.Scan(&file, &deleted)
		counts[file] = deleted
		return err
	})
	return counts, problem.During("count the inlined deletes", err)
}

// Files is a FROM item with the data files at a snapshot: the columns of
// ducklake_data_file, and deleted_rows, delete_files, delete_bytes and spans_later.
// The last is true when the file or its deletes also hold later snapshots, so that its counts are too high.
func (i Inlined) Files(snapshot int64, tables ...int64) string {
	chosen := catalog.VisibleAt("f", snapshot) + " AND " + catalog.OfTables("f", tables)
	return `(
		SELECT f.*, (coalesce(d.deleted, 0) + coalesce(i.deleted, 0))::BIGINT AS deleted_rows,
		       coalesce(d.files, 0) AS delete_files, coalesce(d.bytes, 0)::BIGINT AS delete_bytes,
		       coalesce(greatest(f.partial_max, d.partial_max) > ` + fmt.Sprint(snapshot) + `, false) AS spans_later
		FROM ducklake_data_file f
		LEFT JOIN (
			SELECT data_file_id, sum(delete_count) AS deleted, count(*) AS files, sum(file_size_bytes) AS bytes,
			       max(partial_max) AS partial_max
			FROM ducklake_delete_file f WHERE ` + chosen + ` GROUP BY ALL) d USING (data_file_id)
		LEFT JOIN (` + i.deletesByFile(snapshot) + `) i USING (data_file_id)
		WHERE ` + chosen + `)`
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

// CountTables returns the totals of the tables, or of all if none is named, at a snapshot, by id.
func CountTables(ctx context.Context, tx *catalog.Tx, snapshot int64, tables ...int64) (map[int64]Totals, error) {
	inlined, err := FindInlined(ctx, tx, tables...)
	if err != nil {
		return nil, err
	}
	return inlined.Totals(ctx, tx, snapshot, tables...)
}

// Totals returns each table's totals at a snapshot, by id.
func (i Inlined) Totals(ctx context.Context, tx *catalog.Tx, snapshot int64, tables ...int64) (map[int64]Totals, error) {
	all := map[int64]Totals{}
	err := backend.Of(tx).Select(ctx, `
		SELECT table_id, coalesce(COLUMNS(* EXCLUDE table_id), 0)::BIGINT FROM (
			SELECT table_id, count(*) AS files, sum(delete_files) AS delete_files, sum(file_size_bytes + delete_bytes) AS bytes,
			       sum(record_count) AS file_rows, sum(deleted_rows) AS deleted_rows, max(spans_later::INT) AS inexact
			FROM `+i.Files(snapshot, tables...)+` GROUP BY ALL
		) FULL JOIN (
			SELECT table_id, count(*) AS inlined
			FROM `+i.Rows+` r WHERE `+catalog.VisibleAt("r", snapshot)+` GROUP BY ALL
		) USING (table_id)`,
		func(row engine.Row) error {
			var id int64
			var t Totals
			err := row.Scan(&id, &t.Files, &t.DeleteFiles, &t.Bytes, &t.FileRows, &t.DeletedRows, &t.Inexact, &t.InlinedRows)
			all[id] = t
			return err
		})
	return all, problem.During("count the tables' files and rows", err)
}
