package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// checkpointOutcome is how a checkpoint went. It may have ended before it had a report.
type checkpointOutcome struct {
	lake, shard string
	started     time.Time
	report      *maintenance.Report
	err         error
}

func (o checkpointOutcome) metrics() string {
	m := &Metrics{Labels: []string{Label("lake", o.lake)}}
	if o.shard != "" {
		m.Labels = append(m.Labels, Label("shard", o.shard))
	}
	code := ExitDone
	if errors.Is(o.err, context.Canceled) {
		code = ExitInterrupted
	} else if o.err != nil {
		code = exitCode(o.err)
	}
	m.Gauge("checkpoint_exit_code", "How the checkpoint ended: 0 done, 1 failed, 3 partly done, 5 busy.", code)
	m.Gauge("checkpoint_timestamp_seconds", "When it began.", o.started.Unix())
	m.Gauge("checkpoint_duration_seconds", "How long it took.", time.Since(o.started).Round(time.Millisecond).Seconds())
	r := cmp.Or(o.report, &maintenance.Report{})
	flush := cmp.Or(r.Flush, &maintenance.TablesReport{})
	compact := cmp.Or(r.Compact, &maintenance.TablesReport{})
	cleanup := cmp.Or(r.Cleanup, &maintenance.CleanupReport{})
	deferred := 0
	for _, step := range []*maintenance.TablesReport{flush, compact} {
		for _, table := range step.Tables {
			if table.Status == maintenance.Deferred || table.Status == maintenance.Busy {
				deferred++
			}
		}
	}
	m.Gauge("checkpoint_failures", "Tables and steps that failed.", len(r.Failures))
	m.Gauge("checkpoint_deferred_tables", "Tables whose flush or compaction was left for a later run.", deferred)
	m.Gauge("checkpoint_flushed_rows", "Inlined rows written to Parquet.", flush.Rows)
	m.Gauge("checkpoint_expired_snapshots", "Snapshots expired.", cmp.Or(r.Expire, &maintenance.ExpireReport{}).SnapshotsExpired)
	m.Gauge("checkpoint_compacted_files", "Data files replaced by compaction.", compact.FilesReplaced)
	m.Gauge("checkpoint_written_bytes", "Bytes written by flush and compaction.", flush.BytesWritten+compact.BytesWritten)
	m.Gauge("checkpoint_deleted_files", "Files deleted.", cleanup.FilesDeleted)
	m.Gauge("checkpoint_deleted_bytes", "Bytes deleted.", cleanup.BytesDeleted)
	return m.String()
}

func writeMetrics(path, text string) error {
	if err := replaceFile(path, text); err != nil {
		return problem.New("cannot write the metrics to %s: %v", path, err).
			Hint("check that the folder exists and may be written").Because(err)
	}
	return nil
}

// replaceFile does it in one step, so that a collector never reads half of the file.
func replaceFile(path, text string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".lakectl-metrics-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // gone already, unless something failed
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
