package main

import (
	"strconv"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/check"
)

// statusMetrics is a status in Prometheus's text format.
func statusMetrics(s *check.Status) string {
	m := &cli.Metrics{Labels: []string{cli.Label("lake", s.Catalog)}}
	family, sample, gauge := m.Family, m.Sample, m.Gauge

	family("lake_info", "The lake's kind of catalog and format.")
	sample("lake_info", 1, cli.Label("catalog_kind", s.CatalogKind), cli.Label("format", s.Format))
	gauge("size_bytes", "Bytes in the files of the present tables.", s.Bytes)
	gauge("history_bytes", "Bytes in files that only earlier snapshots need.", s.HistoryBytes)
	gauge("queued_files", "Files that wait for cleanup.", s.QueuedFiles)
	gauge("snapshots", "Retained snapshots.", s.Snapshots)
	gauge("tags", "Tags.", s.Tags)
	gauge("latest_snapshot_id", "The newest snapshot's id.", s.Latest.ID)
	gauge("latest_snapshot_timestamp_seconds", "When the newest snapshot was made.", s.Latest.Time.Unix())
	gauge("oldest_snapshot_timestamp_seconds", "When the oldest retained snapshot was made.", s.Oldest.Time.Unix())
	if s.RetentionPeriod != nil {
		gauge("retention_seconds", "How long history is kept.", int64(s.RetentionPeriod.Seconds()))
	}
	if run := s.LastCheckpoint; run != nil {
		family("last_checkpoint_timestamp_seconds", "When the last checkpoint began, and how it ended.")
		sample("last_checkpoint_timestamp_seconds", run.Started.Unix(), cli.Label("outcome", run.Outcome))
	}
	if s.LastSuccess != nil {
		gauge("last_successful_checkpoint_timestamp_seconds", "When a checkpoint last ended well.", s.LastSuccess.Unix())
	}
	family("files_by_size", "Present data files, in bands of size that do not overlap.")
	for _, band := range s.FileSizes {
		below := "+Inf"
		if band.Below != nil {
			below = strconv.FormatInt(*band.Below, 10)
		}
		sample("files_by_size", band.Files, cli.Label("below_bytes", below))
	}
	perTable := func(name, help string, value func(check.TableStatus) any) {
		family(name, help)
		for _, t := range s.Tables {
			sample(name, value(t), cli.Label("table", t.Table))
		}
	}
	type table = check.TableStatus
	perTable("table_rows", "Rows.", func(t table) any { return t.Rows })
	perTable("table_size_bytes", "Bytes in data and delete files.", func(t table) any { return t.Bytes })
	perTable("table_files", "Data files.", func(t table) any { return t.Files })
	perTable("table_small_files", "Data files no larger than half the target size.", func(t table) any { return t.SmallFiles })
	perTable("table_deleted_ratio", "The share of stored rows that is deleted.", func(t table) any { return t.DeletedShare })
	perTable("table_inlined_rows", "Rows kept in the catalog.", func(t table) any { return t.InlinedRows })
	perTable("table_reclaimable_bytes", "Bytes of history and of deleted rows.", func(t table) any { return t.ReclaimableBytes })
	return m.String()
}
