package catalog

import (
	"context"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

const queueTable = "ducklake_files_scheduled_for_deletion"

var queueColumns = []string{"data_file_id", "path", "path_is_relative", "schedule_start"}

// QueuedFile is a file that the catalog has let go of, and that waits for cleanup.
type QueuedFile struct {
	ID    int64
	Path  string // in full
	Since time.Time
}

// List returns the files that wait for cleanup. One without a time counts as queued at the end of time.
func (q Queue) List(ctx context.Context) ([]QueuedFile, error) {
	table, err := q.table(ctx)
	if err != nil {
		return nil, err
	}
	query := `
		SELECT coalesce(data_file_id, -1), ` + q.path() + `, coalesce(schedule_start::TIMESTAMPTZ, TIMESTAMPTZ '9999-01-01 00:00:00+00')
		FROM ` + table + ` t WHERE path IS NOT NULL`
	files, err := engine.Collect(ctx, q.sql.Conn, query, func(f *QueuedFile) []any { return []any{&f.ID, &f.Path, &f.Since} })
	return files, problem.During("read the cleanup queue", err)
}

// Count returns the number of files that wait for cleanup, and of those that have done so since before a time.
func (q Queue) Count(ctx context.Context, before time.Time) (all, older int64, err error) {
	table, err := q.table(ctx)
	if err != nil {
		return 0, 0, err
	}
	query := "SELECT count(*), count(*) FILTER (schedule_start::TIMESTAMPTZ < " + engine.Time(before) + ") FROM " + table
	err = q.sql.Get(ctx, query, &all, &older)
	return all, older, problem.During("read the cleanup queue", err)
}

// path is SQL for the full path of the entry with the alias t.
func (q Queue) path() string { return resolve("t", engine.Literal(q.tx.Settings().DataPath)) }

// Add queues files, as of now.
func (q Queue) Add(ctx context.Context, files []File) error {
	if len(files) == 0 {
		return nil
	}
	since, err := q.sql.NowText(ctx)
	if err != nil {
		return err
	}
	rows := backend.NewRows(queueTable, queueColumns...)
	for _, file := range files {
		path, relative := stored(q.tx.Settings().DataPath, file.Path)
		rows.Add(file.ID, path, relative, since)
	}
	return q.sql.InsertRows(ctx, rows)
}

// addFrom is [Queue.Add] for a FROM item with the columns id and path, all of whose paths start with the data path.
func (q Queue) addFrom(ctx context.Context, from string) error {
	since, err := q.sql.NowText(ctx)
	if err != nil {
		return err
	}
	query := fmt.Sprintf("SELECT id, path[length(%s) + 1:], true, %s FROM %s",
		engine.Literal(q.tx.Settings().DataPath), engine.Literal(since), from)
	return q.sql.InsertFrom(ctx, queueTable, queueColumns, query)
}

// Remove goes by id and path, since other writers' ids need not be unique.
func (q Queue) Remove(ctx context.Context, files []QueuedFile) error {
	if len(files) == 0 {
		return nil
	}
	rows := backend.NewRows("lakectl_dequeued", "id", "path")
	for _, file := range files {
		rows.Add(file.ID, file.Path)
	}
	if err := q.sql.Stage(ctx, "id BIGINT, path VARCHAR", rows); err != nil {
		return err
	}
	_, err := q.sql.Delete(ctx, queueTable, "(coalesce(t.data_file_id, -1), "+q.path()+") IN (SELECT (id, path) FROM lakectl_dequeued)")
	return err
}

// hiddenQueueTable is the queue's name in a superseded catalog. A client that has stayed attached still has the
// old grace period, and would take the successor's files for orphans. Without the queue, its cleanup fails.
const hiddenQueueTable = "lakectl_superseded_queue"

func (q Queue) table(ctx context.Context) (string, error) {
	if q.tx.Settings().Retired() != Superseded {
		return queueTable, nil
	}
	if hidden, err := q.sql.Has(ctx, hiddenQueueTable); err != nil || hidden {
		return hiddenQueueTable, err
	}
	return queueTable, nil
}
