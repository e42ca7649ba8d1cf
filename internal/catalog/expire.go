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
}

// Freed counts what an [Expiry] lets go of.
type Freed struct {
	FilesQueued, BytesQueued int64
	FilesForgotten           int64
	Tables                   int64
}

// unreachable is what no retained snapshot needs. Its files are in the temporary table lakectl_unreachable.
type unreachable struct {
	tables []int64
	// outside are the files to queue whose paths do not plainly lie in the data path.
	outside []File
	freed   Freed
}

// CountFreed says what [Snapshots.Expire] would return, and changes nothing.
func (s Snapshots) CountFreed(ctx context.Context, expiry Expiry) (Freed, error) {
	found, err := s.findUnreachable(ctx, expiry)
	return found.freed, err
}

// Expire leaves a valid lake. The caller has seen, under [State.Lock], that nothing pins the snapshots.
func (s Snapshots) Expire(ctx context.Context, expiry Expiry) (Freed, error) {
	found, err := s.findUnreachable(ctx, expiry)
	if err != nil {
		return Freed{}, err
	}
	if err := s.removeFiles(ctx, found); err != nil {
		return Freed{}, err
	}
	failpoint.Reach(ctx, failpoint.ExpiryFilesRemoved)
	if err := s.removeInlined(ctx, expiry.History, found.tables); err != nil {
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

func (s Snapshots) findUnreachable(ctx context.Context, expiry Expiry) (found unreachable, err error) {
	defer func() { err = problem.During("find what no retained snapshot needs", err) }()
	if found.tables, err = s.unreachableTables(ctx, expiry.History); err != nil {
		return found, err
	}
	query := "CREATE OR REPLACE TEMP TABLE lakectl_unreachable AS " + s.unreachableFiles(expiry.History, found.tables)
	if err := s.sql.Exec(ctx, query); err != nil {
		return found, err
	}
	query = "SELECT count(*), coalesce(sum(size), 0)::BIGINT FROM lakectl_unreachable WHERE inside"
	if err := s.sql.Get(ctx, query, &found.freed.FilesQueued, &found.freed.BytesQueued); err != nil {
		return found, err
	}
	query = "SELECT id, path, size FROM lakectl_unreachable WHERE NOT inside"
	others, err := engine.Collect(ctx, s.sql.Conn, query, func(f *File) []any { return []any{&f.ID, &f.Path, &f.Size} })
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
func (s Snapshots) unreachableTables(ctx context.Context, history History) ([]int64, error) {
	invisible := history.invisible("begin_snapshot", "end_snapshot")
	return engine.Column[int64](ctx, s.sql.Conn, "SELECT table_id FROM ducklake_table GROUP BY table_id HAVING bool_and("+invisible+")")
}

// UnneededFiles is a query for id and is_data of the files that an expiry which leaves a history would let go of.
func (s Snapshots) UnneededFiles(ctx context.Context, history History) (string, error) {
	tables, err := s.unreachableTables(ctx, history)
	return "SELECT id, is_data FROM (" + s.unreachableFiles(history, tables) + ")", err
}

// unreachableFiles is a query for id, is_data, table_id, path, size and inside.
func (s Snapshots) unreachableFiles(history History, tables []int64) string {
	// The backend passes on only the rows that may be dead, so that a batch does not fetch the whole table.
	mayBeDead := fmt.Sprintf("(end_snapshot <= %d OR %s)", history.horizon(), s.sql.AmongIDs("table_id", tables))
	dataMayBeDead := "data_file_id IN (SELECT data_file_id FROM " + s.sql.NativeTable("ducklake_data_file") + " WHERE " + mayBeDead + ")"
	data := s.fileRows("ducklake_data_file", "data_file_id", mayBeDead)
	deletes := s.fileRows("ducklake_delete_file", "delete_file_id", mayBeDead+" OR "+dataMayBeDead)
	dead := "(" + history.Unneeded("f.begin_snapshot", "f.end_snapshot") + " OR " + engine.Among("f.table_id", tables) + ")"
	inside := "starts_with(path, " + engine.Literal(s.tx.Settings().DataPath) + ") AND NOT contains(path, '/../')"
	// The feed of the commit that ended a data file is its rows less those of its last delete file, so that goes only with it.
	return `
		WITH data AS MATERIALIZED (SELECT *, ` + dead + ` AS dead FROM ` + data + ` f)
		SELECT *, ` + inside + ` AS inside FROM (
			SELECT id, is_data, table_id, ` + fullPath + ` AS path, size
			FROM (SELECT id, true AS is_data, table_id, path, path_is_relative, size FROM data WHERE dead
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
