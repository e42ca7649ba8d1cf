package check

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/retention"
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
	// RetentionPeriod is also nil if Retention cannot be read.
	RetentionPeriod *time.Duration `json:"-"`
	// TableRetention is what holds for each table. It is empty while all have the lake's history, and no rule.
	TableRetention []retention.Entry `json:"table_retention"`
	// LastRun is of any maintenance command. Each is nil if there has been none.
	LastRun        *MaintenanceRun `json:"last_run"`
	LastCheckpoint *MaintenanceRun `json:"last_checkpoint"`
	// LastSuccess is when a checkpoint last ended well.
	LastSuccess *time.Time          `json:"last_successful_checkpoint"`
	Tables      []TableStatus       `json:"tables"`
	FileSizes   []ducklake.SizeBand `json:"file_sizes"`
	Advice      []Advice            `json:"advice"`

	// longestOwn is the most history that any table asks for.
	longestOwn time.Duration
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
	table                  catalog.Table
	// automatic means that maintenance covers it without being told to.
	automatic bool
}

// Advice is a command that would help, and why.
type Advice struct {
	Reason  string `json:"reason"`
	Command string `json:"command"`
}

// ReadStatus sums up a lake.
func ReadStatus(ctx context.Context, lake *ducklake.Lake) (*Status, error) {
	c := session.Of(lake).Catalog
	if err := c.Reload(ctx); err != nil {
		return nil, err
	}
	var s *Status
	err := c.Read(ctx, func(tx *catalog.Tx) error {
		settings := tx.Settings()
		s = &Status{
			Catalog:     lake.Location(),
			CatalogKind: c.Location.KindName(),
			Format:      settings.Version,
			DataPath:    settings.DataPath,
			Encrypted:   settings.Encrypted,
		}
		if text := settings.Policy().RetentionText(); text != "" {
			s.Retention = &text
		}
		steps := []func(context.Context, *catalog.Tx) error{
			s.readHistory, s.readRetention, s.readRuns, s.readTables, s.adviseErasures, s.advise, s.adviseIndex,
		}
		for _, step := range steps {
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
	if err != nil {
		return err
	}
	history, err := audit.Of(tx).History(ctx)
	s.Tags = len(tags)
	s.Snapshots = history.Snapshots
	s.Oldest.ID, s.Oldest.Time = history.OldestID, history.OldestTime
	s.Latest.ID, s.Latest.Time = history.LatestID, history.LatestTime
	return err
}

func (s *Status) readRetention(ctx context.Context, tx *catalog.Tx) error {
	s.TableRetention = []retention.Entry{}
	if used, err := tx.State().UsesRetention(ctx); err != nil || !used {
		return err
	}
	rules, err := retention.ReadWithTables(ctx, tx)
	if err != nil {
		return err
	}
	s.longestOwn = rules.Longest()
	s.TableRetention, err = rules.List(ctx, tx)
	return err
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
	totals, bands, err := audit.Of(tx).Present(ctx, compactionPolicies(tx.Settings().Policy(), tables))
	if err != nil {
		return err
	}
	historyBytes, err := audit.Of(tx).HistoryBytes(ctx)
	if err != nil {
		return err
	}
	for _, bytes := range historyBytes {
		s.HistoryBytes += bytes
	}
	s.Tables = make([]TableStatus, len(tables))
	byID := map[int64]*TableStatus{}
	for i, table := range tables {
		t := totals[table.ID]
		s.Tables[i] = TableStatus{
			Table:            table.String(),
			Rows:             t.Rows(),
			Bytes:            t.Bytes,
			Files:            t.Files,
			InlinedRows:      t.InlinedRows,
			DeletedShare:     float64(t.DeletedRows) / float64(max(t.FileRows, 1)),
			ReclaimableBytes: historyBytes[table.ID],
			table:            table,
			automatic:        tx.Settings().Policy().AutoCompacts(table),
		}
		byID[table.ID] = &s.Tables[i]
		s.Bytes += t.Bytes
		s.Files += t.Files
	}
	s.FileSizes = make([]ducklake.SizeBand, len(inventory.BandLimits)+1)
	for i, limit := range inventory.BandLimits {
		s.FileSizes[i].Below = &limit
	}
	for _, band := range bands {
		s.FileSizes[band.Band].Files += band.Files
		t := byID[band.TableID]
		t.SmallFiles += band.Small
		t.ReclaimableBytes += band.WastedBytes
		t.surplus += band.Surplus
		t.mostlyDeleted += band.MostlyDeleted
	}
	return nil
}

func compactionPolicies(policy catalog.Policy, tables []catalog.Table) map[int64]catalog.CompactionPolicy {
	policies := make(map[int64]catalog.CompactionPolicy, len(tables))
	for _, table := range tables {
		policies[table.ID] = policy.CompactionOrDefault(table)
	}
	return policies
}
