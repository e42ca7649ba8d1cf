package inventory

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// UsageQuery says which files to sum up, and what keeps them.
type UsageQuery struct {
	// Tables, if any are named, are summed up by partition. Otherwise all are, each as a whole.
	Tables []int64
	// Pinned are the snapshots that tags and holds keep, and HeldPaths the files that holds name.
	Pinned    []int64
	HeldPaths []string
	// Least is the history that no expiry shortens.
	Least catalog.History
	// Due has what the retention would leave now: of the lake, or else of each group of tables.
	Due []catalog.Expiry
	// Thresholds has, for each present table, the deleted share at which a compaction rewrites a file.
	Thresholds map[int64]float64
}

// Usage is the bytes of the data and delete files of one table, or of one of its partitions.
type Usage struct {
	TableID         int64
	PartitionID     catalog.Optional
	PartitionValues []sql.NullString
	Files           int64
	// Each byte is in one of these four.
	Present, Deleted, History, Held int64
	// External is how much of them lies outside the data path.
	External int64
	// Expirable is the lake's own part of History, and ExpiryDue what the retention no longer keeps of that.
	Expirable, ExpiryDue int64
	// Compactable is the lake's own part of Deleted that no pinned snapshot needs, and CompactionDue what has reached the threshold.
	Compactable, CompactionDue int64
}

// SumUsage counts each path once, however many rows name it.
func SumUsage(ctx context.Context, tx *catalog.Tx, q UsageQuery) (all []Usage, err error) {
	defer func() { err = problem.During("sum up the files", err) }()
	if err := stageUsage(ctx, tx, q); err != nil {
		return nil, err
	}
	err = backend.Of(tx).Select(ctx, usageSQL(tx, q), func(row engine.Row) error {
		var u Usage
		var keys sql.NullString
		err := row.Scan(&u.TableID, &u.PartitionID, &keys, &u.Files, &u.Present, &u.Deleted, &u.History, &u.Held,
			&u.External, &u.Expirable, &u.ExpiryDue, &u.Compactable, &u.CompactionDue)
		if err == nil && keys.Valid {
			u.PartitionValues, err = catalog.ParseValues(keys.String)
		}
		all = append(all, u)
		return err
	})
	return all, err
}

func usageSQL(tx *catalog.Tx, q UsageQuery) string {
	sums := []string{
		"count(*)",
		"sum(size - deleted) FILTER (present)",
		"sum(deleted)",
		"sum(size) FILTER (history)",
		"sum(size) FILTER (NOT present AND NOT history)",
		"sum(size) FILTER (NOT inside)",
		"sum(size) FILTER (history AND inside)",
		"sum(size) FILTER (history AND inside AND due)",
		"sum(deleted) FILTER (compactable)",
		"sum(deleted) FILTER (compactable AND past_threshold)",
	}
	for i, sum := range sums {
		sums[i] = fmt.Sprintf("coalesce(%s, 0)::BIGINT AS sum%d", sum, i)
	}
	summed := strings.Join(sums, ", ") + " FROM " + classified(tx, q)
	if len(q.Tables) == 0 {
		return "SELECT table_id, NULL, NULL, " + summed + " GROUP BY table_id"
	}
	// One file of each partition gives its values.
	return `
		WITH partitions AS MATERIALIZED (
			SELECT table_id, partition_id, min(data_file_id) AS data_file_id, ` + summed + `
			LEFT JOIN (SELECT data_file_id, partition_id FROM ducklake_data_file) USING (data_file_id)
			LEFT JOIN ` + PartitionHashes + ` USING (data_file_id)
			GROUP BY table_id, partition_id, keys)
		SELECT table_id, partition_id, keys, COLUMNS('^sum')
		FROM partitions
		LEFT JOIN (SELECT data_file_id, to_json(list(partition_value ORDER BY partition_key_index))::VARCHAR AS keys
		           FROM ducklake_file_partition_value SEMI JOIN partitions USING (data_file_id) GROUP BY ALL) USING (data_file_id)`
}

// stageUsage fills the temporary tables that [classified] reads.
func stageUsage(ctx context.Context, tx *catalog.Tx, q UsageQuery) error {
	db := backend.Of(tx)
	held := backend.NewRows("lakectl_held", "path")
	for _, path := range q.HeldPaths {
		held.Add(path)
	}
	if err := db.Stage(ctx, "path VARCHAR", held); err != nil {
		return err
	}
	thresholds := backend.NewRows("lakectl_threshold", "table_id", "threshold")
	for table, threshold := range q.Thresholds {
		thresholds.Add(table, fmt.Sprint(threshold))
	}
	if err := db.Stage(ctx, "table_id BIGINT, threshold DOUBLE", thresholds); err != nil {
		return err
	}
	for table, expiries := range map[string][]catalog.Expiry{"lakectl_expirable": {{History: q.Least}}, "lakectl_due": q.Due} {
		queries := make([]string, len(expiries))
		for i, expiry := range expiries {
			unneeded, err := tx.Snapshots().UnneededFiles(ctx, expiry)
			if err != nil {
				return err
			}
			queries[i] = unneeded
		}
		if err := db.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+table+" AS "+strings.Join(queries, " UNION ALL ")); err != nil {
			return err
		}
	}
	inlined, err := FindInlined(ctx, tx, q.Tables...)
	if err != nil {
		return err
	}
	// A pinned snapshot from before a file's last delete may still see the deleted rows.
	return db.Exec(ctx, `
		CREATE OR REPLACE TEMP TABLE lakectl_deleted AS
		SELECT data_file_id, least(1, deleted_rows / greatest(record_count, 1)) AS share,
		       len(list_filter([`+engine.Integers(q.Pinned)+`]::BIGINT[],
		                       lambda pin: pin >= begin_snapshot AND pin < last_delete)) > 0 AS pinned
		FROM (SELECT data_file_id, sum(deleted) AS deleted_rows, max(snapshot) AS last_delete
		      FROM (SELECT data_file_id, delete_count AS deleted, greatest(begin_snapshot, partial_max) AS snapshot
		            FROM ducklake_delete_file WHERE end_snapshot IS NULL
		            UNION ALL SELECT data_file_id, 1, begin_snapshot FROM `+inlined.Deletes+`)
		      GROUP BY ALL)
		JOIN ducklake_data_file USING (data_file_id)`)
}

// classified is a FROM item with a row for each path. Where rows share one, that which keeps it longest counts.
func classified(tx *catalog.Tx, q UsageQuery) string {
	return `(
		SELECT f.table_id, f.data_file_id, coalesce(f.size, 0) AS size,
		       f.end_snapshot IS NULL AND threshold IS NOT NULL AS present,
		       NOT present AND e.id IS NOT NULL AND f.path NOT IN (FROM lakectl_held) AS history,
		       due.id IS NOT NULL AS due,
		       CASE WHEN NOT present THEN 0 WHEN f.is_data THEN (f.size * coalesce(share, 0))::BIGINT ELSE f.size END AS deleted,
		       starts_with(f.path, ` + engine.Literal(tx.Settings().DataPath) + `) AND NOT contains(f.path, '/../') AS inside,
		       inside AND contains(f.path, '/ducklake-') AND NOT pinned AS compactable,
		       share >= threshold AS past_threshold
		FROM ` + tx.Files().Rows() + ` f
		LEFT JOIN lakectl_threshold USING (table_id)
		LEFT JOIN lakectl_deleted USING (data_file_id)
		LEFT JOIN lakectl_expirable e ON e.id = f.id AND e.is_data = f.is_data
		LEFT JOIN lakectl_due due ON due.id = f.id AND due.is_data = f.is_data
		WHERE ` + catalog.OfTables("f", q.Tables) + `
		QUALIFY row_number() OVER (PARTITION BY f.path ORDER BY present DESC, history, f.id) = 1)`
}

// WithoutRows returns those of the paths that no data or delete file has, each once.
func WithoutRows(ctx context.Context, tx *catalog.Tx, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	db := backend.Of(tx)
	rows := backend.NewRows("lakectl_loose", "path")
	for _, path := range paths {
		rows.Add(path)
	}
	if err := db.Stage(ctx, "path VARCHAR", rows); err != nil {
		return nil, err
	}
	return engine.Column[string](ctx, db.Conn, "FROM lakectl_loose EXCEPT SELECT path FROM "+tx.Files().Rows())
}
