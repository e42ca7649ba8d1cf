package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
)

// Expiry is the removal of some snapshots, and of all that only they needed.
type Expiry struct {
	Snapshots []int64
	// History is what is retained afterwards.
	History History
	// Queueable is given the files whose paths do not plainly lie in the data path.
	// It returns those that are to be queued for cleanup. The others are only forgotten.
	Queueable func([]File) []File
	// Only, if set, limits it to the rows and files of some tables, which stay themselves. It is for a [Trim].
	Only []int64
}

// Freed counts what an [Expiry] lets go of.
type Freed struct {
	FilesQueued, BytesQueued int64
	FilesForgotten           int64
	Tables                   int64
}

func (f *Freed) add(more Freed) {
	f.FilesQueued += more.FilesQueued
	f.BytesQueued += more.BytesQueued
	f.FilesForgotten += more.FilesForgotten
}

// unreachable is what no retained snapshot needs. Its files, if saved, are in the temporary table lakectl_unreachable.
type unreachable struct {
	tables []int64
	// outside are the files to queue whose paths do not plainly lie in the data path.
	outside []File
	freed   Freed
}

// CountFreed says what [Snapshots.Expire] would return, and changes nothing.
func (s Snapshots) CountFreed(ctx context.Context, expiry Expiry) (Freed, error) {
	found, err := s.findUnreachable(ctx, expiry, false)
	return found.freed, err
}

// Expire leaves a valid lake. The caller has seen, under [State.Lock], that nothing pins the snapshots.
func (s Snapshots) Expire(ctx context.Context, expiry Expiry) (Freed, error) {
	found, err := s.findUnreachable(ctx, expiry, true)
	if err != nil {
		return Freed{}, err
	}
	if err := s.removeFiles(ctx, found); err != nil {
		return Freed{}, err
	}
	failpoint.Reach(ctx, failpoint.ExpiryFilesRemoved)
	if err := s.removeInlined(ctx, expiry, found.tables); err != nil {
		return Freed{}, err
	}
	if err := s.removeTables(ctx, found.tables); err != nil {
		return Freed{}, err
	}
	if err := s.removeObjects(ctx, expiry.History); err != nil {
		return Freed{}, err
	}
	for _, table := range s.tx.format.TablesWith("snapshot_id") {
		if err := s.sql.DeleteByID(ctx, table, "snapshot_id", expiry.Snapshots); err != nil {
			return Freed{}, err
		}
	}
	return found.freed, nil
}

// findUnreachable saves the files only on request, since a million take much memory.
func (s Snapshots) findUnreachable(ctx context.Context, expiry Expiry, save bool) (found unreachable, err error) {
	defer func() { err = problem.During("find what no retained snapshot needs", err) }()
	if found.tables, err = s.unreachableTables(ctx, expiry); err != nil {
		return found, err
	}
	files := s.unreachableFiles(expiry, found.tables)
	if save {
		if err := s.sql.Exec(ctx, "CREATE OR REPLACE TEMP TABLE lakectl_unreachable AS "+files); err != nil {
			return found, err
		}
		files = "FROM lakectl_unreachable"
	}
	// The files inside are summed up in one row, and each of the others has its own.
	query := `
		SELECT inside, if(inside, 0, id), if(inside, '', path), count(*), sum(size)::BIGINT
		FROM (` + files + `) WHERE inside IS NOT NULL GROUP BY 1, 2, 3, inside OR is_data`
	var others []File
	err = s.sql.Select(ctx, query, func(row engine.Row) error {
		var inside bool
		var count int64
		var file File
		err := row.Scan(&inside, &file.ID, &file.Path, &count, &file.Size)
		if inside {
			found.freed.FilesQueued = count
			found.freed.BytesQueued = file.Size
		} else {
			others = append(others, file)
		}
		return err
	})
	if err != nil {
		return found, err
	}
	found.outside = expiry.Queueable(others)
	found.freed.Tables = int64(len(found.tables))
	found.freed.FilesForgotten = int64(len(others) - len(found.outside))
	for _, file := range found.outside {
		found.freed.FilesQueued++
		found.freed.BytesQueued += file.Size
	}
	return found, nil
}

// unreachableTables go whole or not at all: column ids are max + 1, so a removed row would hand its data to the next column.
func (s Snapshots) unreachableTables(ctx context.Context, expiry Expiry) ([]int64, error) {
	if expiry.Only != nil {
		return nil, nil
	}
	invisible := expiry.History.invisible("begin_snapshot", "end_snapshot")
	return engine.Column[int64](ctx, s.sql.Conn, "SELECT table_id FROM ducklake_table GROUP BY table_id HAVING bool_and("+invisible+")")
}

// UnneededFiles is a query for id and is_data of the files that an expiry would let go of.
func (s Snapshots) UnneededFiles(ctx context.Context, expiry Expiry) (string, error) {
	tables, err := s.unreachableTables(ctx, expiry)
	return "SELECT id, is_data FROM (" + s.unreachableFiles(expiry, tables) + ")", err
}

// unreachableFiles is a query for id, is_data, table_id, path, size and inside, which is NULL for a stand-in.
func (s Snapshots) unreachableFiles(expiry Expiry, tables []int64) string {
	history := expiry.History
	// The backend passes on only the rows that may be dead, so that a batch does not fetch the whole table.
	mayBeDead := fmt.Sprintf("(end_snapshot <= %d OR %s)", history.lastEnd(), s.sql.AmongIDs("table_id", tables))
	if expiry.Only != nil {
		mayBeDead = fmt.Sprintf("(%s AND %s AND %s)", mayBeDead, s.sql.AmongIDs("table_id", expiry.Only), IsFile)
	}
	dataMayBeDead := "data_file_id IN (SELECT data_file_id FROM " + s.sql.NativeTable("ducklake_data_file") + " WHERE " + mayBeDead + ")"
	data := s.fileRows("ducklake_data_file", "data_file_id", mayBeDead)
	hasDeletes := "data_file_id IN (SELECT data_file_id FROM " + s.sql.NativeTable("ducklake_delete_file") + ")"
	dataWithDeletes := s.fileRows("ducklake_data_file", "data_file_id", mayBeDead+" AND "+hasDeletes)
	deletes := s.fileRows("ducklake_delete_file", "delete_file_id", mayBeDead+" OR "+dataMayBeDead)
	dead := "(" + history.Unneeded("f.begin_snapshot", "f.end_snapshot") + " OR " + engine.Among("f.table_id", tables) + ")"
	inside := "starts_with(path, " + engine.Literal(s.tx.Settings().DataPath) + ") AND NOT contains(path, '/../')"
	// The feed of the commit that ended a data file is its rows less those of its last delete file, so that goes only with it.
	return `
		WITH data AS (SELECT data_file_id, end_snapshot, ` + dead + ` AS dead FROM ` + dataWithDeletes + ` f)
		SELECT *, if(id < ` + fmt.Sprint(firstStandInID) + `, ` + inside + `, NULL) AS inside FROM (
			SELECT id, is_data, table_id, ` + fullPath + ` AS path, size
			FROM (SELECT id, true AS is_data, table_id, path, path_is_relative, size FROM ` + data + ` f WHERE ` + dead + `
			      UNION ALL
			      SELECT f.id, false, f.table_id, f.path, f.path_is_relative, f.size
			      FROM ` + deletes + ` f LEFT JOIN data USING (data_file_id)
			      WHERE data.dead OR ` + dead + ` AND data.end_snapshot IS DISTINCT FROM f.end_snapshot) f
			JOIN ` + s.tx.tableDirs() + ` d USING (table_id))`
}

// fileRows is a FROM item with the data or delete files that meet a native condition.
func (s Snapshots) fileRows(table, id, condition string) string {
	chosen := s.sql.Native(fmt.Sprintf(`
		SELECT %s AS id, data_file_id AS data_id, table_id, path, path_is_relative, begin_snapshot, end_snapshot, file_size_bytes
		FROM %s WHERE %s`, id, s.sql.NativeTable(table), condition))
	return `(
		SELECT id::BIGINT AS id, data_id::BIGINT AS data_file_id, table_id::BIGINT AS table_id, path, path_is_relative,
		       begin_snapshot::BIGINT AS begin_snapshot, end_snapshot::BIGINT AS end_snapshot, coalesce(file_size_bytes::BIGINT, 0) AS size
		FROM ` + chosen + ")"
}
