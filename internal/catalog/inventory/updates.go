package inventory

import (
	"context"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// TableCommit is one snapshot's work on one table.
type TableCommit struct{ Table, Snapshot int64 }

// NewRows is where the rows are that a commit wrote to a table. Those that kept an earlier row's id are updates.
type NewRows struct {
	// Updated counts the inlined ones that have the id of an inlined row which the commit deleted.
	Updated int64
	// InlinedIDs are the ids of the other inlined ones.
	InlinedIDs []int64
	// Sources are earlier files from which those may have come.
	Sources []catalog.DataFile
	// Files are those that the commit itself wrote, and deleted nothing from. Maintenance's may store row ids for any row.
	Files []catalog.DataFile
}

// FindNewRows has an entry for each of the commits.
func FindNewRows(ctx context.Context, tx *catalog.Tx, commits []TableCommit) (map[TableCommit]*NewRows, error) {
	f := newRowFinder{tx: tx, found: map[TableCommit]*NewRows{}}
	var tables []int64
	for _, commit := range commits {
		f.found[commit] = &NewRows{}
		f.snapshots = append(f.snapshots, commit.Snapshot)
		tables = append(tables, commit.Table)
	}
	inlined, err := FindInlined(ctx, tx, tables...)
	if err != nil {
		return nil, err
	}
	err = f.addInlined(ctx, inlined)
	if err == nil {
		err = f.addFiles(ctx, inlined)
	}
	return f.found, problem.During("find the rows that snapshots updated", err)
}

type newRowFinder struct {
	tx        *catalog.Tx
	snapshots []int64
	found     map[TableCommit]*NewRows
}

func (f *newRowFinder) addInlined(ctx context.Context, inlined Inlined) error {
	return backend.Of(f.tx).Select(ctx, `
		WITH inlined AS MATERIALIZED (FROM `+inlined.Rows+` WHERE end_snapshot IS DISTINCT FROM begin_snapshot)
		SELECT n.table_id, n.begin_snapshot, n.row_id, count(o.row_id) > 0
		FROM inlined n
		LEFT JOIN inlined o ON o.table_id = n.table_id AND o.row_id = n.row_id AND o.end_snapshot = n.begin_snapshot
		WHERE `+engine.Among("n.begin_snapshot", f.snapshots)+`
		GROUP BY ALL`,
		func(row engine.Row) error {
			var commit TableCommit
			var id int64
			var replaces bool
			err := row.Scan(&commit.Table, &commit.Snapshot, &id, &replaces)
			switch rows := f.found[commit]; {
			case rows == nil:
			case replaces:
				rows.Updated++
			default:
				rows.InlinedIDs = append(rows.InlinedIDs, id)
			}
			return err
		})
}

func (f *newRowFinder) addFiles(ctx context.Context, inlined Inlined) error {
	type use struct {
		TableCommit
		file    int64
		written bool
	}
	// Inlined twice, a scan of SQLite fails with an internal error.
	uses, err := engine.Collect(ctx, backend.Of(f.tx).Conn, `
		WITH data AS MATERIALIZED (SELECT table_id, data_file_id, begin_snapshot, end_snapshot FROM ducklake_data_file),
		uses(table_id, snapshot, file, written) AS (
			SELECT table_id, begin_snapshot, data_file_id, true
			FROM data JOIN ducklake_snapshot ON snapshot_id = begin_snapshot AND data_file_id < next_file_id
			ANTI JOIN ducklake_delete_file USING (data_file_id, begin_snapshot)
			UNION SELECT table_id, end_snapshot, data_file_id, false FROM data
			UNION SELECT table_id, begin_snapshot, data_file_id, false FROM `+inlined.Deletes+`)
		FROM uses WHERE `+engine.Among("snapshot", f.snapshots),
		func(u *use) []any { return []any{&u.Table, &u.Snapshot, &u.file, &u.written} })
	if err != nil {
		return err
	}
	var ids []int64
	byFile := map[int64][]use{}
	for _, u := range uses {
		rows := f.found[u.TableCommit]
		if rows != nil && (u.written || len(rows.InlinedIDs) > 0) {
			ids = append(ids, u.file)
			byFile[u.file] = append(byFile[u.file], u)
		}
	}
	files, err := f.tx.Files().WithIDs(ctx, ids)
	for _, file := range files {
		for _, u := range byFile[file.ID] {
			rows := f.found[u.TableCommit]
			switch {
			case u.written:
				rows.Files = append(rows.Files, file)
			case max(file.Begin, file.PartialMax.V) < u.Snapshot:
				rows.Sources = append(rows.Sources, file)
			}
		}
	}
	return err
}
