package check

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Status sums up a lake. It comes from the catalog alone, and touches no file.
type Status struct {
	Catalog     string `json:"catalog"`
	CatalogKind string `json:"catalog_kind"`
	Format      string `json:"format"`
	DataPath    string `json:"data_path"`
	Encrypted   bool   `json:"encrypted"`
	// Bytes and Files are those of the present tables.
	Bytes int64 `json:"size_bytes"`
	Files int64 `json:"files"`
	// HistoryBytes are in files that only earlier snapshots need, those of dropped tables included.
	HistoryBytes int64          `json:"history_bytes"`
	QueuedFiles  int64          `json:"queued_files"`
	Snapshots    int64          `json:"snapshots"`
	Oldest       ducklake.Point `json:"oldest_snapshot"`
	Latest       ducklake.Point `json:"latest_snapshot"`
	Tags         int            `json:"tags"`
	// Retention is expire_older_than, or nil if history is kept for ever.
	Retention *string `json:"retention"`
	// LastRun is of any maintenance command. Each is nil if there has been none.
	LastRun        *MaintenanceRun `json:"last_run"`
	LastCheckpoint *MaintenanceRun `json:"last_checkpoint"`
	// LastSuccess is when a checkpoint last ended well.
	LastSuccess *time.Time    `json:"last_successful_checkpoint"`
	Tables      []TableStatus `json:"tables"`
	FileSizes   []SizeBand    `json:"file_sizes"`
	Advice      []Advice      `json:"advice"`
}

// MaintenanceRun is an entry of the maintenance log.
type MaintenanceRun struct {
	Command  string     `json:"command"`
	Host     string     `json:"host"`
	Started  time.Time  `json:"started"`
	Finished *time.Time `json:"finished"`
	// Outcome is ok, partial, failed, busy, interrupted, or unfinished for a run that is going on or was killed.
	Outcome string `json:"outcome"`
	Summary string `json:"summary"`
}

// TableStatus is the state of one table's files.
type TableStatus struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"size_bytes"`
	Files int64  `json:"files"`
	// SmallFiles are no larger than half of target_file_size.
	SmallFiles int64 `json:"small_files"`
	// DeletedShare is the fraction of the rows in its files that are deleted.
	DeletedShare float64 `json:"deleted_share"`
	InlinedRows  int64   `json:"inlined_rows"`
	// ReclaimableBytes would be freed if its history expired and its deleted rows were rewritten away.
	ReclaimableBytes int64 `json:"reclaimable_bytes"`

	// surplus is how many files merging within partitions would save, and mostlyDeleted how many it would rewrite.
	surplus, mostlyDeleted int64
}

// SizeBand counts the present data files that are smaller than Below, and in no earlier band. The last band has no limit.
type SizeBand struct {
	Below *int64 `json:"below_bytes"`
	Files int64  `json:"files"`
}

// Advice is a command that would help, and why.
type Advice struct {
	Reason  string `json:"reason"`
	Command string `json:"command"`
}

var bandLimits = []int64{100e3, 1e6, 10e6, 100e6}

// ReadStatus sums up a lake.
func ReadStatus(ctx context.Context, lake *ducklake.Lake) (*Status, error) {
	c := session.Of(lake).Catalog
	if err := c.Reload(ctx); err != nil {
		return nil, err
	}
	var s *Status
	err := c.Read(ctx, func(tx *catalog.Tx) error {
		settings := tx.Settings()
		s = &Status{Catalog: lake.Location(), CatalogKind: string(c.Location.Kind), Format: settings.Version, DataPath: settings.DataPath, Encrypted: settings.Encrypted}
		if retention, _ := settings.Option("expire_older_than"); retention != "" {
			s.Retention = &retention
		}
		for _, step := range []func(context.Context, *catalog.Tx) error{s.readHistory, s.readRuns, s.readTables, s.advise, s.adviseIndex} {
			if err := step(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Status) readHistory(ctx context.Context, tx *catalog.Tx) error {
	tags, err := state.Tags(ctx, tx)
	if s.Tags = len(tags); err != nil {
		return err
	}
	queue, err := tx.QueueTable(ctx)
	if err != nil {
		return err
	}
	return tx.Get(ctx, `SELECT count(*), min(snapshot_id), arg_min(snapshot_time, snapshot_id)::TIMESTAMPTZ, max(snapshot_id), arg_max(snapshot_time, snapshot_id)::TIMESTAMPTZ,
		(SELECT count(*) FROM `+queue+`) FROM ducklake_snapshot`,
		&s.Snapshots, &s.Oldest.ID, &s.Oldest.Time, &s.Latest.ID, &s.Latest.Time, &s.QueuedFiles)
}

func (s *Status) readRuns(ctx context.Context, tx *catalog.Tx) error {
	runs, err := state.Runs(ctx, tx)
	for _, r := range runs {
		if r.Command == state.MoveCommand {
			continue
		}
		run := &MaintenanceRun{Command: r.Command, Host: r.Host, Started: r.Started, Outcome: string(r.Outcome), Summary: r.Summary}
		if !r.Finished.IsZero() {
			run.Finished = &r.Finished
		}
		if s.LastRun == nil {
			s.LastRun = run
		}
		if r.Command == "checkpoint" && s.LastCheckpoint == nil {
			s.LastCheckpoint = run
		}
		if r.Command == "checkpoint" && r.Outcome == state.Succeeded {
			s.LastSuccess = run.Finished
			break
		}
	}
	return err
}

func (s *Status) readTables(ctx context.Context, tx *catalog.Tx) error {
	tables, err := tx.Tables().At(ctx, catalog.Present)
	if err != nil {
		return err
	}
	inlined, err := inventory.FindInlined(ctx, tx)
	if err != nil {
		return err
	}
	totals, err := inlined.Totals(ctx, tx, catalog.Present)
	if err != nil {
		return err
	}
	s.Tables = make([]TableStatus, len(tables))
	byID, policies := map[int64]*TableStatus{}, "(NULL, NULL, NULL)"
	for i, table := range tables {
		t := totals[table.ID]
		s.Tables[i] = TableStatus{
			Table: table.String(), Rows: t.Rows(), Bytes: t.Bytes, Files: t.Files, InlinedRows: t.InlinedRows,
			DeletedShare: float64(t.DeletedRows) / float64(max(t.FileRows, 1)),
		}
		byID[table.ID], s.Bytes, s.Files = &s.Tables[i], s.Bytes+t.Bytes, s.Files+t.Files
		policies += fmt.Sprintf(", (%d, %f, %f)", table.ID,
			numberOption(tx, "target_file_size", table, catalog.DefaultTargetSize), numberOption(tx, "rewrite_delete_threshold", table, catalog.DefaultDeleteThreshold))
	}
	if err := s.readFileSizes(ctx, tx, inlined, policies, byID); err != nil {
		return err
	}
	return tx.Select(ctx, `SELECT table_id, sum(file_size_bytes)::BIGINT FROM (
			SELECT table_id, file_size_bytes FROM ducklake_data_file WHERE end_snapshot IS NOT NULL
			UNION ALL SELECT table_id, file_size_bytes FROM ducklake_delete_file WHERE end_snapshot IS NOT NULL) GROUP BY ALL`,
		func(row engine.Row) error {
			var id, bytes int64
			err := row.Scan(&id, &bytes)
			if s.HistoryBytes += bytes; byID[id] != nil {
				byID[id].ReclaimableBytes += bytes
			}
			return err
		})
}

func numberOption(tx *catalog.Tx, key string, table catalog.Table, fallback float64) float64 {
	text, _ := tx.Settings().TableOption(key, table)
	if value, err := strconv.ParseFloat(text, 64); err == nil {
		return value
	}
	return fallback
}

func (s *Status) readFileSizes(ctx context.Context, tx *catalog.Tx, inlined inventory.Inlined, policies string, byID map[int64]*TableStatus) error {
	s.FileSizes = make([]SizeBand, len(bandLimits)+1)
	for i, limit := range bandLimits {
		s.FileSizes[i].Below = &limit
	}
	return tx.Select(ctx, `
		SELECT table_id, len(list_filter([`+engine.Integers(bandLimits)+`], lambda bound: file_size_bytes >= bound)), count(*), count(*) FILTER (small),
		       count(*) FILTER (small AND rank > 1), count(*) FILTER (deleted_rows > 0 AND deleted_rows >= threshold * record_count),
		       sum(delete_bytes + file_size_bytes * (deleted_rows / greatest(record_count, 1)))::BIGINT
		FROM (SELECT *, file_size_bytes <= target / 2 AS small,
		             row_number() OVER (PARTITION BY table_id, partition_id, keys ORDER BY file_size_bytes) AS rank
		      FROM `+inlined.Files(catalog.Present)+` JOIN (VALUES `+policies+`) policy(table_id, target, threshold) USING (table_id)
		      LEFT JOIN (SELECT data_file_id, list(partition_value ORDER BY partition_key_index) AS keys
		                 FROM ducklake_file_partition_value GROUP BY ALL) USING (data_file_id))
		GROUP BY 1, 2`,
		func(row engine.Row) error {
			var id, band, files, small, surplus, mostlyDeleted, wasted int64
			if err := row.Scan(&id, &band, &files, &small, &surplus, &mostlyDeleted, &wasted); err != nil {
				return err
			}
			t := byID[id]
			t.SmallFiles, t.surplus, t.mostlyDeleted, t.ReclaimableBytes = t.SmallFiles+small, t.surplus+surplus, t.mostlyDeleted+mostlyDeleted, t.ReclaimableBytes+wasted
			s.FileSizes[band].Files += files
			return nil
		})
}
